//! Migrates a store from format 3, whose entries and tombstones are keyed by id, to format 4.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use reeltrace_proto::{Entry, PartitionState, ReplicaEntry};
use reeltrace_signature::Partition;

use super::open::DIRECTORY_MODE;
use super::schema::{FORMAT, Key};
use super::{Batch, Store, digest};
use crate::error::Result;

impl Store {
    /// One atomic batch, so that an interrupted migration leaves format 3. It takes about 400 bytes for each video.
    pub(super) fn migrate_from_format_3(&self) -> Result<()> {
        let (view, mut batch) = (self.view(), Batch::new(self)?);
        let reset_digest = |state| PartitionState { digest: 0, ..state };
        let mut states: Vec<PartitionState> = view.partitions()?.into_iter().map(reset_digest).collect();
        for old in view.records_from::<Entry>(Key::Format3Entry(Partition(0), "")) {
            let old = old?;
            let (partition, new) = (Partition::of(&old.id), ReplicaEntry::from(&old));
            batch.delete(Key::Format3Entry(partition, &old.id));
            batch.put(Key::Entry(&new.id_hash), &new);
            states[partition.index()].digest = states[partition.index()].digest.wrapping_add(digest::of_entry(&new));
        }
        Partition::all().zip(&states).for_each(|(partition, state)| batch.put(Key::Partition(partition), state));
        // Any marker has the catalog compacted, which removes what format 3 kept of forgotten videos.
        batch.put(Key::Unpurged(0), &0u64);
        batch.put(Key::Format, &FORMAT);
        batch.commit()?;
        // Only the owner may change the mode. Anyone else who can write here was given that right on purpose.
        let _ = fs::set_permissions(&self.database_folder, Permissions::from_mode(DIRECTORY_MODE));
        Ok(())
    }
}
