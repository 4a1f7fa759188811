//! Adds, forgets and searches through two coordinators while everything fails, and checks every answer against what
//! was acknowledged. `make faults` runs it for longer; `FAULTS` and `SEED` in the environment say how.

mod checker;
mod hosts;
mod nemesis;
mod rollback;
mod workload;

use std::sync::atomic::{AtomicBool, Ordering};

use nemesis::Nemesis;
use workload::Workload;

use super::sandbox::*;
use super::*;

const SHARD_NODES: [&str; 4] = ["s1", "s2", "s3", "s4"];
/// Runs only on a cloned directory, for the length of one fault.
const CLONE_HOST: &str = "s5";
const TARGETS: [&str; 9] = ["etcd", "c1", "c2", "s1", "s2", "s3", "s4", "w1", "w2"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn nothing_acknowledged_is_lost_and_no_answer_is_wrong() {
    if !hosts::enter_namespaces() {
        return;
    }
    let (faults, seed) = (setting("FAULTS", 16), setting("SEED", 1));
    let studio = studio_with_twins(workload::FILMS, workload::NAMES);
    let cluster = Cluster::on(&studio, hosts::NETWORK.into()).secured();
    hosts::build(&cluster);
    cluster.start(&TARGETS.join(" ")).settle();
    for host in SHARD_NODES.into_iter().chain(["etcd"]) {
        cluster.snapshot_directory(host, &rollback::get_copy_path(host));
    }
    cluster.settle();

    let (workload, nemesis, is_over) =
        (Workload::new(&cluster), Nemesis::new(&cluster, faults), AtomicBool::new(false));
    let goes_on = || !is_over.load(Ordering::Relaxed);
    // On a busy machine the faults go on until enough got through to tell, within reason.
    let is_enough = || workload.has_answered(faults as usize);
    std::thread::scope(|scope| {
        let (workload, nemesis) = (&workload, &nemesis);
        for half in 0..2 {
            scope.spawn(move || workload.write(half, seed, goes_on));
        }
        scope.spawn(|| workload.read(seed, goes_on));
        scope.spawn(|| nemesis.keep_data_moving(seed, goes_on));
        let strikes =
            [0, 1].map(|number| scope.spawn(move || nemesis.strike(2 * seed + number, is_enough))).map(|it| it.join());
        is_over.store(true, Ordering::Relaxed);
        assert!(strikes.iter().all(Result::is_ok));
    });
    assert!(is_enough(), "too little got through to tell");

    // Each replica alone must have it all.
    for host in SHARD_NODES {
        nemesis.undrain(host);
    }
    for host in SHARD_NODES {
        workload.read_everything(cluster.settle().kill(host));
        cluster.start(host);
    }
    let history = workload.into_history();
    let count = |text: &str| TARGETS.iter().map(|host| cluster.log(host).matches(text).count()).sum::<usize>();
    println!("seed {seed}: {}\n{}", nemesis.summary(), history.summary());
    println!("{} moves were verified; stores were reopened {} times", count(r#""in sync""#), count("starting over"));
    assert_eq!(history.violations(), Vec::<String>::new());
    assert_eq!(count("damaged") + count("quarantined") + count("panicked"), 0);
}
