//! The command line: the commands here, and their options by topic.

mod archive;
pub mod cluster;
mod duplicates;
mod edit;
mod monitor;
mod searching;
pub mod servers;
mod tokens;

use std::path::PathBuf;

pub use archive::*;
use clap::builder::BoolishValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
pub use cluster::{Drain, RemoveNode};
pub use duplicates::Duplicates;
pub use edit::Edit;
pub use monitor::Monitor;
use reeltrace_remote::{Remote, Scope};
pub use searching::*;
pub use tokens::load_token;
use tokens::parse_token;

const REMOTE: &str = "Servers and S3";
const AFTER_HELP: &str = "\
Examples:
  reeltrace add ~/archive                    index a folder
  reeltrace find upload.mp4                  report what it copies from the index
  reeltrace find upload.mp4 --in film.mkv    compare videos without keeping an index

Exit codes: 0 done (find: copies found), 1 no copies, 2 failed, 3 done except for some inputs.";

/// Finds which parts of a video were copied from an archive, from where, and how they were changed.
#[derive(Parser)]
#[command(name = "reeltrace", version, after_help = AFTER_HELP)]
pub enum Command {
    /// Index videos, skipping those that are unchanged and following those that moved
    #[command(after_help = "Examples:\n  reeltrace add ~/archive --prune\n  \
        reeltrace add spot.mp4 --id AD-17 --title \"Winter sale\" --label adverts\n  \
        reeltrace add --csv programmes.csv\n  \
        reeltrace add s3://media/shows --server https://reeltrace.example:7470")]
    Add(Add),
    /// Report the parts of videos or pictures that were copied from the archive
    #[command(override_usage = "reeltrace find <PATH>... [--in <PATH>...] [OPTIONS]")]
    #[command(after_help = "Examples:\n  reeltrace find upload.mp4\n  \
        reeltrace find upload.mp4 --in film.mkv\n  \
        reeltrace find compilation.mp4 --report evidence.html --edl uses.edl\n  \
        reeltrace find --id AD-17 --label programmes --min-seconds 5")]
    Find(Find),
    /// Report the copies within the archive, or among the videos named
    #[command(after_help = "Examples:\n  reeltrace duplicates ~/videos --plan plan.csv\n  \
        reeltrace duplicates --apply plan.csv\n  \
        reeltrace duplicates --label uploads --with-label films")]
    Duplicates(Duplicates),
    /// Follow live channels, and report each airing of an archived video
    #[command(
        after_help = "Examples:\n  reeltrace monitor one=udp://239.0.0.1:5000 two=https://tv.example/live.m3u8\n  \
        reeltrace monitor - --label adverts --format csv"
    )]
    Monitor(Monitor),
    /// Mark a match as right
    #[command(after_help = "Examples:\n  reeltrace confirm upload.mp4 ~/archive/film.mkv")]
    Confirm(Review),
    /// Mark a match as wrong or harmless, so that it is not reported again
    #[command(after_help = "Examples:\n  reeltrace dismiss upload.mp4 ~/archive/film.mkv --at 1:05\n  \
        reeltrace dismiss upload.mp4 AD-17 --undo")]
    Dismiss(Review),
    /// List what was confirmed and dismissed
    #[command(after_help = "Examples:\n  reeltrace verdicts --format csv")]
    Verdicts(List),
    /// List the indexed videos
    #[command(after_help = "Examples:\n  reeltrace list --label adverts --search winter")]
    List(List),
    /// Change titles and labels, and mark parts that are never to be reported
    #[command(after_help = "Examples:\n  reeltrace edit film.mkv --title \"The Film\" --label films\n  \
        reeltrace edit series/*.mp4 --unmatched 0-0:42\n  \
        reeltrace edit --csv titles.csv")]
    Edit(Edit),
    /// Remove videos from the index; the files are left alone
    #[command(after_help = "Examples:\n  reeltrace forget ~/archive/old.mp4 AD-17")]
    Forget(Forget),
    /// Show what the index holds, and how a cluster is
    #[command(after_help = "Examples:\n  reeltrace status --server http://127.0.0.1:7470")]
    Status(Status),
    /// Read a whole index, and verify every video in it
    #[command(after_help = "Examples:\n  reeltrace check --index ~/index")]
    Check(Check),
    /// Write signature files of videos, which `add` and `find` take in their place
    #[command(after_help = "Examples:\n  reeltrace extract film.mkv --output film.reelsig\n  \
        reeltrace extract ~/films --output signatures --thumbnails")]
    Extract(Extract),
    /// Write signature files of indexed videos
    #[command(after_help = "Examples:\n  reeltrace export --label films --output signatures")]
    Export(Export),
    /// Write one consistent copy of the index to a file or to S3
    #[command(after_help = "Examples:\n  reeltrace backup archive.backup\n  reeltrace backup s3://safe/archive.backup")]
    Backup(Backup),
    /// Load a backup into an empty index, or fill in what a cluster has lost
    #[command(after_help = "Examples:\n  reeltrace restore archive.backup --server http://127.0.0.1:7470")]
    Restore(cluster::Restore),
    /// Serve an index: the web page, the HTTP API, and gRPC for --server
    #[command(after_help = "Examples:\n  reeltrace serve --index ~/index")]
    Serve(servers::Serve),
    /// Run a cluster's coordinator, which is what --server talks to
    #[command(after_help = "Examples:\n  reeltrace coordinator --etcd http://127.0.0.1:2379")]
    Coordinator(cluster::Coordinator),
    /// Run a node that stores and searches a share of a cluster's archive
    #[command(after_help = "Examples:\n  reeltrace shard-node --etcd http://127.0.0.1:2379 --data shard-1")]
    ShardNode(cluster::ShardNode),
    /// Run a node that decodes and describes videos for a cluster
    #[command(after_help = "Examples:\n  reeltrace extractor-worker --etcd http://127.0.0.1:2379")]
    ExtractorWorker(cluster::ExtractorWorker),
    /// Move all data off a shard node, so that it can be stopped
    #[command(after_help = "Examples:\n  reeltrace drain 127.0.0.1:7480 --server http://127.0.0.1:7470")]
    Drain(Drain),
    /// Declare shard nodes lost for good, so that the others serve without them
    #[command(after_help = "Examples:\n  reeltrace remove-node 127.0.0.1:7480 --server http://127.0.0.1:7470")]
    RemoveNode(RemoveNode),
    /// Score the CSV of `find` against the copies that you know of
    #[command(after_help = "Examples:\n  reeltrace evaluate truth.csv report.csv")]
    Evaluate(Evaluate),
    /// Make a vocabulary from your own footage, for `add --vocabulary`
    #[command(after_help = "Examples:\n  reeltrace train ~/archive --output own.vocabulary")]
    Train(Train),
    /// List the methods of the two papers, for `add --recipe`
    #[command(after_help = "Examples:\n  reeltrace recipes")]
    Recipes,
    /// Print the script that completes commands in a shell
    #[command(
        after_help = "Examples:\n  reeltrace completions bash > ~/.local/share/bash-completion/completions/reeltrace"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write all pages to a folder
    #[command(after_help = "Examples:\n  reeltrace man | man -l -\n  reeltrace man ~/.local/share/man/man1")]
    Man { folder: Option<PathBuf> },
    /// The child process that runs FFmpeg
    #[command(hide = true)]
    Decoder {
        #[arg(long)]
        give_way: bool,
    },
}

#[derive(Args)]
pub struct Common {
    /// The index's folder [default: reeltrace/index in your data folder]
    #[arg(long, env = "REELTRACE_INDEX", value_name = "DIR")]
    pub index: Option<PathBuf>,
    /// Use `reeltrace serve` or a cluster, at any of these addresses that answers
    #[arg(long, env = "REELTRACE_SERVER", value_name = "URL[,URL]", value_delimiter = ',')]
    pub server: Vec<String>,
    /// How to print results
    #[arg(long, env = "REELTRACE_FORMAT", value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// The server's token for reading or for writing; other users can see it here, but not in the variable
    #[arg(long, env = "REELTRACE_TOKEN", hide_env_values = true, value_parser = parse_token, help_heading = REMOTE)]
    pub token: Option<String>,
    /// Read the token from this file
    #[arg(long, env = "REELTRACE_TOKEN_FILE", value_name = "FILE", help_heading = REMOTE)]
    pub token_file: Option<PathBuf>,
    /// The authority that signed the server's certificate, in PEM [default: the system's]
    #[arg(long, env = "REELTRACE_TLS_CA", value_name = "FILE", help_heading = REMOTE)]
    pub tls_ca: Option<PathBuf>,
    /// How long to keep trying while the servers are unreachable, busy or failing
    #[arg(long, env = "REELTRACE_PATIENCE", value_name = "SECONDS", default_value_t = 20, help_heading = REMOTE)]
    pub patience: u32,
    #[command(flatten)]
    pub s3: S3,
}

#[derive(Args)]
pub struct S3 {
    /// Without other AWS credentials, ask the cloud that this machine runs in for S3 credentials
    #[arg(long, env = "REELTRACE_INSTANCE_CREDENTIALS", value_parser = BoolishValueParser::new(), help_heading = REMOTE)]
    pub instance_credentials: bool,
}

impl S3 {
    /// For addresses that this process reads or writes itself.
    pub fn remote(&self) -> Remote {
        Remote::new(Scope::Anywhere, self.instance_credentials)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Csv,
    Jsonl,
}

/// Ignores empty environment variables, and those of the options in `ignored_ids`.
fn get_matches(ignored_ids: &[String]) -> ArgMatches {
    let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let filter_variable = |option: clap::Arg| {
        let is_ignored =
            option.get_env().is_some_and(is_empty) || ignored_ids.iter().any(|id| option.get_id() == id.as_str());
        if is_ignored { option.env(None) } else { option }
    };
    Command::command().mut_subcommands(|command| command.mut_args(filter_variable)).get_matches()
}

pub fn parse() -> Command {
    let mut matches = get_matches(&[]);
    // A token or token file on the command line overrides the environment variable of the other form.
    let (_, options) = matches.subcommand().expect("one is required");
    let typed_ids = options.ids().filter(|id| options.value_source(id.as_str()) == Some(ValueSource::CommandLine));
    let overridden_ids = Vec::from_iter(typed_ids.filter_map(|id| tokens::get_alternative_id(id.as_str())));
    if !overridden_ids.is_empty() {
        matches = get_matches(&overridden_ids);
    }
    // Only one option may say which archive to use. One that is typed overrules those from the environment.
    let (_, options) = matches.subcommand().expect("one is required");
    let given = |source| {
        let ids = options.ids().map(clap::Id::as_str).filter(|id| ["index", "server", "within"].contains(id));
        ids.filter(|id| options.value_source(id) == Some(source)).map(str::to_owned).collect::<Vec<_>>()
    };
    let (typed, inherited) = (given(ValueSource::CommandLine), given(ValueSource::EnvVariable));
    if typed.len() > 1 || (typed.is_empty() && inherited.len() > 1) {
        let message = "give only one of --index, --server and --in (or of REELTRACE_INDEX, _SERVER and _IN)";
        Command::command().error(ErrorKind::ArgumentConflict, message).exit();
    }
    let is_overruled = |id: &str| typed.first().is_some_and(|typed| typed != id);
    let mut command = Command::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let common = match &mut command {
        Command::Find(find) => {
            find.within.retain(|_| !is_overruled("within"));
            &mut find.common
        }
        Command::Add(Add { common, .. })
        | Command::Duplicates(Duplicates { common, .. })
        | Command::Monitor(Monitor { common, .. })
        | Command::Confirm(Review { common, .. })
        | Command::Dismiss(Review { common, .. })
        | Command::Verdicts(List { common, .. })
        | Command::Edit(Edit { common, .. })
        | Command::Export(Export { common, .. })
        | Command::Forget(Forget { common, .. })
        | Command::List(List { common, .. })
        | Command::Status(Status { common, .. })
        | Command::Backup(Backup { common, .. })
        | Command::Restore(cluster::Restore { backup: Backup { common, .. }, .. })
        | Command::Drain(Drain { common, .. })
        | Command::RemoveNode(RemoveNode { common, .. }) => common,
        _ => return command,
    };
    common.server.retain(|_| !is_overruled("server"));
    command
}
