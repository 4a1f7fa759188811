//! Minimal HTTP and RTSP servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

/// The first line and the headers of a request, in HTTP or in RTSP.
fn read_head(socket: &mut BufReader<TcpStream>) -> Vec<String> {
    socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn get_header<'a>(head: &'a [String], name: &str) -> &'a str {
    head.iter()
        .filter_map(|line| line.split_once(": "))
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map_or("0", |(_, value)| value)
}

/// Answers each request with what `respond` returns for its path and its body, and with 404 for `None`.
pub fn start_http_server(mut respond: impl FnMut(&str, &[u8]) -> Option<Vec<u8>> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten().map(BufReader::new) {
            let head = read_head(&mut socket);
            let mut posted = vec![0; get_header(&head, "content-length").parse().unwrap()];
            socket.read_exact(&mut posted).unwrap();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
            let (status, body) = respond(&path[1..], &posted).map_or((404, Vec::new()), |body| (200, body));
            let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = socket.get_mut().write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

pub fn start_file_server(directory: PathBuf) -> String {
    start_http_server(move |path, _| std::fs::read(directory.join(path)).ok())
}

/// Refuses the first post, and passes on the others.
pub fn start_webhook_receiver() -> (String, mpsc::Receiver<Value>) {
    let ((sender, posts), mut has_refused) = (mpsc::channel(), false);
    let url = start_http_server(move |_, body| {
        std::mem::replace(&mut has_refused, true).then_some(())?;
        sender.send(serde_json::from_slice(body).unwrap()).ok().map(|()| Vec::new())
    });
    (url, posts)
}

/// Plays an MPEG transport stream once, over RTSP's interleaved TCP, and then goes away.
pub fn start_rtsp_server(stream: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("rtsp://{}/live", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut socket = BufReader::new(listener.accept().unwrap().0);
        let description =
            "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:track\r\n";
        loop {
            let head = read_head(&mut socket);
            let body = if head[0].starts_with("DESCRIBE") { description } else { "" };
            let headers =
                format!("CSeq: {}\r\nSession: 1\r\nTransport: RTP/AVP/TCP;interleaved=0-1", get_header(&head, "cseq"));
            write!(socket.get_mut(), "RTSP/1.0 200 OK\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
            if head[0].starts_with("PLAY") {
                break;
            }
        }
        for (number, payload) in (0u16..).zip(stream.chunks(7 * 188)) {
            let frame = [
                &b"$\0"[..],
                &(12 + payload.len() as u16).to_be_bytes(),
                &[0x80, 33],
                &number.to_be_bytes(),
                &[0; 8],
                payload,
            ];
            socket.get_mut().write_all(&frame.concat()).unwrap();
            std::thread::sleep(Duration::from_millis(5));
        }
        socket.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        let _ = socket.read_to_end(&mut Vec::new());
    });
    url
}
