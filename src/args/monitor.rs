//! The options of `monitor`.

use clap::Args;

use super::{Common, Selection};

#[derive(Args)]
pub struct Monitor {
    /// HLS, RTSP, RTMP, SRT or UDP addresses, files, named pipes, or - for standard input
    #[arg(value_name = "[NAME=]SOURCE", required = true)]
    pub sources: Vec<String>,
    #[command(flatten)]
    pub selection: Selection,
    /// Which video track or programme of each source to watch, counted from 1 [default: the one that a player shows]
    #[arg(long, env = "REELTRACE_VIDEO_TRACK", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub video_track: Option<u32>,
    /// Also POST each event to this address, as JSON
    #[arg(long, env = "REELTRACE_WEBHOOK", value_name = "URL", hide_env_values = true)]
    pub webhook: Option<url::Url>,
    #[command(flatten)]
    pub common: Common,
}
