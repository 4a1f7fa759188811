//! The options of the commands that build and manage an archive.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use reeltrace_signature::Recipe;

use super::{Common, S3};

#[derive(Args)]
pub struct Add {
    /// Videos, signature files, folders, and https:// or s3:// addresses of videos or of prefixes
    #[arg(value_name = "PATH", required_unless_present = "csv")]
    pub paths: Vec<PathBuf>,
    /// Your own id for the one video named [default: its absolute path]
    #[arg(long, env = "REELTRACE_ADD_ID", value_name = "ID", conflicts_with = "csv")]
    pub id: Option<String>,
    /// A title for the one video named
    #[arg(long, env = "REELTRACE_TITLE", value_name = "TITLE", conflicts_with = "csv")]
    pub title: Option<String>,
    /// Labels to give all of the videos
    #[arg(long = "label", env = "REELTRACE_ADD_LABEL", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// A table with the column path, and any of id, title, labels and unmatched
    #[arg(long, env = "REELTRACE_CSV", value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Also forget the videos that were deleted from the folders named
    #[arg(long, env = "REELTRACE_PRUNE", value_parser = BoolishValueParser::new())]
    pub prune: bool,
    /// With --server: decode on this machine, and send only signatures
    #[arg(long, env = "REELTRACE_EXTRACT_HERE", value_parser = BoolishValueParser::new())]
    pub extract_here: bool,
    /// Which video track or programme to read, counted from 1 [default: the one that a player shows]
    #[arg(long, env = "REELTRACE_ADD_VIDEO_TRACK", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub video_track: Option<u32>,
    /// Keep no pictures in the index, at a cost in accuracy; the first add fixes it
    #[arg(long, env = "REELTRACE_NO_THUMBNAILS", value_parser = BoolishValueParser::new())]
    pub no_thumbnails: bool,
    /// How videos are described, as `reeltrace recipes` lists; the first add fixes it
    #[arg(long, env = "REELTRACE_RECIPE")]
    pub recipe: Option<Recipe>,
    /// A file from `reeltrace train`, in place of the built-in vocabulary; the first add fixes it
    #[arg(long, env = "REELTRACE_VOCABULARY", value_name = "FILE")]
    pub vocabulary: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Selection {
    /// Only videos with any of these labels
    #[arg(long = "label", env = "REELTRACE_LABEL", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// Only videos in this folder
    #[arg(long, env = "REELTRACE_UNDER", value_name = "DIR")]
    pub under: Vec<PathBuf>,
    /// Leave out this video or folder
    #[arg(long, env = "REELTRACE_EXCLUDE", value_name = "ID|DIR")]
    pub exclude: Vec<PathBuf>,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    pub selection: Selection,
    /// Only videos with all these words in their id, title or labels
    #[arg(long, env = "REELTRACE_SEARCH", value_name = "WORDS")]
    pub search: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Forget {
    /// Ids as `list` shows them, or the videos' paths
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct SignatureOutput {
    /// The folder to write to, or for one video a name that ends in .reelsig
    #[arg(long, short, env = "REELTRACE_OUTPUT", value_name = "DIR|FILE")]
    pub output: PathBuf,
    /// Include the thumbnails, which are recognisable pictures, and make matching more accurate
    #[arg(long, env = "REELTRACE_THUMBNAILS", value_parser = BoolishValueParser::new())]
    pub thumbnails: bool,
}

#[derive(Args)]
pub struct Extract {
    /// Videos, folders to search for videos, and https:// or s3:// addresses
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub to: SignatureOutput,
    /// Which video track or programme to read, counted from 1 [default: the one that a player shows]
    #[arg(long, env = "REELTRACE_ADD_VIDEO_TRACK", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub video_track: Option<u32>,
    /// That of the index which will take them
    #[arg(long, env = "REELTRACE_RECIPE", default_value_t)]
    pub recipe: Recipe,
    /// That of the index which will take them, if it is not the built-in one
    #[arg(long, env = "REELTRACE_VOCABULARY", value_name = "FILE")]
    pub vocabulary: Option<PathBuf>,
    #[command(flatten)]
    pub s3: S3,
}

#[derive(Args)]
pub struct Export {
    /// Ids as `list` shows them, or the videos' paths [default: all]
    #[arg(value_name = "ID")]
    pub ids: Vec<PathBuf>,
    #[command(flatten)]
    pub to: SignatureOutput,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Status {
    /// Give a row for each node of the cluster, in CSV and JSON Lines
    #[arg(long, env = "REELTRACE_NODES", value_parser = BoolishValueParser::new())]
    pub nodes: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Check {
    /// The index's folder, or a shard node's [default: reeltrace/index in your data folder]
    #[arg(long, env = "REELTRACE_INDEX", value_name = "DIR")]
    pub index: Option<PathBuf>,
}

#[derive(Args)]
pub struct Backup {
    /// A file, or s3://BUCKET/KEY
    #[arg(value_name = "BACKUP")]
    pub place: PathBuf,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Train {
    /// Videos, folders to search for videos, and https:// or s3:// addresses
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The vocabulary file to write
    #[arg(long, short, env = "REELTRACE_OUTPUT", value_name = "FILE")]
    pub output: PathBuf,
    /// The recipe to make it for; it also serves the others with the same feature
    #[arg(long, env = "REELTRACE_RECIPE", default_value_t)]
    pub recipe: Recipe,
    /// The most words to make; with little footage there will be fewer [default: 65536 for the default recipe]
    #[arg(long, env = "REELTRACE_WORDS")]
    pub words: Option<usize>,
    #[command(flatten)]
    pub s3: S3,
}
