//! Properties of the planner.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use std::collections::BTreeSet;

use reeltrace_proto::{Holders, Placement};

use super::plan::*;

fn roster(nodes: usize, replicas: u32) -> Roster {
    let ids = || (0..nodes).map(|node| node.to_string());
    Roster {
        initial_replicas: replicas,
        incarnations: ids().map(|id| (id, "first".to_owned())).collect(),
        addresses: ids().map(|id| (id.clone(), id)).collect(),
        conditions: ids().map(|id| (id, Condition::Up)).collect(),
        draining: BTreeSet::new(),
    }
}

/// Plans, makes the moves, and tells how many there were.
fn settle(placement: &mut Placement, roster: &Roster) -> usize {
    *placement = plan(placement, roster);
    let mut moves = 0;
    for holders in &mut placement.partitions {
        let arriving: Vec<String> = holders.wanted.iter().filter(|node| !holders.has_in_sync(node)).cloned().collect();
        moves += arriving.len();
        arriving.iter().for_each(|node| holders.add_to_in_sync(node));
    }
    *placement = plan(placement, roster);
    assert_eq!(plan(placement, roster), *placement);
    moves
}

#[test]
fn a_node_that_comes_or_goes_moves_about_its_share_and_leaves_even_loads() {
    for replicas in 1..=3 {
        let mut placement = plan(&Placement::default(), &roster(1, replicas));
        for (nodes, before) in
            (2..=20).map(|count| (count, count - 1)).chain((1..20).rev().map(|count| (count, count + 1)))
        {
            let mut roster = roster(20, replicas);
            roster.draining = (nodes..20).map(|node| node.to_string()).collect();
            let moves = settle(&mut placement, &roster);
            let copies = nodes.min(replicas as usize);
            assert!(moves <= 256 * copies / nodes.max(before) * 11 / 10 + 2, "{moves} moves from {before} to {nodes}");
            for (ranks, slack) in [(copies, 1), (1, 2)] {
                let loads = count(placement.partitions.iter().flat_map(|holders| &holders.in_sync[..ranks]));
                assert!(
                    loads.len() == nodes && loads.values().all(|load| load.abs_diff(256 * ranks / nodes) <= slack),
                    "{loads:?}"
                );
            }
        }
    }
}

#[test]
fn no_turn_of_events_invents_a_replica_or_drops_the_last_that_answers() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut placement = plan(&Placement::default(), &roster(5, 2));
    for _ in 0..200 {
        let mut roster = roster(5, 2);
        placement.replicas = rng.random_range(1..=3);
        let conditions = [Condition::Up, Condition::Up, Condition::Doubtful, Condition::Away, Condition::Gone];
        roster.conditions.values_mut().for_each(|condition| *condition = *conditions.choose(&mut rng).unwrap());
        roster.draining.insert(rng.random_range(0..10).to_string());
        let next = plan(&placement, &roster);
        for (old, new) in placement.partitions.iter().zip(&next.partitions) {
            let is_served =
                |holders: &Holders| holders.in_sync.iter().any(|node| roster.condition(node) == Condition::Up);
            assert!(
                !new.in_sync.is_empty()
                    && !new.wanted.is_empty()
                    && new.in_sync.iter().all(|node| old.has_in_sync(node))
            );
            assert_eq!(is_served(old), is_served(new));
            assert_eq!(new.wanted.iter().collect::<BTreeSet<_>>().len(), new.wanted.len());
        }
        placement = next;
        if rng.random() {
            placement.replicas = 2;
            settle(&mut placement, &self::roster(5, 2));
        }
    }
}

#[test]
fn a_restarted_node_serves_nothing_until_a_replica_that_stayed_up_or_all_replicas_have_been_compared() {
    let mut roster = roster(2, 2);
    let founded = plan(&Placement::default(), &roster);
    roster.incarnations.insert("0".into(), "second".into());
    for holders in plan(&founded, &roster).partitions {
        assert_eq!((holders.in_sync, holders.handoff), (vec!["1".to_owned()], vec!["0".to_owned()]));
    }
    roster.incarnations.remove("1");
    roster.conditions.insert("1".into(), Condition::Gone);
    for holders in plan(&founded, &roster).partitions {
        assert_eq!(holders.in_sync.len(), 2);
        assert!(holders.list_verified().eq(["1"]));
    }
}

#[test]
fn writes_go_to_a_second_node_whenever_one_is_up_and_the_earlier_copies_stay_named() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut placement = plan(&Placement::default(), &roster(4, 2));
    for round in 0..200 {
        let mut roster = roster(4, 2);
        roster.conditions.values_mut().for_each(|condition| {
            *condition = *[Condition::Up, Condition::Up, Condition::Away].choose(&mut rng).unwrap()
        });
        let is_up = |node: &String| roster.condition(node) == Condition::Up;
        let up_count = roster.conditions.keys().filter(|node| is_up(node)).count();
        let next = Placement { epoch: round + 1, ..plan(&placement, &roster) };
        assert_eq!(plan(&next, &roster), next);
        for (old, new) in
            placement.partitions.iter().zip(&next.partitions).filter(|(old, _)| old.in_sync.iter().any(is_up))
        {
            assert_eq!(new.count_write_targets(), up_count.min(2));
            assert!(new.in_sync.iter().chain(&new.handoff).all(is_up));
            let list_copies = |holders: &Holders| {
                BTreeSet::from_iter(
                    holders.in_sync.iter().chain(&holders.handoff).chain(holders.witnesses.keys()).cloned(),
                )
            };
            assert!(new.in_sync.len() == 2 || list_copies(old).is_subset(&list_copies(new)));
        }
        placement = next;
        if rng.random_ratio(1, 4) {
            settle(&mut placement, &self::roster(4, 2));
        }
    }
}
