//! Keeps a client that produces or consumes a stream slowly within the server's progress timeout: the stream passes
//! through a temporary file, and crosses the network at the network's speed.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tempfile::SpooledTempFile;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tower::ServiceExt;

use crate::Link;

/// A longer stream goes to disk.
const MAX_MEMORY_BYTES: usize = 4 << 20;
const FRAME_BYTES: u64 = 256 << 10;

impl Link {
    /// Always spools an `Add`, which the coordinator does not process before its end anyway. Spools a `Find`, a
    /// `Backup` and an `Export` while `is_slow_client` is set.
    pub fn with_spooling(self, is_slow_client: Arc<AtomicBool>) -> Self {
        Self::from_service(tower::service_fn(move |request: Request<Body>| {
            let (link, is_slow_client) = (self.clone(), is_slow_client.load(Ordering::Relaxed));
            let (spools_request, spools_response) = match request.uri().path().rsplit('/').next() {
                Some("Add") => (true, false),
                Some("Find") => (is_slow_client, false),
                Some("Backup" | "Export") => (false, is_slow_client),
                _ => (false, false),
            };
            async move {
                let (head, body) = request.into_parts();
                let body = if spools_request { spool_body(body).await? } else { body };
                let (head, body) = link.oneshot(Request::from_parts(head, body)).await?.into_parts();
                Ok(Response::from_parts(head, if spools_response { spool_body(body).await? } else { body }))
            }
        }))
    }
}

/// Reads `body` to its end, and returns one with the same data and trailers.
async fn spool_body(mut body: Body) -> Result<Body, Status> {
    let (mut file, mut trailers) = (SpooledTempFile::new(MAX_MEMORY_BYTES), None);
    while let Some(frame) = body.frame().await {
        match frame?.into_data() {
            Ok(data) => file.write_all(&data).map_err(map_file_error)?,
            Err(frame) => trailers = Some(frame),
        }
    }
    file.rewind().map_err(map_file_error)?;
    let frames = std::iter::from_fn(move || {
        let mut data = Vec::new();
        match (&mut file).take(FRAME_BYTES).read_to_end(&mut data) {
            Ok(0) => trailers.take().map(Ok),
            Ok(_) => Some(Ok(Frame::data(data.into()))),
            Err(error) => Some(Err(map_file_error(error))),
        }
    });
    Ok(Body::new(StreamBody::new(tonic::codegen::tokio_stream::iter(frames))))
}

fn map_file_error(error: io::Error) -> Status {
    Status::failed_precondition(format!("cannot use a temporary file in {}: {error}", std::env::temp_dir().display()))
}
