//! An index in a folder: a coordinator, a shard and a worker in this process, wired as in a cluster but without etcd.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reeltrace_coordinator::CoordinatorNode;
use reeltrace_extractor_worker::WorkerNode;
use reeltrace_proto::Link;
use reeltrace_remote::Remote;
use reeltrace_shard_node::{Access, ShardNode, WriteLock};
use tonic::service::Routes;

use crate::decoders;
use crate::output::tell;

/// How a server's note on the write lock begins. Its address follows.
const SERVED_AT: &str = "served at ";
/// A shard node's note.
pub const HELD_BY_NODE: &str = "shard node";
const ONLY_A_SHARE: &str = "it is a shard node's share of a cluster; use --server with a coordinator's address";
const LOCK_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Intent<'a> {
    Read,
    Change,
    /// Like `Change`, but makes the index if there is none.
    Add,
    /// Like `Add`, for as long as a server runs at this address.
    Serve(&'a str),
}

pub struct Embedded {
    pub shard: ShardNode,
    folder: PathBuf,
}

impl Embedded {
    pub async fn open(folder: &Path, intent: Intent<'_>) -> Result<Self> {
        let cannot_open = || format!("cannot open the index in {}", folder.display());
        if matches!(intent, Intent::Read | Intent::Change) && !ShardNode::exists(folder).with_context(cannot_open)? {
            bail!("there is no index in {}; make one with `reeltrace add VIDEOS`", folder.display());
        }
        let open = async {
            let access = match intent {
                Intent::Read => Access::Read,
                Intent::Change | Intent::Add => Access::Write(wait_for_lock(folder, "").await?),
                Intent::Serve(url) => Access::Write(wait_for_lock(folder, &format!("{SERVED_AT}{url}")).await?),
            };
            let shard = ShardNode::open(folder, access)?;
            ensure!(shard.id().is_none(), ONLY_A_SHARE);
            Ok(Self { shard, folder: folder.to_owned() })
        };
        open.await.with_context(cannot_open)
    }

    /// For a server, once a write has failed.
    pub async fn reopen(self, url: &str) -> Result<Self> {
        let Self { shard, folder } = self;
        shard.stop_merging();
        drop(shard);
        // The lock is free when the last request has let go of the store.
        while WriteLock::try_take(&folder, "")?.is_err() {
            tokio::time::sleep(LOCK_POLL).await;
        }
        Self::open(&folder, Intent::Serve(url)).await
    }

    /// The coordinator's.
    pub fn routes(&self, remote: Remote, most_searches: usize) -> Result<Routes> {
        let worker = WorkerNode::new(decoders::for_server()?.into(), remote);
        let [shard, worker] = [self.shard.routes(), worker.routes()].map(Link::in_process);
        Ok(CoordinatorNode::alone(shard, worker, WorkerNode::slots(), most_searches).routes())
    }

    pub async fn close(self) -> Result<()> {
        self.shard.tidy().await.with_context(|| format!("cannot tidy the index in {}", self.folder.display()))
    }
}

pub fn folder(chosen: Option<&Path>) -> Result<PathBuf> {
    let default = || directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("reeltrace/index"));
    chosen
        .map(Path::to_owned)
        .or_else(default)
        .context("you have no home folder to keep the index in; give --index DIR")
}

async fn wait_for_lock(folder: &Path, note: &str) -> Result<WriteLock> {
    let mut has_told = false;
    loop {
        let holder = match WriteLock::try_take(folder, note)? {
            Ok(lock) => return Ok(lock),
            Err(holder) => holder,
        };
        if let Some(url) = holder.strip_prefix(SERVED_AT) {
            bail!("`reeltrace serve` has it; use --server {url}");
        }
        ensure!(holder != HELD_BY_NODE, ONLY_A_SHARE);
        if !std::mem::replace(&mut has_told, true) {
            tell(format_args!("Waiting for another command that is changing {}", folder.display()));
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}
