//! Has a server's workers extract a video: a file is streamed to them, and an address is theirs to read.

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use reeltrace_extractor_worker::ExtractError;
use reeltrace_proto::ingest_request::{Part, Start};
use reeltrace_proto::{CoordinatorClient, IngestRequest, ListObjectsRequest, Object, Video, add_request};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::batch::Progress;
use crate::inputs::Input;

const CHUNK_BYTES: usize = 512 << 10;

pub async fn list(mut client: CoordinatorClient, url: &str) -> Result<Vec<Object>> {
    Ok(client.list_objects(ListObjectsRequest { url: url.to_owned() }).await?.into_inner().try_collect().await?)
}

pub async fn add(
    mut client: CoordinatorClient,
    start: add_request::Start,
    input: Input,
    video_track: Option<u32>,
    progress: Progress,
) -> Result<Video> {
    let (bytes, modified_unix_ns) = input.stamp.clone()?;
    let mut chunks = None;
    if input.url().is_none() {
        // Opening a pipe would wait for ever.
        if !input.path.is_file() {
            return Err(ExtractError::NotVideo("not an ordinary file".into()).into());
        }
        let file = tokio::fs::File::open(&input.path).await.map_err(ExtractError::from)?;
        chunks = Some(ReaderStream::with_capacity(file.take(bytes), CHUNK_BYTES));
    }
    // A read that fails leaves the upload short, which the worker reports.
    let chunks = stream::iter(chunks).flatten().scan(0, move |sent, chunk| {
        *sent += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        progress.reach(*sent);
        std::future::ready(chunk.ok().map(Part::Chunk))
    });
    let source = Object { url: input.url().unwrap_or_default().to_owned(), bytes, modified_unix_ns };
    let start = Start { add: Some(start), source: Some(source), options: None, video_track: video_track.unwrap_or(0) };
    let parts = stream::iter([Part::Start(start)]).chain(chunks);
    Ok(client.ingest(parts.map(|part| IngestRequest { part: Some(part) })).await?.into_inner())
}
