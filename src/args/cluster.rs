//! The options of a cluster's roles, and of the commands that manage its nodes.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use reeltrace_proto::Placement;

use super::servers::{Api, Listening, SECURITY, Sources};
use super::{Backup, Common};

#[derive(Args)]
pub struct Coordinator {
    #[command(flatten)]
    pub member: Member,
    /// How many copies of the archive the cluster keeps in all [default: as before, and 2 at first]
    #[arg(long, env = "REELTRACE_REPLICAS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16))]
    pub replicas: Option<u32>,
    /// Allow --replicas to be lower than the cluster's, which deletes copies
    #[arg(long, env = "REELTRACE_LOWER_REPLICAS", value_parser = BoolishValueParser::new(), requires = "replicas")]
    pub lower_replicas: bool,
    /// On how many shard nodes a write is synced before this coordinator acknowledges it, up to --replicas
    /// [default: 2, once the cluster has had two]
    #[arg(long, env = "REELTRACE_MIN_REPLICAS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16))]
    pub min_replicas: Option<u32>,
    /// How long a shard node may be away before its data is rebuilt on the others
    #[arg(long, env = "REELTRACE_REBUILD_AFTER", value_name = "SECONDS", default_value_t = 600)]
    pub rebuild_after: u32,
    #[command(flatten)]
    pub api: Api,
}

#[derive(Args)]
#[command(mut_arg("grpc", |option| option.default_value("127.0.0.1:7480")), mut_arg("http", |option| option.default_value("127.0.0.1:7481")))]
pub struct ShardNode {
    /// The folder that holds the node's data and its identity
    #[arg(long, env = "REELTRACE_DATA", value_name = "DIR")]
    pub data: PathBuf,
    #[command(flatten)]
    pub member: Member,
}

#[derive(Args)]
#[command(mut_arg("grpc", |option| option.default_value("127.0.0.1:7490")), mut_arg("http", |option| option.default_value("127.0.0.1:7491")))]
pub struct ExtractorWorker {
    #[command(flatten)]
    pub member: Member,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Args)]
pub struct Member {
    /// The addresses of etcd
    #[arg(long, env = "REELTRACE_ETCD", value_name = "URL[,URL]", value_delimiter = ',', required = true)]
    pub etcd: Vec<String>,
    /// Tells clusters apart that share an etcd; a node joins only the cluster of this name
    #[arg(long, env = "REELTRACE_CLUSTER_NAME", value_name = "NAME", default_value = Placement::DEFAULT_CLUSTER_NAME, value_parser = parse_cluster_name)]
    pub cluster_name: String,
    /// Where the others reach this node's gRPC port, by a name in its certificate [default: as --grpc]
    #[arg(long, env = "REELTRACE_ADVERTISE", value_name = "HOST:PORT")]
    pub advertise: Option<String>,
    #[command(flatten)]
    pub listening: Listening,
    /// The authority that signed the certificates of all nodes and of etcd, in PEM
    #[arg(long, env = "REELTRACE_TLS_CA", value_name = "FILE", requires = "tls_cert", help_heading = SECURITY)]
    pub tls_ca: Option<PathBuf>,
}

#[derive(Args)]
pub struct Drain {
    /// Its id or its address, as `status` shows them
    pub node: String,
    /// Let the node take its share again
    #[arg(long, env = "REELTRACE_UNDO", value_parser = BoolishValueParser::new())]
    pub undo: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct RemoveNode {
    /// Their ids or addresses, as `status` shows them
    #[arg(value_name = "NODE", required = true)]
    pub nodes: Vec<String>,
    /// Do not ask for confirmation
    #[arg(long, short, env = "REELTRACE_YES", value_parser = BoolishValueParser::new())]
    pub yes: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Restore {
    /// Also replace videos that were changed or forgotten since the backup, and accept an index with other videos
    #[arg(long, env = "REELTRACE_OVERWRITE", value_parser = BoolishValueParser::new())]
    pub overwrite: bool,
    #[command(flatten)]
    pub backup: Backup,
}

fn parse_cluster_name(text: &str) -> Result<String, &'static str> {
    let is_valid = (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_valid
        .then(|| text.to_owned())
        .ok_or("a cluster name has 1 to 63 ASCII letters, digits, hyphens, underscores or dots")
}
