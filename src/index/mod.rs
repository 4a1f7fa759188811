//! Reaching an index: `embedded` in this process, or on servers. Either way it is one gRPC API.

mod changes;
mod connect;
mod embedded;
mod names;

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub use embedded::{Embedded, HELD_BY_NODE, Intent, folder};
pub use names::NOT_THERE;
use reeltrace_extractor_worker::ExtractError;
use reeltrace_proto::*;
use tonic::{Code, Status};

use crate::args::Common;
use crate::inputs::fault_of_input;

/// Minimum number of attempts, even after `retry_timeout` has elapsed.
const MIN_ATTEMPTS: u32 = 3;

pub struct Index {
    servers: Vec<CoordinatorClient>,
    current: Cell<usize>,
    retry_timeout: Duration,
    /// Set once a call has exceeded a server's progress timeout. See [`Link::with_spooling`].
    is_slow_client: Arc<AtomicBool>,
    embedded: Option<Embedded>,
    /// The folder or the server's address, for messages.
    pub location: String,
}

impl Index {
    pub async fn open(args: &Common, intent: Intent<'_>) -> Result<Self> {
        if args.server.is_empty() {
            return Self::embedded(&folder(args.index.as_deref())?, intent, args).await;
        }
        let (retry_timeout, is_slow_client) = (Duration::from_secs(args.patience.into()), Arc::default());
        let (links, current) = connect::connect_servers(args, retry_timeout).await?;
        let servers =
            links.into_iter().map(|link| link.with_spooling(Arc::clone(&is_slow_client)).coordinator()).collect();
        let location = args.server[current].clone();
        Ok(Self { servers, current: current.into(), retry_timeout, is_slow_client, embedded: None, location })
    }

    pub async fn embedded(folder: &Path, intent: Intent<'_>, args: &Common) -> Result<Self> {
        let embedded = Embedded::open(folder, intent).await?;
        let servers = vec![Link::in_process(embedded.routes(args.s3.remote(), usize::from(u16::MAX))?).coordinator()];
        let location = folder.display().to_string();
        let (retry_timeout, is_slow_client) = (Duration::ZERO, Arc::default());
        Ok(Self { servers, current: 0.into(), retry_timeout, is_slow_client, embedded: Some(embedded), location })
    }

    /// A new index, which is deleted when the folder is dropped.
    pub async fn temporary(args: &Common) -> Result<(Self, tempfile::TempDir)> {
        let folder =
            tempfile::Builder::new().prefix("reeltrace-").tempdir().context("cannot make a temporary index")?;
        Ok((Self::embedded(folder.path(), Intent::Add, args).await?, folder))
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// Makes an attempt, and more at the next server while the trouble is of a kind that passes.
    pub async fn call<T>(&self, attempt: impl AsyncFn(CoordinatorClient) -> Result<T>) -> Result<T> {
        self.call_as(false, attempt).await
    }

    /// The same, but busy servers are waited for without end: that is how they slow down a bulk load.
    pub async fn call_in_bulk<T>(&self, attempt: impl AsyncFn(CoordinatorClient) -> Result<T>) -> Result<T> {
        self.call_as(true, attempt).await
    }

    async fn call_as<T>(&self, is_bulk: bool, attempt: impl AsyncFn(CoordinatorClient) -> Result<T>) -> Result<T> {
        let (mut first_failure, mut failures, mut pause) = (None, 0, Duration::from_millis(50));
        let mut has_crashed = false;
        loop {
            let (at, is_spooling) = (self.current.get(), self.is_slow_client.load(Ordering::Relaxed));
            let error = match attempt(self.servers[at].clone()).await {
                // This process was too slow for the stream, which is no failure of the server.
                Err(error) if !is_spooling && !self.is_embedded() && is_progress_timeout(&error) => {
                    self.is_slow_client.store(true, Ordering::Relaxed);
                    continue;
                }
                Err(error) if !self.retry_timeout.is_zero() => error,
                ended => return ended,
            };
            match error.downcast_ref::<Status>().map(|status| (status.code(), is_transient(status))) {
                Some((Code::ResourceExhausted, _)) if is_bulk => {}
                Some((Code::DataLoss, _)) => return Err(error),
                // A worker that is being killed can outlive its decoder, and blame the video.
                Some(_) if !has_crashed && matches!(fault_of_input(&error), Some(ExtractError::Crashed(_))) => {
                    has_crashed = true;
                }
                Some((Code::ResourceExhausted | Code::Aborted, _) | (_, true)) => {
                    failures += 1;
                    if first_failure.get_or_insert_with(Instant::now).elapsed() > self.retry_timeout
                        && failures >= MIN_ATTEMPTS
                    {
                        return Err(error);
                    }
                }
                _ => return Err(error),
            }
            self.current.set((at + 1) % self.servers.len());
            // At random, so that clients who were refused together do not return together.
            tokio::time::sleep(pause.mul_f32(0.5 + rand::random::<f32>())).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    pub async fn codebook(&self) -> Result<Option<Codebook>> {
        self.call(async |mut client| Ok(client.get_codebook(GetCodebookRequest {}).await?.into_inner().codebook)).await
    }

    pub async fn required_codebook(&self) -> Result<Codebook> {
        self.codebook().await?.with_context(|| self.empty_message())
    }

    pub async fn set_codebook(&self, codebook: &Codebook) -> Result<()> {
        self.call(async |mut client| Ok(client.set_codebook(codebook.clone()).await.map(drop)?)).await
    }

    pub async fn status(&self) -> Result<IndexStatus> {
        self.call(async |mut client| Ok(client.status(StatusRequest {}).await?.into_inner())).await
    }

    /// One entry for each id, in their order.
    pub async fn lookup(&self, ids: impl IntoIterator<Item = String>) -> Result<Vec<Entry>> {
        let (ids, mut entries) = (Vec::from_iter(ids), Vec::new());
        for page in ids.chunks(PAGE_VIDEOS) {
            entries.extend(self.call(async |client| lookup(client, page).await).await?);
        }
        Ok(entries)
    }

    async fn page(&self, request: &ListRequest) -> Result<Vec<Video>> {
        self.call(async |mut client| Ok(client.list(request.clone()).await?.into_inner().videos)).await
    }

    /// In order of id.
    pub async fn for_each_video(
        &self,
        mut request: ListRequest,
        mut visit: impl FnMut(Video) -> Result<()>,
    ) -> Result<()> {
        loop {
            let page = self.page(&request).await?;
            let Some(last) = page.last() else { return Ok(()) };
            request.after = last.id.clone();
            page.into_iter().try_for_each(&mut visit)?;
        }
    }

    pub async fn videos(&self, request: ListRequest) -> Result<Vec<Video>> {
        let mut videos = Vec::new();
        let keep = |video| {
            videos.push(video);
            Ok(())
        };
        self.for_each_video(request, keep).await.map(|()| videos)
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.page(&ListRequest { limit: 1, ..Default::default() }).await?.is_empty())
    }

    pub fn empty_message(&self) -> String {
        format!("the index at {} is empty; add videos with `reeltrace add VIDEOS`", self.location)
    }

    /// To be called after writing.
    pub async fn close(self) -> Result<()> {
        match self.embedded {
            Some(embedded) => embedded.close().await,
            None => Ok(()),
        }
    }
}

fn is_progress_timeout(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Status>().is_some_and(|status| status.code() == Code::DeadlineExceeded)
}

pub async fn lookup(mut client: CoordinatorClient, ids: &[String]) -> Result<Vec<Entry>> {
    let entries = client.lookup(VideoIds { ids: ids.to_vec() }).await?.into_inner().entries;
    ensure!(entries.len() == ids.len(), "the server answered for other ids than it was asked");
    Ok(entries)
}
