//! Nodes that are lost for good.

use super::sandbox::*;
use super::*;

#[test]
fn after_losing_etcd_and_one_node_the_rest_serves_once_that_node_is_removed() {
    let studio = studio_with_twins(1, 12);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3");
    let lost_id = cluster.get_id("s3");
    cluster.run(&format!("remove-node {lost_id} --yes")).expect(2).tells("is running; `reeltrace drain`");
    cluster.kill("c1 etcd s3");
    studio.remove("etcd");
    cluster.start("etcd c1");
    let remedy = format!("run `reeltrace remove-node {lost_id}`");
    wait_until(|| cluster.run("status --patience 0").stderr.contains(&remedy));
    cluster.run("find query.mp4 --patience 0").expect(2).tells(&remedy);
    assert!(cluster.get("c1", "/readyz", "").ends_with("503"));

    cluster.run(&format!("remove-node {lost_id}")).expect(2).tells("Nothing is lost").tells("nothing was removed");
    cluster.run("status").expect(2);
    studio.write("answer", "yes\n");
    let answer = std::fs::File::open(studio.path("answer")).unwrap();
    Ended::of(cluster.client(&format!("remove-node {lost_id}")).stdin(answer)).expect(0).prints("Removed shard node");
    cluster.finds_the_same().settle().kill("s1").finds_the_same();
}

#[test]
fn after_losing_two_of_four_nodes_the_rest_serves_and_restore_fills_in_what_is_missing() {
    let studio = studio_with_twins(1, 60);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3 s4");
    cluster.run("backup all.backup").expect(0);
    let lost_ids = ["s3", "s4"].map(|host| cluster.get_id(host));
    cluster.kill("c1 s3 s4").start("c1").run("list --patience 10").expect(2).tells("remove-node");
    cluster.run(&format!("remove-node {} --yes", lost_ids[0])).expect(0).tells("stay out of reach");
    let removal =
        cluster.run(&format!("remove-node {} --yes", lost_ids[1])).expect(0).tells("lose their last in-sync replica");
    let intact = cluster.run("list --format jsonl").expect(0).rows();
    assert!((1..60).contains(&intact.len()));
    removal.tells(&format!("{} videos are intact", intact.len()));
    cluster.run("backup rest.backup").expect(0);

    // What happened since the backup stays.
    let [edited, forgotten] = [0, 1].map(|index| intact[index]["id"].as_str().unwrap());
    studio.write("later.mp4", studio.read("archive/1-0.mp4"));
    cluster
        .agrees(&format!("edit {edited} --title Later"))
        .agrees(&format!("forget {forgotten}"))
        .agrees("add later.mp4 --format csv");
    let restored = cluster.run("restore all.backup").expect(3).prints(&format!("Restored {} video", 60 - intact.len()));
    restored
        .tells(&format!("{edited}: not restored"))
        .tells(&format!("{forgotten}: not restored, because it was forgotten"));
    cluster.finds_the_same();

    // A removed node that turns up again cannot know what was forgotten in the partitions that were reset.
    cluster.start("s3").settle().finds_the_same();
    let paths = studio.path("s3").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let quarantined =
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|extension| extension == "backup")));
    assert_eq!(quarantined.len(), 1);
    studio
        .run(&format!("restore {} --index saved", quarantined[0].display()))
        .expect(0)
        .prints(&format!("Restored {} video", 60 - intact.len()));
}
