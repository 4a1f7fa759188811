//! A file appears whole or not at all, also after a power cut.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

/// As far as the user's umask allows.
pub const FOR_ALL: u32 = 0o666;
pub const FOR_OWNER: u32 = 0o600;

/// Deleted when it is dropped.
pub struct Draft {
    pub file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn new(path: &Path, mode: u32) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let (folder, permissions) = (path.parent().unwrap_or(&path), PermissionsExt::from_mode(mode));
        Ok(Self {
            file: tempfile::Builder::new().prefix(".reeltrace-").permissions(permissions).tempfile_in(folder)?,
            path,
        })
    }

    /// Appends these bytes, and takes the place of any earlier file.
    pub fn finish(mut self, bytes: &[u8]) -> io::Result<File> {
        self.file.write_all(bytes)?;
        self.file.as_file().sync_all()?;
        let file = self.file.persist(&self.path)?;
        File::open(self.path.parent().unwrap_or(&self.path))?.sync_all().map(|()| file)
    }
}

pub fn save(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let saved = Draft::new(path, FOR_ALL).and_then(|draft| draft.finish(bytes));
    saved.map(drop).with_context(|| format!("cannot write {}", path.display()))
}
