//! The faults that bring back an older copy of a directory.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::workload::client;
use super::*;

pub fn get_copy_path(host: &str) -> String {
    format!("copies/{host}")
}

/// Returns once every partition has had two verified replicas at one moment.
pub fn wait_until_replicated(cluster: &Cluster, rng: &mut ChaCha8Rng) {
    wait_until(|| {
        std::thread::sleep(Duration::from_millis(100));
        let rows = Ended::of(&mut client(cluster, "status --format jsonl", rng)).rows();
        rows.first().is_some_and(|status| status["missing_partitions"] == 0 && status["degraded_partitions"] == 0)
    });
}

pub fn restart_on_old_copy(cluster: &Cluster, host: &str, downtime: Duration) {
    cluster.kill(host).copy_directory(&get_copy_path(host), host);
    std::thread::sleep(downtime);
    cluster.start(host);
}

/// `first_node` starts `lead_time` before the other shard nodes.
pub fn restart_cluster(cluster: &Cluster, first_node: &str, lead_time: Duration, rng: &mut ChaCha8Rng) {
    TARGETS.iter().for_each(|host| cluster.signal("STOP", host));
    cluster.kill(&TARGETS.join(" "));
    if let Some(host) = *[None, Some("etcd"), Some(first_node), Some(first_node)].choose(rng).unwrap() {
        cluster.copy_directory(&get_copy_path(host), host);
    }
    let (late, early): (Vec<_>, Vec<_>) =
        TARGETS.into_iter().partition(|host| SHARD_NODES.contains(host) && *host != first_node);
    cluster.start(&early.join(" "));
    std::thread::sleep(lead_time);
    cluster.start(&late.join(" "));
}

/// The clone joins, and is then drained and stopped.
pub fn run_clone(cluster: &Cluster, original: &str, duration: Duration, rng: &mut ChaCha8Rng) {
    let is_original_down = rng.random();
    if is_original_down {
        cluster.kill(original);
    }
    cluster.copy_directory(&get_copy_path(original), CLONE_HOST).start(CLONE_HOST);
    std::thread::sleep(duration);
    if is_original_down {
        cluster.start(original);
    }
    let addresses = [original, CLONE_HOST].map(|host| cluster.url(host, GRPC));
    wait_until(|| {
        let nodes = Ended::of(&mut client(cluster, "status --nodes --format jsonl", rng)).rows();
        addresses.iter().all(|address| nodes.iter().any(|node| node["address"] == *address && node["state"] != "down"))
    });
    wait_until(|| Ended::of(&mut client(cluster, &format!("drain {}", addresses[1]), rng)).code == Some(0));
    cluster.kill(CLONE_HOST);
}
