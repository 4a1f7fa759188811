//! Tests of the real binary, on synthetic footage that real FFmpeg encodes.

mod bad_input;
#[cfg(target_os = "linux")]
mod cluster;
mod commands;
mod concurrency;
mod decoder_sandbox;
mod duplicates;
mod edits;
mod evaluate;
mod find_requests;
mod formats;
#[cfg(target_os = "linux")]
mod guide;
mod long_videos;
mod look_alikes;
mod managing;
mod manners;
mod media;
mod monitor;
mod privacy;
mod recipes;
mod remote;
mod segmentation;
mod server;
mod signatures;
mod stalled_clients;
mod stored;
mod support;
mod tables;
mod timecodes;
mod timelines;
mod tokens;
mod verdicts;
