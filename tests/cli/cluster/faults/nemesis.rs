//! Makes the faults. Two strike at a time, each at hosts of its own, while data is kept on the move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::hosts::{set_cut, shell};
use super::rollback;
use super::workload::client;
use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Restart,
    Freeze,
    /// One host from one other.
    Cut,
    /// One host from all others, but not from the clients.
    Isolate,
    FullDisk,
    /// A shard node restarts on an older copy of its directory.
    StaleDisk,
    /// Another host starts on an older copy of a shard node's directory, beside that node or in its place.
    ClonedDirectory,
    EtcdSnapshot,
    /// Every host is killed. One shard node, or etcd, may come back on an older copy, and that node starts first.
    ClusterStop,
}

/// Some are over before anyone notices, and some outlast a lease and the wait for a rebuild.
const LASTING_MS: [u64; 8] = [50, 300, 800, 1500, 2500, 3000, 5500, 8000];
/// While too little has got through, up to so many times the wanted faults are made.
const MOST_OVERTIME: u64 = 4;

pub struct Nemesis<'a> {
    cluster: &'a Cluster<'a>,
    wanted: u64,
    begun: AtomicU64,
    struck: Mutex<BTreeSet<&'static str>>,
    /// Written by a fault that strikes every host, and read by all others.
    all_hosts: RwLock<()>,
    /// Held by a fault that destroys a copy of the data. Two of those at a time would exceed two replicas.
    rollback: Mutex<()>,
    counts: Mutex<BTreeMap<Fault, usize>>,
    is_draining: AtomicBool,
    during_drains: AtomicU64,
}

impl<'a> Nemesis<'a> {
    pub fn new(cluster: &'a Cluster, faults: u64) -> Self {
        let (struck, all_hosts, rollback, counts, is_draining, during_drains) = Default::default();
        Self {
            cluster,
            wanted: faults,
            begun: 0.into(),
            struck,
            all_hosts,
            rollback,
            counts,
            is_draining,
            during_drains,
        }
    }

    pub fn strike(&self, seed: u64, is_enough: impl Fn() -> bool) {
        use Fault::*;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        loop {
            let most = if is_enough() { self.wanted } else { MOST_OVERTIME * self.wanted };
            if self.begun.fetch_add(1, Ordering::Relaxed) >= most {
                return;
            }
            let faults =
                [Kill, Restart, Freeze, Cut, Isolate, FullDisk, StaleDisk, Kill, Restart, Freeze, Kill, Freeze];
            let fault = **Vec::from_iter(faults.iter().chain(&[StaleDisk, ClonedDirectory, EtcdSnapshot, ClusterStop]))
                .choose(&mut rng)
                .unwrap();
            let rollback_guard = (fault >= StaleDisk).then(|| self.rollback.lock().unwrap());
            if rollback_guard.is_some() {
                rollback::wait_until_replicated(self.cluster, &mut rng);
            }
            let exclusive_guard = (fault == ClusterStop).then(|| self.all_hosts.write().unwrap());
            let shared_guard = (fault != ClusterStop).then(|| self.all_hosts.read().unwrap());
            let targets: &[&str] = match fault {
                FullDisk | StaleDisk | ClonedDirectory | ClusterStop => &SHARD_NODES,
                EtcdSnapshot => &["etcd"],
                _ => &TARGETS,
            };
            let mut host = "";
            wait_until(|| {
                host = targets.choose(&mut rng).unwrap();
                self.struck.lock().unwrap().insert(host)
            });
            // Only coordinators and etcd talk to the others.
            let others =
                TARGETS.into_iter().filter(|&it| it != host && [it, host].iter().any(|it| it.starts_with(['c', 'e'])));
            let others: Vec<&str> = others.collect();
            let others = if fault == Cut { vec![*others.choose(&mut rng).unwrap()] } else { others };
            *self.counts.lock().unwrap().entry(fault).or_default() += 1;
            self.during_drains.fetch_add(self.is_draining.load(Ordering::Relaxed).into(), Ordering::Relaxed);

            let duration = Duration::from_millis(*LASTING_MS.choose(&mut rng).unwrap());
            match fault {
                StaleDisk | EtcdSnapshot => rollback::restart_on_old_copy(self.cluster, host, duration),
                ClonedDirectory => rollback::run_clone(self.cluster, host, duration, &mut rng),
                ClusterStop => rollback::restart_cluster(self.cluster, host, duration, &mut rng),
                _ => {
                    self.set(fault, host, &others, true);
                    if fault == Kill && (host == "etcd" || SHARD_NODES.contains(&host)) && rng.random() {
                        self.cluster.copy_directory(host, &rollback::get_copy_path(host));
                    }
                    std::thread::sleep(duration);
                    self.set(fault, host, &others, false);
                }
            }
            self.struck.lock().unwrap().remove(host);
            drop((exclusive_guard, shared_guard));
            if matches!(fault, EtcdSnapshot | ClusterStop) {
                // A snapshot brings back the drain marks of its time.
                SHARD_NODES.iter().for_each(|host| self.undrain(host));
            }
            drop(rollback_guard);
            std::thread::sleep(Duration::from_millis(rng.random_range(0..1200)));
        }
    }

    fn set(&self, fault: Fault, host: &str, others: &[&str], is_on: bool) {
        let cluster = self.cluster;
        match (fault, is_on) {
            (Fault::Kill, true) => _ = cluster.kill(host),
            (Fault::Kill, false) => _ = cluster.start(host),
            (Fault::Restart, true) => cluster.signal("TERM", host),
            (Fault::Restart, false) => {
                // As an init system does when its patience is over.
                cluster.signal("KILL", host);
                assert!(matches!(cluster.wait_for(host), Some(0) | None), "{}", cluster.log(host));
                cluster.start(host);
            }
            (Fault::Freeze, _) => cluster.signal(if is_on { "STOP" } else { "CONT" }, host),
            (Fault::Cut | Fault::Isolate, _) => others.iter().for_each(|other| set_cut(cluster, host, other, is_on)),
            (Fault::FullDisk, true) => shell(cluster, &format!("! cat /dev/zero > {host}/filler")),
            (Fault::FullDisk, false) => shell(cluster, &format!("rm {host}/filler")),
            _ => unreachable!("{fault:?} is no fault that is switched on and off"),
        }
    }

    /// Drains one shard node after another, and lets it fill again.
    pub fn keep_data_moving(&self, seed: u64, goes_on: impl Fn() -> bool) {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        while goes_on() {
            let host = SHARD_NODES.choose(&mut rng).unwrap();
            let mut drain = client(self.cluster, &format!("drain {}", self.cluster.url(host, GRPC)), &mut rng);
            let mut drain =
                drain.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
            self.is_draining.store(true, Ordering::Relaxed);
            while goes_on() && drain.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(20));
            }
            self.is_draining.store(false, Ordering::Relaxed);
            let _ = drain.kill();
            drain.wait().unwrap();
            self.undrain(host);
            std::thread::sleep(Duration::from_millis(rng.random_range(0..3000)));
        }
    }

    pub fn undrain(&self, host: &str) {
        let words = format!("drain {} --undo", self.cluster.url(host, GRPC));
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        wait_until(|| Ended::of(&mut client(self.cluster, &words, &mut rng)).code == Some(0));
    }

    pub fn summary(&self) -> String {
        let counts = self.counts.lock().unwrap();
        let during_drains = self.during_drains.load(Ordering::Relaxed);
        format!("{} faults {counts:?}, of which {during_drains} began during a drain", counts.values().sum::<usize>())
    }
}
