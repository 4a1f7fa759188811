//! A channel's source and its decoder.

use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use reeltrace_extractor_worker::decode::Summary;
use reeltrace_extractor_worker::{ExtractError, Extractor};
use reeltrace_proto::Codebook;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use url::{Position, Url};

use super::arrivals::{Arrival, ArrivalSink};
use super::repeats::RepeatDetector;
use crate::decoders;

const SCHEMES: [&str; 9] = ["http", "https", "rtsp", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp"];
/// A connection with no picture for this long is lost. HLS sends nothing between its segments.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const HTTP_IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// About a minute. When searching falls further behind, decoding waits.
const MAX_QUEUED_PIECES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum SourceKind {
    File,
    StandardInput,
    /// The only kind that can send the same pictures on two connections.
    Http,
    /// Another protocol, or a named pipe.
    Stream,
}

impl SourceKind {
    /// Whether it is connected to again after it fails.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Http | Self::Stream)
    }
}

pub struct Source {
    pub name: String,
    pub kind: SourceKind,
    location: String,
    extractor: Arc<Extractor>,
}

pub type DecoderTask = JoinHandle<(Result<Summary, ExtractError>, RepeatDetector)>;

impl Source {
    /// `text` is a location, or a name and `=` before one. `video_track` is counted from 1.
    pub fn parse(text: &str, codebook: &Codebook, video_track: Option<u32>) -> Result<Self> {
        let (name, location) = text
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', '/']) && !Path::new(text).exists())
            .unwrap_or(("", text));
        let url = Url::parse(location).ok().filter(|_| location.contains("://"));
        ensure!(
            url.as_ref().map_or(location == "-" || Path::new(location).exists(), |url| SCHEMES.contains(&url.scheme())),
            "{location} is no file, pipe or address of a stream"
        );
        let kind = match &url {
            Some(url) if url.scheme().starts_with("http") => SourceKind::Http,
            None if location == "-" => SourceKind::StandardInput,
            None if Path::new(location).is_file() => SourceKind::File,
            _ => SourceKind::Stream,
        };
        let strip_credentials =
            |url: Url| format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
        let name = if name.is_empty() { url.map_or(location.to_owned(), strip_credentials) } else { name.to_owned() };
        let pass_standard_input = |decoder: &mut Command| {
            decoder.stdout(std::io::stdin().as_fd().try_clone_to_owned().map_or(Stdio::null(), Stdio::from));
        };
        let (decoders, location) = match kind {
            // It cannot be opened again, so it has no timeout.
            SourceKind::StandardInput => {
                (decoders::with(1, Duration::from_secs(u32::MAX.into()), pass_standard_input), "pipe:1")
            }
            SourceKind::Http => (decoders::with(1, HTTP_IDLE_TIMEOUT, |_| {}), location),
            SourceKind::File | SourceKind::Stream => (decoders::with(1, IDLE_TIMEOUT, |_| {}), location),
        };
        let extractor = Extractor::new(decoders?.with_video_track(video_track).into(), codebook)?.into();
        Ok(Self { name, kind, location: location.to_owned(), extractor })
    }

    pub fn get_codebook_fingerprint(&self) -> &str {
        &self.extractor.fingerprint
    }

    /// Starts decoding. The task returns `repeats` for the next connection.
    pub fn connect(&self, repeats: RepeatDetector) -> (mpsc::Receiver<Arrival>, DecoderTask) {
        let (sender, arrivals) = mpsc::channel(MAX_QUEUED_PIECES);
        let (extractor, location) = (self.extractor.clone(), self.location.clone());
        let decode = move || {
            let mut sink = ArrivalSink::new(sender, repeats);
            (extractor.follow_stream(&location, &mut sink), sink.repeats)
        };
        (arrivals, tokio::task::spawn_blocking(decode))
    }
}
