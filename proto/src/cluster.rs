//! What all roles must read alike from the cluster's messages.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::{Entry, Holders, NodeState, Placement, ReplicaEntry, Role, Version};

impl Role {
    /// As its command is called.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Coordinator => "coordinator",
            Self::ShardNode => "shard-node",
            Self::ExtractorWorker => "extractor-worker",
        }
    }
}

impl NodeState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Up => "up",
            Self::Leading => "leading",
            Self::Draining => "draining",
            Self::Drained => "drained",
            Self::Failing => "failing",
            Self::Down => "down",
        }
    }
}

impl Placement {
    pub const DEFAULT_CLUSTER_NAME: &str = "reeltrace";

    pub fn nodes_in_sync(&self) -> BTreeSet<&String> {
        self.partitions.iter().flat_map(|holders| &holders.in_sync).collect()
    }

    pub fn get_cluster_name(&self) -> &str {
        if self.cluster_name.is_empty() { Self::DEFAULT_CLUSTER_NAME } else { &self.cluster_name }
    }

    /// Whether the placement was made for this run of `node`. An embedded index has an empty id, and one run only.
    pub fn has_incarnation(&self, node: &str, incarnation: &str) -> bool {
        node.is_empty() || self.incarnations.get(node).is_some_and(|known| known == incarnation)
    }
}

impl Holders {
    pub fn wants(&self, node: &str) -> bool {
        self.wanted.iter().any(|other| other == node)
    }

    pub fn has_in_sync(&self, node: &str) -> bool {
        self.in_sync.iter().any(|other| other == node)
    }

    /// The in-sync nodes that may serve.
    pub fn list_verified(&self) -> impl Iterator<Item = &String> + Clone {
        self.in_sync.iter().filter(|node| !self.unverified.contains(node))
    }

    pub fn has_verified(&self, node: &str) -> bool {
        self.list_verified().any(|other| other == node)
    }

    /// Every node with a role in the partition. One can occur twice.
    pub fn list_nodes(&self) -> impl Iterator<Item = &String> {
        self.wanted.iter().chain(&self.in_sync).chain(&self.handoff).chain(self.witnesses.keys())
    }

    /// Whether every wanted node is in sync and verified.
    pub fn is_whole(&self) -> bool {
        self.wanted.iter().all(|node| self.has_verified(node))
    }

    /// Whether what `node` holds of the partition is surplus.
    pub fn is_surplus(&self, node: &str) -> bool {
        self.is_whole() && self.list_nodes().all(|other| other != node)
    }

    /// How many nodes a write is synced on before it is acknowledged.
    pub fn count_write_targets(&self) -> usize {
        self.in_sync.len() + self.handoff.len()
    }

    /// Takes `node` out of every role.
    pub fn remove_node(&mut self, node: &str) {
        for nodes in [&mut self.wanted, &mut self.in_sync, &mut self.unverified, &mut self.handoff] {
            nodes.retain(|other| other != node);
        }
        self.witnesses.remove(node);
    }

    /// Turns the in-sync nodes that `is_dropped` selects into witnesses, as of `epoch`.
    pub fn drop_from_in_sync(&mut self, epoch: u64, is_dropped: impl Fn(&String) -> bool) {
        self.witnesses.extend(self.in_sync.extract_if(.., |node| is_dropped(node)).map(|node| (node, epoch)));
        self.unverified.retain(|node| self.in_sync.contains(node));
    }

    pub fn add_to_in_sync(&mut self, node: &str) {
        self.handoff.retain(|other| other != node);
        self.witnesses.remove(node);
        self.in_sync.push(node.to_owned());
    }
}

impl ReplicaEntry {
    pub const HASH_BYTES: usize = 16;

    pub fn hash_id(id: &str) -> Bytes {
        Bytes::copy_from_slice(&blake3::hash(id.as_bytes()).as_bytes()[..Self::HASH_BYTES])
    }

    pub fn is_tombstone(&self) -> bool {
        self.digest == 0
    }

    /// Of two entries for one id, the one with the higher rank wins on every replica. Versions are equal only between
    /// replicas that have diverged, and a tombstone wins then.
    pub fn get_rank(&self) -> impl Ord + use<> {
        (Version::rank(self.version), self.is_tombstone(), self.digest)
    }
}

impl From<&Entry> for ReplicaEntry {
    fn from(entry: &Entry) -> Self {
        let id = if entry.digest == 0 { String::new() } else { entry.id.clone() };
        Self { id_hash: Self::hash_id(&entry.id), id, version: entry.version, digest: entry.digest }
    }
}
