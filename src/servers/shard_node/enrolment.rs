//! Decides under which id, if any, a shard node's data joins the cluster.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use reeltrace_membership::{Etcd, Presence, Registry};
use reeltrace_proto::{Dialer, Member, StatusRequest};
use reeltrace_shard_node::ShardNode;

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const TWIN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const TWIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Ends only if the data does not belong in this cluster. The caller keeps `presence`, to leave when it stops.
pub async fn keep_enrolled(
    etcd: &Etcd,
    dialer: &Dialer,
    node: &ShardNode,
    mut member: Member,
    presence: &mut Option<Presence>,
) -> Result<Infallible> {
    if let Some(placement) = node.get_placement() {
        let (ours, theirs) = (placement.get_cluster_name(), &etcd.cluster_name);
        ensure!(ours == theirs, "it belongs to the cluster named {ours}, but --cluster-name is {theirs}");
    }
    let mut registry = wait_for_registry(etcd).await;
    check_compatibility(node, &registry)?;
    loop {
        let id = match (node.id(), find_twin(dialer, node, &member.address, &registry).await) {
            (Some(id), None) => id,
            (None, _) => node.enlist()?,
            (Some(id), Some(twin)) => {
                tracing::warn!(id, twin, "another node runs on a copy of this directory, so this one takes a new id");
                node.enlist()?
            }
        };
        if id != member.id {
            tracing::info!(id, "joining the cluster");
            member.id = id;
            if let Some(previous) = presence.replace(Presence::start(etcd.clone(), member.clone())) {
                previous.leave().await;
            }
        }
        // A twin that starts at the same moment, or while this node is cut off, shows only by holding the id in etcd.
        tokio::time::sleep(TWIN_CHECK_INTERVAL).await;
        presence.as_ref().expect("it was started in the first round").wait_until_absent().await;
        registry = wait_for_registry(etcd).await;
    }
}

async fn wait_for_registry(etcd: &Etcd) -> Registry {
    let mut has_logged = false;
    loop {
        match etcd.registry().await {
            Ok(registry) => return registry,
            Err(status) if !std::mem::replace(&mut has_logged, true) => {
                tracing::warn!(error = status.message(), "waiting for etcd")
            }
            Err(_) => {}
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

fn check_compatibility(node: &ShardNode, registry: &Registry) -> Result<()> {
    if let Some((ours, theirs)) =
        node.fingerprint().zip(registry.fingerprint.as_deref()).filter(|(ours, theirs)| ours != theirs)
    {
        bail!(
            "it was made with the recipe and vocabulary {ours}, but the cluster has {theirs}; give the node an empty folder"
        );
    }
    if let Some((ours, theirs)) = node.get_placement().zip(registry.placement.as_ref()) {
        let (ours, theirs) = (&ours.cluster, &theirs.cluster);
        ensure!(
            ours == theirs,
            "it belongs to cluster {ours}, but this etcd holds cluster {theirs}; check --etcd. If etcd lost its data \
             and new nodes began another cluster, keep this folder: stop them and the coordinators, and empty etcd again"
        );
    }
    ensure!(
        node.id().is_some() || node.fingerprint().is_none(),
        "it is an index of its own; give the node an empty folder, and move the videos with `backup` and `restore`"
    );
    Ok(())
}

/// The address of another process that answers under this node's id.
async fn find_twin(dialer: &Dialer, node: &ShardNode, own_address: &str, registry: &Registry) -> Option<String> {
    let id = node.id()?;
    let enrolled = registry.members.iter().find(|member| member.id == id).map(|member| &member.address);
    let address = enrolled
        .or_else(|| registry.placement.as_ref()?.addresses.get(&id))
        .filter(|address| *address != own_address)?;
    let mut twin = dialer.connect_lazily(address).ok()?.shard();
    let status = tokio::time::timeout(TWIN_TIMEOUT, twin.status(StatusRequest {})).await.ok()?.ok()?.into_inner();
    (status.node == id && status.incarnation != node.get_incarnation()).then(|| address.clone())
}
