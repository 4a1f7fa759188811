//! The options of the commands that look for copies, and of those that judge what was found.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::{Common, Format, Selection};
use crate::spreadsheet::{VideoTime, time};

#[derive(Args)]
pub struct Limits {
    /// Leave out shorter copies
    #[arg(long, env = "REELTRACE_MIN_SECONDS", value_name = "SECONDS", default_value = "0", value_parser = time)]
    pub min_seconds: f64,
    /// Leave out pairs that share less of both videos than this, such as 0.5 or 50%
    #[arg(long, env = "REELTRACE_MIN_SHARE", value_name = "SHARE", default_value = "0", value_parser = share)]
    pub min_share: f32,
}

#[derive(Args)]
pub struct Find {
    /// Videos, still pictures, signature files, folders, and https:// or s3:// addresses
    #[arg(value_name = "PATH", required_unless_present = "ids")]
    pub paths: Vec<PathBuf>,
    /// Search with this indexed video; its file is not needed
    #[arg(long = "id", env = "REELTRACE_ID", value_name = "ID")]
    pub ids: Vec<PathBuf>,
    /// Search these videos or folders instead of an index
    #[arg(long = "in", env = "REELTRACE_IN", value_name = "PATH", num_args = 1..)]
    pub within: Vec<PathBuf>,
    /// Which video track or programme of the queries to read, counted from 1 [default: the one that a player shows]
    #[arg(long, env = "REELTRACE_VIDEO_TRACK", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub video_track: Option<u32>,
    /// Show every candidate, with why it was accepted or not
    #[arg(long, env = "REELTRACE_EXPLAIN", value_parser = BoolishValueParser::new())]
    pub explain: bool,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub limits: Limits,
    /// Also show the copies that were dismissed
    #[arg(long, env = "REELTRACE_DISMISSED", value_parser = BoolishValueParser::new())]
    pub dismissed: bool,
    /// Also give SMPTE timecodes, from each file's own start timecode
    #[arg(long, env = "REELTRACE_TIMECODES", value_parser = BoolishValueParser::new())]
    pub timecodes: bool,
    /// Write one page with the frames side by side, to send on
    #[arg(long, env = "REELTRACE_REPORT", value_name = "FILE.html", value_parser = |text: &str| named(text, &["html", "htm"]))]
    pub report: Option<PathBuf>,
    /// Write a CMX 3600 edit list of the one query
    #[arg(long, env = "REELTRACE_EDL", value_name = "FILE.edl", value_parser = |text: &str| named(text, &["edl"]))]
    pub edl: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Review {
    /// The file that was searched with, or an indexed video
    #[arg(value_name = "QUERY")]
    pub query: PathBuf,
    /// The indexed video that it matched
    #[arg(value_name = "ID")]
    pub reference: PathBuf,
    /// Only the match at this time or timecode of the query [default: all between the two]
    #[arg(long, env = "REELTRACE_AT", value_name = "TIME")]
    pub at: Option<VideoTime>,
    /// Take the verdict back
    #[arg(long, env = "REELTRACE_UNDO", value_parser = BoolishValueParser::new())]
    pub undo: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Evaluate {
    /// A CSV of all true copies, with the columns query_id, ref_id, query_start, query_end, ref_start and ref_end
    pub truth: PathBuf,
    /// What `find --format csv` printed for the same queries
    pub report: PathBuf,
    /// How to print results
    #[arg(long, env = "REELTRACE_FORMAT", value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

fn share(text: &str) -> Result<f32, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f32| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("write a share such as 0.5 or 50%")
}

/// A slip of the hand must not write over a video.
pub(super) fn named(text: &str, extensions: &[&str]) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    if !extensions.iter().any(|it| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it))) {
        return Err(format!("the name must end in .{}", extensions[0]));
    }
    let has_folder = path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
    if has_folder { Ok(path) } else { Err("its folder does not exist".into()) }
}
