//! Changes that are written all together or not at all.

use rocksdb::{WriteBatch, WriteOptions};

use super::schema::{Family, Key};
use super::{Store, lock};
use crate::error::{Result, ShardError};

pub struct Batch<'a> {
    store: &'a Store,
    changes: WriteBatch,
    deleted: Vec<(Family, u64)>,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        store.write_lock.as_ref().ok_or(ShardError::ReadOnly)?;
        Ok(Self { store, changes: WriteBatch::default(), deleted: Vec::new() })
    }

    pub fn put(&mut self, key: Key, record: &impl prost::Message) {
        self.put_bytes(key, &record.encode_to_vec());
    }

    pub fn put_bytes(&mut self, key: Key, bytes: &[u8]) {
        self.changes.put_cf(self.store.family(key.family()), key.bytes(), bytes);
    }

    pub fn delete(&mut self, key: Key) {
        self.changes.delete_cf(self.store.family(key.family()), key.bytes());
    }

    pub fn delete_under(&mut self, family: Family, number: u64) {
        self.changes.delete_range_cf(self.store.family(family), number.to_be_bytes(), (number + 1).to_be_bytes());
        self.deleted.push((family, number));
    }

    /// Writes without waiting for the disk. The log has one order, so the next commit syncs this too.
    pub fn stage(self) -> Result<()> {
        self.write(false)
    }

    /// The caller holds the store's `order`.
    pub fn commit(mut self) -> Result<()> {
        let store = self.store;
        let commits = store.view().get::<u64>(Key::Commits)?.unwrap_or(0) + 1;
        self.put(Key::Commits, &commits);
        self.write(true)?;
        store.note_commits(commits)
    }

    fn write(self, sync: bool) -> Result<()> {
        if let Some(cause) = self.store.write_failure.get() {
            return Err(std::io::Error::other(cause.clone()).into());
        }
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        self.store.db.write_opt(self.changes, &options).inspect_err(|error| {
            self.store.write_failure.get_or_init(|| error.to_string());
        })?;
        lock(&self.store.deleted).extend(self.deleted);
        Ok(())
    }
}
