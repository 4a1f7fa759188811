//! An input as a file that a decoder can seek in. One behind an address is downloaded first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reeltrace_extractor_worker::download;
use reeltrace_remote::Remote;
use tempfile::NamedTempFile;

use crate::ids;

pub enum OnDisk {
    Own(PathBuf),
    /// With the object's time of change. It is deleted when dropped.
    Download(NamedTempFile, i64),
}

impl OnDisk {
    pub async fn of(path: &Path, remote: &Remote) -> Result<Self> {
        let Some(url) = ids::url(path) else { return Ok(Self::Own(path.to_owned())) };
        let (copy, modified_unix_ns) = download(remote, url).await?;
        Ok(Self::Download(copy, modified_unix_ns))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Own(path) => path,
            Self::Download(copy, _) => copy.path(),
        }
    }
}
