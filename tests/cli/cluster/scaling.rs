//! Nodes come and go, and the answers stay the same.

use std::sync::atomic::{AtomicBool, Ordering};

use super::sandbox::*;
use super::*;

#[test]
fn one_three_and_five_shard_nodes_print_what_an_embedded_index_prints() {
    // More equal candidates than a shard returns at first, so that ties and asking again are both covered.
    let studio = studio_with_twins(2, 30);
    let cluster = Cluster::new(&studio);
    cluster.start("w1 s1 c1");
    wait_until(|| cluster.get("c1", "/readyz", "").ends_with("503"));
    cluster.start("etcd").settle().run("add archive").expect(0);
    cluster.finds_the_same().run("status").expect(0).prints("1 of the 2 asked for, until more shard nodes join");
    assert!(cluster.get("c1", "/readyz", "").ends_with("200"));

    cluster.start("s2 s3").settle().finds_the_same();
    cluster.start("s4").settle();
    let moved = || cluster.metric("c1", "reeltrace_moved_videos_total");
    let before = moved();
    cluster.start("s5").settle().finds_the_same();
    assert_eq!(moved() - before, number(&cluster.node("s5"), "videos"), "only the new node's share may move");
    let shares: Vec<f64> = ["s1", "s2", "s3", "s4", "s5"].map(|host| number(&cluster.node(host), "partitions")).into();
    assert!(shares.iter().all(|share| (102.0..=103.0).contains(share)), "{shares:?}");
    wait_until(|| cluster.nodes().iter().filter_map(|node| node["videos"].as_u64()).sum::<u64>() == 120);
    assert_eq!(cluster.metric("w1", r#"reeltrace_stage_duration_seconds_count{outcome="ok",stage="extract"}"#), 60.0);
    cluster.agrees("forget archive/1-7.mp4 archive/2-0.mp4").agrees("add archive --format csv").finds_the_same();
}

#[test]
fn adds_and_searches_go_on_while_nodes_join_and_are_drained() {
    let studio = studio_with_twins(2, 8);
    studio.film_as("other.mp4", &[Handheld(9).part(0, 3)], (256, 144, 10));
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 w1");
    cluster.run(&format!("drain {}", cluster.url("s1", GRPC))).expect(2).tells("no other shard node could take");
    cluster.run("drain nobody").expect(2).tells("there is no shard node nobody");
    let is_over = AtomicBool::new(false);
    let added = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let rounds = (0..1000).take_while(|_| !is_over.load(Ordering::Relaxed)).inspect(|round| {
                studio.write(&format!("new/{round}.mp4"), studio.read("other.mp4"));
                cluster.run("add new --patience 0").expect(0).prints("Added 1 video");
                cluster.agrees("find query.mp4 --format csv");
            });
            rounds.count()
        });
        cluster.start("s2 s3").settle();
        cluster.run(&format!("drain {}:{GRPC}", cluster.ip("s1"))).expect(0).prints("can be stopped");
        is_over.store(true, Ordering::Relaxed);
        load.join().unwrap()
    });
    wait_until(|| cluster.node("s1")["videos"] == 0);
    assert_eq!([&cluster.node("s2")["videos"], &cluster.node("s3")["videos"]], [16 + added; 2]);

    cluster.run(&format!("drain {} --undo", cluster.node("s1")["id"].as_str().unwrap())).expect(0);
    wait_until(|| number(&cluster.node("s1"), "partitions") >= 170.0);
    cluster.agrees("find query.mp4 --format csv");
}

#[test]
fn a_node_with_other_data_is_refused_and_a_share_is_no_index() {
    let studio = studio_with_twins(1, 2);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1");
    studio.film("training.mp4", &[Handheld(3).part(0, 45)]);
    studio.run("train training.mp4 --output own.vocabulary").expect(0);
    studio.run("add archive --index s2 --vocabulary own.vocabulary").expect(0);
    studio.run("add archive --index s3").expect(0);
    let vocabulary = |index: &str| {
        studio.run(&format!("status --index {index} --format jsonl")).rows()[0]["vocabulary"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (own, built_in) = (vocabulary("s2"), vocabulary("s3"));
    Ended::of(&mut cluster.command_of("s2")).expect(2).tells(&own).tells(&built_in);
    cluster.run("add archive --vocabulary own.vocabulary").expect(2).tells(&own).tells(&built_in);
    Ended::of(&mut cluster.command_of("s3")).expect(2).tells("it is an index of its own");
    assert_eq!(studio.find("query.mp4 --index s3").len(), 2);
    for command in ["find query.mp4", "add archive"] {
        studio.run(&format!("{command} --index s1")).expect(2).tells("a shard node's share of a cluster");
    }
}

#[test]
fn the_papers_recipes_give_the_same_answers_on_three_shard_nodes() {
    // The second accepts none of its candidates, but ranks them.
    for (recipe, code) in [("fsift+pq+twgc+vgbs", 0), ("saliency+tfidf", 1)] {
        let studio = Studio::new();
        for film in 1..=9 {
            studio.film_as(&format!("archive/{film}.mp4"), &[Handheld(film % 8).part(0, 4)], (256, 144, 10));
        }
        studio.film_as("query.mp4", &[Handheld(2).part(1, 4), Handheld(1).part(0, 1)], (256, 144, 10));
        let add = format!("add archive --recipe {recipe}");
        studio.run(&add).expect(0);
        let cluster = Cluster::new(&studio);
        cluster.start("etcd c1 w1 s1 s2").settle().run(&add).expect(0);
        cluster
            .start("s3")
            .settle()
            .agrees("forget archive/5.mp4")
            .agrees_with_code("find query.mp4 --explain --format csv", code);
        assert!(studio.run("find query.mp4 --explain --format jsonl").rows().len() > 1);
    }
}
