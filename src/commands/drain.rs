use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use reeltrace_proto::{DrainRequest, NodeStatus};

use crate::index::{Index, Intent};
use crate::output::{Report, counted, tell};
use crate::{Outcome, args};

const POLL: Duration = Duration::from_millis(300);

pub async fn run(args: args::Drain) -> Result<Outcome> {
    ensure!(!args.common.server.is_empty(), "only a cluster has nodes to drain; give its coordinator with --server");
    let index = Index::open(&args.common, Intent::Change).await?;
    let request = DrainRequest { node: args.node, undo: args.undo };
    let node = index.call(async |mut client| Ok(client.drain(request.clone()).await?.into_inner())).await?;
    let id = node.member.map(|member| member.id).unwrap_or_default();
    let report = Report::start_beside_work(args.common.format, &["id", "result"], true)?;
    if args.undo {
        report.text(format_args!("Shard node {id} takes its share again."))?;
    } else {
        let count = counted(node.partitions as usize, "partition", "partitions");
        tell(format_args!("Moving {count} off shard node {id}. That goes on if you stop this command."));
        wait_until_empty(&index, &id, ProgressBar::new(node.partitions.into())).await?;
        report.text(format_args!("Shard node {id} holds nothing now, and can be stopped."))?;
        let cluster = index.status().await?.cluster.unwrap_or_default();
        let left = cluster.nodes.iter().filter(|node| node.wanted_partitions > 0).count();
        if left < cluster.replicas as usize {
            tell(format_args!(
                "The cluster now keeps only {} of the {} copies that were asked for.",
                left, cluster.replicas
            ));
        }
        if !cluster.problem.is_empty() {
            tell(format_args!("Writes fail: {}.", cluster.problem));
        }
    }
    report.row([id.into(), if args.undo { "undrained" } else { "drained" }.into()])?;
    Ok(Outcome::Done)
}

async fn wait_until_empty(index: &Index, id: &str, bar: ProgressBar) -> Result<()> {
    loop {
        let cluster = index.status().await?.cluster.unwrap_or_default();
        let is_it = |node: &&NodeStatus| node.member.as_ref().is_some_and(|member| member.id == id);
        let node = cluster.nodes.iter().find(is_it).cloned().unwrap_or_default();
        // A coordinator that has only just started knows of no nodes at all.
        if cluster.epoch > 0 && node.partitions + node.wanted_partitions + cluster.missing + cluster.moving == 0 {
            bar.finish_and_clear();
            return Ok(());
        }
        let is_stranded = cluster.missing > 0 && node.state() == reeltrace_proto::NodeState::Down;
        ensure!(!is_stranded, "shard node {id} is down, and cannot be drained: {}", cluster.problem);
        bar.set_position(bar.length().unwrap_or(0).saturating_sub(node.partitions.into()));
        tokio::time::sleep(POLL).await;
    }
}
