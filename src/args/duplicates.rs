//! The options of `duplicates`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::searching::named;
use super::{Common, Limits, Selection};

#[derive(Args)]
pub struct Duplicates {
    /// Videos and folders to compare without keeping an index [default: the archive]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,
    /// Compare the selected videos only with those that have any of these labels
    #[arg(long, env = "REELTRACE_WITH_LABEL", value_name = "LABEL", value_delimiter = ',')]
    pub with_label: Vec<String>,
    /// Compare the selected videos only with those in this folder
    #[arg(long, env = "REELTRACE_WITH", value_name = "DIR")]
    pub with: Vec<PathBuf>,
    #[command(flatten)]
    pub limits: Limits,
    /// Write which files to keep and which to discard, for you to review
    #[arg(long, env = "REELTRACE_PLAN", value_name = "FILE.csv", value_parser = |text: &str| named(text, &["csv"]))]
    pub plan: Option<PathBuf>,
    /// Check the files of a plan again, and move its discards to the trash
    #[arg(long, env = "REELTRACE_APPLY", value_name = "FILE.csv", conflicts_with_all = ["paths", "plan"])]
    pub apply: Option<PathBuf>,
    /// Also discard files whose sound or subtitles differ; give it with both --plan and --apply
    #[arg(long, env = "REELTRACE_IGNORE_SOUND", value_parser = BoolishValueParser::new())]
    pub ignore_sound: bool,
    #[command(flatten)]
    pub common: Common,
}
