//! The commands that run until they are stopped: each wires its role to the ports, and in a cluster to etcd.

pub mod coordinator;
pub mod extractor_worker;
mod member;
pub mod serve;
pub mod shard_node;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reeltrace_node::{Listeners, Security, Tls, cores};
use reeltrace_proto::Link;
use reeltrace_remote::{Remote, Scope};
use reeltrace_web::Media;
use tonic::service::Routes;

use crate::args::load_token;
use crate::args::servers::{Api, Listening, Sources};
use crate::pem;

/// A search keeps up to a minute of its query in memory, about 30 MB.
const SEARCHES_PER_CORE: usize = 8;

impl Listening {
    fn security(&self, authority: Option<&Path>, api: Option<&Api>) -> Result<Security> {
        let tls = self.tls_cert.as_ref().zip(self.tls_key.as_ref()).map(|(certificate, key)| {
            let authority = authority.map(pem::read).transpose()?;
            anyhow::Ok(Tls { certificate: pem::read(certificate)?, key: pem::read(key)?, authority })
        });
        let metrics_token =
            load_token("--metrics-token", self.metrics_token.as_deref(), self.metrics_token_file.as_deref())?;
        let read_token = load_token("--read-token", self.read_token.as_deref(), self.read_token_file.as_deref())?;
        let write_token = api.map_or(Ok(None), |api| {
            load_token("--write-token", api.write_token.as_deref(), api.write_token_file.as_deref())
        })?;
        let mut distinct_tokens = HashSet::new();
        ensure!(
            [&metrics_token, &read_token, &write_token]
                .into_iter()
                .flatten()
                .all(|token| distinct_tokens.insert(token)),
            "the tokens for metrics, for reading and for writing must differ"
        );
        Ok(Security { tls: tls.transpose()?, metrics_token, read_token, write_token })
    }
}

impl Api {
    /// Adds the web page, the HTTP API and the progress timeout.
    fn with_web(&self, listeners: Listeners, coordinator: Routes) -> Result<Listeners> {
        let resolve = |folder: &PathBuf| folder.canonicalize().with_context(|| format!("--media {}", folder.display()));
        let folders = self.media.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let security = listeners.security().clone();
        // On one's own machine, whatever was indexed may be played. Behind tokens, callers are other people.
        let folders = Some(folders).filter(|folders| !folders.is_empty() || !security.is_open());
        let secret = security.write_token.clone().unwrap_or_else(|| format!("{:x}", rand::random::<u128>()));
        let media = Media::new(Link::in_process(coordinator.clone()), folders, &secret);
        let api = Link::in_process(listeners.guarded(coordinator));
        let progress_timeout = Duration::from_secs(self.progress_timeout.into());
        Ok(listeners.with_pages(reeltrace_web::router(api, media, security)).with_progress_timeout(progress_timeout))
    }

    fn most_searches(&self) -> usize {
        self.max_searches.map_or(SEARCHES_PER_CORE * cores(), usize::from)
    }
}

impl Sources {
    fn remote(&self) -> Remote {
        Remote::new(Scope::Under(self.allow_url.clone()), self.s3.instance_credentials)
    }
}
