//! The options of the commands that run until they are stopped.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use reeltrace_remote::Prefix;

use super::{REMOTE, S3, parse_token};

pub(super) const SECURITY: &str = "Security (needed to listen beyond loopback)";

#[derive(Args)]
pub struct Serve {
    /// The index's folder [default: reeltrace/index in your data folder]
    #[arg(long, env = "REELTRACE_INDEX", value_name = "DIR")]
    pub index: Option<PathBuf>,
    #[command(flatten)]
    pub api: Api,
    #[command(flatten)]
    pub listening: Listening,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Args)]
pub struct Listening {
    /// Where gRPC is served
    #[arg(long, env = "REELTRACE_GRPC", value_name = "ADDR", default_value = "127.0.0.1:7470", value_parser = address)]
    pub grpc: SocketAddr,
    /// Where /metrics, /healthz, /readyz and any web page are served
    #[arg(long, env = "REELTRACE_HTTP", value_name = "ADDR", default_value = "127.0.0.1:7471", value_parser = address)]
    pub http: SocketAddr,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, env = "REELTRACE_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// This server's certificate, in PEM
    #[arg(long, env = "REELTRACE_TLS_CERT", value_name = "FILE", requires = "tls_key", help_heading = SECURITY)]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "REELTRACE_TLS_KEY", value_name = "FILE", requires = "tls_cert", help_heading = SECURITY)]
    pub tls_key: Option<PathBuf>,
    /// Allows only /metrics
    #[arg(long, env = "REELTRACE_METRICS_TOKEN", value_name = "TOKEN", hide_env_values = true, value_parser = parse_token, help_heading = SECURITY)]
    pub metrics_token: Option<String>,
    /// Read the metrics token from this file
    #[arg(long, env = "REELTRACE_METRICS_TOKEN_FILE", value_name = "FILE", help_heading = SECURITY)]
    pub metrics_token_file: Option<PathBuf>,
    /// Allows searching, reading the archive and /metrics; shard nodes and workers do not need it
    #[arg(long, env = "REELTRACE_READ_TOKEN", value_name = "TOKEN", hide_env_values = true, value_parser = parse_token, help_heading = SECURITY)]
    pub read_token: Option<String>,
    /// Read the read token from this file
    #[arg(long, env = "REELTRACE_READ_TOKEN_FILE", value_name = "FILE", help_heading = SECURITY)]
    pub read_token_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Api {
    /// Further searches are refused, and their clients try again [default: 8 for each core]
    #[arg(long, env = "REELTRACE_MAX_SEARCHES", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_searches: Option<u16>,
    /// Abort a request whose client stops sending or reading for this long, or stays below 1 KiB/s
    #[arg(long, env = "REELTRACE_PROGRESS_TIMEOUT", value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub progress_timeout: u32,
    /// Let the web page play indexed videos from these folders [default: from any without tokens, else from none]
    #[arg(long, env = "REELTRACE_MEDIA", value_name = "DIR")]
    pub media: Vec<PathBuf>,
    /// Allows everything
    #[arg(long, env = "REELTRACE_WRITE_TOKEN", value_name = "TOKEN", hide_env_values = true, value_parser = parse_token, help_heading = SECURITY)]
    pub write_token: Option<String>,
    /// Read the write token from this file
    #[arg(long, env = "REELTRACE_WRITE_TOKEN_FILE", value_name = "FILE", help_heading = SECURITY)]
    pub write_token_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Sources {
    /// Let clients have videos read from under these https:// or s3:// addresses [default: none]
    #[arg(long, env = "REELTRACE_ALLOW_URL", value_name = "URL[,URL]", value_delimiter = ',', help_heading = REMOTE)]
    pub allow_url: Vec<Prefix>,
    #[command(flatten)]
    pub s3: S3,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| "expected an address such as 127.0.0.1:7470")
}
