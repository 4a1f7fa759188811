//! Clients that send or read slowly, or not at all, must not block other clients or a shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use reeltrace_proto::coordinator_client::CoordinatorClient;
use reeltrace_proto::*;
use tokio::runtime::Runtime;
use tonic::transport::Channel;
use tonic::{Code, Streaming};

use crate::server::Server;
use crate::support::*;

/// Longer than any test, so that a test with it cannot pass by a timeout.
const LONG_TIMEOUT: &str = "--progress-timeout 3600";

/// With `clip.mp4` in the index.
fn create_studio() -> Studio {
    let studio = Studio::new();
    studio.film_as("clip.mp4", &[Handheld(1).part(0, 6)], (256, 144, 10));
    studio.run("add clip.mp4").expect(0);
    studio
}

/// A search that takes a slot, and then sends nothing.
pub fn build_stalled_search() -> impl Stream<Item = FindRequest> {
    let picture = QueryPicture { time_ms: 0, width: 1, height: 1, pixels: vec![0].into() };
    let piece = QueryPiece { frames: Vec::new(), pictures: vec![picture] };
    let parts = [find_request::Part::Start(Default::default()), find_request::Part::Piece(piece)];
    stream::iter(parts.map(FindRequest::from)).chain(stream::pending())
}

/// Yields each item after `delay`.
fn delay_items<T: Send>(items: impl Stream<Item = T> + Send, delay: Duration) -> impl Stream<Item = T> + Send {
    items.then(move |item| futures::FutureExt::map(tokio::time::sleep(delay), |()| item))
}

fn connect_tcp(url: &str) -> TcpStream {
    let socket = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket
}

fn send_http_head(server: &Server, method_and_path: &str, content_length: usize) -> TcpStream {
    let mut socket = connect_tcp(&server.http_url);
    let headers = format!("Host: localhost\r\nContent-Length: {content_length}\r\nConnection: close");
    write!(socket, "{method_and_path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    socket
}

/// Also returns what arrived before a reset.
fn read_response(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = socket.read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Its flow-control window is small, so the server stops sending almost as soon as it stops reading.
pub fn create_unbuffered_client(url: &str) -> CoordinatorClient<Channel> {
    CoordinatorClient::new(
        Channel::from_shared(url.to_owned()).unwrap().initial_stream_window_size(1024).connect_lazy(),
    )
}

/// Copies the indexed video, so that a backup exceeds the buffers on its way. Returns the ids.
async fn add_copies(server: &Server<'_>, studio: &Studio, count: usize) -> Vec<String> {
    let (mut client, ids) = (server.create_client(), Vec::from_iter((0..count).map(|number| format!("copy-{number}"))));
    for id in &ids {
        let to = Some(add_request::Start { id: id.clone(), ..Default::default() });
        let from_id = studio.path("clip.mp4").display().to_string();
        client.copy(CopyRequest { from_id, to, modified_unix_ns: 0 }).await.unwrap();
    }
    ids
}

async fn read_all(messages: Streaming<AddRequest>) -> Result<Vec<AddRequest>, Code> {
    messages.map_err(|status| status.code()).try_collect().await
}

#[test]
fn unfinished_uploads_and_idle_streams_do_not_block_searches_or_adds() {
    let studio = create_studio();
    let server = Server::start(&studio, &format!("{LONG_TIMEOUT} --max-searches 2"));
    // More of each than there are decoding slots.
    let count = reeltrace_node::cores() + 2;
    let routes = ["POST /v1/find", "POST /v1/videos?id=slow"].repeat(count);
    let _sockets = Vec::from_iter(routes.iter().map(|route| send_http_head(&server, route, 100_000)));
    let runtime = Runtime::new().unwrap();
    let client = runtime.block_on(async { server.create_client() });
    let start = ingest_request::Start {
        add: Some(add_request::Start { id: "slow".into(), ..Default::default() }),
        source: Some(Object { bytes: 100_000, ..Default::default() }),
        ..Default::default()
    };
    for _ in 0..count {
        let [mut adder, mut finder, mut idler] = [(); 3].map(|()| client.clone());
        let [add, query] = [(); 2].map(|()| {
            stream::iter([IngestRequest::from(ingest_request::Part::Start(start.clone()))]).chain(stream::pending())
        });
        runtime.spawn(async move { adder.ingest(add).await });
        runtime.spawn(async move { finder.find_video(query).await?.into_inner().message().await });
        runtime.spawn(async move { idler.find(stream::pending()).await });
    }
    for queue in ["video_uploads", "query_uploads"] {
        server.wait_for_slots(queue, 2 * count);
    }
    for path in ["/v1/find", "/v1/videos?id=fast"] {
        assert_eq!(server.send_http("-m 120 -X POST -T clip.mp4", path).0, 200, "{path}");
    }
    server.run_client("find clip.mp4 --patience 0").expect(0);
}

#[test]
fn stalled_and_trickling_requests_time_out_and_release_their_slots() {
    let studio = create_studio();
    let server = Server::start(&studio, "--progress-timeout 2");
    let routes = ["POST /v1/find", "POST /v1/videos?id=a", "POST /v1/signatures/find", "PATCH /v1/videos"];
    let stalled_sockets = routes.map(|route| send_http_head(&server, route, 100_000));
    let trickling_socket = send_http_head(&server, "POST /v1/find", 100_000);
    let mut writer = trickling_socket.try_clone().unwrap();
    std::thread::spawn(move || {
        while writer.write_all(b"x").is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    Runtime::new().unwrap().block_on(async {
        let [mut stalled, mut trickling, mut idle] = [(); 3].map(|()| server.create_client());
        let progress = stream::repeat(find_request::Part::Progress(0.0).into());
        let trickle = build_stalled_search().take(2).chain(delay_items(progress, Duration::from_millis(100)));
        let (stalled, trickling, idle) =
            tokio::join!(stalled.find(build_stalled_search()), trickling.find(trickle), idle.add(stream::pending()));
        for status in [stalled.unwrap_err(), trickling.unwrap_err(), idle.unwrap_err()] {
            assert!(
                status.code() == Code::DeadlineExceeded && status.message().contains("--progress-timeout"),
                "{status}"
            );
        }
    });
    for response in stalled_sockets.into_iter().chain([trickling_socket]).map(read_response) {
        assert!(
            response.starts_with("HTTP/1.1 408") && response.contains(r#""code":"DeadlineExceeded""#),
            "{response}"
        );
    }
    for queue in ["searches", "adds"] {
        server.wait_for_slots(queue, 0);
    }
}

#[test]
fn paused_readers_time_out_release_their_slots_and_get_an_error() {
    let studio = create_studio();
    let server = Server::start(&studio, "--progress-timeout 2");
    Runtime::new().unwrap().block_on(async {
        let ids = add_copies(&server, &studio, 20).await;
        let mut client = create_unbuffered_client(&server.grpc_url);
        let paused_streams = [
            client.backup(BackupRequest {}).await.unwrap().into_inner(),
            client.backup(BackupRequest {}).await.unwrap().into_inner(),
            client.export(VideoIds { ids }).await.unwrap().into_inner(),
        ];
        let path = format!("GET /v1/signatures?{}", "id=copy-0&".repeat(1000));
        let paused_socket = send_http_head(&server, &path, 0);
        wait_until(|| server.read_log().matches("timed out").count() == 4);
        server.wait_for_slots("backups", 0);
        server.wait_for_slots("exports", 0);
        server.run_client("backup copy.backup --patience 0").expect(0).prints("21 videos");
        for messages in paused_streams {
            assert_eq!(read_all(messages).await.err(), Some(Code::DeadlineExceeded));
        }
        // It lacks the last chunk of the chunked encoding, so it cannot be taken for complete.
        let response = read_response(paused_socket);
        assert!(response.starts_with("HTTP/1.1 200") && !response.ends_with("\r\n0\r\n\r\n"));
    });
}

#[test]
fn slow_clients_that_make_progress_or_spool_outlast_the_timeout() {
    let studio = create_studio();
    let server = Server::start(&studio, "--progress-timeout 2");
    let (video, pause) = (studio.read("clip.mp4"), Duration::from_secs(3));
    let mut socket = send_http_head(&server, "POST /v1/find", video.len());
    let upload = std::thread::spawn(move || {
        for chunk in video.chunks(video.len() / 30) {
            socket.write_all(chunk).unwrap();
            std::thread::sleep(pause / 30);
        }
        read_response(socket)
    });
    Runtime::new().unwrap().block_on(async {
        let create_client =
            |is_slow| server.create_link(None).with_spooling(Arc::new(AtomicBool::new(is_slow))).coordinator();
        let [mut adder, mut finder, mut reader] = [false, true, true].map(create_client);
        let mut add_messages = read_all(reader.backup(BackupRequest {}).await.unwrap().into_inner()).await.unwrap();
        let parts = Vec::from_iter(add_messages.iter().filter_map(|message| message.part.clone()));
        let [add_request::Part::Start(start), add_request::Part::Piece(piece), add_request::Part::Commit(facts)] =
            &parts[..]
        else {
            panic!("the backup has {} parts", parts.len())
        };
        let find_messages = [
            find_request::Part::Start(find_request::Start { fingerprint: start.fingerprint.clone(), options: None }),
            find_request::Part::SignatureFacts(facts.clone()),
            find_request::Part::SignaturePiece(piece.clone()),
        ];
        let find_end = delay_items(stream::iter([find_request::Part::End(facts.clone())]), pause);
        add_messages[0] =
            add_request::Part::Start(add_request::Start { id: "slow".into(), version: None, ..start.clone() }).into();
        let add_commit = delay_items(stream::iter(add_messages.pop()), pause);
        // Far more than the flow-control window.
        let ids = vec![start.id.clone(); 300];
        let read_late = async {
            let messages = reader.export(VideoIds { ids }).await.unwrap().into_inner();
            tokio::time::sleep(pause).await;
            read_all(messages).await
        };
        let (added, found, exported) = tokio::join!(
            adder.add(stream::iter(add_messages).chain(add_commit)),
            finder.find(stream::iter(find_messages).chain(find_end).map(FindRequest::from)),
            read_late
        );
        assert_eq!(added.unwrap().get_ref().id, "slow");
        assert!(found.unwrap().get_ref().findings.iter().any(|finding| finding.video_id == start.id));
        assert_eq!(exported.unwrap().len(), 3 * 300);
    });
    assert!(upload.join().unwrap().contains("RULING_COPY"));
}

#[test]
fn a_command_that_exceeds_the_progress_timeout_repeats_its_call() {
    let studio = create_studio();
    studio.ffmpeg("-stream_loop 14 -i clip.mp4 -c copy", "long.mp4");
    let server = Server::start(&studio, "--progress-timeout 1");
    let mut command = studio.command(REELTRACE, &format!("find long.mp4 --patience 0 --server {}", server.grpc_url));
    let mut client = Running(command.stdout(Stdio::null()).spawn().unwrap());
    let has_timed_out = || server.read_log().contains("timed out");
    wait_until(|| has_timed_out() || server.send_http("", "/metrics").1.contains(r#"in_hand{queue="searches"} 1"#));
    assert!(studio.signal("STOP", client.0.id()));
    wait_until(has_timed_out);
    assert!(studio.signal("CONT", client.0.id()) && client.0.wait().unwrap().success());
}

#[test]
fn idle_connections_and_stalled_clients_do_not_block_sigterm() {
    let studio = create_studio();
    let mut server = Server::start(&studio, LONG_TIMEOUT);
    let runtime = Runtime::new().unwrap();
    let _idle_sockets = [&server.grpc_url, &server.http_url].map(|url| connect_tcp(url));
    let _stalled_upload = send_http_head(&server, "POST /v1/videos?id=a", 100_000);
    let (_paused_backup, stalled_search) = runtime.block_on(async {
        add_copies(&server, &studio, 20).await;
        let mut client = server.create_client();
        let search = tokio::spawn(async move { client.find(build_stalled_search()).await });
        (create_unbuffered_client(&server.grpc_url).backup(BackupRequest {}).await.unwrap(), search)
    });
    for queue in ["adds", "searches", "backups"] {
        server.wait_for_slots(queue, 1);
    }
    assert!(studio.signal("TERM", server.process.0.id()));
    wait_until(|| server.process.0.try_wait().unwrap().is_some());
    assert!(server.process.0.wait().unwrap().success());
    let status = runtime.block_on(stalled_search).unwrap().unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Unavailable, "the server is shutting down"));
}
