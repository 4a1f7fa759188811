//! Hands videos to extractor workers, and their signatures on to the shards.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, Weak};

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use reeltrace_node::{Permission, lock};
use reeltrace_proto::ingest_request::{Part, Start};
use reeltrace_proto::*;
use tonic::{Code, Request, Status, Streaming};

use crate::shards::Shards;

const MOST_WORKERS_TRIED: usize = 3;

#[derive(Default)]
pub struct Workers {
    /// By id. Each video in hand holds a reference, so their count is the worker's load.
    loads: Mutex<HashMap<String, Weak<String>>>,
}

/// Marks what another worker may do better. Trouble with the shards would only have the video decoded again.
#[derive(Debug, thiserror::Error)]
#[error("the worker failed")]
struct WorkerFailed;

/// A request to extract a video, read up to its start.
pub struct Upload {
    pub start: Start,
    messages: Streaming<IngestRequest>,
}

impl Upload {
    /// Fails if the start names a URL and the caller may only read.
    pub async fn receive_start(request: Request<Streaming<IngestRequest>>) -> Result<Self, Status> {
        // An embedded index has no tokens.
        let permission = request.extensions().get().copied().unwrap_or(Permission::Write);
        let mut messages = request.into_inner();
        let Some(Part::Start(start)) = messages.message().await?.and_then(|request| request.part) else {
            return Err(Status::invalid_argument("an upload must begin with its start"));
        };
        if start.source.as_ref().is_some_and(|source| !source.url.is_empty()) {
            permission.require(Permission::Write, "fetching a URL")?;
        }
        Ok(Self { start, messages })
    }
}

struct Assignment<'a> {
    shards: &'a Shards,
    id: Arc<String>,
    client: WorkerClient,
}

impl Assignment<'_> {
    /// Names the worker in its own failures, and has the next try go elsewhere.
    fn blame(&self, status: Status) -> Status {
        if !is_transient(&status) && status.code() != Code::ResourceExhausted {
            return status;
        }
        self.shards.cluster.peers.suspect(&self.id);
        let code = if is_transient(&status) { Code::Unavailable } else { status.code() };
        let mut named = Status::new(code, format!("extractor worker {}: {}", self.id, status.message()));
        named.set_source(Arc::new(WorkerFailed));
        named
    }
}

impl Workers {
    async fn assign<'a>(&self, shards: &'a Shards) -> Result<Assignment<'a>, Status> {
        let mut survey = shards.cluster.last_survey();
        if survey.members(Role::ExtractorWorker).next().is_none() {
            survey = shards.cluster.read_registry().await.into();
        }
        let mut loads = lock(&self.loads);
        loads.retain(|_, load| load.strong_count() > 0);
        let busyness = |worker: &&Member| {
            let load = loads.get(&worker.id).map_or(0, Weak::strong_count);
            (shards.cluster.peers.is_suspect(&worker.id), 1000 * load / worker.slots.max(1) as usize)
        };
        let worker = survey.members(Role::ExtractorWorker).min_by_key(busyness);
        let worker = worker.ok_or_else(|| Status::unimplemented("no extractor worker is running"))?;
        let id = loads.get(&worker.id).and_then(Weak::upgrade).unwrap_or_else(|| worker.id.clone().into());
        loads.insert(worker.id.clone(), Arc::downgrade(&id));
        Ok(Assignment { shards, id, client: shards.tagged(shards.cluster.peers.link(&worker.address)?).worker() })
    }

    pub async fn list_objects(
        &self,
        shards: &Shards,
        request: ListObjectsRequest,
    ) -> Result<Streaming<Object>, Status> {
        let worker = self.assign(shards).await?;
        Ok(worker.client.clone().list_objects(request).await.map_err(|status| worker.blame(status))?.into_inner())
    }

    pub async fn ingest(&self, shards: &Shards, Upload { mut start, messages }: Upload) -> Result<Video, Status> {
        let add = start.add.insert(shards.completed(start.add.clone().unwrap_or_default()).await?);
        check_id(&add.id).map_err(Status::invalid_argument)?;
        if add.fingerprint.is_empty() && shards.fingerprint().await?.is_none() {
            shards.set_codebook(&self.built_in_codebook(shards).await?).await?;
        }
        if start.source.as_ref().is_none_or(|source| source.url.is_empty()) {
            // Only the client has the file, so another try is up to it.
            return self.extract(shards, start, chunks(messages)).await;
        }
        for _ in 1..MOST_WORKERS_TRIED {
            match self.extract(shards, start.clone(), tokio_stream::empty()).await {
                Err(status)
                    if status.code() == Code::Unavailable
                        && status.source().is_some_and(|it| it.is::<WorkerFailed>()) => {}
                ended => return ended,
            }
        }
        self.extract(shards, start, tokio_stream::empty()).await
    }

    async fn extract(
        &self,
        shards: &Shards,
        mut start: Start,
        rest: impl Stream<Item = IngestRequest> + Send + 'static,
    ) -> Result<Video, Status> {
        let worker = self.prepared(shards, &mut start).await?;
        let add = start.add.clone().unwrap_or_default();
        let blame = |status| worker.blame(status);
        let parts = worker.client.clone().extract(upload(start, rest)).boxed().await.map_err(blame)?.into_inner();
        crate::notes::add_extracted(shards, &add, parts.map(|part| part.map_err(blame))).await
    }

    /// The whole request of a search for the video.
    pub async fn query<'a>(
        &self,
        shards: &'a Shards,
        Upload { mut start, messages }: Upload,
    ) -> Result<BoxStream<'a, Result<FindRequest, Status>>, Status> {
        let worker = self.prepared(shards, &mut start).await?;
        let fingerprint = start.add.as_ref().map(|add| add.fingerprint.clone()).unwrap_or_default();
        let head = find_request::Part::Start(find_request::Start { fingerprint, options: start.options.take() });
        let parts = worker
            .client
            .clone()
            .extract_query(upload(start, chunks(messages)))
            .boxed()
            .await
            .map_err(|it| worker.blame(it))?;
        Ok(tokio_stream::once(Ok(head.into()))
            .chain(parts.into_inner().map(move |part| part.map_err(|it| worker.blame(it))))
            .boxed())
    }

    /// A worker that has the codebook. Fills in the fingerprint, if the caller gave none.
    async fn prepared<'a>(&self, shards: &'a Shards, start: &mut Start) -> Result<Assignment<'a>, Status> {
        let (worker, add) = (self.assign(shards).await?, start.add.get_or_insert_default());
        let blame = |status| worker.blame(status);
        let mut client = worker.client.clone();
        let known = client.get_fingerprint(StatusRequest {}).await.map_err(blame)?.into_inner().fingerprint;
        if known.is_empty() || known != add.fingerprint {
            let none = || Status::failed_precondition("the index is empty, and has no recipe and vocabulary yet");
            let ours = shards.fingerprint().await?.ok_or_else(none)?;
            if known != ours {
                client.set_codebook(shards.codebook().await?.ok_or_else(none)?).await.map_err(blame)?;
            }
            if add.fingerprint.is_empty() {
                add.fingerprint = ours;
            }
        }
        Ok(worker)
    }

    /// For a first add that names no codebook.
    async fn built_in_codebook(&self, shards: &Shards) -> Result<Codebook, Status> {
        let worker = self.assign(shards).await?;
        Ok(worker
            .client
            .clone()
            .get_built_in_codebook(GetCodebookRequest {})
            .await
            .map_err(|it| worker.blame(it))?
            .into_inner())
    }
}

/// A broken upload reaches the worker as one that is too short.
fn chunks(messages: Streaming<IngestRequest>) -> impl Stream<Item = IngestRequest> + Send + 'static {
    tokio_stream::StreamExt::map_while(messages, Result::ok)
}

fn upload(start: Start, rest: impl Stream<Item = IngestRequest>) -> impl Stream<Item = IngestRequest> {
    tokio_stream::once(Part::Start(start).into()).chain(rest)
}
