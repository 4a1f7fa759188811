//! Which nodes serve a partition and take its writes, as nodes fail and restart. No I/O.

use reeltrace_proto::{Holders, Placement};

use super::plan::{Condition, Roster};

/// `takers` are the nodes that may be given data.
pub fn update_replica_set(
    holders: &mut Holders,
    partition: usize,
    old: &Placement,
    roster: &Roster,
    takers: &[&String],
) {
    let has_restarted =
        |node: &&String| roster.incarnations.get(*node).is_some_and(|run| !old.has_incarnation(node, run));
    let restarted: Vec<String> = holders.list_verified().filter(has_restarted).cloned().collect();
    holders.unverified.extend(restarted);
    if holders.in_sync.is_empty() {
        holders.in_sync = holders.wanted.clone();
    }
    let is_up = |node: &String| roster.condition(node) == Condition::Up;
    // Nothing is dropped unless a replica that has stayed up is known to hold all that was acknowledged.
    if holders.list_verified().any(is_up) {
        let (next_epoch, unverified) = (old.epoch + 1, holders.unverified.clone());
        holders.drop_from_in_sync(next_epoch, |node| {
            unverified.contains(node) || roster.condition(node) >= Condition::Away
        });
        if holders.is_whole() && holders.wanted.iter().all(is_up) {
            holders.in_sync = holders.wanted.clone();
            holders.witnesses.retain(|node, _| !roster.draining.contains(node));
        }
        let missing_count = (old.replicas as usize).saturating_sub(holders.in_sync.len());
        update_handoff(holders, partition, missing_count, next_epoch, roster, takers);
        if missing_count == 0 {
            holders.witnesses.clear();
        }
    }
    holders.in_sync.sort_by_key(|node| holders.wanted.iter().position(|other| other == node).unwrap_or(usize::MAX));
}

/// Finds nodes to take the writes of `missing_count` replicas: preferably those that are catching up anyway.
fn update_handoff(
    holders: &mut Holders,
    partition: usize,
    missing_count: usize,
    next_epoch: u64,
    roster: &Roster,
    takers: &[&String],
) {
    let previous = std::mem::take(&mut holders.handoff);
    let may_stay = |node: &&String| roster.condition(node) == Condition::Doubtful && roster.may_keep(node);
    let mut candidates: Vec<&String> = takers.to_vec();
    candidates.rotate_left(partition % takers.len().max(1));
    candidates.extend(previous.iter().filter(may_stay));
    candidates.retain(|node| !holders.has_in_sync(node));
    candidates.sort_by_key(|node| (!previous.contains(node), !holders.wants(node)));
    holders.handoff = candidates.into_iter().take(missing_count).cloned().collect();
    holders.handoff.sort();
    holders.witnesses.extend(previous.into_iter().map(|node| (node, next_epoch)));
    holders.witnesses.retain(|node, _| !holders.handoff.contains(node) && !holders.in_sync.contains(node));
}
