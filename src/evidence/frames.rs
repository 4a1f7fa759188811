//! Pictures of chosen moments: in colour from a file where that is at hand, and else the small grey ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use reeltrace_extractor_worker::Extractor;
use reeltrace_extractor_worker::decode::Decoders;
use reeltrace_proto::{CoordinatorClient, FindResponse, Still, StillsRequest, Video, VideoFacts};

use crate::index::Index;

/// JPEG by milliseconds.
pub type Frames = BTreeMap<u32, Bytes>;

pub fn milliseconds(seconds: f64) -> u32 {
    (seconds * 1000.0).round() as u32
}

/// Reads the video track that `facts` describe. Returns `None` if the file cannot be decoded, as a signature file cannot.
async fn of_file(
    decoders: &Decoders,
    path: PathBuf,
    facts: &Option<VideoFacts>,
    times_ms: &[u32],
) -> Result<Option<Frames>> {
    let video_track = facts.as_ref().map(|facts| facts.video_track).filter(|&track| track > 0);
    let (decoders, requested_ms) = (decoders.clone().with_video_track(video_track), times_ms.to_vec());
    let stills = tokio::task::spawn_blocking(move || decoders.stills(&path, requested_ms)).await?;
    Ok(stills.ok().map(|all| times_ms.iter().copied().zip(all.into_iter().map(Bytes::from)).collect()))
}

fn nearest(stills: &[Still], time_ms: u32) -> Option<(u32, Bytes)> {
    Some((time_ms, stills.iter().min_by_key(|still| milliseconds(still.seconds).abs_diff(time_ms))?.jpeg.clone()))
}

/// The times must rise.
pub async fn of_query(decoders: &Decoders, path: &Path, answer: &FindResponse, times_ms: &[u32]) -> Result<Frames> {
    let small = || times_ms.iter().filter_map(|&time_ms| nearest(&answer.stills, time_ms)).collect();
    Ok(of_file(decoders, path.to_owned(), &answer.query, times_ms).await?.unwrap_or_else(small))
}

pub async fn of_reference(decoders: &Decoders, index: &Index, video: &Video, times_ms: &[u32]) -> Result<Frames> {
    let stamp = video.facts.as_ref().map(|facts| (facts.file_bytes, facts.modified_unix_ns));
    if let Some(path) = video.file().filter(|path| Extractor::file_stamp(path).ok() == stamp)
        && let Some(frames) = of_file(decoders, path, &video.facts, times_ms).await?
    {
        return Ok(frames);
    }
    let mut frames = Frames::new();
    for &time_ms in times_ms {
        let time = reeltrace_proto::seconds(time_ms);
        let request = StillsRequest { id: video.id.clone(), start: time - 0.3, end: time + 0.3 };
        let ask =
            async |mut client: CoordinatorClient| Ok(client.get_stills(request.clone()).await?.into_inner().stills);
        frames.extend(nearest(&index.call(ask).await?, time_ms));
    }
    Ok(frames)
}
