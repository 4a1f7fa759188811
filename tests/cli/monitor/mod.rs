//! Live channels, served on loopback.

mod archive;
mod playlists;
mod servers;

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use servers::*;

use crate::support::*;

/// An advertisement of 6 seconds in the index, and `channel.ts`, which shows it whole, whole again and cut short.
fn studio_with_channel() -> Studio {
    let (studio, advert) = (Studio::new(), Handheld(1));
    studio.film("advert.mp4", &[advert.part(0, 6)]);
    studio.run("add advert.mp4 --id advert").expect(0);
    studio.film(
        "channel.mp4",
        &[
            Handheld(2).part(0, 5),
            advert.part(0, 6),
            advert.part(0, 6),
            Handheld(3).part(0, 2),
            advert.part(0, 3.4),
            Handheld(4).part(0, 9),
        ],
    );
    studio.ffmpeg("-i channel.mp4 -g 25 -preset superfast", "channel.ts");
    studio
}

fn filter_events<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["event"] == kind).collect()
}

/// Asserts that the `end` events have exactly these references, positions and lengths.
#[track_caller]
fn assert_positions(events: &[Value], expected: &[(&str, f64, f64)]) {
    let ends = filter_events(events, "end");
    let is_expected = |(end, &(id, position, seconds)): (&&Value, &(&str, f64, f64))| {
        let times = [("position", position), ("seconds", seconds), ("end_position", position + seconds)];
        end["ref_id"] == id && times.iter().all(|(column, time)| (number(end, column) - time).abs() < 0.5)
    };
    assert!(ends.len() == expected.len() && ends.iter().zip(expected).all(is_expected), "{events:#?}");
}

/// Asserts the three airings of `channel.ts`.
#[track_caller]
fn assert_airings(events: &[Value], channel: &str) {
    let of_kind =
        |kind: &str| Vec::from_iter(events.iter().filter(|it| it["channel"] == channel && it["event"] == kind));
    let (starts, ends) = (of_kind("start"), of_kind("end"));
    let is_right = |(end, (seconds, is_whole)): (&&Value, (f64, bool))| {
        (number(end, "seconds") - seconds).abs() < 0.5 && end["whole"] == is_whole
    };
    assert!(
        ends.len() == 3 && ends.iter().zip([(6.0, true), (6.0, true), (3.4, false)]).all(is_right),
        "{channel}: {ends:#?}"
    );
    for column in ["id", "start_utc"] {
        let [in_starts, in_ends] =
            [&starts, &ends].map(|events| Vec::from_iter(events.iter().map(|event| &event[column])));
        assert!(in_starts == in_ends && in_ends[0] != in_ends[1], "{channel}: {starts:#?}");
    }
}

#[test]
fn airings_in_a_pipe_are_counted_whole_or_cut_short() {
    let studio = studio_with_channel();
    let stream = std::fs::File::open(studio.path("channel.ts")).unwrap();
    assert_airings(
        &Ended::of(studio.command(REELTRACE, "monitor tv=- --format jsonl").stdin(stream)).expect(0).rows(),
        "tv",
    );
    studio.run("monitor advert.txt").expect(2).tells("is no file, pipe or address");
}

#[test]
fn one_programme_of_a_multiplex_is_watched_and_the_other_is_mentioned() {
    let studio = Studio::new();
    for (film, name) in [(1, "first"), (2, "second")] {
        studio.film(&format!("{name}.mp4"), &[Handheld(film).part(0, 4)]);
        studio.run(&format!("add {name}.mp4 --id {name}")).expect(0);
    }
    studio.ffmpeg("-i first.mp4 -i second.mp4 -map 0 -map 1 -c copy -program st=0 -program st=1", "multiplex.ts");
    for (option, track, expected) in [("", 1, "first"), ("--video-track 2", 2, "second")] {
        let output = studio.run(&format!("monitor multiplex.ts {option} --format jsonl")).expect(0);
        assert_positions(&output.rows(), &[(expected, 0.0, 4.0)]);
        output.tells(&format!("has 2 video tracks; only track {track} is watched"));
    }
    studio.run("monitor multiplex.ts --video-track 3").expect(3).prints("lost");
}

#[test]
fn hls_rtsp_and_udp_are_followed_at_once_and_gaps_are_reported_to_a_webhook() {
    let (studio, (webhook, posts)) = (studio_with_channel(), start_webhook_receiver());
    let (site, rtsp) = (start_file_server(studio.path(".")), start_rtsp_server(studio.read("channel.ts")));
    let udp = format!("udp://{}", UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let words = format!("monitor hls={site}/live.m3u8 rtsp={rtsp} udp={udp} --webhook {webhook} --format jsonl");
    let mut monitor =
        Running(studio.command(REELTRACE, &words).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut events: Vec<Value> = Vec::new();
    let mut wait_for = |channel: &str, kind: &str, count: usize| {
        while events.iter().filter(|it| it["channel"] == channel && it["event"] == kind).count() < count {
            events.push(
                posts
                    .recv_timeout(Duration::from_secs(120))
                    .unwrap_or_else(|_| panic!("no {kind} on {channel}: {events:#?}")),
            );
        }
    };
    wait_for("hls", "lost", 1);
    let outputs = format!(
        "-c copy -f hls -hls_time 1 -hls_list_size 30 -hls_flags omit_endlist live.m3u8 -c copy -f mpegts {udp}?pkt_size=1316"
    );
    let _sending =
        Running(studio.command("ffmpeg", &format!("-v error -nostdin -re -i channel.ts {outputs}")).spawn().unwrap());
    wait_for("hls", "gap", 1);
    ["hls", "rtsp", "udp"].iter().for_each(|channel| wait_for(channel, "end", 3));
    wait_for("rtsp", "lost", 1);

    assert!(studio.signal("INT", monitor.0.id()) && monitor.0.wait().unwrap().success());
    events.extend(posts.try_iter());
    ["hls", "rtsp", "udp"].iter().for_each(|channel| assert_airings(&events, channel));
    assert!(events.iter().all(|event| event["position"].is_null()));
    let printed = BufReader::new(monitor.0.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(printed.collect::<Vec<_>>(), events);
}

#[test]
fn a_playlists_segments_are_refused_from_a_server_that_is_not_trusted() {
    let studio = studio_with_channel();
    let (site, port) = (start_file_server(studio.path(".")), TcpListener::bind("127.0.0.1:0"));
    let address = port.unwrap().local_addr().unwrap();
    let certificate =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout key -out cert";
    Ended::of(&mut studio.command("openssl", certificate)).expect(0);
    let mut server = studio.command("openssl", &format!("s_server -quiet -WWW -key key -cert cert -accept {address}"));
    let _server = Running(server.stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| TcpStream::connect(address).is_ok());
    for (segments, is_refused) in [(site.clone(), false), (format!("https://{address}"), true)] {
        let segment = format!("#EXTINF:32,\n{segments}/channel.ts");
        studio.write("live.m3u8", format!("#EXTM3U\n#EXT-X-TARGETDURATION:32\n{segment}\n#EXT-X-ENDLIST\n"));
        let mut monitor = studio.command(REELTRACE, &format!("monitor {site}/live.m3u8 --format jsonl"));
        let mut monitor = Running(monitor.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(monitor.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let event: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(event["cause"].as_str().is_some_and(|it| it.starts_with("cannot be read")), is_refused, "{event}");
    }
}
