//! A role's two ports: gRPC with health and reflection, and HTTP with `/metrics`, `/healthz` and `/readyz`.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum_server::Handle;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use reeltrace_proto::{CONNECTION_WINDOW, DESCRIPTORS, STREAM_WINDOW};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::connection::ClosableConnection;
use crate::progress::{ProgressMonitor, Protocol, enforce_progress};
use crate::security::{guard_grpc, guard_metrics, guard_origin};
use crate::{Callers, Security, Tls, logs, metrics};

/// A caller that is silent for twice this has gone, and what it holds is freed.
const PING: Duration = Duration::from_secs(10);
/// At shutdown, the time that buffered responses get after the last request, before open connections are closed.
const FLUSH_TIME: Duration = Duration::from_secs(2);
/// For the head of an HTTP request, which arrives before the progress timeout applies.
const HEADER_TIMEOUT: Duration = Duration::from_secs(60);
const HEALTH_INTERVAL: Duration = Duration::from_millis(250);

/// Tells why a role is not ready, if it is not.
pub type Readiness = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("without {missing}, reeltrace listens only on loopback, such as 127.0.0.1, and not on {address}")]
    Unprotected { address: SocketAddr, missing: String },
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("the certificate, its key or the authority cannot be used")]
    Tls(#[source] tonic::transport::Error),
    #[error(transparent)]
    Grpc(#[from] tonic::transport::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Listeners {
    grpc: TcpListener,
    http: TcpListener,
    security: Arc<Security>,
    callers: Callers,
    pages: Router,
    progress_timeout: Duration,
}

impl Listeners {
    pub fn bind([grpc, http]: [SocketAddr; 2], security: Security, callers: Callers) -> Result<Self, ServerError> {
        security.allows([grpc, http], callers)?;
        let listen = |address| {
            let listener = TcpListener::bind(address).map_err(|error| ServerError::Listen(address, error))?;
            Ok::<_, ServerError>(listener.set_nonblocking(true).map(|()| listener)?)
        };
        let (grpc, http, security) = (listen(grpc)?, listen(http)?, security.into());
        Ok(Self { grpc, http, security, callers, pages: Router::new(), progress_timeout: Duration::MAX })
    }

    /// Of gRPC and of HTTP, with the ports that the system chose.
    pub fn addresses(&self) -> io::Result<[SocketAddr; 2]> {
        Ok([self.grpc.local_addr()?, self.http.local_addr()?])
    }

    pub fn urls(&self) -> io::Result<[String; 2]> {
        let scheme = if self.security.tls.is_some() { "https" } else { "http" };
        Ok(self.addresses()?.map(|address| format!("{scheme}://{address}")))
    }

    /// The services as a caller meets them: behind the tokens, and counted.
    pub fn guarded(&self, routes: Routes) -> Routes {
        let mut router = routes.into_axum_router();
        if self.callers == Callers::Users {
            router = router.layer(from_fn_with_state(self.security.clone(), guard_grpc));
        }
        router.layer(from_fn(logs::observe)).into()
    }

    /// Adds to what the HTTP port serves.
    pub fn with_pages(self, pages: Router) -> Self {
        Self { pages, ..self }
    }

    /// For the public API. Streams between nodes have none: a coordinator reads the snapshots of a backup one after
    /// another, and cancels its calls when its own client times out.
    pub fn with_progress_timeout(self, progress_timeout: Duration) -> Self {
        Self { progress_timeout, ..self }
    }

    pub fn security(&self) -> &Arc<Security> {
        &self.security
    }

    /// Serves until `stop`, then finishes the active requests and closes all connections.
    pub async fn serve(
        self,
        role: &'static str,
        routes: Routes,
        readiness: Readiness,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ServerError> {
        let (reporter, health) = tonic_health::server::health_reporter();
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = routes
            .add_service(health)
            .add_service(reflection().build_v1().expect("made by the build"))
            .add_service(reflection().build_v1alpha().expect("made by the build"));
        let monitor = ProgressMonitor::new(self.progress_timeout);
        let progress_layer = |protocol| from_fn_with_state((monitor.clone(), protocol), enforce_progress);
        let routes = self.guarded(routes).into_axum_router().layer(progress_layer(Protocol::Grpc)).into();
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(PING))
            .http2_keepalive_timeout(Some(PING))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_concurrent_streams(CONNECTION_WINDOW / STREAM_WINDOW / 2);
        if let Some(tls) = self.security.server_tls(self.callers) {
            server = server.tls_config(tls.timeout(PING)).map_err(ServerError::Tls)?;
        }
        if let Some(expiry) = self.security.tls.as_ref().and_then(Tls::expiry) {
            metrics::set_gauge("reeltrace_certificate_expiry_timestamp_seconds", "When --tls-cert ends.", expiry);
        }
        let connections = TcpIncoming::from(tokio::net::TcpListener::from_std(self.grpc)?);
        let (http, close_grpc) = (Handle::new(), CancellationToken::new());
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = report_health(role, reporter.clone(), &readiness) => {}
            }
            monitor.start_shutdown();
            http.graceful_shutdown(None);
            // This ends the streams of those who watch, which would hold up the shutdown.
            reporter.clone().clear_service_status("").await;
        };
        // The port closes at the stop, so that new callers are refused and turn elsewhere.
        let connections = (connections.with_nodelay(Some(true)), Box::pin(stop));
        let connections = futures::stream::unfold(connections, async |(mut connections, mut stop)| {
            let next = tokio::select! {
                next = connections.next() => next,
                () = &mut stop => None,
            };
            Some((next?, (connections, stop)))
        });
        let connections = connections.map_ok(|socket| ClosableConnection::new(socket, close_grpc.child_token()));
        let grpc = server.add_routes(routes).serve_with_incoming_shutdown(connections, std::future::pending());
        let pages = own_pages(&self.security, readiness.clone()).merge(self.pages);
        let pages = pages.layer(from_fn_with_state(self.security.is_loopback_only(self.callers), guard_origin));
        let pages = pages.layer(progress_layer(Protocol::Http)).into_make_service();
        let pages = async {
            let mut server =
                axum_server::from_tcp(self.http)?.handle(http.clone()).first_request_timeout(HEADER_TIMEOUT);
            server.http_builder().http1().header_read_timeout(HEADER_TIMEOUT);
            let Some(tls) = self.security.tls.clone() else { return server.serve(pages).await };
            server
                .acceptor(RustlsAcceptor::new(RustlsConfig::from_pem(tls.certificate, tls.key).await?))
                .serve(pages)
                .await
        };
        let close_idle_connections = async {
            monitor.wait_until_drained(FLUSH_TIME).await;
            close_grpc.cancel();
            http.shutdown();
            std::future::pending().await
        };
        tokio::select! {
            result = futures::future::try_join(grpc.err_into(), pages.err_into()) => result.map(drop),
            result = close_idle_connections => result,
        }
    }
}

fn own_pages(security: &Arc<Security>, readiness: Readiness) -> Router {
    let ready = async move || match readiness() {
        Ok(()) => (StatusCode::OK, "ok\n"),
        // Anyone may ask, so the reason goes to the log.
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    Router::new()
        .route("/metrics", get(async || ([("content-type", prometheus::TEXT_FORMAT)], metrics::text())))
        .route_layer(from_fn_with_state(security.clone(), guard_metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
}

async fn report_health(role: &str, reporter: HealthReporter, readiness: &Readiness) {
    let mut known = None;
    loop {
        let now = readiness();
        if known.as_ref() != Some(&now) {
            match &now {
                Ok(()) => tracing::info!("ready"),
                Err(reason) => tracing::warn!(reason, "not ready"),
            }
            metrics::READY.with_label_values(&[role, env!("CARGO_PKG_VERSION")]).set(now.is_ok().into());
            let status = if now.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
            reporter.set_service_status("", status).await;
            known = Some(now);
        }
        tokio::time::sleep(HEALTH_INTERVAL).await;
    }
}
