//! What a shard tells Prometheus, beyond what every role does.

use std::sync::LazyLock;

use prometheus::IntCounter;
use reeltrace_node::metrics::{counter, set_gauge};

use crate::error::Result;
use crate::store::Store;

pub static POSTINGS_SCANNED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("reeltrace_postings_scanned_total", "Postings in the lists that searches read."));
pub static SCRUBS: LazyLock<IntCounter> =
    LazyLock::new(|| counter("reeltrace_scrubs_total", "Times that the whole store was read and found sound."));

/// Our name, RocksDB's, and what it means.
const PROPERTIES: [[&str; 3]; 4] = [
    ["reeltrace_rocksdb_table_bytes", "rocksdb.total-sst-files-size", "Size of RocksDB's table files."],
    ["reeltrace_rocksdb_memtable_bytes", "rocksdb.size-all-mem-tables", "Memory of writes that are in no table yet."],
    ["reeltrace_rocksdb_pending_compaction_bytes", "rocksdb.estimate-pending-compaction-bytes", "Compaction backlog."],
    ["reeltrace_rocksdb_background_errors", "rocksdb.background-errors", "Failed flushes and compactions."],
];

pub fn update(store: &Store) -> Result<()> {
    let view = store.view();
    let partitions = view.partitions()?;
    let (videos, postings) = partitions.iter().fold((0, 0), |sum, it| (sum.0 + it.videos, sum.1 + it.postings));
    set_gauge("reeltrace_shard_videos", "Videos on this node, spare replicas included.", videos);
    set_gauge("reeltrace_shard_postings", "Postings on this node, spare replicas included.", postings);
    set_gauge("reeltrace_shard_segments", "Segments on this node.", view.segments()?.len() as u64);
    set_gauge("reeltrace_shard_disk_bytes", "Size of the store.", store.disk_bytes()?);
    set_gauge("reeltrace_shard_disk_free_bytes", "Free space on the store's disk.", store.free_bytes()?);
    set_gauge("reeltrace_shard_writable", "0 after a write has failed.", store.write_failure.get().is_none().into());
    set_gauge(
        "reeltrace_shard_damaged_stores",
        "Damaged stores and files of diverged videos that are in quarantine.",
        store.count_set_aside()? as u64,
    );
    PROPERTIES.iter().for_each(|[name, property, help]| set_gauge(name, help, store.property(property)));
    [&POSTINGS_SCANNED, &SCRUBS].iter().for_each(|counter| counter.inc_by(0));
    Ok(())
}
