//! The progress timeout: aborts a request whose client stops sending its body or reading the response.
//!
//! Only time spent waiting for the client counts, so a request may queue or compute for as long as it needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{SetOnce, mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;

/// Transferred bytes refill a stream's wait budget at this rate, so a slower client eventually times out.
const MIN_BYTES_PER_SECOND: f64 = 1024.0;
/// The total time that a stream may wait for its client once the server is shutting down.
const SHUTDOWN_WAIT_BUDGET: Duration = Duration::from_secs(5);
/// hyper accepts a frame of any size at once, so progress within a large one would be invisible.
const MAX_FRAME_BYTES: usize = 32 << 10;

type FrameResult = Result<Frame<Bytes>, axum::Error>;

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Grpc,
    Http,
}

/// Shared by all requests on the ports of one server.
#[derive(Clone)]
pub(crate) struct ProgressMonitor {
    timeout: Duration,
    shutdown: CancellationToken,
    /// Each active request holds a receiver.
    active_requests: watch::Sender<()>,
}

impl ProgressMonitor {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, shutdown: CancellationToken::new(), active_requests: watch::Sender::new(()) }
    }

    pub fn start_shutdown(&self) {
        self.shutdown.cancel();
    }

    /// Returns when the shutdown has started and no request has been active for `flush_time`.
    pub async fn wait_until_drained(&self, flush_time: Duration) {
        self.shutdown.cancelled().await;
        loop {
            self.active_requests.closed().await;
            tokio::time::sleep(flush_time).await;
            if self.active_requests.is_closed() {
                return;
            }
        }
    }

    fn create_budget(&self) -> WaitBudget {
        WaitBudget { monitor: self.clone(), remaining: self.timeout, remaining_in_shutdown: SHUTDOWN_WAIT_BUDGET }
    }
}

/// A token bucket of the time for which one direction of a request may still wait for the client.
struct WaitBudget {
    monitor: ProgressMonitor,
    remaining: Duration,
    remaining_in_shutdown: Duration,
}

impl WaitBudget {
    async fn wait_for<T>(&mut self, transfer: impl Future<Output = T>) -> Result<T, Status> {
        let (started, mut shutdown_seen) = (Instant::now(), None);
        let shutdown_timeout = async {
            self.monitor.shutdown.cancelled().await;
            shutdown_seen = Some(Instant::now());
            tokio::time::sleep(self.remaining_in_shutdown).await;
        };
        let output = tokio::select! {
            biased;
            output = transfer => output,
            () = shutdown_timeout => return Err(Status::unavailable("the server is shutting down")),
            () = tokio::time::sleep(self.remaining) => {
                return Err(Status::deadline_exceeded(format!(
                    "the client stalled or transferred less than 1 KiB/s for {} s, the server's --progress-timeout",
                    self.monitor.timeout.as_secs()
                )));
            }
        };
        self.remaining = self.remaining.saturating_sub(started.elapsed());
        let waited_in_shutdown = shutdown_seen.map_or(Duration::ZERO, |instant| instant.elapsed());
        self.remaining_in_shutdown = self.remaining_in_shutdown.saturating_sub(waited_in_shutdown);
        Ok(output)
    }

    fn record_transfer(&mut self, byte_count: usize) {
        let credit = Duration::from_secs_f64(byte_count as f64 / MIN_BYTES_PER_SECOND);
        self.remaining = self.remaining.saturating_add(credit).min(self.monitor.timeout);
    }
}

/// A timeout drops the handler or its response body, and with them every slot and snapshot that the request holds.
pub(crate) async fn enforce_progress(
    State((monitor, protocol)): State<(ProgressMonitor, Protocol)>,
    request: Request,
    next: Next,
) -> Response {
    let (active_request, request_timeout) = (monitor.active_requests.subscribe(), Arc::new(SetOnce::new()));
    let uri = request.uri().clone();
    let log_timeout = move |status: &Status| tracing::warn!(path = uri.path(), error = status.message(), "timed out");
    let request = request.map(|body| limit_request_body(body, monitor.create_budget(), request_timeout.clone()));
    let response = tokio::select! {
        biased;
        status = request_timeout.wait() => {
            log_timeout(status);
            return protocol.build_error_response(status.clone());
        }
        response = next.run(request) => response,
    };
    let (mut head, mut body) = response.into_parts();
    if body.is_end_stream() {
        return Response::from_parts(head, body);
    }
    head.headers.extend(body.size_hint().exact().map(|length| (CONTENT_LENGTH, length.into())));

    // hyper does not poll a body whose peer is not reading, so a task owns the body and runs the timer.
    let (sender, receiver) = mpsc::channel(1);
    let task = tokio::spawn(async move {
        let (_active_request, mut unsent) = (active_request, Bytes::new());
        let result = tokio::select! {
            biased;
            status = request_timeout.wait() => Err(status.clone()),
            () = sender.closed() => Ok(None),
            result = forward_response_body(&mut body, &mut unsent, &sender, monitor.create_budget()) => result,
        };
        result
            .inspect_err(log_timeout)
            .map_or_else(|status| protocol.build_final_frames(unsent, status), Vec::from_iter)
    });
    let final_frames = stream::once(task)
        .flat_map(|frames| stream::iter(frames.unwrap_or_else(|panic| vec![Err(axum::Error::new(panic))])));
    Response::from_parts(head, Body::new(StreamBody::new(ReceiverStream::new(receiver).chain(final_frames))))
}

fn limit_request_body(body: Body, budget: WaitBudget, timeout_status: Arc<SetOnce<Status>>) -> Body {
    let frames = stream::try_unfold((body, budget, timeout_status), async |(mut body, mut budget, timeout_status)| {
        match budget.wait_for(body.frame()).await {
            Ok(frame) => Ok(frame.transpose()?.map(|frame| {
                budget.record_transfer(frame.data_ref().map_or(0, Bytes::len));
                (frame, (body, budget, timeout_status))
            })),
            Err(status) => {
                timeout_status.set(status.clone()).expect("the stream ends at its first error");
                // Lets `enforce_progress` drop the handler, which would report a truncated body as invalid input.
                tokio::task::yield_now().await;
                Err(axum::Error::new(status))
            }
        }
    });
    Body::new(StreamBody::new(frames.fuse()))
}

/// Forwards the data, and returns the trailers or the error that ended it. After a timeout, `unsent` is the rest of
/// the current frame.
async fn forward_response_body(
    body: &mut Body,
    unsent: &mut Bytes,
    sender: &mpsc::Sender<FrameResult>,
    mut budget: WaitBudget,
) -> Result<Option<FrameResult>, Status> {
    loop {
        match body.frame().await {
            Some(Ok(frame)) if frame.is_data() => *unsent = frame.into_data().expect("it is a data frame"),
            last_frame => return Ok(last_frame),
        }
        while !unsent.is_empty() {
            let Ok(permit) = budget.wait_for(sender.reserve()).await? else { return Ok(None) };
            let data = unsent.split_to(unsent.len().min(MAX_FRAME_BYTES));
            budget.record_transfer(data.len());
            permit.send(Ok(Frame::data(data)));
        }
    }
}

impl Protocol {
    fn build_error_response(self, status: Status) -> Response {
        match self {
            Self::Grpc => status.into_http(),
            Self::Http => {
                let json = format!(r#"{{"error":{{"code":"{:?}","message":{:?}}}}}"#, status.code(), status.message());
                (StatusCode::REQUEST_TIMEOUT, [(CONTENT_TYPE, "application/json")], json).into_response()
            }
        }
    }

    /// Ends a response that has begun, such that the client cannot take it for complete.
    fn build_final_frames(self, unsent: Bytes, status: Status) -> Vec<FrameResult> {
        match self {
            // Clients ignore the status of a stream that ends within a message.
            Self::Grpc => {
                let mut trailers = HeaderMap::new();
                status.add_header(&mut trailers).expect("the message is ASCII");
                vec![Ok(Frame::data(unsent)), Ok(Frame::trailers(trailers))]
            }
            Self::Http => vec![Err(axum::Error::new(status))],
        }
    }
}
