//! What every client of the search API gets: filter errors, warnings, slots and cancellation.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use reeltrace_proto::find_request::{Part, Start};
use reeltrace_proto::*;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;

use crate::support::*;

/// `reeltrace serve` on the studio's default index.
pub struct TestServer<'a> {
    studio: &'a Studio,
    pub grpc_url: String,
    http_url: String,
    _process: Running,
}

impl<'a> TestServer<'a> {
    pub fn start(studio: &'a Studio, options: &str) -> Self {
        let arguments = format!("serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 --log-level error {options}");
        let mut process = Running(studio.command(REELTRACE, &arguments).stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stderr.as_mut().unwrap()).lines();
        let [grpc_url, http_url] =
            [(); 2].map(|()| lines.next().unwrap().unwrap().rsplit(' ').next().unwrap().trim_end_matches('/').into());
        Self { studio, grpc_url, http_url, _process: process }
    }

    /// Returns the HTTP status and the JSON body.
    pub fn send_request(&self, curl_options: &str, path: &str) -> (u16, Value) {
        let mut curl = self.studio.command("curl", &format!("-s -o response -w %{{http_code}} {curl_options}"));
        let status = Ended::of(curl.arg(format!("{}{path}", self.http_url))).expect(0).stdout.parse().unwrap();
        (status, serde_json::from_slice(&self.studio.read("response")).unwrap())
    }

    pub fn run_command(&self, arguments: &str) -> Ended {
        self.studio.run(&format!("{arguments} --server {}", self.grpc_url))
    }

    async fn connect(&self) -> CoordinatorClient {
        let dialer = Dialer { tls: Default::default(), token: None, silence: Duration::from_secs(60) };
        dialer.connect(&self.grpc_url).await.unwrap().coordinator()
    }
}

/// With 4 seconds of a film in `a.mp4`, indexed as `a` with the label `news`.
fn create_studio() -> Studio {
    let studio = Studio::new();
    studio.film("a.mp4", &[Handheld(1).part(0, 4)]);
    studio.run("add a.mp4 --id a --label news").expect(0);
    studio
}

#[test]
fn a_search_of_no_videos_fails_and_names_the_filter() {
    let studio = create_studio();
    let server = TestServer::start(&studio, "");
    let upload = |parameters: &str| server.send_request("-X POST -T a.mp4", &format!("/v1/find?{parameters}"));
    let search_stored = |parameters: &str| server.send_request("", &format!("/v1/find?id=a&{parameters}"));
    let assert_error = |(status, body): (u16, Value), code: &str, expected: &str| {
        let is_expected = body["error"]["message"].as_str().is_some_and(|message| message.contains(expected));
        assert!(status >= 400 && body["error"]["code"] == code && is_expected, "{expected}: {status} {body}");
    };
    for (parameters, code, expected) in [
        ("label=", "InvalidArgument", "empty `label`"),
        ("label=news&label=%20", "InvalidArgument", "empty `label`"),
        ("under=", "InvalidArgument", "empty `under`"),
        ("exclude=", "InvalidArgument", "empty `exclude`"),
        ("label=typo", "FailedPrecondition", r#"label "typo""#),
        ("under=/missing", "FailedPrecondition", r#"under "/missing""#),
        ("label=news&exclude=a", "FailedPrecondition", r#"label "news", exclude "a""#),
    ] {
        assert_error(upload(parameters), code, expected);
        assert_error(search_stored(parameters), code, expected);
    }
    assert_eq!(search_stored("").0, 200);
    assert_error(search_stored("label=news"), "FailedPrecondition", r#"other than "a""#);

    // The video that matched a filter before must not vouch for it after an edit or a deletion.
    assert_eq!(upload("label=news").1["findings"][0]["video_id"], "a");
    server.run_command("edit a --unlabel news").expect(0);
    assert_error(upload("label=news"), "FailedPrecondition", r#"label "news""#);
    server.run_command("forget a").expect(0);
    assert_error(upload(""), "FailedPrecondition", "the index is empty");
}

#[test]
fn plain_and_short_queries_get_a_warning() {
    let studio = create_studio();
    studio.ffmpeg("-f lavfi -i color=black:d=3", "black.mp4");
    studio.film("short.mp4", &[Handheld(2).part(0, 1)]);
    studio.film("short-copy.mp4", &[Handheld(1).part(1, 2.8)]);
    studio.film("long.mp4", &[Handheld(2).part(0, 3)]);
    let server = TestServer::start(&studio, "");
    for (file, expected) in [
        ("black.mp4", Some("too plain to be matched with anything")),
        ("short.mp4", Some("so short that a copy in it can be missed")),
        ("short-copy.mp4", None),
        ("long.mp4", None),
    ] {
        let (status, body) = server.send_request(&format!("-X POST -T {file}"), "/v1/find");
        assert_eq!((status, body["warnings"][0].as_str()), (200, expected), "{file}");
    }
    server.run_command("find short.mp4").expect(1).tells("short.mp4 is so short that a copy in it can be missed.");
}

#[test]
fn idle_streams_hold_no_search_slot() {
    let studio = create_studio();
    let (server, runtime) = (TestServer::start(&studio, "--max-searches 1"), Runtime::new().unwrap());
    let client = runtime.block_on(server.connect());
    let start = Part::Start(Start::default());
    let prefixes = [
        vec![],
        vec![start.clone()],
        vec![start.clone(), Part::Progress(0.5), Part::Piece(QueryPiece::default())],
        vec![start, Part::SignatureFacts(VideoFacts::default())],
    ];
    let open_stream = |parts: &Vec<Part>| {
        let (mut client, requests) = (client.clone(), tokio_stream::iter(parts.clone()).map(FindRequest::from));
        runtime.spawn(async move { client.find(requests.chain(tokio_stream::pending())).await })
    };
    let idle_streams: Vec<_> = prefixes.iter().cycle().take(16).map(open_stream).collect();
    // It follows them on the same connection.
    runtime.block_on(client.clone().status(StatusRequest {})).unwrap();
    server.run_command("find a.mp4 --patience 0").expect(0).prints("1 copy");
    assert!(idle_streams.iter().all(|stream| !stream.is_finished()));
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_during_a_search_prints_nothing() {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;

    // With looped footage and no thumbnails, a window nearly always waits for the shard's votes.
    let studio = Studio::new();
    studio.film("a.mp4", &[Handheld(1).part(0, 4)]);
    for seconds in [120, 130] {
        studio.ffmpeg(&format!("-stream_loop -1 -i a.mp4 -t {seconds} -c copy"), &format!("loops/{seconds}.mp4"));
    }
    studio.run("add loops --no-thumbnails").expect(0);
    for arguments in ["duplicates", "find --id loops/120.mp4 --id loops/130.mp4"] {
        let mut command = studio.command(REELTRACE, arguments);
        let mut process = Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let stat_path = format!("/proc/{}/stat", process.0.id());
        let get_user_ticks = || std::fs::read_to_string(&stat_path).unwrap().split(' ').nth(13).unwrap().parse::<u32>();
        wait_until(|| get_user_ticks().unwrap() >= 30);
        assert!(studio.signal("INT", process.0.id()));
        let mut stderr = String::new();
        process.0.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert_eq!((process.0.wait().unwrap().signal(), &*stderr), (Some(2), ""), "{arguments}");
    }
}
