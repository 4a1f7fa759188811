//! Who may call a role.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tonic::Status;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};
use x509_cert::der::Decode;

use crate::ServerError;

/// All else needs the token for writing, so that a new method is closed until it is listed.
const READING: [&str; 9] =
    ["GetCodebook", "Lookup", "List", "Export", "GetStills", "Status", "Find", "FindVideo", "FindStored"];

/// In PEM.
#[derive(Clone)]
pub struct Tls {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// Signs the certificates of the cluster's nodes and of etcd. Whoever holds one is trusted as a node.
    pub authority: Option<Vec<u8>>,
}

impl Tls {
    /// When the first certificate of its chain ends, in seconds since 1970.
    pub(crate) fn expiry(&self) -> Option<u64> {
        let chain = CertificateDer::pem_slice_iter(&self.certificate).flatten();
        let chain = chain.flat_map(|der| x509_cert::Certificate::from_der(&der));
        chain.map(|it| it.tbs_certificate().validity().not_after.to_unix_duration().as_secs()).min()
    }
}

#[derive(Clone, Default)]
pub struct Security {
    pub tls: Option<Tls>,
    pub metrics_token: Option<String>,
    pub read_token: Option<String>,
    pub write_token: Option<String>,
}

/// What a token allows. Each level includes the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Permission {
    Metrics,
    Read,
    Write,
}

impl Permission {
    /// The permission that a gRPC path needs.
    pub fn required_for(path: &str) -> Self {
        let method = path.strip_prefix("/reeltrace.v1.Coordinator/");
        let is_reading = method.is_some_and(|name| READING.contains(&name)) || path.starts_with("/grpc.reflection.");
        if is_reading { Self::Read } else { Self::Write }
    }

    /// `action` is the subject of the error message.
    pub fn require(self, required: Self, action: &str) -> Result<(), Status> {
        let (expected, actual) = (required.get_purpose(), self.get_purpose());
        let message = || format!("{action} needs the token for {expected}, not the one for {actual}");
        if self >= required { Ok(()) } else { Err(Status::permission_denied(message())) }
    }

    fn get_purpose(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Read => "reading",
            Self::Write => "writing",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Callers {
    /// They show a token.
    Users,
    /// They show a certificate.
    Nodes,
}

impl Security {
    /// Listening beyond loopback takes all of the protection.
    pub fn allows(&self, addresses: [SocketAddr; 2], callers: Callers) -> Result<(), ServerError> {
        let has_authority = self.tls.as_ref().is_some_and(|tls| tls.authority.is_some());
        let needs = [
            ("--tls-cert", self.tls.is_none()),
            ("--tls-key", self.tls.is_none()),
            ("--tls-ca", callers == Callers::Nodes && !has_authority),
            ("--metrics-token", callers == Callers::Nodes && self.is_loopback_only(callers)),
            ("--read-token", callers == Callers::Users && self.read_token.is_none()),
            ("--write-token", callers == Callers::Users && self.write_token.is_none()),
        ];
        let missing: Vec<&str> =
            needs.into_iter().filter(|(_, is_missing)| *is_missing).map(|(option, _)| option).collect();
        match addresses.into_iter().find(|address| !address.ip().is_loopback() && !missing.is_empty()) {
            Some(address) => Err(ServerError::Unprotected { address, missing: missing.join(", ") }),
            None => Ok(()),
        }
    }

    /// For calling other nodes and etcd.
    pub fn client_tls(&self) -> ClientTlsConfig {
        let Some(tls) = &self.tls else { return ClientTlsConfig::new() };
        let authority = tls.authority.iter().map(Certificate::from_pem);
        ClientTlsConfig::new().identity(Identity::from_pem(&tls.certificate, &tls.key)).ca_certificates(authority)
    }

    pub(crate) fn server_tls(&self, callers: Callers) -> Option<ServerTlsConfig> {
        let tls = self.tls.as_ref()?;
        let config = ServerTlsConfig::new().identity(Identity::from_pem(&tls.certificate, &tls.key));
        Some(match callers {
            Callers::Users => config,
            Callers::Nodes => {
                config.client_ca_root(Certificate::from_pem(tls.authority.as_deref().unwrap_or_default()))
            }
        })
    }

    /// Whether the API needs no token. A metrics token alone protects only `/metrics`.
    pub fn is_open(&self) -> bool {
        self.read_token.is_none() && self.write_token.is_none()
    }

    /// Whether the HTTP port serves more than the health checks without a token.
    pub(crate) fn is_loopback_only(&self, callers: Callers) -> bool {
        self.is_open() && (callers == Callers::Users || self.metrics_token.is_none())
    }

    /// Returns the permission of the bearer token in `headers`, if it includes `required`.
    pub fn authorize(&self, headers: &HeaderMap, required: Permission) -> Result<Permission, Status> {
        if self.is_open() && (required != Permission::Metrics || self.metrics_token.is_none()) {
            return Ok(Permission::Write);
        }
        let bearer_hash = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| blake3::hash(token.as_bytes()))
            .ok_or_else(|| Status::unauthenticated("the server needs a token; set REELTRACE_TOKEN or --token-file"))?;
        let tokens = [
            (&self.metrics_token, Permission::Metrics),
            (&self.read_token, Permission::Read),
            (&self.write_token, Permission::Write),
        ];
        // BLAKE3's hashes are compared in constant time.
        let (_, granted) = tokens
            .into_iter()
            .find(|(token, _)| token.as_ref().is_some_and(|token| blake3::hash(token.as_bytes()) == bearer_hash))
            .ok_or_else(|| Status::unauthenticated("the server does not know this token"))?;
        granted.require(required, "this").map(|()| granted)
    }
}

/// Stores the caller's [`Permission`] in the request's extensions, for checks that depend on a message's contents.
pub async fn guard_grpc(State(security): State<Arc<Security>>, mut request: Request, next: Next) -> Response {
    if request.uri().path() != "/grpc.health.v1.Health/Check" {
        match security.authorize(request.headers(), Permission::required_for(request.uri().path())) {
            Ok(permission) => request.extensions_mut().insert(permission),
            Err(status) => return status.into_http(),
        };
    }
    next.run(request).await
}

pub async fn guard_metrics(State(security): State<Arc<Security>>, request: Request, next: Next) -> Response {
    match security.authorize(request.headers(), Permission::Metrics) {
        Ok(_) => next.run(request).await,
        Err(_) => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], "this needs a token\n").into_response(),
    }
}

/// Keeps other web sites out. A browser names the site that a request comes from, and a site that points its own
/// name at this machine shows that name as the host.
pub async fn guard_origin(State(is_loopback_only): State<bool>, request: Request, next: Next) -> Response {
    match find_origin_violation(is_loopback_only, &request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    }
}

fn find_origin_violation(is_loopback_only: bool, request: &Request) -> Option<&'static str> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = request.uri().authority().map(|it| it.as_str()).or(header("host")).unwrap_or("localhost");
    if is_loopback_only && !is_loopback(&format!("http://{host}")) {
        return Some("without tokens, this server answers only to localhost and loopback addresses\n");
    }
    let is_own_site = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => ["same-origin", "none"].contains(&site),
        (None, origin) => origin.is_none_or(|origin| origin.split_once("://").is_some_and(|it| it.1 == host)),
    };
    let is_link_to_page = request.method() == Method::GET && request.uri().path() == "/";
    (!is_own_site && !is_link_to_page).then_some("requests from other web sites are refused\n")
}

pub fn is_loopback(url: &str) -> bool {
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(is_local))
}
