//! Keeps a member in etcd for as long as its process lives, through any outage.

use std::convert::Infallible;
use std::time::Duration;

use reeltrace_proto::{Member, Role};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tonic::{Code, Status};

use crate::Etcd;

const LEASE_SECONDS: i64 = 5;
const RENEWAL: Duration = Duration::from_secs(1);

pub struct Presence {
    etcd: Etcd,
    /// Once the member is enrolled under it.
    lease: watch::Receiver<Option<i64>>,
    task: JoinHandle<Infallible>,
}

impl Presence {
    /// A coordinator also stands for leader whenever there is none.
    pub fn start(etcd: Etcd, member: Member) -> Self {
        let (sender, lease) = watch::channel(None);
        Self { task: tokio::spawn(keep(etcd.clone(), member, sender)), etcd, lease }
    }

    /// Tells whether the member is enrolled, as far as it knows.
    pub fn readiness(&self) -> impl Fn() -> Result<(), String> + use<> {
        let lease = self.lease.clone();
        move || lease.borrow().map(drop).ok_or_else(|| "not registered in etcd".to_owned())
    }

    /// Returns once the member is not enrolled, which is also the case before its first lease.
    pub async fn wait_until_absent(&self) {
        // The sender lives until `leave`, and the member is absent from then on.
        let _ = self.lease.clone().wait_for(Option::is_none).await;
    }

    /// Leaves at once, so that the others need not wait for the lease to run out.
    pub async fn leave(&self) {
        self.task.abort();
        let Some(lease) = *self.lease.borrow() else { return };
        // If this fails, the lease runs out by itself.
        let _ = self.etcd.call(|mut client| async move { client.lease_revoke(lease).await }).await;
    }
}

async fn keep(etcd: Etcd, member: Member, lease: watch::Sender<Option<i64>>) -> Infallible {
    let mut problem = None;
    loop {
        let now = renew(&etcd, &member, &lease).await.err().map(|status| status.message().to_owned());
        match &now {
            Some(error) if now != problem => tracing::warn!(error, "cannot stay in the cluster's registry; trying on"),
            None if problem.is_some() => tracing::info!("back in the cluster's registry"),
            _ => {}
        }
        problem = now;
        tokio::time::sleep(RENEWAL).await;
    }
}

async fn renew(etcd: &Etcd, member: &Member, lease: &watch::Sender<Option<i64>>) -> Result<(), Status> {
    let known = *lease.borrow();
    let renewed = |mut client: etcd_client::Client| async move {
        let Some(id) = known else { return Ok(None) };
        // Opening the stream renews the lease once, and fails in this way if it has run out.
        match client.lease_keep_alive(id).await {
            Err(etcd_client::Error::LeaseKeepAliveError(_)) => Ok(None),
            other => other.map(|_| Some(id)),
        }
    };
    let id = match etcd.call(renewed).await? {
        Some(id) => id,
        None => {
            lease.send_replace(None);
            etcd.call(|mut client| async move { client.lease_grant(LEASE_SECONDS, None).await }).await?.id()
        }
    };
    etcd.enrol(member, id).await.inspect_err(|status| {
        if status.code() == Code::AlreadyExists {
            lease.send_replace(None);
        }
    })?;
    lease.send_replace(Some(id));
    if member.role() == Role::Coordinator { etcd.claim_lead(&member.id, id).await } else { Ok(()) }
}
