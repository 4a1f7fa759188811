//! What a shard does by itself: chores after each write and, if it runs for long, metrics and the scrub.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::metrics::{self, SCRUBS};
use crate::{ShardError, ShardNode};

const TICK: Duration = Duration::from_secs(1);
const SCRUB_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// Scrubbing rests this many times as long as it reads.
const SCRUB_REST: u32 = 9;
/// Opening a store writes out what was in memory. With less room than that and this, it would fail.
const SPARE_BYTES: u64 = 4 << 20;
/// Between rounds of background work, so that a flood of short videos is merged many at a time.
const REST: Duration = Duration::from_millis(50);

/// They run one round at a time. One more may wait, and will see all that happened until it starts.
#[derive(Default)]
pub(crate) struct Chores {
    turn: Mutex<()>,
    is_waiting: AtomicBool,
}

impl ShardNode {
    /// In the background: merges, and purges removed videos.
    pub(crate) fn do_chores_soon(&self) {
        if self.chores.is_waiting.swap(true, Ordering::SeqCst) {
            return;
        }
        let node = self.clone();
        tokio::task::spawn_blocking(move || {
            let Chores { turn, is_waiting } = &*node.chores;
            let _turn = turn.lock();
            is_waiting.store(false, Ordering::SeqCst);
            let ended = node.run_here(|store| {
                store.merge()?;
                if store.has_removals() { store.reclaim() } else { Ok(()) }
            });
            // A failed merge loses nothing, and `tidy` reports the cause if it lasts.
            if let Err(error) = ended {
                tracing::warn!(%error, "merging failed");
            }
            if is_waiting.load(Ordering::SeqCst) {
                std::thread::sleep(REST);
            }
        });
    }

    /// Updates metrics and looks for damage. Ends when the store is damaged, or when a write has failed and opening
    /// it again should help. Until then a full disk can still be searched.
    pub async fn keep_up(&self) -> ShardError {
        self.do_chores_soon();
        tokio::select! {
            trouble = self.watch() => trouble,
            never = self.scrub() => match never {},
        }
    }

    async fn watch(&self) -> ShardError {
        loop {
            let has_room = self.run(|store| {
                metrics::update(store)?;
                Ok(store.free_bytes()? > store.property("rocksdb.size-all-mem-tables") + SPARE_BYTES)
            });
            // A purge waits for older snapshots, such as a backup's.
            if self.run(|store| Ok(store.needs_purge())).await.unwrap_or(false) && self.problem().is_none() {
                self.do_chores_soon();
            }
            match (has_room.await, self.damage.get(), self.store.write_failure.get()) {
                (_, Some(how), _) => return ShardError::Damaged(how.clone()),
                (Ok(true), _, Some(cause)) => {
                    // A quota does not show as a lack of room, so the next opening may fail as well.
                    tokio::time::sleep(TICK).await;
                    return std::io::Error::other(cause.clone()).into();
                }
                _ => tokio::time::sleep(TICK).await,
            }
        }
    }

    /// Spare replicas and most thumbnails are never read otherwise, and could rot unseen.
    async fn scrub(&self) -> std::convert::Infallible {
        loop {
            let mut next = Ok(Some(Default::default()));
            while let Ok(Some(from)) = next {
                let started = Instant::now();
                next = self.run(|store| store.scrub(from)).await;
                tokio::time::sleep(started.elapsed() * SCRUB_REST).await;
            }
            match next {
                Ok(_) => SCRUBS.inc(),
                Err(status) => tracing::error!(error = status.message(), "the store cannot be read whole"),
            }
            tokio::time::sleep(SCRUB_INTERVAL).await;
        }
    }
}
