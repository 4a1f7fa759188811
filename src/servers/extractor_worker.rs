use std::sync::Arc;

use anyhow::Result;
use reeltrace_extractor_worker::WorkerNode;
use reeltrace_membership::Presence;
use reeltrace_proto::{Member, Role};

use super::member::Seat;
use crate::args::cluster as args;
use crate::stop::stop_signal;
use crate::{Outcome, decoders};

pub async fn run(args: args::ExtractorWorker) -> Result<Outcome> {
    let (_logging, stop) = (reeltrace_node::start_logging(args.member.listening.log_level), stop_signal());
    let Seat { listeners, etcd, member, .. } = args.member.seat(Role::ExtractorWorker, None).await?;
    let node = WorkerNode::new(decoders::for_server()?.into(), args.sources.remote());
    let presence =
        Presence::start(etcd, Member { id: reeltrace_node::random_id(), slots: WorkerNode::slots() as u32, ..member });
    let readiness = Arc::new(presence.readiness());
    let stop = async {
        stop.await;
        presence.leave().await;
    };
    listeners.serve(Role::ExtractorWorker.name(), node.routes(), readiness, stop).await?;
    Ok(Outcome::Done)
}
