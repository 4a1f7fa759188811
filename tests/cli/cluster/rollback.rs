//! Volumes and etcd snapshots that are restored, and directories that are cloned.

use super::sandbox::*;
use super::*;

/// A cluster of two nodes with all of the archive but three forgotten videos. `old/` has the directories of `s1` and
/// of etcd from when it had only a few videos, the forgotten ones among them.
fn start_with_old_copies(studio: &Studio) -> Cluster<'_> {
    let cluster = Cluster::new(studio);
    cluster
        .start("etcd c1 s1 s2")
        .settle()
        .run("add archive/1-0.mp4 archive/1-1.mp4 archive/1-2.mp4 archive/1-3.mp4")
        .expect(0);
    cluster.snapshot_directory("s1", "old/s1").snapshot_directory("etcd", "old/etcd").settle();
    cluster.run("add archive").expect(0);
    cluster.agrees("forget archive/1-0.mp4 archive/1-1.mp4 archive/1-2.mp4");
    cluster
}

/// Each node alone must hold everything.
fn assert_each_replica_is_complete(cluster: &Cluster) {
    cluster.settle().kill("s2").finds_the_same().start("s2").settle().kill("s1").finds_the_same();
}

fn wait_until_searches_need(cluster: &Cluster, node_id: &str) {
    let remedy = format!("run `reeltrace remove-node {node_id}`");
    wait_until(|| cluster.run("status --patience 0").expect(2).stderr.contains(&remedy));
    assert_eq!(cluster.run("find query.mp4 --patience 0").expect(2).tells(&remedy).stdout, "");
    assert!(["c1", "s1"].iter().all(|host| cluster.get(host, "/readyz", "").ends_with("503")));
}

#[test]
fn an_old_disk_that_starts_first_serves_nothing_and_erases_nothing() {
    let studio = studio_with_twins(1, 12);
    let cluster = start_with_old_copies(&studio);
    let second_id = cluster.get_id("s2");
    cluster.kill("c1 s1 s2 etcd").copy_directory("old/s1", "s1");
    cluster.configure("c1", "", "--rebuild-after 0").start("etcd c1 s1");
    wait_until_searches_need(&cluster, &second_id);
    assert_each_replica_is_complete(cluster.start("s2"));
}

#[test]
fn an_old_disk_that_starts_with_the_others_loses_none_of_the_writes_that_follow_at_once() {
    let studio = studio_with_twins(1, 12);
    let cluster = start_with_old_copies(&studio);
    (0..3).for_each(|name| studio.rename(&format!("archive/1-{name}.mp4"), &format!("new/{name}.mp4")));
    cluster.kill("c1 s1 s2 etcd").copy_directory("old/s1", "s1").start("etcd c1 s1 s2");
    cluster.run("add new --patience 100").expect(0);
    studio.run("add new").expect(0);
    assert_each_replica_is_complete(cluster.finds_the_same());
}

#[test]
fn an_old_etcd_snapshot_does_not_put_a_lagging_replica_back_in_sync() {
    let studio = studio_with_twins(1, 12);
    let cluster = Cluster::new(&studio);
    cluster
        .configure("c1", "", "--min-replicas 1")
        .start("etcd c1 s1 s2")
        .settle()
        .run("add archive/1-0.mp4")
        .expect(0);
    let second_id = cluster.get_id("s2");
    cluster.snapshot_directory("etcd", "old/etcd").settle().kill("s1").run("add archive").expect(0);
    cluster.agrees("forget archive/1-0.mp4").kill("c1 s2 etcd").copy_directory("old/etcd", "etcd").start("etcd c1 s1");
    wait_until_searches_need(&cluster, &second_id);
    assert_each_replica_is_complete(cluster.start("s2"));
}

#[test]
fn writes_that_only_a_dropped_replica_holds_are_merged_back() {
    let studio = studio_with_twins(1, 12);
    let cluster = start_with_old_copies(&studio);
    // The operator gives up the only current disk, and it turns up again.
    let second_id = cluster.get_id("s2");
    cluster.kill("s1 s2").copy_directory("old/s1", "s1").start("s1");
    wait_until(|| cluster.node("s1")["state"] == "up");
    cluster.run(&format!("remove-node {second_id} --yes")).expect(0);
    assert_eq!(cluster.count_videos(), 4);
    assert_each_replica_is_complete(cluster.start("s2"));
}

#[test]
fn a_cloned_directory_joins_under_an_id_of_its_own() {
    let studio = studio_with_twins(1, 12);
    let cluster = start_with_old_copies(&studio);
    let original_id = cluster.get_id("s1");
    cluster.copy_directory("old/s1", "s3").start("s3").settle().finds_the_same();
    assert!(cluster.get_id("s1") == original_id && cluster.get_id("s3") != original_id);

    // While the original is down, a clone cannot be told from a node that has moved.
    cluster.kill("s1").copy_directory("old/s1", "s4").start("s4").settle().finds_the_same();
    cluster.start("s1").settle().finds_the_same();
    assert!(cluster.get_id("s4") == original_id && cluster.get_id("s1") != original_id);
}
