//! Uploads to a server's worker.

use std::io::Write;
use std::net::TcpStream;

use reeltrace_extractor_worker::WorkerNode;

use super::*;

/// Serves the studio's index, with `scratch` as its temporary directory. Returns the HTTP address.
fn start_http_server(studio: &Studio) -> (Running, String) {
    let mut serve = studio.command(REELTRACE, "serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 --log-level error");
    serve.env("TMPDIR", studio.path("scratch/x").parent().unwrap()).stderr(Stdio::piped());
    let mut server = Running(serve.spawn().unwrap());
    let line = BufReader::new(server.0.stderr.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    (server, line.split('/').nth(2).unwrap().to_owned())
}

fn upload_file(studio: &Studio, name: &str, url: &str) -> Value {
    let mut curl = studio.command("curl", &format!("-s -X POST -T {name} {url}"));
    serde_json::from_str(&Ended::of(&mut curl).expect(0).stdout).unwrap()
}

#[test]
fn unfinished_uploads_hold_no_decoding_slot() {
    let studio = Studio::with_archive(1);
    studio.film("clip.mp4", &[Handheld(1).part(2, 6)]);
    let (_server, address) = start_http_server(&studio);
    let start_upload = |path: String| {
        let mut socket = TcpStream::connect(&address).unwrap();
        write!(socket, "POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: 1000000\r\n\r\nx").unwrap();
        socket
    };
    let paths = (0..=WorkerNode::slots()).flat_map(|index| ["/v1/find".to_owned(), format!("/v1/videos?id={index}")]);
    let sockets: Vec<TcpStream> = paths.map(start_upload).collect();
    let count_uploads = || studio.path("scratch").read_dir().unwrap().count();
    wait_until(|| count_uploads() >= sockets.len());

    let answer = upload_file(&studio, "clip.mp4", &format!("http://{address}/v1/find"));
    assert_eq!(file_name(&answer["findings"][0], "video_id"), "1.mp4");
    assert_eq!(upload_file(&studio, "clip.mp4", &format!("http://{address}/v1/videos?id=clip"))["id"], "clip");
    assert!(count_uploads() >= sockets.len(), "the unfinished uploads timed out first");
}

#[test]
fn an_uploaded_playlist_cannot_make_the_server_read_its_own_files() {
    let studio = Studio::with_archive(1);
    studio.ffmpeg("-i archive/1.mp4 -c copy", "scratch/other-upload.ts");
    studio.write("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:20,\nother-upload.ts\n#EXT-X-ENDLIST\n");
    let (_server, address) = start_http_server(&studio);
    let answer = upload_file(&studio, "a.m3u8", &format!("http://{address}/v1/videos?id=a.m3u8"));
    assert!(answer["error"]["message"].as_str().is_some_and(|text| text.contains("not a video")), "{answer}");
}
