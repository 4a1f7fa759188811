//! Everything that a shard keeps, in RocksDB.
//!
//! Bulk data is written first, under a new number that nothing refers to. One synced [`Batch`] of catalog records
//! then makes it visible. Readers take a [`View`] and need no locks.

mod add;
mod batch;
mod catalog;
mod digest;
mod export;
mod fence;
mod integrity;
mod merge;
mod migration;
mod open;
mod partitions;
mod purge;
mod quarantine;
mod replication;
mod schema;
mod segments;
mod space;
mod view;
mod writer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub use add::Add;
use batch::Batch;
pub use catalog::Authority;
use fence::Standing;
pub use fence::Use;
pub use integrity::set_aside;
pub use open::{Access, WriteLock};
pub use partitions::Partitions;
use reeltrace_node::lock;
use reeltrace_proto::Codebook;
use reeltrace_signature::{Method, OpenCodebook, check_fingerprint};
use schema::{Family, Key};
pub use segments::{Segment, StoredBlock};
pub use view::View;

use crate::error::{Result, ShardError};

pub struct Store {
    db: rocksdb::DB,
    /// An older one only while the store cannot be written, since a writer migrates it.
    format: u32,
    /// RocksDB's own, inside the index's.
    database_folder: PathBuf,
    /// Absent when the store is open for reading only. Declared after `db`, so that it is released after that closes.
    write_lock: Option<WriteLock>,
    /// Held from reading catalog records until their changes are written, which gives writes their one order.
    order: Mutex<()>,
    /// Held while segments are rewritten.
    merging: Mutex<()>,
    /// Numbers whose data is deleted, but may still take up space.
    deleted: Mutex<Vec<(Family, u64)>>,
    tables: Mutex<HashMap<u64, Arc<segments::OpenTable>>>,
    codebook: OnceLock<OpenCodebook>,
    standing: Mutex<Arc<Standing>>,
    /// After a failed write, RocksDB may refuse all others until it is opened again.
    pub write_failure: OnceLock<String>,
    /// Tells a merge to give up.
    pub is_closing: AtomicBool,
}

impl Store {
    fn codebook(&self) -> Result<&OpenCodebook> {
        self.codebook.get().ok_or(ShardError::NoCodebook)
    }

    pub fn fingerprint(&self) -> Option<&str> {
        self.codebook.get().map(|codebook| codebook.fingerprint.as_str())
    }

    pub fn method(&self) -> Result<&Method> {
        Ok(&self.codebook()?.method)
    }

    /// Refuses a request that was made with another codebook.
    pub fn check_fingerprint(&self, theirs: &str) -> Result<()> {
        Ok(check_fingerprint(&self.codebook()?.fingerprint, theirs)?)
    }

    pub fn set_codebook(&self, codebook: &Codebook) -> Result<()> {
        let theirs = OpenCodebook::new(codebook)?;
        let _order = lock(&self.order);
        if let Some(ours) = self.codebook.get() {
            return Ok(ours.check_same(&theirs)?);
        }
        let mut batch = Batch::new(self)?;
        batch.put(Key::Codebook, codebook);
        batch.commit()?;
        self.codebook.get_or_init(|| theirs);
        Ok(())
    }

    /// One of RocksDB's figures, over all column families.
    pub fn property(&self, name: &str) -> u64 {
        Family::ALL.iter().filter_map(|&it| self.db.property_int_value_cf(self.family(it), name).ok()?).sum()
    }

    /// No write is committed until the result is dropped.
    pub fn hold_writes(&self) -> impl Drop {
        lock(&self.order)
    }

    /// The index's own, which holds RocksDB's.
    fn get_directory(&self) -> &Path {
        self.database_folder.parent().expect("it was joined to the index's directory")
    }

    fn family(&self, family: Family) -> &rocksdb::ColumnFamily {
        self.db.cf_handle(family.name()).expect("opened with all families")
    }

    /// A new number for a video or a segment, marked as unfinished.
    fn reserve_number(&self) -> Result<u64> {
        let _order = lock(&self.order);
        let number = self.view().get::<u64>(Key::NextNumber)?.unwrap_or(0);
        let mut batch = Batch::new(self)?;
        batch.put(Key::NextNumber, &(number + 1));
        batch.put(Key::Unfinished(number), &number);
        batch.stage()?;
        Ok(number)
    }

    /// Deletes all that was written under unfinished numbers.
    fn abandon(&self, numbers: &[u64]) -> Result<()> {
        let mut batch = Batch::new(self)?;
        for &number in numbers {
            batch.delete_under(Family::Segments, number);
            batch.delete_under(Family::Videos, number);
            batch.delete(Key::Unfinished(number));
        }
        batch.stage()
    }
}
