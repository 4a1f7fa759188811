//! Which partitions can be searched and written, and what an operator can do about the others.

use std::collections::BTreeSet;

use reeltrace_proto::{Holders, PartitionState, Placement};
use reeltrace_signature::PARTITIONS;
use tonic::Status;

use super::{Cluster, Survey};

pub const ETCD_BEHIND: &str = "etcd has lost the current placement";
const DEFAULT_MIN_REPLICAS: u32 = 2;

pub fn format_remedy(nodes: &[&str]) -> String {
    let nodes = nodes.join(" ");
    format!("start what is down, or if it is lost for good, run `reeltrace remove-node {nodes}`")
}

impl Survey {
    /// The state of a partition on a node that answers, and has not restarted since `placement` was made.
    pub fn get_state(&self, placement: &Placement, node: &str, partition: usize) -> Option<&PartitionState> {
        self.answer(node)
            .filter(|status| placement.has_incarnation(node, &status.incarnation))?
            .partitions
            .get(partition)
    }

    /// The states of the replicas that can be searched.
    pub fn list_serving_states(&self, placement: &Placement, partition: usize) -> Vec<&PartitionState> {
        let nodes = placement.partitions[partition].list_verified();
        nodes.filter_map(|node| self.get_state(placement, node, partition)).collect()
    }

    /// The nodes that must be compared when no in-sync replica has stayed up, since any disk may be an older copy.
    /// A witness is not needed if an in-sync disk is from after the last write that the witness received.
    pub fn list_nodes_to_compare<'a>(&self, holders: &'a Holders, partition: usize) -> Vec<&'a String> {
        let states = holders.in_sync.iter().filter_map(|node| self.answer(node)?.partitions.get(partition));
        let verified_epoch = states.map(|state| state.verified_epoch).max().unwrap_or(u64::MAX);
        let witnesses = holders.witnesses.iter().filter(|(_, epoch)| **epoch > verified_epoch).map(|(node, _)| node);
        holders.in_sync.iter().chain(&holders.handoff).chain(witnesses).collect()
    }

    /// The nodes that do not answer, and without which a partition cannot be searched.
    pub fn list_blocking_nodes<'a>(&self, placement: &'a Placement, partition: usize) -> Vec<&'a String> {
        let holders = &placement.partitions[partition];
        let is_served = !self.list_serving_states(placement, partition).is_empty();
        let mut nodes = if is_served { Vec::new() } else { self.list_nodes_to_compare(holders, partition) };
        // Without etcd, only the in-sync nodes together can confirm that the placement is the newest.
        nodes.extend(holders.in_sync.iter().filter(|_| !self.is_etcd_current));
        nodes.retain(|node| self.answer(node).is_none());
        nodes
    }

    /// The working nodes that still hold entries of a partition which has moved elsewhere.
    pub fn list_surplus_nodes(&self, placement: &Placement, partition: usize) -> impl Iterator<Item = &String> {
        self.shards.keys().filter(move |node| {
            self.get_state(placement, node, partition).is_some_and(|state| state.digest != 0)
                && self.healthy(node).is_some()
                && placement.partitions[partition].is_surplus(node)
        })
    }

    pub fn count_unsearchable(&self, placement: &Placement) -> u32 {
        let is_searchable = |&partition: &usize| {
            !self.list_serving_states(placement, partition).is_empty()
                && self.list_blocking_nodes(placement, partition).is_empty()
        };
        PARTITIONS - (0..placement.partitions.len()).filter(is_searchable).count() as u32
    }

    /// Fails with the cause and the remedy unless every partition can be searched.
    pub fn check_searchable(&self, placement: &Placement) -> Result<(), String> {
        if placement.partitions.is_empty() {
            return Err(self.etcd_problem.clone().unwrap_or("no shard node has joined the cluster yet".into()));
        }
        let count = self.count_unsearchable(placement);
        if count == 0 {
            return Ok(());
        }
        let partitions = 0..placement.partitions.len();
        let blocking: BTreeSet<&String> =
            partitions.flat_map(|partition| self.list_blocking_nodes(placement, partition)).collect();
        let blocking = Vec::from_iter(blocking.into_iter().map(String::as_str));
        let etcd_problem = self.etcd_problem.as_deref().or((!self.is_etcd_current).then_some(ETCD_BEHIND));
        let prefix = etcd_problem.map(|problem| format!("{problem}, and ")).unwrap_or_default();
        let cause = match blocking.len() {
            0 => "the comparison of replicas that have restarted".to_owned(),
            1 => format!("shard node {}; {}", blocking[0], format_remedy(&blocking)),
            _ => format!("shard nodes {}; {}", blocking.join(", "), format_remedy(&blocking)),
        };
        Err(format!("{prefix}{count} of {PARTITIONS} partitions wait for {cause}"))
    }
}

impl Cluster {
    /// Fails unless a write to the partition would be synced on enough nodes.
    pub fn check_write_quorum(&self, placement: &Placement, holders: &Holders) -> Result<(), Status> {
        let default = DEFAULT_MIN_REPLICAS.min(placement.peak_node_count);
        let required = self.min_replicas.unwrap_or(default).min(placement.replicas) as usize;
        match holders.count_write_targets() {
            available if available < required => Err(Status::unavailable(format!(
                "a write must be synced on {required} shard nodes, and only {available} can take it; start another \
                 shard node, or accept fewer copies by starting the coordinator with --min-replicas {available}"
            ))),
            _ => Ok(()),
        }
    }
}
