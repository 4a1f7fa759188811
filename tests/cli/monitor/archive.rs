//! Archives with several versions of a video, and archives that change.

use std::io::Write;
use std::sync::mpsc;

use serde_json::json;

use super::*;

#[test]
fn versions_of_one_advert_give_one_airing_with_alternatives() {
    let (studio, footage) = (Studio::new(), Handheld(1));
    let english = [footage.part(0, 12)];
    let french = [footage.part(0, 9), Handheld(2).part(0, 3)];
    let cut_down = [footage.part(0, 3), footage.part(5.5, 8.5)];
    for (id, parts) in [("english", &english[..]), ("french", &french), ("cut-down", &cut_down)] {
        studio.film(&format!("{id}.mp4"), parts);
        studio.run(&format!("add {id}.mp4 --id {id}")).expect(0);
    }
    let programme = [Handheld(3).part(0, 3)];
    studio.film("channel.mp4", &[&programme[..], &english, &programme, &french, &cut_down].concat());
    let events = studio.rows("monitor channel.mp4");
    assert_positions(&events, &[("english", 3.0, 12.0), ("french", 18.0, 12.0), ("cut-down", 30.0, 6.0)]);
    assert_eq!(names(&events, "event"), ["start", "end"].repeat(3));
    assert_eq!(names(&events, "ref_id"), ["english", "english", "french", "french", "cut-down", "cut-down"]);
    assert_eq!(events[1]["alternatives"], json!(["french", "cut-down"]));
    assert_eq!(events[3]["alternatives"], json!(["english", "cut-down"]));
    assert!(filter_events(&events, "end").iter().all(|end| end["whole"] == true), "{events:#?}");
}

#[test]
fn a_running_monitor_sees_adds_and_forgets_and_reports_an_empty_selection_as_a_gap() {
    let (studio, adverts, programme) = (Studio::new(), [1, 2].map(|film| Handheld(film).part(0, 4)), Handheld(3));
    studio.film("one.mp4", &adverts[..1]);
    studio.film("two.mp4", &adverts[1..]);
    // Segments of 8 seconds, each with an advert in its first half.
    let parts = [0, 1, 0, 1, 1, 1].map(|advert| [adverts[advert], programme.part(0, 4)]);
    studio.film("channel.mp4", parts.as_flattened());
    studio.ffmpeg("-i channel.mp4 -g 50 -sc_threshold 0 -preset ultrafast -f segment -segment_time 8", "%d.ts");
    studio.run("add one.mp4 --id one --label adverts").expect(0);

    let mut command = studio.command(REELTRACE, "monitor - --label adverts --format jsonl");
    let mut monitor =
        Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let (mut stdin, stdout) = (monitor.0.stdin.take().unwrap(), monitor.0.stdout.take().unwrap());
    let (sender, receiver) = mpsc::channel::<Value>();
    std::thread::spawn(move || {
        BufReader::new(stdout).lines().for_each(|line| _ = sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
    });
    let mut events = Vec::new();
    let mut play_until = |segments: &[u8], kind: &str| {
        segments.iter().for_each(|segment| stdin.write_all(&studio.read(&format!("{segment}.ts"))).unwrap());
        loop {
            let event = receiver.recv_timeout(Duration::from_secs(120));
            events.push(event.unwrap_or_else(|error| panic!("no {kind} event ({error}): {events:#?}")));
            if events[events.len() - 1]["event"] == kind {
                break;
            }
        }
    };
    play_until(&[0], "end");
    studio.run("add two.mp4 --id two --label adverts").expect(0);
    play_until(&[1], "end");
    studio.run("forget one").expect(0);
    play_until(&[2, 3], "end");
    studio.run("edit two --unlabel adverts").expect(0);
    play_until(&[4], "lost");
    studio.run("edit two --label adverts").expect(0);
    play_until(&[5], "gap");
    drop(stdin);
    events.extend(receiver);
    assert_eq!(monitor.0.wait().unwrap().code(), Some(3));

    let (lost, gap) = (filter_events(&events, "lost"), filter_events(&events, "gap"));
    assert!(lost.len() == 1 && lost[0]["id"] == gap[0]["id"], "{events:#?}");
    assert!(lost[0]["cause"].as_str().unwrap().contains("no video"), "{events:#?}");
    // How much of segment 4 falls into the gap depends on timing.
    events.retain(|event| !(31.0..39.0).contains(&number(event, "position")));
    assert_positions(&events, &[("one", 0.0, 4.0), ("two", 8.0, 4.0), ("two", 24.0, 4.0), ("two", 40.0, 4.0)]);
}
