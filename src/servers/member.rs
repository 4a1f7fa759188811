//! Binds the ports of a cluster's role, and connects it to etcd.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reeltrace_membership::Etcd;
use reeltrace_node::{Callers, Listeners, is_loopback};
use reeltrace_proto::{Dialer, Member, Role};

use crate::args::cluster as args;
use crate::args::servers::{Api, Listening};

/// A node that answers no ping for this long is frozen or cut off.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(6);

/// What a role of a cluster has before it starts.
pub struct Seat {
    pub listeners: Listeners,
    /// For calls to other nodes.
    pub dialer: Dialer,
    pub etcd: Etcd,
    /// Its id is still to be filled in.
    pub member: Member,
}

impl args::Member {
    pub(super) async fn seat(&self, role: Role, api: Option<&Api>) -> Result<Seat> {
        let Listening { grpc, http, .. } = self.listening;
        let security = self.listening.security(self.tls_ca.as_deref(), api)?;
        ensure!(
            security.tls.is_none() || self.tls_ca.is_some(),
            "nodes know each other by their certificates; give --tls-ca too"
        );
        let callers = if api.is_some() { Callers::Users } else { Callers::Nodes };
        security.allows([grpc, http], callers)?;
        for url in &self.etcd {
            ensure!(
                url.starts_with("http://") || url.starts_with("https://"),
                "--etcd {url} should look like http://127.0.0.1:2379"
            );
            ensure!(
                url.starts_with("https://") || is_loopback(url),
                "etcd at {url} is beyond loopback, so it must use https://"
            );
            ensure!(
                url.starts_with("http://") || security.tls.is_some(),
                "etcd at {url} needs --tls-cert, --tls-key and --tls-ca"
            );
        }
        let is_reachable = self.advertise.is_some() || !grpc.ip().is_unspecified();
        ensure!(is_reachable, "others cannot call {grpc}; give this node's name with --advertise HOST:PORT");
        let listeners = Listeners::bind([grpc, http], security.clone(), callers)?;
        let [own_url, http_url] = listeners.urls()?;
        let scheme = own_url.split("://").next().unwrap_or_default();
        let advertised =
            self.advertise.as_ref().map(|host| format!("{scheme}://{}", host.rsplit("://").next().unwrap_or(host)));
        let address = advertised.unwrap_or(own_url);
        ensure!(
            address.parse::<tonic::transport::Uri>().is_ok_and(|uri| uri.port().is_some()),
            "--advertise should look like node-1:7480"
        );
        let etcd = Etcd::new(&self.etcd, &self.cluster_name, security.client_tls())
            .await
            .context("cannot use --etcd with these options")?;
        tracing::info!(role = role.name(), grpc = address, http = http_url, "listening");
        let dialer = Dialer { tls: security.client_tls(), token: None, silence: KEEPALIVE_TIMEOUT };
        Ok(Seat { listeners, dialer, etcd, member: Member { role: role.into(), address, ..Default::default() } })
    }
}
