//! Tokens, given as a value (`--read-token`) or as a file (`--read-token-file`).

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

const MAX_FILE_BYTES: u64 = 4096;

/// Trims the value, because one from a file often has the file's last line break.
pub(super) fn parse_token(text: &str) -> Result<String, &'static str> {
    let is_valid = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    Some(text.trim())
        .filter(is_valid)
        .map(str::to_owned)
        .ok_or("a token is ASCII letters, digits and signs, without spaces")
}

/// `option` is the name of the option that takes the value, such as `--read-token`.
pub fn load_token(option: &str, value: Option<&str>, file: Option<&Path>) -> Result<Option<String>> {
    match (value, file) {
        (Some(_), Some(_)) => bail!("give only one of {option} and {option}-file (or of their environment variables)"),
        (None, Some(path)) => {
            read_token_file(path).map(Some).with_context(|| format!("{option}-file {}", path.display()))
        }
        (value, None) => Ok(value.map(str::to_owned)),
    }
}

/// Errors never quote the contents.
fn read_token_file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the file has more than {MAX_FILE_BYTES} bytes");
    ensure!(!bytes.trim_ascii().is_empty(), "the file is empty");
    parse_token(&String::from_utf8_lossy(&bytes)).map_err(|rule| anyhow!("the file must hold one token; {rule}"))
}

/// For the id of a token's option, returns that of the other form: `read_token_file` for `read_token`, and conversely.
pub(super) fn get_alternative_id(id: &str) -> Option<String> {
    match id.strip_suffix("token_file") {
        Some(prefix) => Some(format!("{prefix}token")),
        None => id.ends_with("token").then(|| format!("{id}_file")),
    }
}
