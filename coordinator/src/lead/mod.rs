//! What only the leading coordinator does: `plan` who should hold what, `schedule` the `moves` that are due, and
//! make them.
//!
//! Safety does not rest on there being one leader. Every change of the placement is a compare-and-swap in etcd, and
//! shard nodes refuse work from an older epoch.

mod moves;
mod plan;
mod replica_set;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use plan::{Condition, Roster};
use reeltrace_membership::Etcd;
use reeltrace_proto::{Placement, Role};
use tonic::Status;

use crate::Settings;
use crate::cluster::{Cluster, Publisher, Survey};

const DEFAULT_REPLICAS: u32 = 2;
/// A node that keeps its lease but does not answer holds up writes for this long.
const DROP_AFTER: Duration = Duration::from_secs(2);

pub struct Leader {
    cluster: Arc<Cluster>,
    etcd: Etcd,
    pub settings: Settings,
    /// Whether the nodes that could know a newer placement than etcd's have answered once. Until then a change could
    /// build on the placement of an etcd snapshot, and outrank the true one.
    is_placement_confirmed: AtomicBool,
}

impl Leader {
    pub fn new(cluster: Arc<Cluster>, etcd: Etcd, settings: Settings) -> Self {
        Self { cluster, etcd, settings, is_placement_confirmed: AtomicBool::new(false) }
    }

    pub async fn keep_placing(&self) -> Infallible {
        let (mut surveys, mut unwell_since, mut requested_replicas) =
            (self.cluster.surveys(), BTreeMap::new(), self.settings.replicas);
        let mut last_error = None;
        loop {
            surveys.changed().await.expect("the cluster outlives its leader");
            let survey = self.cluster.last_survey();
            let roster = self.roster(&survey, &mut unwell_since);
            if !self.confirm_placement(&survey, &roster) {
                continue;
            }
            if survey.is_led_by(&self.settings.id) {
                let error = self.place(&survey, &roster).await.err().map(|status| status.message().to_owned());
                if error.is_some() && error != last_error {
                    tracing::warn!(error, "cannot change the placement");
                }
                last_error = error;
            }
            if let Some(count) = requested_replicas.filter(|_| survey.is_etcd_current) {
                requested_replicas = self.set_replicas(count).await.err().map(|_| count);
            }
        }
    }

    fn confirm_placement(&self, survey: &Survey, roster: &Roster) -> bool {
        if self.is_placement_confirmed.load(Ordering::Relaxed) {
            return true;
        }
        let known = self.cluster.placement();
        if known.epoch == 0 {
            // A cluster is founded only if no node can be hiding an earlier one.
            return !survey.shards.is_empty() && survey.shards.values().all(Result::is_ok);
        }
        let planned = plan::plan(&known, roster);
        let is_confirmed =
            (0..planned.partitions.len()).all(|partition| survey.list_blocking_nodes(&planned, partition).is_empty());
        self.is_placement_confirmed.store(is_confirmed, Ordering::Relaxed);
        is_confirmed
    }

    async fn set_replicas(&self, count: u32) -> Result<(), Status> {
        let mut previous_count = count;
        let edit = |placement: &mut Placement| {
            previous_count = placement.replicas;
            if count > previous_count || self.settings.may_lower_replicas {
                placement.replicas = count;
            }
            Ok(())
        };
        let replicas = self.cluster.change_placement(Publisher::Coordinator, edit).await?.replicas;
        if replicas != count {
            tracing::error!(
                replicas,
                requested = count,
                "ignored --replicas, which would delete copies; add --lower-replicas to do that"
            );
        } else if replicas != previous_count {
            tracing::warn!(from = previous_count, to = replicas, "changed the replica count");
        }
        Ok(())
    }

    fn roster(&self, survey: &Survey, unwell_since: &mut BTreeMap<String, Instant>) -> Roster {
        let placement = self.cluster.placement();
        unwell_since.retain(|node, _| survey.shards.contains_key(node) && survey.healthy(node).is_none());
        let answers = survey.shards.values().flatten();
        let mut roster = Roster {
            initial_replicas: self.settings.replicas.unwrap_or(DEFAULT_REPLICAS),
            addresses: survey.members(Role::ShardNode).map(|node| (node.id.clone(), node.address.clone())).collect(),
            incarnations: answers.map(|status| (status.node.clone(), status.incarnation.clone())).collect(),
            draining: survey.registry.draining.clone(),
            ..Default::default()
        };
        for node in survey.shards.keys() {
            let mut unwell = || unwell_since.entry(node.clone()).or_insert_with(Instant::now).elapsed();
            // A node with an empty store has a new id, so the old one at its address will not be back.
            let is_successor = |(id, address): (&String, &String)| {
                survey.answer(id).is_some()
                    && !placement.addresses.contains_key(id)
                    && placement.addresses.get(node) == Some(address)
            };
            let condition = match survey.healthy(node) {
                Some(_) => Condition::Up,
                None if survey.answer(node).is_none() && roster.addresses.iter().any(is_successor) => {
                    Condition::Replaced
                }
                None if unwell() > self.settings.rebuild_after => Condition::Gone,
                None if unwell() > DROP_AFTER || survey.member(node).is_none() => Condition::Away,
                None => Condition::Doubtful,
            };
            roster.conditions.insert(node.clone(), condition);
        }
        roster
    }

    async fn place(&self, survey: &Survey, roster: &Roster) -> Result<(), Status> {
        let known = self.cluster.placement();
        if survey.registry.placement.as_ref() != Some(&known) || plan::plan(&known, roster) != *known {
            self.change(|placement| *placement = plan::plan(placement, roster)).await?;
        }
        if let (None, Some(fingerprint)) = (&survey.registry.fingerprint, survey.fingerprint()) {
            self.etcd.fix_fingerprint(fingerprint).await?;
        }
        Ok(())
    }

    async fn change(&self, edit: impl FnOnce(&mut Placement)) -> Result<Arc<Placement>, Status> {
        let edit = |placement: &mut Placement| {
            edit(placement);
            Ok(())
        };
        self.cluster.change_placement(Publisher::Leader(&self.settings.id), edit).await
    }
}
