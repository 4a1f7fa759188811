//! Resolves a manifest's references to files, and confines them to the manifest's directory.

use std::collections::HashSet;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use url::Url;

use super::MAX_SEGMENTS;
use crate::ExtractError;

const MAX_MANIFEST_BYTES: u64 = 64 << 20;

#[derive(Clone, PartialEq)]
pub enum Unavailable {
    /// With the reference as the manifest has it.
    Missing(String),
    Refused(ExtractError),
}

/// A file, or a byte range of it.
#[derive(Clone, PartialEq)]
pub struct Resource {
    pub path: Result<PathBuf, Unavailable>,
    pub byte_range: Option<Range<u64>>,
}

impl Resource {
    /// Fails if the resource must not be read.
    pub fn get_missing_name(&self) -> Result<Option<&str>, ExtractError> {
        match &self.path {
            Ok(_) => Ok(None),
            Err(Unavailable::Missing(name)) => Ok(Some(name)),
            Err(Unavailable::Refused(error)) => Err(error.clone()),
        }
    }

    /// The range is cut to the size of the file. The resource must be available.
    pub fn get_byte_range(&self) -> std::io::Result<(&Path, Range<u64>)> {
        let path = self.path.as_ref().map_err(|_| ErrorKind::NotFound)?;
        let size = path.metadata()?.len();
        let Range { start, end } = self.byte_range.clone().unwrap_or(0..size);
        Ok((path, start.min(size)..end.max(start).min(size)))
    }
}

pub struct Directory {
    /// Canonical.
    root: PathBuf,
    files: Vec<PathBuf>,
    known_files: HashSet<PathBuf>,
    segment_count: usize,
}

impl Directory {
    /// Also returns the manifest's URL, the base of its references.
    pub fn open(manifest: &Path) -> std::io::Result<(Self, Url)> {
        let manifest = std::path::absolute(manifest)?;
        let root = manifest.parent().unwrap_or(&manifest).canonicalize()?;
        let manifest = root.join(manifest.file_name().unwrap_or_default());
        let url = Url::from_file_path(&manifest).expect("the path is absolute");
        Ok((Self { root, files: vec![manifest.clone()], known_files: [manifest].into(), segment_count: 0 }, url))
    }

    pub fn into_files(self) -> Vec<PathBuf> {
        self.files
    }

    /// Fails once the package has more than `MAX_SEGMENTS` segments.
    pub fn count_segments(&mut self, count: usize) -> Result<(), ExtractError> {
        self.segment_count = self.segment_count.saturating_add(count);
        if self.segment_count > MAX_SEGMENTS {
            return Err(ExtractError::TooLarge(format!("its manifest lists more than {MAX_SEGMENTS} segments")));
        }
        Ok(())
    }

    /// The path of `reference`, if it is a regular file under the root, also after following symbolic links.
    pub fn resolve(&mut self, base: &Url, reference: &str) -> Result<PathBuf, Unavailable> {
        let to_path = |reference| base.join(reference).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok();
        let outside = || {
            let message = format!("its manifest refers to {reference}, which is outside the manifest's directory");
            Unavailable::Refused(ExtractError::Refused(message))
        };
        // FFmpeg writes file names without percent-encoding, so they may contain `?`, `#` and `%`.
        let literal = to_path(".").map(|directory| directory.join(reference)).filter(|path| path.is_file());
        let path = literal.or_else(|| to_path(reference)).ok_or_else(outside)?;
        let path = match path.canonicalize() {
            Ok(path) if path.starts_with(&self.root) && path.is_file() => path,
            Ok(path) if path.starts_with(&self.root) => return Err(Unavailable::Missing(reference.to_owned())),
            Err(error) if path.starts_with(&self.root) => {
                return Err(match error.kind() {
                    ErrorKind::NotFound => Unavailable::Missing(reference.to_owned()),
                    _ => Unavailable::Refused(ExtractError::Unreadable(format!("{reference}: {error}"))),
                });
            }
            _ => return Err(outside()),
        };
        if self.known_files.insert(path.clone()) {
            self.files.push(path.clone());
        }
        Ok(path)
    }
}

/// The text of a file that starts as a playlist or an XML document does.
pub fn read_manifest(path: &Path) -> Result<Option<String>, ExtractError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_MANIFEST_BYTES + 1).read_to_end(&mut bytes)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
    if !matches!(text.first(), Some(b'#' | b'<')) {
        return Ok(None);
    }
    if bytes.len() as u64 > MAX_MANIFEST_BYTES {
        return Err(ExtractError::TooLarge(format!("a manifest of more than {} MiB", MAX_MANIFEST_BYTES >> 20)));
    }
    Ok(Some(String::from_utf8_lossy(text).into_owned()))
}
