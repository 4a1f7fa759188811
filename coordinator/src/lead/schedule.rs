//! Chooses the moves that are due. No I/O.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reeltrace_proto::{Placement, Version};

use crate::cluster::Survey;

/// Small partitions move together, up to about four hours of video.
const BATCH_POSTINGS: u64 = 4 << 20;
const MAX_MOVES: usize = 4;
/// In-sync replicas also differ for a moment during each write.
const LASTING_DIFFERENCE: Duration = Duration::from_secs(3);

#[derive(PartialEq)]
pub enum Operation {
    /// No in-sync replica has stayed up, so the source collects the entries of all these nodes before it serves.
    Recover(Vec<String>),
    /// This node becomes in sync.
    CatchUp(String),
    /// This node is in sync, but a failed write has left it different.
    Repair(String),
    /// This node deletes its surplus copy.
    Evict(String),
}

pub struct Move {
    /// An in-sync node.
    pub source: String,
    pub operation: Operation,
    pub partitions: Vec<usize>,
}

/// Each partition is in at most one move. Those with the fewest verified replicas go first.
pub fn choose_moves(
    placement: &Placement,
    survey: &Survey,
    differing_since: &mut BTreeMap<usize, Instant>,
) -> Vec<Move> {
    let mut partitions = Vec::from_iter(0..placement.partitions.len());
    partitions.sort_by_key(|&partition| placement.partitions[partition].list_verified().count());
    let mut moves: Vec<(Move, u64)> = Vec::new();
    for partition in partitions {
        let Some((source, operation)) = choose_operation(placement, survey, partition, differing_since) else {
            continue;
        };
        let get_state = |node: &String| survey.get_state(placement, node, partition).copied().unwrap_or_default();
        let postings = match &operation {
            Operation::CatchUp(target) if get_state(target).digest != get_state(source).digest => {
                get_state(source).postings
            }
            _ => 0,
        };
        let has_room = moves.len() < MAX_MOVES;
        match moves.iter_mut().find(|(batch, _)| batch.source == *source && batch.operation == operation) {
            Some((batch, sum)) if *sum + postings <= BATCH_POSTINGS => {
                batch.partitions.push(partition);
                *sum += postings;
            }
            None if has_room => {
                moves.push((Move { source: source.clone(), operation, partitions: vec![partition] }, postings))
            }
            _ => {}
        }
    }
    moves.into_iter().map(|(batch, _)| batch).collect()
}

fn choose_operation<'a>(
    placement: &'a Placement,
    survey: &Survey,
    partition: usize,
    differing_since: &mut BTreeMap<usize, Instant>,
) -> Option<(&'a String, Operation)> {
    let holders = &placement.partitions[partition];
    let get_state = |node: &String| survey.get_state(placement, node, partition);
    let is_working = |node: &&String| survey.healthy(node).is_some() && get_state(node).is_some();
    let mut working = holders.list_verified().filter(is_working);
    let Some(source) = working.next() else {
        let mut nodes = survey.list_nodes_to_compare(holders, partition);
        if holders.unverified.is_empty() || !nodes.iter().all(|node| get_state(node).is_some()) {
            return None;
        }
        // The node with the latest write needs the fewest copies.
        let get_rank = |node: &&String| {
            (Version::rank(get_state(node).and_then(|state| state.latest)), is_working(node), String::clone(node))
        };
        let source = holders.in_sync.iter().max_by_key(get_rank)?;
        nodes.retain(|node| *node != source);
        nodes.sort();
        return Some((source, Operation::Recover(nodes.into_iter().cloned().collect())));
    };
    let get_digest = |node: &String| get_state(node).map(|state| state.digest);
    let differing = working.find(|node| get_digest(node) != get_digest(source));
    if differing.is_none() {
        differing_since.remove(&partition);
    }
    let differing = differing
        .filter(|_| differing_since.entry(partition).or_insert_with(Instant::now).elapsed() > LASTING_DIFFERENCE);
    let arriving = holders.wanted.iter().filter(is_working).find(|node| !holders.has_in_sync(node));
    let operation =
        (arriving.cloned().map(Operation::CatchUp))
            .or_else(|| differing.cloned().map(Operation::Repair))
            .or_else(|| survey.list_surplus_nodes(placement, partition).next().cloned().map(Operation::Evict))?;
    Some((source, operation))
}
