//! A shard node starts over by itself: with an empty store if its own is damaged, which the cluster then fills from
//! the other replicas, and with the same one when a full disk has room again.

mod enrolment;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use reeltrace_proto::Role;
use reeltrace_shard_node::{Access, ShardError, ShardNode, WriteLock, set_aside};

use super::member::Seat;
use crate::Outcome;
use crate::args::cluster as args;
use crate::index::HELD_BY_NODE;
use crate::stop::stop_signal;
use enrolment::keep_enrolled;

const PAUSE: Duration = Duration::from_millis(250);
/// A process that was just killed may not have let go of the folder yet.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub async fn run(mut args: args::ShardNode) -> Result<Outcome> {
    let (_logging, stop) = (reeltrace_node::start_logging(args.member.listening.log_level), stop_signal().shared());
    let cannot_open = || format!("cannot open the data in {}", args.data.display());
    let mut seat = args.member.seat(Role::ShardNode, None).await?;
    [args.member.listening.grpc, args.member.listening.http] = seat.listeners.addresses()?;
    let mut node = open(&args.data, false).await.with_context(cannot_open)?;
    loop {
        let Some(trouble) = serve(seat, node, stop.clone()).await.with_context(|| args.data.display().to_string())?
        else {
            return Ok(Outcome::Done);
        };
        tracing::error!(error = %trouble, "starting over");
        let mut is_damaged = matches!(trouble, ShardError::Damaged(_));
        node = loop {
            match open(&args.data, is_damaged).await {
                Ok(node) => break node,
                Err(error) => tracing::error!(error = format!("{error:#}"), "cannot open the data; trying on"),
            }
            is_damaged &= ShardNode::exists(&args.data)?;
            if tokio::time::timeout(4 * PAUSE, stop.clone()).await.is_ok() {
                return Ok(Outcome::Done);
            }
        };
        seat = args.member.seat(Role::ShardNode, None).await?;
    }
}

async fn open(folder: &Path, is_damaged: bool) -> Result<ShardNode> {
    if !is_damaged {
        match ShardNode::open(folder, Access::Write(lock(folder).await?)) {
            Err(error @ ShardError::Damaged(_)) => tracing::error!(%error, "starting over"),
            opened => return Ok(opened?),
        }
    }
    let lock = lock(folder).await?;
    tracing::error!(folder = %set_aside(folder, &lock)?.display(), "set the damaged store aside");
    Ok(ShardNode::open(folder, Access::Write(lock))?)
}

async fn lock(folder: &Path) -> Result<WriteLock> {
    let started = Instant::now();
    loop {
        if let Ok(lock) = WriteLock::try_take(folder, HELD_BY_NODE)? {
            return Ok(lock);
        }
        ensure!(started.elapsed() < LOCK_PATIENCE, "another process is using it");
        tokio::time::sleep(PAUSE).await;
    }
}

/// Until the stop, or until the trouble that it returns.
async fn serve(seat: Seat, node: ShardNode, stop: impl Future<Output = ()>) -> Result<Option<ShardError>> {
    let Seat { listeners, dialer, etcd, member } = seat;
    let (mut presence, mut ending) = (None, Ok(None));
    let until = async {
        tokio::select! {
            () = stop => {}
            Err(refusal) = keep_enrolled(&etcd, &dialer, &node, member, &mut presence) => ending = Err(refusal),
            trouble = node.keep_up() => ending = Ok(Some(trouble)),
        }
        node.stop_merging();
        if let Some(presence) = presence {
            presence.leave().await;
        }
    };
    let watched = node.clone();
    listeners.serve(Role::ShardNode.name(), node.routes(), Arc::new(move || watched.check_readiness()), until).await?;
    ending
}
