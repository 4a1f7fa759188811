//! The first connection to `--server`.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reeltrace_node::is_loopback;
use reeltrace_proto::{Dialer, Link};
use tonic::transport::{Certificate, ClientTlsConfig};

use crate::args::{Common, load_token};
use crate::output::tell;
use crate::pem;

/// A server that answers no ping for this long is frozen or cut off. It allows for a slow line.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(12);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// A longer wait is announced on stderr.
const NOTICE_DELAY: Duration = Duration::from_secs(1);

/// Returns a link for each `--server`, and the index of the first one that accepted a connection.
pub async fn connect_servers(args: &Common, retry_timeout: Duration) -> Result<(Vec<Link>, usize)> {
    let dialer = create_dialer(args)?;
    let create_link = |url: &String| dialer.connect_lazily(url).map_err(|error| anyhow!(error)).context(url.clone());
    let mut links = args.server.iter().map(create_link).collect::<Result<Vec<_>>>()?;
    let (started, mut has_printed_notice) = (Instant::now(), false);
    loop {
        let (mut failures, mut is_retryable) = (Vec::new(), false);
        for (index, url) in args.server.iter().enumerate() {
            match dialer.connect(url).await.map_err(|error| anyhow!(error)) {
                Ok(link) => {
                    links[index] = link;
                    return Ok((links, index));
                }
                Err(error) => {
                    is_retryable |= !is_tls_error(&error);
                    failures.push(format!("{url} ({})", error.root_cause()));
                }
            }
        }
        let failures = failures.join(" or ");
        if !is_retryable || started.elapsed() >= retry_timeout {
            bail!("no server answers at {failures}; is `reeltrace serve` or a coordinator running there?");
        }
        if started.elapsed() >= NOTICE_DELAY && !std::mem::replace(&mut has_printed_notice, true) {
            tell(format_args!("Waiting up to {} s (--patience) for {failures}", retry_timeout.as_secs()));
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

fn create_dialer(args: &Common) -> Result<Dialer> {
    let token = load_token("--token", args.token.as_deref(), args.token_file.as_deref())?;
    for url in &args.server {
        let is_plaintext = url.starts_with("http://");
        ensure!(
            is_plaintext || url.starts_with("https://"),
            "{url} is not a server's address; it should look like http://127.0.0.1:7470"
        );
        ensure!(
            !is_plaintext || is_loopback(url) || token.is_none(),
            "a token is sent beyond loopback only over https://, and not to {url}"
        );
    }
    let tls = match &args.tls_ca {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem::read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(Dialer { tls, token, silence: KEEPALIVE_TIMEOUT })
}

/// rustls reports a rejected certificate, or a peer that does not speak TLS, as invalid data. A retry cannot fix those.
fn is_tls_error(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::InvalidData)
}
