//! The options of `edit`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::Common;
use crate::spreadsheet::TimeRange;

#[derive(Args)]
pub struct Edit {
    /// Ids as `list` shows them, or the videos' paths
    #[arg(value_name = "ID", required_unless_present = "csv")]
    pub ids: Vec<PathBuf>,
    /// The new title
    #[arg(long, env = "REELTRACE_TITLE", value_name = "TITLE")]
    pub title: Option<String>,
    /// Labels to add
    #[arg(long = "label", env = "REELTRACE_ADD_LABEL", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// Labels to remove
    #[arg(long, env = "REELTRACE_UNLABEL", value_name = "LABEL", value_delimiter = ',')]
    pub unlabel: Vec<String>,
    /// A part that is never to be reported, such as 0-12.5, 1:05-1:20 or 10:00:05:00-10:00:20:00
    #[arg(long, env = "REELTRACE_UNMATCHED", value_name = "START-END")]
    pub unmatched: Vec<TimeRange>,
    /// Report all parts again
    #[arg(long, env = "REELTRACE_CLEAR_UNMATCHED", value_parser = BoolishValueParser::new())]
    pub clear_unmatched: bool,
    /// A table with the column id or path, and any of title, labels and unmatched
    #[arg(long, env = "REELTRACE_CSV", value_name = "FILE", conflicts_with_all = ["ids", "title"])]
    pub csv: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}
