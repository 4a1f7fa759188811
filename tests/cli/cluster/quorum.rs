//! How many copies a write has when it is acknowledged, and who may change that.

use super::sandbox::*;
use super::*;

#[test]
fn one_node_acknowledges_alone_only_in_a_new_cluster_or_by_the_operators_choice() {
    let studio = studio_with_twins(1, 4);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1");
    cluster.run("status").expect(0).prints("Health   degraded");
    cluster.start("s2").settle().kill("s2");
    wait_until(|| cluster.run("status").expect(0).stderr.contains("Writes fail"));
    for command in ["forget archive/1-0.mp4", "add query.mp4"] {
        cluster
            .run(&format!("{command} --patience 0"))
            .expect(2)
            .tells("must be synced on 2 shard nodes")
            .tells("--min-replicas 1");
    }
    // Its disk is from after the other node's last write, so it needs no comparison with that.
    cluster.finds_the_same().kill("s1 c1").configure("c1", "", "--min-replicas 1").start("s1 c1");
    wait_until(|| cluster.get("c1", "/readyz", "").ends_with("200"));
    cluster.finds_the_same().agrees("forget archive/1-0.mp4").finds_the_same();
}

#[test]
fn while_a_replica_is_away_writes_are_also_synced_on_another_node() {
    let studio = studio_with_twins(1, 30);
    let cluster = Cluster::new(&studio);
    let first_half = Vec::from_iter((0..15).map(|name| format!("archive/1-{name}.mp4"))).join(" ");
    cluster.start("etcd c1 s1 s2 s3").settle().run(&format!("add {first_half}")).expect(0);
    let lost_id = cluster.get_id("s2");
    cluster.kill("s1").run("add archive").expect(0);
    cluster
        .agrees(&format!("edit {first_half} --label early"))
        .agrees("forget archive/1-0.mp4 archive/1-1.mp4 archive/1-2.mp4");
    // The only in-sync replica of a third of the partitions is lost, before the first node has caught up.
    cluster.kill("s2").start("s1");
    wait_until(|| cluster.node("s1")["state"] == "up");
    cluster.run(&format!("remove-node {lost_id} --yes")).expect(0).tells("continue from what other nodes hold");
    cluster.finds_the_same().settle().kill("s3").finds_the_same();
}

#[test]
fn clusters_with_different_names_share_an_etcd_and_replicas_are_lowered_only_on_request() {
    let studio = studio_with_twins(1, 4);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2");
    let run_on_second = |words: &str| Ended::of(cluster.client(words).env("REELTRACE_SERVER", cluster.url("c2", GRPC)));
    cluster
        .configure("c2", "", "--cluster-name trial --replicas 1")
        .configure("s3", "", "--cluster-name trial")
        .start("c2 s3");
    run_on_second("add query.mp4 --patience 100").expect(0);
    assert_eq!(names(&run_on_second("list --format jsonl").rows(), "id"), ["query.mp4"]);
    assert_eq!(cluster.finds_the_same().nodes().len(), 3);
    cluster.kill("c2 s3").configure("s3", "", "");
    Ended::of(&mut cluster.command_of("s3")).expect(2).tells("belongs to the cluster named trial");

    cluster.configure("c2", "", "--replicas 1").start("c2");
    wait_until(|| cluster.log("c2").contains("ignored --replicas"));
    cluster.settle().run("status").expect(0).prints("2 of each");
    cluster.kill("c2").configure("c2", "", "--replicas 1 --lower-replicas").start("c2");
    wait_until(|| cluster.log("c2").contains("changed the replica count"));
    cluster.settle().finds_the_same().run("status").expect(0).prints("1 of each");
}
