//! The writes that reconcile a replica with the others.

use std::collections::BTreeMap;

use reeltrace_proto::{Fence, ReplicaEntry, Step};
use reeltrace_signature::Partition;

use super::catalog::Catalog;
use super::{Authority, Store, Use, lock};
use crate::error::{Result, bad_request, require};

impl Store {
    pub fn merge_tombstones(&self, fence: Option<Fence>, tombstones: Vec<ReplicaEntry>) -> Result<()> {
        let authority = Authority { fence, step: Step::Merge };
        let _order = lock(&self.order);
        let mut catalog = Catalog::new(self)?;
        let by_hash: BTreeMap<_, _> = tombstones.into_iter().map(|entry| (entry.id_hash, entry.version)).collect();
        for (id_hash, version) in by_hash {
            require(id_hash.len() == ReplicaEntry::HASH_BYTES, "id_hash must have 16 bytes")?;
            catalog.view.standing.check_write(&authority, Partition(id_hash[0]), version)?;
            let old = catalog.view.get_replica_entry(id_hash.clone())?;
            let tombstone = ReplicaEntry { id_hash, version, ..Default::default() };
            if tombstone.get_rank() > old.get_rank() {
                catalog.replace(&old, &tombstone, None)?;
            }
        }
        catalog.commit()
    }

    /// Deletes each partition that still has the digest with which it was compared with its in-sync replicas.
    pub fn drop_partitions(&self, fence: Option<Fence>, digests: BTreeMap<u32, u64>) -> Result<()> {
        for (number, compared_digest) in digests {
            let partition = Partition(number.try_into().map_err(|_| bad_request("a partition is from 0 to 255"))?);
            let mut expected_digest = compared_digest;
            while expected_digest != 0 {
                // Released between pages, so that writes to other partitions go on.
                let _order = lock(&self.order);
                self.standing().check(&fence, partition, Use::Drop)?;
                if self.get_digest(partition)? != expected_digest || !self.erase_page(partition)? {
                    break;
                }
                expected_digest = self.get_digest(partition)?;
            }
        }
        Ok(())
    }

    fn get_digest(&self, partition: Partition) -> Result<u64> {
        Ok(self.view().partitions()?[partition.index()].digest)
    }

    /// Returns whether there was any entry to erase. The caller holds `order`.
    pub(super) fn erase_page(&self, partition: Partition) -> Result<bool> {
        let mut catalog = Catalog::new(self)?;
        let entries = catalog.view.list_entries(partition, &[])?;
        if entries.is_empty() {
            return Ok(false);
        }
        for old in entries {
            catalog.replace(&old, &ReplicaEntry { id_hash: old.id_hash.clone(), ..Default::default() }, None)?;
        }
        catalog.commit().map(|()| true)
    }
}
