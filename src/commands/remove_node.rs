use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reeltrace_proto::{RemoveNodesRequest, RemoveNodesResponse};
use reeltrace_signature::PARTITIONS;

use crate::index::{Index, Intent};
use crate::output::{Report, counted, tell};
use crate::{Outcome, args};

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn run(args: args::RemoveNode) -> Result<Outcome> {
    ensure!(!args.common.server.is_empty(), "only a cluster has nodes to remove; give its coordinator with --server");
    let index = Index::open(&args.common, Intent::Change).await?;
    let send = async |request: RemoveNodesRequest| {
        index.call(async |mut client| Ok(client.remove_nodes(request.clone()).await?.into_inner())).await
    };
    let preview = send(RemoveNodesRequest { nodes: args.nodes, ..Default::default() }).await?;
    print_consequences(&preview);
    if !args.yes {
        tell(format_args!("Remove {} for good? Type yes to go on.", preview.node_ids.join(" and ")));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??;
        let is_confirmed = ["yes", "y"].contains(&&*answer.unwrap_or_default().trim().to_lowercase());
        ensure!(is_confirmed, "nothing was removed; to confirm, type yes or give --yes");
    }
    let max_lost_partitions = preview.lost_partitions;
    let removed = send(RemoveNodesRequest { nodes: preview.node_ids, is_confirmed: true, max_lost_partitions }).await?;
    if removed.unreachable_partitions == 0 {
        wait_until_searchable(&index).await?;
    }
    let report = Report::start(args.common.format, &["id", "result", "lost_partitions"])?;
    for id in &removed.node_ids {
        report.row([id.as_str().into(), "removed".into(), removed.lost_partitions.into()])?;
        report.text(format_args!("Removed shard node {id}."))?;
    }
    Ok(Outcome::Done)
}

/// The remaining replicas may have to be compared first. If that takes longer, `status` shows its progress.
async fn wait_until_searchable(index: &Index) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < RECOVERY_TIMEOUT
        && index.status().await?.cluster.is_some_and(|cluster| cluster.missing > 0)
    {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

fn print_consequences(preview: &RemoveNodesResponse) {
    let RemoveNodesResponse { lost_partitions, outdated_partitions, unreachable_partitions, remaining_videos, .. } =
        *preview;
    let intact_partitions = PARTITIONS - lost_partitions - unreachable_partitions;
    if lost_partitions == 0 {
        tell("Nothing is lost: every partition has an in-sync replica on another node.");
    } else {
        // Ids are hashed to partitions, so the intact ones are a random sample.
        let estimate = (remaining_videos * u64::from(lost_partitions)).checked_div(intact_partitions.into());
        let estimate = estimate.map(|count| format!(", with about {}", counted(count as usize, "video", "videos")));
        tell(format_args!(
            "{lost_partitions} of {PARTITIONS} partitions lose their last in-sync replica{}. {} intact. \
             Afterwards, `reeltrace restore` or `reeltrace add` fills in the lost ones.",
            estimate.unwrap_or_default(),
            counted(remaining_videos as usize, "video is", "videos are"),
        ));
    }
    if outdated_partitions > 0 {
        tell(format_args!(
            "{outdated_partitions} of them continue from what other nodes hold, which may lack later adds and forgets."
        ));
    }
    if unreachable_partitions > 0 {
        tell(format_args!(
            "{unreachable_partitions} partitions stay out of reach, because their other replicas are down too."
        ));
    }
}
