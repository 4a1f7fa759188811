//! One client type for services across a network and in the same process, so that there is one code path.

use std::error::Error;
use std::time::Duration;

use tonic::body::Body;
use tonic::codegen::StdError;
use tonic::codegen::http::header::AUTHORIZATION;
use tonic::codegen::http::{HeaderName, HeaderValue, Request, Response};
use tonic::service::Routes;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::{CoordinatorClient, MAX_REPLY_BYTES, ShardClient, WorkerClient};

/// The header that ties together what all roles log about one request.
pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// HTTP/2's windows, in bytes. The connection's is far larger, so that a stream that waits its turn holds up no other.
pub const STREAM_WINDOW: u32 = 2 << 20;
pub const CONNECTION_WINDOW: u32 = 1 << 30;

type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// Whether an error is the server's or the network's, so that another try or another server may do better.
pub fn is_transient(status: &Status) -> bool {
    use Code::*;
    matches!(status.code(), Unavailable | Unknown | Cancelled | Internal | DataLoss | DeadlineExceeded)
}

/// How to reach services across a network.
#[derive(Clone)]
pub struct Dialer {
    /// For `https://` addresses.
    pub tls: ClientTlsConfig,
    pub token: Option<String>,
    /// How long a peer may be silent. A call lasts as long as its video needs, so pings tell that, not a deadline.
    pub silence: Duration,
}

impl Dialer {
    pub async fn connect(&self, url: &str) -> Result<Link, StdError> {
        self.link(url, self.endpoint(url)?.connect().await?)
    }

    /// Connects when it is first used, and again whenever the connection is lost.
    pub fn connect_lazily(&self, url: &str) -> Result<Link, StdError> {
        self.link(url, self.endpoint(url)?.connect_lazy())
    }

    fn endpoint(&self, url: &str) -> Result<Endpoint, StdError> {
        let endpoint = Endpoint::from_shared(url.to_owned())?
            .connect_timeout(self.silence / 2)
            .http2_keep_alive_interval(self.silence / 3)
            .keep_alive_timeout(self.silence * 2 / 3)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let tls = self.tls.clone().timeout(self.silence);
        Ok(if url.starts_with("https://") { endpoint.tls_config(tls)? } else { endpoint })
    }

    fn link(&self, url: &str, channel: Channel) -> Result<Link, StdError> {
        let url = url.to_owned();
        let lost = move |error: tonic::transport::Error| {
            let cause = std::iter::successors(Some(&error as &dyn Error), |&it| it.source()).last();
            Status::unavailable(format!("no connection to {url} ({})", cause.unwrap_or(&error)))
        };
        let link = Link::from_service(channel.map_err(lost));
        let Some(token) = &self.token else { return Ok(link) };
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        Ok(link.with_header(AUTHORIZATION, bearer))
    }
}

/// The way to a gRPC service.
#[derive(Clone)]
pub struct Link(Transport);

impl Link {
    pub(crate) fn from_service<S>(service: S) -> Self
    where
        S: tower::Service<Request<Body>, Response = Response<Body>, Error = Status> + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        Self(Transport::new(service))
    }

    /// Calls the services directly, with no socket between.
    pub fn in_process(routes: Routes) -> Self {
        Self::from_service(ServiceExt::<Request<Body>>::map_err(routes, |never| match never {}))
    }

    pub fn with_header(self, name: HeaderName, value: HeaderValue) -> Self {
        Self::from_service(self.0.map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(name.clone(), value.clone());
            request
        }))
    }

    pub fn coordinator(self) -> CoordinatorClient {
        CoordinatorClient::new(self).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn shard(self) -> ShardClient {
        ShardClient::new(self).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn worker(self) -> WorkerClient {
        WorkerClient::new(self).max_decoding_message_size(MAX_REPLY_BYTES)
    }
}

impl tower::Service<Request<Body>> for Link {
    type Response = Response<Body>;
    type Error = Status;
    type Future = <Transport as tower::Service<Request<Body>>>::Future;

    fn poll_ready(&mut self, context: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), Self::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.0.call(request)
    }
}
