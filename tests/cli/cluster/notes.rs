//! The daily work through a cluster.

use super::sandbox::*;
use super::*;

#[test]
fn labels_and_verdicts_are_on_every_replica_and_all_commands_agree_with_an_embedded_index() {
    let studio = studio_with_twins(2, 3);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3 w1");
    cluster.kill("s2").agrees("edit archive/1-0.mp4 archive/2-0.mp4 --title Film --label best").start("s2").settle();
    cluster.agrees("dismiss query.mp4 archive/1-1.mp4").agrees("confirm query.mp4 archive/2-0.mp4");
    studio.rename("archive/2-0.mp4", "archive/moved.mp4");
    studio.run("extract query.mp4 --output archive/query.reelsig --thumbnails").expect(0);
    cluster.agrees("add archive --format csv").kill("s1").finds_the_same();
    for command in [
        "find query.mp4 --label best",
        "find --id archive/1-2.mp4",
        "find archive/query.reelsig",
        "duplicates",
        "list --label best",
    ] {
        cluster.agrees(command);
    }
    cluster.run("find query.mp4").prints("confirmed");
    assert_eq!(cluster.run("verdicts --format jsonl").expect(0).rows().len(), 2);
    let mut curl = studio.command("curl", "-sf -X POST -T query.mp4");
    Ended::of(curl.arg(cluster.url("c1", HTTP) + "/v1/find?label=best")).expect(0).prints("DECISION_CONFIRMED");
}

#[test]
fn notes_that_are_changed_at_the_same_time_are_all_kept() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::with_archive(&studio, "etcd c1 c2 s1 s2");
    std::thread::scope(|scope| {
        for (writer, host) in ["c1", "c2", "c1"].into_iter().enumerate() {
            let (cluster, id) = (&cluster, studio.path("archive/1-0.mp4"));
            scope.spawn(move || {
                for round in 0..25 {
                    let body = serde_json::json!({ "annotations": [{ "id": id, "add_labels": [format!("{writer}-{round}")] }] });
                    let mut curl = cluster.studio.command("curl", "-sf -X PATCH -d");
                    Ended::of(curl.args([body.to_string(), cluster.url(host, HTTP) + "/v1/videos"])).expect(0);
                }
            });
        }
    });
    assert_eq!(cluster.run("list --format jsonl").rows()[0]["labels"].as_str().unwrap().split(';').count(), 75);
}

#[test]
fn a_forgotten_video_is_purged_from_every_node_including_one_that_was_away() {
    let studio = studio_with_twins(1, 2);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3");
    let names = Vec::from_iter((0..8).map(|number| format!("confidential-{number}")));
    for name in &names {
        studio.write(&format!("{name}.mp4"), studio.read("query.mp4"));
        cluster.run(&format!("add {name}.mp4 --id {name} --title {name} --label {name}")).expect(0);
    }
    cluster.kill("s1").run(&format!("forget {}", names.join(" "))).expect(0);
    assert!(!studio.list_files_with("s1", "confidential").is_empty());
    cluster.start("s1").settle().finds_the_same();
    wait_until(|| ["s1", "s2", "s3"].iter().all(|host| studio.list_files_with(host, "confidential").is_empty()));
}
