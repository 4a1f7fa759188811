//! Removes the records of forgotten videos from RocksDB's files. A delete alone only adds a marker.

use std::time::{Duration, Instant};

use rocksdb::{BottommostLevelCompaction, CompactOptions};

use super::schema::{Family, Key};
use super::{Batch, Store};
use crate::error::Result;

/// How long a purge waits for older snapshots. After that it is left for the next attempt.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(1);

impl Store {
    pub fn needs_purge(&self) -> bool {
        self.view().records_from::<u64>(Key::Unpurged(0)).next().is_some()
    }

    pub(super) fn purge_forgotten(&self) -> Result<()> {
        let videos: Vec<u64> = self.view().records_from(Key::Unpurged(0)).collect::<Result<_>>()?;
        if videos.is_empty() || !self.wait_for_older_snapshots()? {
            return Ok(());
        }
        // The flush deletes the write-ahead log.
        self.flush_families()?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        for file in self.db.live_files()?.iter().filter(|file| file.column_family_name == Family::Videos.name()) {
            let [first, last] = [&file.start_key, &file.end_key].map(|key| {
                key.as_ref().and_then(|key| key.first_chunk()).map_or(0, |owner| u64::from_be_bytes(*owner))
            });
            let in_file =
                &videos[videos.partition_point(|&video| video < first)..videos.partition_point(|&video| video <= last)];
            if let Some((lowest, highest)) = in_file.first().zip(in_file.last()) {
                let [start, end] = [*lowest, highest + 1].map(|video| Some(video.to_be_bytes()));
                self.db.compact_range_cf_opt(self.family(Family::Videos), start, end, &options);
            }
        }
        // All of the catalog, because earlier versions of a video have left its id under other keys.
        self.db.compact_range_cf_opt(self.family(Family::Catalog), None::<&[u8]>, None::<&[u8]>, &options);

        let mut batch = Batch::new(self)?;
        videos.into_iter().for_each(|video| batch.delete(Key::Unpurged(video)));
        batch.stage()?;
        // The manifest names each file's first and last key, and this flush replaces it once more.
        self.flush_families()
    }

    /// A compaction keeps every record that a snapshot can see. Returns whether none is older than this call.
    fn wait_for_older_snapshots(&self) -> Result<bool> {
        let (started, sequence) = (Instant::now(), self.db.latest_sequence_number());
        while (1..sequence).contains(&self.db.property_int_value("rocksdb.oldest-snapshot-sequence")?.unwrap_or(0)) {
            if started.elapsed() > SNAPSHOT_TIMEOUT {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(true)
    }
}
