//! Videos that the cluster can neither keep nor prove obsolete are saved as a backup file before they are erased.

use std::fs::File;
use std::io::Error;
use std::time::SystemTime;

use reeltrace_proto::AddRequest;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::records::{BACKUP, Writer};
use tokio::io::AsyncWriteExt;

use super::{Partitions, Store, View};
use crate::error::Result;

pub(super) const QUARANTINE_PREFIX: &str = "diverged-";

impl Store {
    /// Erases partitions, after saving their videos. The caller holds `order`.
    pub(super) fn quarantine_partitions(&self, partitions: &Partitions) -> Result<()> {
        let view = self.view();
        let states = view.partitions()?;
        if partitions.iter().any(|partition| states[partition.index()].videos > 0) {
            let fingerprint = self.fingerprint().unwrap_or_default();
            self.quarantine_videos(&view, |view, send| view.export_all(fingerprint, partitions, send))?;
        }
        for partition in partitions.iter() {
            while self.erase_page(partition)? {}
        }
        Ok(())
    }

    /// Writes what `export` sends to a new, synced file in the node's directory.
    pub(super) fn quarantine_videos(
        &self,
        view: &View,
        export: impl FnOnce(&View, &mut dyn FnMut(Part) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let directory = self.get_directory();
        let draft = tempfile::NamedTempFile::new_in(directory)?;
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let mut output = tokio::fs::File::from(draft.reopen()?);
        let mut writer = runtime.block_on(Writer::start(&mut output, BACKUP))?;
        runtime.block_on(writer.write(&view.codebook()?.unwrap_or_default()))?;
        export(view, &mut |part| Ok(runtime.block_on(writer.write(&AddRequest::from(part)))?))?;
        runtime.block_on(writer.finish())?;
        runtime.block_on(output.flush())?;
        draft.as_file().sync_all()?;
        let unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = directory.join(format!("{QUARANTINE_PREFIX}{unix_ns}.backup"));
        draft.persist_noclobber(&path).map_err(Error::from)?;
        File::open(directory)?.sync_all()?;
        tracing::error!(path = %path.display(), "quarantined diverged videos; `reeltrace restore` reads the file");
        Ok(())
    }
}
