//! Brings replicas in sync. Every move merges entries by rank, so it can be interrupted anywhere, and the next attempt
//! copies only what still differs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use reeltrace_node::metrics::Stage;
use reeltrace_proto::{DropPartitionsRequest, Placement};
use tonic::{Code, Status};

use super::Leader;
use super::schedule::{Move, Operation, choose_moves};
use crate::cluster::{Survey, within};
use crate::shards::{COPIED, Direction, Shards, fence};

const MAX_MERGES_BEFORE_FREEZING: usize = 3;
/// For a node that answers pings, but whose disk hangs. What was copied by then stays.
const COPY_TIMEOUT: Duration = Duration::from_secs(600);

impl Leader {
    pub async fn keep_moving(&self) -> Infallible {
        let (mut surveys, mut differing_since) = (self.cluster.surveys(), BTreeMap::new());
        let mut is_busy = false;
        std::sync::LazyLock::force(&COPIED);
        loop {
            let survey = if is_busy {
                self.cluster.survey().await.into()
            } else {
                surveys.changed().await.expect("the cluster outlives its leader");
                self.cluster.last_survey()
            };
            is_busy = false;
            if survey.is_led_by(&self.settings.id)
                && survey.is_etcd_current
                && self.is_placement_confirmed.load(Ordering::Relaxed)
            {
                match self.run_round(&survey, &mut differing_since).await {
                    Ok(has_moved) => is_busy = has_moved,
                    Err(status) => tracing::warn!(error = status.message(), "a move failed, and will be tried again"),
                }
            }
        }
    }

    async fn run_round(&self, survey: &Survey, differing_since: &mut BTreeMap<usize, Instant>) -> Result<bool, Status> {
        let mut placement = self.cluster.placement();
        if placement.partitions.iter().any(|holders| holders.is_frozen) {
            // Left by a move that was interrupted.
            placement =
                self.change(|next| next.partitions.iter_mut().for_each(|holders| holders.is_frozen = false)).await?;
        }
        let moves = choose_moves(&placement, survey, differing_since);
        let shards = Shards::new(self.cluster.clone(), None);
        let running = moves.iter().map(|batch| async {
            let mover = Mover { leader: self, shards: &shards, batch };
            Stage::start("move").end(mover.run(&placement).await)
        });
        join_all(running.collect::<Vec<_>>()).await.into_iter().collect::<Result<(), _>>().map(|()| !moves.is_empty())
    }
}

struct Mover<'a> {
    leader: &'a Leader,
    shards: &'a Shards,
    batch: &'a Move,
}

impl Mover<'_> {
    async fn run(&self, placement: &Placement) -> Result<(), Status> {
        match &self.batch.operation {
            Operation::Recover(others) => self.recover(placement, others).await,
            Operation::CatchUp(target) => self.catch_up(placement, target).await,
            Operation::Repair(target) => self.merge_with(placement, target, Direction::Both).await.map(drop),
            Operation::Evict(target) => self.evict(placement, target).await,
        }
    }

    /// The digest of each partition of the batch, from the run of `node` that `placement` names, once it has adopted
    /// the placement.
    async fn get_digests(&self, placement: &Placement, node: &str) -> Result<BTreeMap<usize, u64>, Status> {
        let status = self.shards.cluster.examine(node).await?;
        if status.epoch < placement.epoch || !placement.has_incarnation(node, &status.incarnation) {
            return Err(Status::unavailable(format!(
                "shard node {node} has restarted, or lacks epoch {}",
                placement.epoch
            )));
        }
        let states =
            status.partitions.into_iter().enumerate().filter(|(index, _)| self.batch.partitions.contains(index));
        Ok(states.map(|(partition, state)| (partition, state.digest)).collect())
    }

    async fn list_differing(&self, placement: &Placement, other: &str) -> Result<Vec<usize>, Status> {
        let (ours, theirs) =
            futures::try_join!(self.get_digests(placement, &self.batch.source), self.get_digests(placement, other))?;
        Ok(self
            .batch
            .partitions
            .iter()
            .copied()
            .filter(|partition| ours.get(partition) != theirs.get(partition))
            .collect())
    }

    /// Returns how many entries were copied.
    async fn merge_with(&self, placement: &Placement, other: &str, direction: Direction) -> Result<usize, Status> {
        let differing = self.list_differing(placement, other).await?;
        within(
            COPY_TIMEOUT,
            self.shards.merge_partitions(placement, [&self.batch.source, other], &differing, direction),
        )
        .await
    }

    async fn recover(&self, placement: &Placement, others: &[String]) -> Result<(), Status> {
        let source = &self.batch.source;
        let mut copied_count = 0;
        for other in others {
            copied_count += self.merge_with(placement, other, Direction::ToFirst).await?;
        }
        let differing = try_join_all(others.iter().map(|other| self.list_differing(placement, other))).await?;
        let verify = |next: &mut Placement| {
            let nodes = Vec::from_iter(others.iter().chain([source]));
            for &partition in &self.batch.partitions {
                if is_unchanged(placement, next, partition, &nodes) {
                    let is_behind = |node: &String| {
                        others
                            .iter()
                            .zip(&differing)
                            .any(|(other, differing)| other == node && differing.contains(&partition))
                    };
                    let holders = &mut next.partitions[partition];
                    holders.drop_from_in_sync(next.epoch + 1, is_behind);
                    holders.unverified.clear();
                }
            }
        };
        self.leader.change(verify).await?;
        tracing::info!(
            node = source,
            partitions = self.batch.partitions.len(),
            copied_count,
            "verified after a restart"
        );
        Ok(())
    }

    /// Copies the differences, freezes writes, copies what came since, compares digests, and only then switches.
    async fn catch_up(&self, placement: &Placement, target: &String) -> Result<(), Status> {
        let Move { source, partitions, .. } = self.batch;
        for _ in 0..MAX_MERGES_BEFORE_FREEZING {
            if self.merge_with(placement, target, Direction::Both).await? == 0 {
                break;
            }
        }
        let frozen = self
            .leader
            .change(|next| partitions.iter().for_each(|&index| next.partitions[index].is_frozen = true))
            .await;
        // A freeze whose answer was lost may have happened, so it is thawed all the same.
        let verified = async {
            let frozen = frozen?;
            self.merge_with(&frozen, target, Direction::Both).await?;
            let is_same = self.list_differing(&frozen, target).await?.is_empty();
            is_same
                .then_some(frozen)
                .ok_or_else(|| Status::data_loss(format!("{target} differs from {source} after a copy")))
        };
        let verified = verified.await;
        let thaw = |next: &mut Placement| {
            for &partition in partitions {
                let is_as_verified =
                    verified.as_ref().is_ok_and(|frozen| is_unchanged(frozen, next, partition, &[source, target]));
                let holders = &mut next.partitions[partition];
                if is_as_verified
                    && holders.has_verified(source)
                    && !holders.has_in_sync(target)
                    && holders.wants(target)
                {
                    holders.add_to_in_sync(target);
                }
                holders.is_frozen = false;
            }
        };
        // Writes wait until this works, and the next round may be far off.
        while self.leader.change(thaw).await.is_err_and(|status| status.code() != Code::Aborted) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        verified.map(|_| tracing::info!(from = source, to = target, partitions = partitions.len(), "in sync"))
    }

    /// The copy is deleted only in the state in which the source was seen to have all of it.
    async fn evict(&self, placement: &Placement, target: &str) -> Result<(), Status> {
        let digests = self.get_digests(placement, target).await?;
        self.merge_with(placement, target, Direction::ToFirst).await?;
        let digests = digests.into_iter().map(|(partition, digest)| (partition as u32, digest)).collect();
        let request = DropPartitionsRequest { fence: fence(placement, target), digests };
        within(COPY_TIMEOUT, self.shards.client(target)?.drop_partitions(request)).await.map(drop)
    }
}

/// Whether a partition has the same holders in both placements, and none of `nodes` has restarted in between.
fn is_unchanged(before: &Placement, after: &Placement, partition: usize, nodes: &[&String]) -> bool {
    before.partitions[partition] == after.partitions[partition]
        && nodes.iter().all(|node| before.incarnations.get(*node) == after.incarnations.get(*node))
}
