//! The same answers through `serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use reeltrace_proto::{CoordinatorClient, Dialer, Link};
use serde_json::Value;

use crate::support::*;

/// `reeltrace serve` on the studio's index, with its log in `serve.log`.
pub struct Server<'a> {
    studio: &'a Studio,
    pub process: Running,
    pub grpc_url: String,
    pub http_url: String,
}

impl<'a> Server<'a> {
    pub fn start(studio: &'a Studio, options: &str) -> Self {
        let mut command = studio.command(REELTRACE, &format!("serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 {options}"));
        let log_file = std::fs::File::create(studio.path("serve.log")).unwrap();
        let process = Running(command.stderr(log_file).spawn().unwrap());
        let mut server = Self { studio, process, grpc_url: String::new(), http_url: String::new() };
        wait_until(|| server.read_log().matches('\n').count() >= 2 || server.process.0.try_wait().unwrap().is_some());
        let log = server.read_log();
        let mut urls = log.split_whitespace().filter(|word| word.starts_with("http://"));
        [server.grpc_url, server.http_url] = [(); 2].map(|()| urls.next().expect(&log).trim_end_matches('/').into());
        server
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&self.studio.read("serve.log")).into_owned()
    }

    pub fn run_client(&self, arguments: &str) -> Ended {
        self.studio.run(&format!("{arguments} --server {}", self.grpc_url))
    }

    /// Needs a Tokio runtime.
    pub fn create_link(&self, token: Option<&str>) -> Link {
        let dialer =
            Dialer { tls: Default::default(), token: token.map(Into::into), silence: Duration::from_secs(600) };
        dialer.connect_lazily(&self.grpc_url).unwrap()
    }

    pub fn create_client(&self) -> CoordinatorClient {
        self.create_link(None).coordinator()
    }

    /// Returns the status code and the body. `options` are curl's.
    pub fn send_http(&self, options: &str, path: &str) -> (u16, String) {
        let mut curl = self.studio.command("curl", &format!("-s -w %{{http_code}} {options}"));
        let mut body = Ended::of(curl.arg(format!("{}{path}", self.http_url))).stdout;
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    /// Waits until `count` requests hold a slot of `queue`.
    pub fn wait_for_slots(&self, queue: &str, count: usize) {
        let line = format!("reeltrace_work_in_hand{{queue=\"{queue}\"}} {count}\n");
        wait_until(|| self.send_http("", "/metrics").1.contains(&line));
    }
}

#[test]
fn every_command_gives_the_same_through_a_server() {
    let studio = Studio::with_archive(3);
    studio.film("clip.mp4", &[Handheld(3).part(2, 6), Handheld(1).part(9, 14)]);
    let mut serve = studio.command(REELTRACE, "serve --index served --grpc 127.0.0.1:0 --http 127.0.0.1:0");
    let mut server = Running(serve.stderr(Stdio::piped()).spawn().unwrap());
    let mut told = BufReader::new(server.0.stderr.take().unwrap())
        .lines()
        .map(|line| line.unwrap().rsplit(' ').next().unwrap().to_owned());
    let (url, metrics_url) = (told.next().unwrap(), told.next().unwrap());

    studio.run(&format!("find clip.mp4 --server {url}")).expect(2).tells("is empty");
    studio.run(&format!("add archive lost.mp4 --server {url}")).expect(3).prints("Added 3 videos");
    for command in [
        "add archive --format csv",
        "find clip.mp4 --explain",
        "forget archive/3.mp4",
        "edit archive/1.mp4 --title One --label films",
        "find clip.mp4 --format csv",
        "list",
    ] {
        assert_eq!(
            studio.run(&format!("{command} --server {url}")).expect(0).stdout,
            studio.run(command).expect(0).stdout
        );
    }
    Ended::of(studio.command(REELTRACE, "status").env("REELTRACE_SERVER", &url)).expect(0).prints("Videos   2");
    studio.run("add clip.mp4 --index served").expect(2).tells(&format!("use --server {url}"));
    assert_eq!(studio.find("clip.mp4 --index served").len(), 1);

    for (path, expected) in
        [("metrics", r#"count{code="Ok",method="Find"} 2"#), ("healthz", "200 OK"), ("readyz", "200 OK")]
    {
        let mut socket = TcpStream::connect(metrics_url.split('/').nth(2).unwrap()).unwrap();
        write!(socket, "GET /{path} HTTP/1.0\r\n\r\n").unwrap();
        let mut page = String::new();
        socket.read_to_string(&mut page).unwrap();
        assert!(page.contains(expected), "{page}");
    }
    assert!(studio.signal("TERM", server.0.id()) && server.0.wait().unwrap().success());
    studio.run(&format!("find clip.mp4 --server {url} --patience 0")).expect(2).tells("no server answers");
}

#[test]
fn the_http_api_reports_an_empty_selection_as_an_error_and_returns_warnings() {
    let studio = Studio::new();
    studio.film("clip.mp4", &[Handheld(1).part(0, 3)]);
    studio.ffmpeg("-f lavfi -i color=black:s=320x180:d=3", "black.mp4");
    studio.run("add clip.mp4 --label films").expect(0);
    let server = Server::start(&studio, "");
    for (query, expected_status, expected_text) in [
        ("label=typo", 409, "nothing was searched"),
        ("exclude=/", 409, "nothing was searched"),
        ("label=", 400, "InvalidArgument"),
        ("under=", 400, "InvalidArgument"),
        ("exclude=", 400, "InvalidArgument"),
        ("label=films", 200, r#""warnings":[]"#),
    ] {
        for accept in ["application/json", "application/x-ndjson"] {
            let (status, body) =
                server.send_http(&format!("-X POST -T clip.mp4 -H Accept:{accept}"), &format!("/v1/find?{query}"));
            assert!(status == expected_status && body.contains(expected_text), "{query}, {accept}: {status} {body}");
        }
    }
    let (status, body) = server.send_http("-X POST -T black.mp4", "/v1/find");
    assert!(status == 200 && body.contains(r#""warnings":["too plain"#), "{status} {body}");
}

#[test]
fn patience_covers_the_first_connection() {
    let studio = Studio::new();
    // Bound but not listening: connections are refused, and no other process can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    studio.run(&format!("status --server http://{address} --patience 1")).expect(2).tells("no server answers");

    let mut command = studio.command(REELTRACE, &format!("status --server http://{address} --patience 600"));
    let mut client = Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut stderr_lines = BufReader::new(client.0.stderr.take().unwrap()).lines();
    assert!(stderr_lines.next().unwrap().unwrap().starts_with("Waiting up to 600 s"));
    let mut command = studio.command(REELTRACE, &format!("serve --grpc {address} --http 127.0.0.1:0"));
    let _server = Running(command.stderr(Stdio::null()).spawn().unwrap());
    assert!(client.0.wait().unwrap().success());
    // A TLS error is not retried.
    let output = studio.run(&format!("status --server https://{address} --patience 30")).expect(2);
    assert!(!output.stderr.contains("Waiting"), "{}", output.stderr);
}

#[test]
#[cfg(target_os = "linux")]
fn a_request_with_millions_of_list_elements_is_refused_before_it_is_decoded() {
    let studio = Studio::new();
    let server = Server::start(&studio, "");
    let read_peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.0.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
    };
    let initial_peak_mib = read_peak_mib();

    // A `VideoIds` of one-letter ids, written directly to keep the test's own memory small.
    let message = b"\x0a\x01a".repeat(21 << 20);
    studio.write("request", [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat());
    let options = "-si --http2-prior-knowledge -H content-type:application/grpc --data-binary @request";
    let url = format!("{}/reeltrace.v1.Coordinator/Lookup", server.grpc_url);
    Ended::of(studio.command("curl", options).arg(url)).prints("grpc-status: 3").prints("VideoIds.ids");

    for (options, path, prefix, element, suffix) in [
        ("-X PATCH", "/v1/videos", r#"{"annotations":["#, r#"{"id":"a"},"#, "{}]}"),
        ("-X POST", "/v1/remove-nodes", r#"{"nodes":["#, r#""a","#, r#""a"]}"#),
        ("-X POST", "/v1/signatures/find", r#"{"piece":{"frames":[{"words":["#, "1,", "1]}]}}"),
    ] {
        studio.write("request", [prefix, &element.repeat((15 << 20) / element.len()), suffix].concat());
        let (status, body) = server.send_http(&format!("{options} --data-binary @request"), path);
        assert!(status == 400 && body.contains("too many elements"), "{path}: {status} {body}");
    }
    let growth_mib = read_peak_mib() - initial_peak_mib;
    assert!(growth_mib < 200, "{growth_mib} MiB");
}

#[test]
fn a_server_without_tls_and_tokens_listens_on_loopback_only() {
    // The address is refused before any socket exists.
    Studio::new().run("serve --grpc 0.0.0.0:0").expect(2).tells("only on loopback");
}

#[test]
fn the_http_api_serves_only_indexed_videos_and_only_to_its_own_site() {
    let studio = Studio::with_archive(1);
    studio.film("clip.mp4", &[Handheld(1).part(2, 6)]);
    studio.write("secret.txt", "x".repeat(studio.read("archive/1.mp4").len()));
    let mut serve = studio.command(REELTRACE, "serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 --log-level error");
    let mut server = Running(
        serve.env("TMPDIR", studio.path("scratch/x").parent().unwrap()).stderr(Stdio::piped()).spawn().unwrap(),
    );
    let told = BufReader::new(server.0.stderr.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    let site = told.rsplit(' ').next().unwrap().trim_end_matches('/');
    let curl = |options: &str, path: &str| {
        let output = studio
            .command("curl", &format!("-s -o answer -w %{{http_code}} {options}"))
            .arg(format!("{site}{path}"))
            .output()
            .unwrap();
        (
            String::from_utf8(output.stdout).unwrap(),
            serde_json::from_slice::<Value>(&studio.read("answer")).unwrap_or_default(),
        )
    };
    let id = studio.path("archive/1.mp4").display().to_string();
    let (status, answer) = curl("-X POST -T clip.mp4", "/v1/find?min_seconds=2");
    assert_eq!((&*status, &answer["findings"][0]["video_id"]), ("200", &id.as_str().into()));
    for (options, path, status, cause) in [
        ("-X POST -T secret.txt", "/v1/find", "400", "not a video"),
        ("-F file=@clip.mp4", "/v1/find", "400", "the file itself"),
        ("-X POST -H Content-Length:3000000000000 -m 20", "/v1/videos?id=large", "400", "at most 2 TB"),
        ("", "/v1/videos?colour=red", "400", "the choices are"),
        ("-X PATCH -d {", "/v1/videos", "400", "cannot be read"),
        ("", "/v1/find?id=nothing", "404", "not in the index"),
        ("", &format!("/v1/media-link?id={}", studio.path("clip.mp4").display()), "404", "not in the index"),
        ("", &format!("/v1/media?id={id}&until=9999999999&proof={}", "0".repeat(64)), "403", "link is wrong"),
    ] {
        let (found, answer) = curl(options, path);
        assert!(
            found == status && answer["error"]["message"].as_str().unwrap().contains(cause),
            "{path}: {found} {answer}"
        );
    }
    for foreign in ["Origin:http://other.test", "Sec-Fetch-Site:cross-site", "Host:rebound.test"] {
        assert_eq!(curl(&format!("-X DELETE -H {foreign}"), &format!("/v1/videos?id={id}")).0, "403");
    }
    let link = curl("", &format!("/v1/media-link?id={id}")).1["url"].as_str().unwrap().to_owned();
    assert_eq!(
        (curl("-r 4-99", &link).0, studio.read("answer")),
        ("206".into(), studio.read("archive/1.mp4")[4..100].to_vec())
    );

    // A writer may give a video the path of any file, and that must not get the file served.
    let secret = studio.path("secret.txt").display().to_string();
    assert_eq!(curl("-X POST -T archive/1.mp4", &format!("/v1/videos?id={secret}")).0, "200");
    assert_eq!(curl("", &format!("/v1/media-link?id={secret}")).0, "404");
    assert_eq!(curl("-X DELETE", &format!("/v1/videos?id={id}")).0, "200");
    assert_eq!(curl("", &link).0, "404");
    assert_eq!(studio.path("scratch").read_dir().unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_on_a_full_disk_is_searched_also_after_a_restart_and_takes_adds_when_there_is_room() {
    let studio = Studio::with_archive(1);
    studio.ffmpeg("-stream_loop 3 -i archive/1.mp4 -c copy", "long.mp4");
    let script = "mkdir disk; mount -t tmpfs -o size=12m disk disk
        reeltrace serve --index disk & export REELTRACE_SERVER=http://127.0.0.1:7470
        until reeltrace add archive; do sleep 0.1; done
        cat /dev/zero > disk/filler || reeltrace add long.mp4 --patience 0 && exit 1
        reeltrace find archive/1.mp4
        kill -KILL $!; wait; reeltrace serve --index disk &
        until reeltrace status; do kill -0 $!; sleep 0.1; done
        reeltrace find archive/1.mp4
        reeltrace add long.mp4 --patience 0 && exit 1
        rm disk/filler; until reeltrace add long.mp4; do sleep 0.1; done
        reeltrace check --index disk";
    if let Some(ended) = studio.run_apart(script) {
        ended.expect(0).tells("No space left").prints("Added 1 video (1 min 20 s)").prints("holds 2 videos");
    }
}
