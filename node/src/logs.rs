//! Logs as JSON lines on stderr, and one line and one observation for each request.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Instant;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::BodyExt;
use prost::Message;
use prost_types::FileDescriptorSet;
use reeltrace_proto::{DESCRIPTORS, REQUEST_ID};
use tonic::{Code, Status};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::metrics::REQUESTS;

/// Called several times a second, or many times for one search.
const ROUTINE: [&str; 4] = ["Shard/Status", "Shard/Adopt", "Shard/GetThumbnails", "Health/Check"];

static METHODS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(DESCRIPTORS).expect("made by the build").file;
    let services = files.into_iter().flat_map(|file| file.service);
    services.flat_map(|service| service.method).filter_map(|method| method.name).collect()
});

/// Lines are written until the result is dropped. If nobody reads them they are lost, and the server goes on.
pub fn start_logging(level: Level) -> impl Drop {
    let (writer, guard) = tracing_appender::non_blocking::NonBlockingBuilder::default()
        .buffered_lines_limit(4096)
        .finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(writer);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("reeltrace", level)).init();
    guard
}

/// Gives a request an id if it has none, and records how it ends.
pub async fn observe(mut request: Request, next: Next) -> Response {
    let is_plain = |id: &&str| id.len() <= 64 && id.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_plain);
    let id = given.map_or_else(crate::random_id, str::to_owned);
    let header = HeaderValue::from_str(&id).expect("it is plain");
    request.headers_mut().insert(REQUEST_ID, header.clone());
    let method = request.uri().path().rsplit('.').next().unwrap_or_default().to_owned();
    let mut ending = Ending { id, method, status: Status::cancelled(""), started: Instant::now() };

    let mut response = next.run(request).await;
    response.headers_mut().insert(REQUEST_ID, header);
    // An early error is in the headers, and any other status in the trailers.
    ending.read(response.headers());
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            frame.trailers_ref().inspect(|trailers| ending.read(trailers));
            frame
        }))
    })
}

/// Records when dropped, so that a cancelled request counts too.
struct Ending {
    id: String,
    method: String,
    status: Status,
    started: Instant,
}

impl Ending {
    fn read(&mut self, headers: &HeaderMap) {
        if let Some(status) = Status::from_header_map(headers) {
            self.status = status;
        }
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        let (code, seconds) = (format!("{:?}", self.status.code()), self.started.elapsed().as_secs_f64());
        let (request_id, method, error) = (&self.id, &self.method, self.status.message());
        // Callers can make up any number of methods, and each would be a new series.
        let name = method.rsplit('/').next().unwrap_or_default();
        let label = if METHODS.contains(name) { name } else { "other" };
        REQUESTS.with_label_values(&[label, &code]).observe(seconds);
        match self.status.code() {
            Code::Ok if ROUTINE.contains(&&**method) => tracing::debug!(request_id, method, code, seconds, "request"),
            Code::Ok | Code::Cancelled | Code::OutOfRange => {
                tracing::info!(request_id, method, code, seconds, "request")
            }
            _ => tracing::warn!(request_id, method, code, seconds, error, "request"),
        }
    }
}
