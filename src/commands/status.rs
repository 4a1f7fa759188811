use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use reeltrace_proto::{ClusterStatus, IndexStatus, NodeState, NodeStatus, Role};
use reeltrace_signature::PARTITIONS;

use crate::index::{Index, Intent};
use crate::output::{Report, counted, length, rounded, tell};
use crate::{Outcome, args};

const COLUMNS: [&str; 13] = [
    "index",
    "videos",
    "seconds",
    "postings",
    "bytes",
    "shards",
    "recipe",
    "vocabulary",
    "health",
    "replicas",
    "missing_partitions",
    "degraded_partitions",
    "moving_partitions",
];
const NODE_COLUMNS: [&str; 8] = ["role", "id", "address", "state", "partitions", "videos", "bytes", "problem"];

pub async fn run(args: args::Status) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Read).await?;
    let IndexStatus { fingerprint, videos, duration_ms, postings, disk_bytes, shards, cluster, .. } =
        index.status().await?;
    let (recipe, vocabulary) = fingerprint.split_once('/').unwrap_or_default();
    let is_cluster = cluster.is_some();
    let cluster = cluster.unwrap_or(ClusterStatus { replicas: 1, is_etcd_up: true, ..Default::default() });
    ensure!(!is_cluster || cluster.epoch > 0 || !cluster.is_etcd_up, "no shard node has joined the cluster yet");
    let report = Report::start(args.common.format, if args.nodes { &NODE_COLUMNS } else { &COLUMNS })?;
    let (health, notes) = health(&cluster);
    if !args.nodes {
        let totals =
            [index.location.as_str().into(), videos.into(), rounded(duration_ms as f64 / 1000.0), postings.into()];
        let rest = [disk_bytes.into(), shards.into(), recipe.into(), vocabulary.into(), health.into()];
        let counts = [copies(&cluster), cluster.missing, cluster.degraded, cluster.moving].map(Into::into);
        report.row(totals.into_iter().chain(rest).chain(counts))?;
    }
    report.text(format_args!("Index    {}", index.location))?;
    report.text(format_args!("Videos   {videos}, {} in all", length(duration_ms)))?;
    report.text(format_args!("On disk  {}", DecimalBytes(disk_bytes)))?;
    if !recipe.is_empty() {
        report.text(format_args!("Recipe   {recipe}, with vocabulary {vocabulary}"))?;
    }
    if is_cluster {
        report.text(format_args!("Replicas {}", replicas(&cluster)))?;
        report
            .text(format_args!("Health   {health}{}", notes.iter().map(|it| format!("; {it}")).collect::<String>()))?;
        print_nodes(&report, &cluster.nodes, args.nodes)?;
    }
    ensure!(
        cluster.missing == 0,
        "a part of the archive is out of reach, so searches fail and these totals may be too low: {}",
        cluster.problem
    );
    if !cluster.problem.is_empty() {
        tell(format_args!("Writes fail: {}.", cluster.problem));
    }
    if videos == 0 {
        tell(index.empty_message());
    }
    Ok(Outcome::Done)
}

/// How many copies of each partition the nodes allow.
fn copies(cluster: &ClusterStatus) -> u32 {
    let wanted = cluster.nodes.iter().map(|node| node.wanted_partitions).sum::<u32>() / PARTITIONS;
    if cluster.nodes.is_empty() { cluster.replicas } else { wanted }
}

fn replicas(cluster: &ClusterStatus) -> String {
    match copies(cluster) {
        0 => "none, until a shard node joins".to_owned(),
        copies if copies < cluster.replicas => {
            format!("{copies} of the {} asked for, until more shard nodes join", cluster.replicas)
        }
        copies => format!("{copies} of each of the {PARTITIONS} partitions"),
    }
}

/// One word, and the reasons for it.
fn health(cluster: &ClusterStatus) -> (&'static str, Vec<String>) {
    let is_unwell = |node: &NodeStatus| matches!(node.state(), NodeState::Down | NodeState::Failing);
    let word = if cluster.missing > 0 {
        "incomplete"
    } else if cluster.degraded > 0 || !cluster.is_etcd_up || cluster.nodes.iter().any(is_unwell) {
        "degraded"
    } else if cluster.moving > 0 || cluster.nodes.iter().any(|node| node.state() == NodeState::Draining) {
        "moving"
    } else {
        "good"
    };
    let counts =
        [(cluster.missing, "out of reach"), (cluster.degraded, "short of a replica"), (cluster.moving, "being moved")];
    let notes = counts.into_iter().filter(|it| it.0 > 0);
    let notes =
        notes.map(|(count, what)| format!("{} {what}", counted(count as usize, "partition is", "partitions are")));
    (word, notes.chain((!cluster.is_etcd_up).then(|| "etcd is out of reach".to_owned())).collect())
}

fn print_nodes(report: &Report, nodes: &[NodeStatus], as_rows: bool) -> Result<()> {
    let width = nodes.iter().filter_map(|node| Some(node.member.as_ref()?.address.len())).max().unwrap_or(0);
    report.text("")?;
    report.text(format_args!(
        "{:16}  {:12}  {:width$}  {:8}  Partitions   Videos     On disk",
        "Role", "Node", "Address", "State"
    ))?;
    for node in nodes {
        let member = node.member.clone().unwrap_or_default();
        let (role, state, is_shard) = (member.role().name(), node.state().name(), member.role() == Role::ShardNode);
        let size = DecimalBytes(node.disk_bytes).to_string();
        let holdings = match node.state() {
            _ if !is_shard => String::new(),
            NodeState::Down => format!("{:10}  {}", node.partitions, node.problem),
            _ => format!("{:10} {:8} {size:>11}  {}", node.partitions, node.videos, node.problem),
        };
        report.text(
            format!("{role:16}  {:12}  {:width$}  {state:8}  {holdings}", member.id, member.address).trim_end(),
        )?;
        if as_rows {
            let counts =
                [node.partitions.into(), node.videos, node.disk_bytes].map(|count| is_shard.then_some(count).into());
            let names = [role, &member.id, &member.address, state].map(Into::into);
            report.row(names.into_iter().chain(counts).chain([node.problem.as_str().into()]))?;
        }
    }
    Ok(())
}
