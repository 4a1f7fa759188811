//! How messages speak of a file: its path as text, with bytes that are not UTF-8 written as `\xNN`, and its hash.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub fn escaped(path: &OsStr) -> String {
    let mut text = String::new();
    for chunk in path.as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| write!(text, "\\x{byte:02x}").expect("writing to a string"));
    }
    text
}

pub fn unescaped(text: &str) -> PathBuf {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"\\x", part.as_bytes()].concat()),
        }
    }
    OsStr::from_bytes(&bytes).into()
}

/// The file on this machine that the text stands for. An address or a free id stands for none.
pub fn file_at(text: &str) -> Option<PathBuf> {
    let (literal, meant) = (Some(Path::new(text)).filter(|path| path.is_absolute())?, unescaped(text));
    // A name may also hold what looks like an escape.
    Some(if meant != literal && literal.symlink_metadata().is_ok() { literal.into() } else { meant })
}

/// What [`VideoFacts`](crate::VideoFacts) has of a file.
pub fn content_hash(path: &Path) -> std::io::Result<bytes::Bytes> {
    Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize().as_bytes().to_vec().into())
}
