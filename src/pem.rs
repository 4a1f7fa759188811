//! Certificates and keys. The TLS library would refuse another kind of file without naming it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    ensure!(String::from_utf8_lossy(&bytes).contains("-----BEGIN "), "{} is not a PEM file", path.display());
    Ok(bytes)
}
