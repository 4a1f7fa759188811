//! Commands that are killed, or run at the same time.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use reeltrace_shard_node::WriteLock;

use crate::support::*;

fn studio_with_copies(count: usize) -> Studio {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 10)]);
    (0..count).for_each(|number| studio.write(&format!("archive/{number}.mp4"), studio.read("film.mp4")));
    studio
}

#[test]
fn add_can_be_killed_at_any_moment_and_never_redoes_a_finished_video() {
    let studio = studio_with_copies(40);
    let mut finished = BTreeSet::new();
    for round in 0.. {
        let mut add = studio.command(REELTRACE, "add archive --format jsonl").stdout(Stdio::piped()).spawn().unwrap();
        // Not a wait for anything: it picks the moment, from before the index exists until the last merge.
        std::thread::sleep(Duration::from_millis(9 * round));
        add.kill().unwrap();
        let ended = add.wait_with_output().unwrap();
        for row in ended.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap()) {
            assert!(finished.insert(row["id"].to_string()) || row["result"] == "unchanged", "redone: {row}");
        }
        let listed = studio.run("list --format jsonl");
        assert!(
            listed.code == Some(0) || (finished.is_empty() && listed.stderr.contains("there is no index")),
            "{}",
            listed.stderr
        );
        let listed: BTreeSet<String> = listed.rows().iter().map(|row| row["id"].to_string()).collect();
        assert!(listed.is_superset(&finished));
        finished = listed;
        if ended.status.success() {
            break;
        }
    }
    assert_eq!(studio.find("film.mp4").len(), 40);
}

#[test]
#[cfg(target_os = "linux")]
fn an_add_is_synced_before_it_is_acknowledged() {
    let studio = studio_with_copies(1);
    let mut traced = studio.command("strace", "-f -y -qq -o trace -e trace=write,fsync,fdatasync");
    Ended::of(traced.args([REELTRACE, "add", "archive", "--format", "jsonl"])).expect(0);
    let trace = String::from_utf8(studio.read("trace")).unwrap();
    let before: Vec<&str> =
        trace.lines().take_while(|line| !line.contains(" write(1<")).filter(|line| line.contains(".log>")).collect();
    assert!(before.len() > 4 && before[before.len() - 1].contains("sync("), "{before:#?}");
}

#[test]
fn a_second_writer_waits_while_searches_run_side_by_side() {
    let studio = studio_with_copies(2);
    studio.run("add archive/0.mp4 --index index").expect(0);
    let lock = WriteLock::try_take(&studio.path("index"), "").unwrap().unwrap();
    let mut add = studio
        .command(REELTRACE, "add archive --index index")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(add.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.contains("Waiting for another command"), "{said}");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(studio.find("film.mp4 --index index").len(), 1));
        }
    });
    drop(lock);
    assert!(add.wait().unwrap().success());
    assert_eq!(studio.find("film.mp4 --index index").len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_decoder_that_dies_costs_one_video_until_the_next_add() {
    let studio = studio_with_copies(3);
    studio.ffmpeg("-stream_loop 100 -i film.mp4 -c copy", "long.mp4");
    let add =
        studio.command(REELTRACE, "add long.mp4 archive").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    studio.kill_decoder(add.id(), |file| file.ends_with("long.mp4"));
    let ended = add.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("long.mp4: the decoder crashed on it"));
    studio.run("add long.mp4 archive").expect(0).prints("Added 1 video").prints("3 were unchanged");
}
