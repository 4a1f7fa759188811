use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reeltrace_coordinator::{CoordinatorNode, Settings};
use reeltrace_membership::Presence;
use reeltrace_proto::{Member, Role};

use super::member::Seat;
use crate::Outcome;
use crate::args::cluster as args;
use crate::stop::stop_signal;

pub async fn run(args: args::Coordinator) -> Result<Outcome> {
    let (_logging, stop) = (reeltrace_node::start_logging(args.member.listening.log_level), stop_signal());
    let Seat { listeners, dialer, etcd, member } = args.member.seat(Role::Coordinator, Some(&args.api)).await?;
    let node = CoordinatorNode::in_cluster(etcd.clone(), dialer, args.api.most_searches(), args.min_replicas);
    if args.min_replicas == Some(1) {
        tracing::warn!("--min-replicas 1: a write can be acknowledged by one shard node alone");
    }
    let listeners = args.api.with_web(listeners, node.routes())?;
    let id = reeltrace_node::random_id();
    let presence = Presence::start(etcd.clone(), Member { id: id.clone(), ..member });
    let settings = Settings {
        id,
        replicas: args.replicas,
        may_lower_replicas: args.lower_replicas,
        rebuild_after: Duration::from_secs(args.rebuild_after.into()),
    };

    let readiness = node.clone();
    let stop = async {
        stop.await;
        presence.leave().await;
    };
    tokio::select! {
        ended = listeners.serve(Role::Coordinator.name(), node.routes(), Arc::new(move || readiness.readiness()), stop) => ended?,
        never = node.clone().keep_up(etcd, settings) => match never {},
    }
    Ok(Outcome::Done)
}
