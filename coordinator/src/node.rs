//! A coordinator: its parts, and what it does by itself in a cluster.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use reeltrace_membership::Etcd;
use reeltrace_node::{Gate, cores};
use reeltrace_proto::coordinator_server::CoordinatorServer;
use reeltrace_proto::{Dialer, Link, MAX_MESSAGE_BYTES};
use tonic::service::Routes;

use crate::cluster::Cluster;
use crate::find::Finder;
use crate::lead::Leader;
use crate::workers::Workers;

/// Each keeps a few megabytes of its signature in memory.
const MOST_ADDS: usize = 128;
/// Each holds one of the streams that a connection to a shard node has.
const MOST_EXPORTS: usize = 16;
const MOST_BACKUPS: usize = 2;

/// What a coordinator in a cluster goes by.
pub struct Settings {
    pub id: String,
    /// If it is given, it becomes the cluster's when this coordinator starts, whether or not it leads.
    pub replicas: Option<u32>,
    /// Without it, a `replicas` below the cluster's is ignored.
    pub may_lower_replicas: bool,
    /// How long a shard node may be away before others take its share.
    pub rebuild_after: Duration,
}

#[derive(Clone)]
pub struct CoordinatorNode {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) finder: Arc<Finder>,
    pub(crate) workers: Arc<Workers>,
    pub(crate) adds: Arc<Gate>,
    pub(crate) exports: Arc<Gate>,
    pub(crate) backups: Arc<Gate>,
}

impl CoordinatorNode {
    /// With one shard and one worker in this process, and no etcd.
    pub fn alone(shard: Link, worker: Link, worker_slots: usize, most_searches: usize) -> Self {
        Self::new(Cluster::alone(shard, worker, worker_slots), Finder::new(most_searches, cores()))
    }

    pub fn in_cluster(etcd: Etcd, dialer: Dialer, most_searches: usize, min_replicas: Option<u32>) -> Self {
        // Half of the windows in hand may be waiting for other machines.
        Self::new(Cluster::new(etcd, dialer, min_replicas), Finder::new(most_searches, 2 * cores()))
    }

    fn new(cluster: Cluster, finder: Finder) -> Self {
        Self {
            cluster: cluster.into(),
            finder: finder.into(),
            workers: Arc::default(),
            adds: Gate::new("adds", MOST_ADDS, 0).into(),
            exports: Gate::new("exports", MOST_EXPORTS, 4 * MOST_EXPORTS).into(),
            backups: Gate::new("backups", MOST_BACKUPS, 4 * MOST_BACKUPS).into(),
        }
    }

    pub fn routes(&self) -> Routes {
        Routes::new(CoordinatorServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Why it cannot search everything, as of its last look at the cluster.
    pub fn readiness(&self) -> Result<(), String> {
        self.cluster.last_survey().check_searchable(&self.cluster.placement())
    }

    /// Watches the cluster, and places and moves data whenever it is the leader.
    pub async fn keep_up(self, etcd: Etcd, settings: Settings) -> Infallible {
        let leader = Leader::new(self.cluster.clone(), etcd, settings);
        tokio::select! {
            never = self.cluster.keep_surveying(&leader.settings.id) => never,
            never = leader.keep_placing() => never,
            never = leader.keep_moving() => never,
        }
    }
}
