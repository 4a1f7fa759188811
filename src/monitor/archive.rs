//! The index that all channels search. A read-only embedded index is a snapshot, so it is reopened when its files change.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use walkdir::WalkDir;

use crate::args::Common;
use crate::index::{Index, Intent, folder};

/// Checking and reopening take at most one part in this many of the time, after a burst. That bounds their cost while a
/// bulk add changes the index continuously.
const REFRESH_COST_FACTOR: u32 = 5;
const REFRESH_BURST: Duration = Duration::from_secs(30);

/// The path, size and modification time of each file.
type Listing = Vec<(PathBuf, u64, Option<SystemTime>)>;

pub struct Archive {
    args: Arc<Common>,
    /// `None` for a server.
    directory: Option<PathBuf>,
    snapshot: Mutex<Snapshot>,
}

struct Snapshot {
    index: Rc<Index>,
    /// Taken before `index` was opened, so a write in between causes another reopening.
    listing: Listing,
    /// The rate limiter's state: when the refreshes so far are paid for.
    paid_at: Instant,
}

impl Archive {
    pub async fn open(args: Common) -> Result<Self> {
        let directory = args.server.is_empty().then(|| folder(args.index.as_deref())).transpose()?;
        let listing = directory.as_deref().map(list_files).unwrap_or_default();
        let index = Index::open(&args, Intent::Read).await?.into();
        Ok(Self { args: args.into(), directory, snapshot: Snapshot { index, listing, paid_at: Instant::now() }.into() })
    }

    /// Fails, until a later call succeeds, if the index has changed and cannot be opened.
    pub async fn get_index(&self) -> Result<Rc<Index>> {
        let mut snapshot = self.snapshot.lock().await;
        let started = Instant::now();
        if let Some(directory) = self.directory.as_deref().filter(|_| snapshot.paid_at <= started + REFRESH_BURST) {
            let listing = list_files(directory);
            if listing != snapshot.listing {
                let args = self.args.clone();
                // Opening blocks, which would stop the signal handling on this thread.
                let open = move || Handle::current().block_on(Index::open(&args, Intent::Read));
                snapshot.index = tokio::task::spawn_blocking(open).await??.into();
                snapshot.listing = listing;
            }
            snapshot.paid_at = snapshot.paid_at.max(started) + REFRESH_COST_FACTOR * started.elapsed();
        }
        Ok(snapshot.index.clone())
    }
}

fn list_files(directory: &Path) -> Listing {
    // The store's files are in a subdirectory. The limit keeps out a tree of videos that shares the directory.
    let entries = WalkDir::new(directory).min_depth(2).max_depth(2).sort_by_file_name().into_iter().flatten();
    let describe_file = |entry: walkdir::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((entry.into_path(), metadata.len(), metadata.modified().ok()))
    };
    entries.filter_map(describe_file).collect()
}
