//! One request's calls to the shard nodes. A `read` asks one replica of each partition, and a `write` all of them.

mod codebook;
mod merge;
mod read;
mod snapshot;
mod spool;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use merge::{COPIED, Direction};
pub use read::not_there;
use reeltrace_proto::*;
use tonic::codegen::http::HeaderValue;
use tonic::{Code, Response, Status};

use crate::cluster::{Cluster, within};

/// How long a request outlasts trouble. A read needs only the newest placement. A write may have to wait until a lost
/// leader is replaced and a lost replica is dropped.
const READ_PATIENCE: Duration = Duration::from_secs(4);
const WRITE_PATIENCE: Duration = Duration::from_secs(15);
/// For a node that answers pings, but whose disk hangs. The second allows for the longest video and the longest queue.
const SHORT_CALL: Duration = Duration::from_secs(60);
const LONG_CALL: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct Shards {
    pub cluster: Arc<Cluster>,
    request_id: HeaderValue,
}

/// Whether another replica, or the same one later, may do better.
fn is_retryable(status: &Status) -> bool {
    is_transient(status) || matches!(status.code(), Code::OutOfRange | Code::ResourceExhausted)
}

pub fn fence(placement: &Placement, node: &str) -> Option<Fence> {
    Some(Fence { node: node.to_owned(), epoch: placement.epoch })
}

impl Shards {
    pub fn new(cluster: Arc<Cluster>, request_id: Option<&str>) -> Self {
        let given = request_id.and_then(|id| id.parse().ok());
        Self { cluster, request_id: given.unwrap_or_else(|| reeltrace_node::random_id().parse().expect("it is plain")) }
    }

    /// To be called once before reading. The placement only gets newer after that.
    pub async fn confirmed(self) -> Result<Self, Status> {
        self.retry(READ_PATIENCE, |_| self.cluster.confirm()).await?;
        Ok(self)
    }

    pub fn tagged(&self, link: Link) -> Link {
        link.with_header(REQUEST_ID, self.request_id.clone())
    }

    pub fn client(&self, node: &str) -> Result<ShardClient, Status> {
        Ok(self.tagged(self.cluster.link_to(node)?).shard())
    }

    /// Calls one node, and once more if it had first to be given the placement or the codebook, or may just
    /// have got it.
    async fn call<T, F>(
        &self,
        placement: &Placement,
        node: &str,
        limit: Duration,
        call: impl Fn(ShardClient, Option<Fence>) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let attempt = || async { call(self.client(node)?, fence(placement, node)).await.map(Response::into_inner) };
        if self.cluster.etcd.is_none() {
            return within(LONG_CALL, attempt()).await;
        }
        let attempts = async {
            let mut result = attempt().await;
            if result.as_ref().is_err_and(|status| status.code() == Code::OutOfRange) {
                self.cluster.exchange(node).await?;
                result = attempt().await;
            }
            if result.as_ref().is_err_and(|status| status.code() == Code::FailedPrecondition)
                && (!self.cluster.examine(node).await?.fingerprint.is_empty() || self.share_codebook(node).await?)
            {
                result = attempt().await;
            }
            result
        };
        within(limit, attempts).await.map_err(|status| {
            if is_transient(&status) {
                self.cluster.peers.suspect(node);
            }
            if is_retryable(&status) {
                Status::new(status.code(), format!("shard node {node}: {}", status.message()))
            } else {
                status
            }
        })
    }

    /// Replaces the last symptom of an outage with its cause and its remedy, if the survey knows them.
    fn explain_outage(&self, status: Status) -> Status {
        let is_outage = status.code() == Code::Unavailable && self.cluster.etcd.is_some();
        match is_outage.then(|| self.cluster.last_survey().check_searchable(&self.cluster.placement())) {
            Some(Err(cause)) => Status::unavailable(cause),
            _ => status,
        }
    }

    /// Repeats an attempt, each time with the newest placement, until it works or cannot work.
    async fn retry<T, F>(&self, patience: Duration, attempt: impl Fn(Arc<Placement>) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let (mut first_failure, mut pause) = (None, Duration::from_millis(10));
        loop {
            let status = match attempt(self.cluster.placement()).await {
                Err(status) if is_retryable(&status) && self.cluster.etcd.is_some() => status,
                ended => return ended,
            };
            if first_failure.get_or_insert_with(Instant::now).elapsed() > patience {
                let is_busy = status.code() == Code::ResourceExhausted;
                return Err(if is_busy { status } else { Status::unavailable(status.message()) });
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(400));
            self.cluster.refresh().await;
        }
    }
}

fn holders(placement: &Placement, partition: usize) -> Result<&Holders, Status> {
    placement.partitions.get(partition).ok_or_else(|| Status::unavailable("no shard node has joined the cluster yet"))
}
