//! What a coordinator knows of the others: the placement, the ways to them (`peers`), and how they are (`survey`,
//! `report`). `change` publishes a new placement, and `drain` and `removal` take nodes out. All of it is a cache. A coordinator keeps no state of its own.

mod availability;
mod change;
mod drain;
mod peers;
mod removal;
mod report;
mod survey;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use change::Publisher;
use futures::future::try_join_all;
pub use peers::Peers;
use reeltrace_membership::Etcd;
use reeltrace_node::lock;
use reeltrace_proto::*;
use reeltrace_signature::PARTITIONS;
pub use survey::Survey;
use tokio::sync::watch;
use tonic::Status;

/// For calls that a healthy node answers at once.
const QUICK: Duration = Duration::from_secs(2);

pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    let late = |_| Status::deadline_exceeded(format!("no answer within {} seconds", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(late)?
}

pub struct Cluster {
    /// Absent for an index in one process.
    pub etcd: Option<Etcd>,
    pub peers: Peers,
    /// The newest that is known. It has no partitions until the first shard node has joined.
    placement: Mutex<Arc<Placement>>,
    survey: watch::Sender<Arc<Survey>>,
    /// Held while this coordinator changes the placement.
    change_lock: tokio::sync::Mutex<()>,
    /// From `--min-replicas`.
    min_replicas: Option<u32>,
}

impl Cluster {
    pub fn new(etcd: Etcd, dialer: Dialer, min_replicas: Option<u32>) -> Self {
        Self {
            etcd: Some(etcd),
            peers: Peers::new(Some(dialer), []),
            placement: Mutex::default(),
            survey: Default::default(),
            change_lock: Default::default(),
            min_replicas,
        }
    }

    /// A cluster that never changes. Its one shard node has an empty id.
    pub fn alone(shard: Link, worker: Link, worker_slots: usize) -> Self {
        let holders = Holders { wanted: vec![String::new()], in_sync: vec![String::new()], ..Default::default() };
        let placement = Placement {
            replicas: 1,
            addresses: [(String::new(), "shard".into())].into(),
            partitions: vec![holders; PARTITIONS as usize],
            ..Default::default()
        };
        let mut survey = Survey::default();
        let role = Role::ExtractorWorker.into();
        survey.registry.members.push(Member {
            role,
            address: "worker".into(),
            slots: worker_slots as u32,
            id: "worker".into(),
        });
        Self {
            etcd: None,
            peers: Peers::new(None, [("shard".into(), shard), ("worker".into(), worker)]),
            placement: Arc::new(placement).into(),
            survey: watch::Sender::new(survey.into()),
            change_lock: Default::default(),
            min_replicas: None,
        }
    }

    pub fn placement(&self) -> Arc<Placement> {
        lock(&self.placement).clone()
    }

    /// Only etcd can tell that the cluster is another one now.
    pub fn learn(&self, placement: Placement, is_from_etcd: bool) {
        let mut known = lock(&self.placement);
        let is_newer = if known.cluster == placement.cluster {
            placement.epoch > known.epoch
        } else {
            is_from_etcd || known.epoch == 0
        };
        if is_newer && placement.partitions.len() == PARTITIONS as usize {
            *known = placement.into();
        }
    }

    fn address_of(&self, node: &str) -> Result<String, Status> {
        let (survey, placement) = (self.last_survey(), self.placement());
        survey.address_of(node, &placement).cloned().ok_or_else(|| Status::unavailable("it has left the cluster"))
    }

    pub fn link_to(&self, node: &str) -> Result<Link, Status> {
        self.peers.link(&self.address_of(node)?)
    }

    /// Shows a shard node the placement, and learns the node's if that is newer.
    pub async fn exchange(&self, node: &str) -> Result<(), Status> {
        let request = AdoptRequest { node: node.into(), placement: Some(Placement::clone(&self.placement())) };
        let theirs = within(QUICK, self.link_to(node)?.shard().adopt(request)).await?;
        self.learn(theirs.into_inner(), false);
        Ok(())
    }

    /// Learns a placement that was read from etcd after `known_epoch` was known. Returns false if etcd has none or an
    /// older one, which means that it has lost its data or was restored from a snapshot.
    fn learn_from_etcd(&self, placement: Option<&Placement>, known_epoch: u64) -> bool {
        let Some(placement) = placement else { return false };
        let is_current = placement.epoch >= known_epoch || placement.cluster != self.placement().cluster;
        self.learn(placement.clone(), true);
        is_current
    }

    /// Returns whether etcd had a current placement to give.
    pub async fn refresh(&self) -> bool {
        let Some(etcd) = self.etcd.as_ref().filter(|_| self.last_survey().etcd_problem.is_none()) else { return false };
        let known_epoch = self.placement().epoch;
        self.learn_from_etcd(etcd.placement().await.ok().flatten().as_ref(), known_epoch)
    }

    /// Makes sure that the placement is not out of date, so that its replicas hold all that was acknowledged by now.
    pub async fn confirm(&self) -> Result<(), Status> {
        if self.etcd.is_none() {
            return Ok(());
        }
        // Only the shard nodes can show that etcd is behind, so they are asked before it is first trusted.
        self.surveys().wait_for(|survey| survey.has_asked_shards).await.expect("the cluster holds the sender");
        if self.refresh().await { Ok(()) } else { self.confirm_by_replicas().await }
    }

    /// Without etcd. A write under a newer placement needs one of these nodes to have adopted it, so if none has,
    /// there was no such write. No clock is trusted.
    pub async fn confirm_by_replicas(&self) -> Result<(), Status> {
        let placement = self.placement();
        let why = self.last_survey().etcd_problem.clone();
        if placement.partitions.is_empty() {
            return Err(Status::unavailable(why.unwrap_or("no shard node has joined the cluster yet".into())));
        }
        let why = why.as_deref().unwrap_or(availability::ETCD_BEHIND);
        let nodes = placement.nodes_in_sync();
        let ask = |node| async move {
            let failed = |status: Status| {
                Status::unavailable(format!(
                    "{why}, and shard node {node} cannot confirm the last placement ({}); {}",
                    status.message(),
                    availability::format_remedy(&[node])
                ))
            };
            self.exchange(node).await.map_err(failed)
        };
        try_join_all(nodes.into_iter().map(|node| ask(node.as_str()))).await?;
        let is_same = Arc::ptr_eq(&placement, &self.placement());
        is_same.then_some(()).ok_or_else(|| Status::unavailable("the placement has changed"))
    }
}
