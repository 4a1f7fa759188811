//! Who should hold which partition: even shares, reached by as few moves as possible. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use reeltrace_proto::{Holders, Placement};
use reeltrace_signature::PARTITIONS;

use super::replica_set::update_replica_set;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Condition {
    Up,
    /// It has just failed to answer. It keeps all that it has, and gets no more.
    Doubtful,
    /// Writes go on without it, but its share is kept for it.
    Away,
    /// Others take its share.
    Gone,
    /// A node with an empty store runs at its address.
    Replaced,
}

#[derive(Default)]
pub struct Roster {
    /// For a new cluster.
    pub initial_replicas: u32,
    /// Of the nodes that answer.
    pub incarnations: BTreeMap<String, String>,
    /// Of the nodes that are running.
    pub addresses: BTreeMap<String, String>,
    pub conditions: BTreeMap<String, Condition>,
    pub draining: BTreeSet<String>,
}

impl Roster {
    pub fn condition(&self, node: &str) -> Condition {
        self.conditions.get(node).copied().unwrap_or(Condition::Doubtful)
    }

    pub fn may_keep(&self, node: &str) -> bool {
        !self.draining.contains(node) && self.condition(node) < Condition::Gone
    }
}

/// The next placement, with its epochs as they were. Only a verified move adds to a partition's in-sync replicas.
pub fn plan(old: &Placement, roster: &Roster) -> Placement {
    let mut new = old.clone();
    let takers: Vec<&String> = roster
        .conditions
        .keys()
        .filter(|node| roster.condition(node) == Condition::Up && roster.may_keep(node))
        .collect();
    if new.partitions.is_empty() && !takers.is_empty() {
        new.partitions.resize(PARTITIONS as usize, Holders::default());
        new.replicas = roster.initial_replicas;
    }
    for (node, _) in roster.conditions.iter().filter(|(_, condition)| **condition == Condition::Replaced) {
        // The last in-sync node stays, so that its partition is not taken for an empty one.
        let is_removable = |holders: &&mut Holders| holders.in_sync != std::slice::from_ref(node) && !takers.is_empty();
        new.partitions.iter_mut().filter(is_removable).for_each(|holders| holders.remove_node(node));
    }
    if !takers.is_empty() {
        share_out(&mut new.partitions, new.replicas as usize, roster, &takers);
        even_out_searches(&mut new.partitions);
    }
    for (partition, holders) in new.partitions.iter_mut().enumerate() {
        update_replica_set(holders, partition, old, roster, &takers);
    }
    let named: BTreeSet<&String> = new.partitions.iter().flat_map(Holders::list_nodes).collect();
    let select = |current: &BTreeMap<String, String>, previous: &BTreeMap<String, String>, node: &String| {
        Some((node.clone(), current.get(node).or(previous.get(node))?.clone()))
    };
    new.addresses = named.iter().filter_map(|node| select(&roster.addresses, &old.addresses, node)).collect();
    // A node without a role takes part in merges too, to hand over what it still holds.
    let known = named.iter().copied().chain(roster.incarnations.keys());
    new.incarnations = known.filter_map(|node| select(&roster.incarnations, &old.incarnations, node)).collect();
    let in_sync_count = new.nodes_in_sync().len();
    new.peak_node_count = old.peak_node_count.max(takers.len().max(in_sync_count) as u32);
    new
}

pub(super) fn count<'a>(nodes: impl Iterator<Item = &'a String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    nodes.for_each(|node| *counts.entry(node.clone()).or_default() += 1);
    counts
}

fn share_out(partitions: &mut [Holders], replicas: usize, roster: &Roster, takers: &[&String]) {
    for holders in partitions.iter_mut() {
        holders.wanted.retain(|node| roster.may_keep(node));
        holders.wanted.truncate(replicas);
    }
    let mut loads = count(partitions.iter().flat_map(|holders| &holders.wanted));
    takers.iter().for_each(|&node| _ = loads.entry(node.clone()).or_default());
    // Ties are broken differently for each partition, so that a node shares its partitions with many others.
    let lightest = |holders: &Holders, loads: &BTreeMap<String, usize>, salt: usize| {
        let free = takers.iter().enumerate().filter(|(_, node)| !holders.wants(node));
        let key = |&(at, node): &(usize, &&String)| {
            (!holders.has_in_sync(node), loads[*node], (at + 1) * (salt + 1) * 7919 % 251)
        };
        free.min_by_key(key).map(|(_, &node)| node.clone())
    };
    for (at, holders) in partitions.iter_mut().enumerate() {
        while let Some(node) = lightest(holders, &loads, at).filter(|_| holders.wanted.len() < replicas) {
            loads.entry(node.clone()).and_modify(|load| *load += 1);
            holders.wanted.push(node);
        }
    }
    // The heaviest give first, so that nothing is handed to a node that must then hand on something else.
    for level in (2..=PARTITIONS as usize).rev() {
        for (at, holders) in partitions.iter_mut().enumerate().rev() {
            let Some(rank) = holders.wanted.iter().position(|node| loads[node] >= level) else { continue };
            let Some(node) = lightest(holders, &loads, at).filter(|node| loads[node] + 2 <= level) else { continue };
            loads.entry(node.clone()).and_modify(|load| *load += 1);
            loads.entry(std::mem::replace(&mut holders.wanted[rank], node)).and_modify(|load| *load -= 1);
        }
    }
}

/// Searches go to each partition's first node. Changing which that is moves no data.
fn even_out_searches(partitions: &mut [Holders]) {
    loop {
        let mut firsts = count(partitions.iter().filter_map(|holders| holders.wanted.first()));
        let mut has_changed = false;
        for holders in partitions.iter_mut() {
            let load = |rank: &usize| firsts.get(&holders.wanted[*rank]).copied().unwrap_or(0);
            if let Some(rank) = (1..holders.wanted.len()).min_by_key(load).filter(|rank| load(rank) + 2 <= load(&0)) {
                *firsts.entry(holders.wanted[0].clone()).or_default() -= 1;
                *firsts.entry(holders.wanted[rank].clone()).or_default() += 1;
                holders.wanted.swap(0, rank);
                has_changed = true;
            }
        }
        if !has_changed {
            return;
        }
    }
}
