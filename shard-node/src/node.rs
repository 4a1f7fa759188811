//! A store with its work: off the async threads, through bounded queues, and never once it is known to be damaged.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use reeltrace_node::{Gate, Pass, cores, off_thread};
use reeltrace_proto::shard_server::ShardServer;
use reeltrace_proto::{Holders, MAX_MESSAGE_BYTES, Placement};
use tonic::Status;
use tonic::service::Routes;

use crate::error::{self, ShardError};
use crate::store::{Access, Store};
use crate::upkeep::Chores;

/// Windows and pieces that may wait for a core. Each is a few megabytes at most.
const WAITING: usize = 64;

#[derive(Clone)]
pub struct ShardNode {
    pub(crate) store: Arc<Store>,
    pub(crate) cores: Arc<Gate>,
    pub(crate) damage: Arc<OnceLock<String>>,
    pub(crate) chores: Arc<Chores>,
}

impl ShardNode {
    pub fn exists(folder: &Path) -> std::io::Result<bool> {
        Store::exists(folder)
    }

    pub fn open(folder: &Path, access: Access) -> Result<Self, ShardError> {
        Ok(Self {
            store: Store::open(folder, access)?.into(),
            cores: Gate::new("scans and writes", cores(), WAITING).into(),
            damage: Arc::default(),
            chores: Arc::default(),
        })
    }

    pub fn routes(&self) -> Routes {
        Routes::new(ShardServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Its id in its cluster. An index in one process has none.
    pub fn id(&self) -> Option<String> {
        Some(self.store.standing().node.clone()).filter(|id| !id.is_empty())
    }

    /// The newest placement that a coordinator has shown it, in this run or an earlier one.
    pub fn get_placement(&self) -> Option<Placement> {
        Some(self.store.standing().placement.clone()).filter(|placement| placement.epoch > 0)
    }

    /// Tells this run of the node from earlier ones, and from a node that runs on a copy of its directory.
    pub fn get_incarnation(&self) -> String {
        self.store.standing().incarnation.clone()
    }

    pub fn fingerprint(&self) -> Option<&str> {
        self.store.fingerprint()
    }

    /// Gives it a new id.
    pub fn enlist(&self) -> Result<String, ShardError> {
        let id = reeltrace_node::random_id();
        self.store.enlist(id.clone()).map(|()| id)
    }

    /// Fails with the reason unless the node serves all the partitions that are assigned to it.
    pub fn check_readiness(&self) -> Result<(), String> {
        let standing = self.store.standing();
        let is_lagging = |holders: &Holders| holders.wants(&standing.node) && !holders.has_verified(&standing.node);
        match self.problem() {
            Some(problem) => Err(problem.to_owned()),
            None if standing.node.is_empty() || !standing.is_placement_current() => {
                Err("no coordinator has sent it a current placement".to_owned())
            }
            None if standing.placement.partitions.iter().any(is_lagging) => Err("it is catching up".to_owned()),
            None => Ok(()),
        }
    }

    /// Why it cannot write, if it cannot.
    pub fn problem(&self) -> Option<&str> {
        self.damage.get().or(self.store.write_failure.get()).map(String::as_str)
    }

    /// Finishes merging and gives unused space back. Nothing is lost without it, but the next open is slower.
    pub async fn tidy(&self) -> Result<(), Status> {
        self.run(|store| store.merge().and_then(|()| store.reclaim())).await
    }

    /// Verifies all that is stored. `checked` is told of each video.
    pub async fn check(&self, checked: impl FnMut() + Send + 'static) -> Result<(), Status> {
        self.run(|store| store.check(checked)).await
    }

    /// Makes a long merge give up, so that the store can close soon.
    pub fn stop_merging(&self) {
        self.store.is_closing.store(true, Ordering::Relaxed);
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Arc<Store>) -> error::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let node = self.clone();
        Ok(off_thread(move || node.run_here(job)).await??)
    }

    /// The job keeps the pass, since it runs on even if its caller goes.
    pub(crate) async fn run_with<T: Send + 'static>(
        &self,
        pass: Pass,
        job: impl FnOnce(&Arc<Store>) -> error::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.run(move |store| (job(store), pass).0).await
    }

    pub(crate) fn run_here<T>(&self, job: impl FnOnce(&Arc<Store>) -> error::Result<T>) -> error::Result<T> {
        if let Some(how) = self.damage.get() {
            return Err(ShardError::Damaged(how.clone()));
        }
        job(&self.store).inspect_err(|error| {
            if let ShardError::Damaged(how) = error {
                self.damage.get_or_init(|| how.clone());
            }
        })
    }
}
