//! The store's room on disk, and giving it back.

use rocksdb::{BottommostLevelCompaction, CompactOptions};

use super::schema::Family;
use super::{Store, lock};
use crate::error::Result;

/// Keys mostly rise, so RocksDB has no reason to join files, and every short `add` would leave one more to keep open.
const SMALL_FILE_BYTES: usize = 16 << 20;
const MOST_SMALL_FILES: usize = 16;

impl Store {
    pub fn disk_bytes(&self) -> Result<u64> {
        // A file may be compacted away between listing it and asking for its size.
        Ok(self.database_folder.read_dir()?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum())
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.database_folder).map_err(std::io::Error::from)?;
        Ok(disk.f_bavail * disk.f_frsize)
    }

    /// Whether a removed video may still take up space.
    pub fn has_removals(&self) -> bool {
        lock(&self.deleted).iter().any(|(family, _)| *family == Family::Videos) || self.needs_purge()
    }

    /// Gives the space of deleted data back, and empties the log, which every reader would have to replay.
    pub fn reclaim(&self) -> Result<()> {
        if self.write_lock.is_none() {
            return Ok(());
        }
        let deleted = std::mem::take(&mut *lock(&self.deleted));
        self.purge_forgotten()?;
        self.flush_families()?;
        for (family, number) in deleted {
            self.db.compact_range_cf(self.family(family), Some(number.to_be_bytes()), Some((number + 1).to_be_bytes()));
        }
        self.join_small_files()
    }

    pub(super) fn flush_families(&self) -> Result<()> {
        Family::ALL.into_iter().try_for_each(|family| Ok(self.db.flush_cf(self.family(family))?))
    }

    fn join_small_files(&self) -> Result<()> {
        let mut files = self.db.live_files()?;
        files.sort_by(|a, b| a.start_key.cmp(&b.start_key));
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        for family in Family::ALL {
            let own: Vec<_> = files.iter().filter(|file| file.column_family_name == family.name()).collect();
            for run in own.split(|file| file.size >= SMALL_FILE_BYTES).filter(|run| run.len() > MOST_SMALL_FILES) {
                let (first, last) = (run[0].start_key.as_ref(), run.iter().flat_map(|file| &file.end_key).max());
                self.db.compact_range_cf_opt(self.family(family), first, last, &options);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::tests::{add, open, random_video};

    #[test]
    fn many_short_adds_leave_few_files() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
        let store = open(folder.path());
        for number in 0..6 * MOST_SMALL_FILES {
            add(&store, &number.to_string(), &random_video(&mut rng, 2, 5));
            store.merge().and_then(|()| store.reclaim()).unwrap();
        }
        assert!(store.db.live_files().unwrap().len() <= 3 * MOST_SMALL_FILES);
        store.check(|| {}).unwrap();
    }
}
