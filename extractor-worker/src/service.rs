//! The gRPC face of an extractor worker.

use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reeltrace_node::metrics::Stage;
use reeltrace_node::{Gate, Pass, cores, lock};
use reeltrace_proto::add_request::Part;
use reeltrace_proto::worker_server::{Worker, WorkerServer};
use reeltrace_proto::*;
use reeltrace_remote::Remote;
use reeltrace_signature::check_fingerprint;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::decode::Decoders;
use crate::{ExtractError, Extractor, Sink, fetch};

/// For videos and for queries each: how many files may be arriving, waiting for a decoder, or being decoded.
const MAX_UPLOADS: usize = 128;

type Parts<T> = ReceiverStream<Result<T, Status>>;

#[derive(Clone)]
pub struct WorkerNode {
    decoders: Arc<Decoders>,
    remote: Remote,
    /// For the codebook that a coordinator gave last.
    extractor: Arc<Mutex<Option<Arc<Extractor>>>>,
    videos: Arc<Admission>,
    /// Their own, so that a bulk load cannot keep them out.
    queries: Arc<Admission>,
}

/// A file takes a decoding slot only when it has arrived, so that slow uploads block nothing.
struct Admission {
    uploads: Gate,
    decoding: Gate,
}

impl Admission {
    /// The decoding queue has room for every upload, so none is refused after it has arrived.
    fn new(uploads_name: &'static str, decoding_name: &'static str) -> Self {
        let max_uploads = MAX_UPLOADS.max(4 * WorkerNode::slots());
        Self {
            uploads: Gate::new(uploads_name, max_uploads, 0),
            decoding: Gate::new(decoding_name, WorkerNode::slots(), max_uploads),
        }
    }
}

impl WorkerNode {
    /// One more than there are cores, to have work while a video is on its way.
    pub fn slots() -> usize {
        cores() + 1
    }

    pub fn new(decoders: Arc<Decoders>, remote: Remote) -> Self {
        Self {
            decoders,
            remote,
            extractor: Arc::default(),
            videos: Admission::new("video_uploads", "videos").into(),
            queries: Admission::new("query_uploads", "queries").into(),
        }
    }

    pub fn routes(&self) -> Routes {
        Routes::new(WorkerServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    fn extractor(&self) -> Option<Arc<Extractor>> {
        lock(&self.extractor).clone()
    }

    /// Reads a request until its file is on disk and has a decoding slot.
    async fn receive(&self, mut messages: Streaming<IngestRequest>, admission: &Admission) -> Result<Job, Status> {
        let Some(ingest_request::Part::Start(start)) = messages.message().await?.and_then(|request| request.part)
        else {
            return Err(Status::invalid_argument("an upload must begin with its start"));
        };
        let (add, source) = (start.add.unwrap_or_default(), start.source.unwrap_or_default());
        let extractor = self.extractor().ok_or_else(|| Status::unavailable("the worker has no codebook yet"))?;
        check_fingerprint(&extractor.fingerprint, &add.fingerprint)
            .map_err(|other| Status::failed_precondition(other.to_string()))?;
        let upload_permit = admission.uploads.enter().await?;
        let stage = Stage::start("fetch");
        let (file, modified_unix_ns) = if source.url.is_empty() {
            let chunks = messages.map(|message| match message?.part {
                Some(ingest_request::Part::Chunk(chunk)) => Ok(chunk),
                _ => Err(Status::invalid_argument("an upload is a start, then chunks")),
            });
            (fetch::receive(&add.id, source.bytes, chunks).await?, source.modified_unix_ns)
        } else {
            fetch::download(&self.remote, &source.url).await?
        };
        stage.done();
        let extractor =
            Extractor::clone(&extractor).with_video_track(Some(start.video_track).filter(|&track| track > 0));
        Ok(Job { add, extractor, file, modified_unix_ns, _permits: [upload_permit, admission.decoding.enter().await?] })
    }
}

struct Job {
    add: add_request::Start,
    extractor: Extractor,
    file: NamedTempFile,
    modified_unix_ns: i64,
    _permits: [Pass; 2],
}

impl Job {
    /// `work` sends all parts but the last, which it returns.
    fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self, &mut Replier<T>) -> Result<T, ExtractError> + Send + 'static,
    ) -> Reply<Parts<T>> {
        let (sender, parts) = mpsc::channel(2);
        let mut replier = Replier { sender, bytes: self.file.as_file().metadata()?.len() };
        tokio::task::spawn_blocking(move || {
            let last = Stage::start("extract").end(work(&self, &mut replier));
            drop(self);
            // This fails only if nobody listens any more.
            let _ = replier.sender.blocking_send(last.map_err(Status::from));
        });
        Ok(Response::new(parts.into()))
    }
}

#[tonic::async_trait]
impl Worker for WorkerNode {
    async fn get_fingerprint(&self, _: Request<StatusRequest>) -> Reply<Fingerprint> {
        let fingerprint = self.extractor().map(|extractor| extractor.fingerprint.clone()).unwrap_or_default();
        Ok(Response::new(Fingerprint { fingerprint }))
    }

    async fn set_codebook(&self, request: Request<Codebook>) -> Reply<SetCodebookResponse> {
        // A worker may outlive an index, and the fingerprint does not tell. The shards drop what is not wanted.
        let codebook = Codebook { without_thumbnails: false, ..request.into_inner() };
        let extractor = Extractor::new(self.decoders.clone(), &codebook);
        let extractor = extractor.map_err(|error| Status::invalid_argument(error.to_string()))?;
        *lock(&self.extractor) = Some(extractor.into());
        fetch::sweep();
        Ok(Response::new(SetCodebookResponse {}))
    }

    async fn get_built_in_codebook(&self, _: Request<GetCodebookRequest>) -> Reply<Codebook> {
        Ok(Response::new(crate::built_in_codebook()))
    }

    type ExtractStream = Parts<AddRequest>;

    async fn extract(&self, request: Request<Streaming<IngestRequest>>) -> Reply<Self::ExtractStream> {
        self.receive(request.into_inner(), &self.videos).await?.run(|job, replier| {
            replier.send(Part::Start(job.add.clone()).into())?;
            let facts = job.extractor.archive(job.file.path(), replier)?;
            Ok(Part::Commit(VideoFacts { modified_unix_ns: job.modified_unix_ns, ..facts }).into())
        })
    }

    type ExtractQueryStream = Parts<FindRequest>;

    async fn extract_query(&self, request: Request<Streaming<IngestRequest>>) -> Reply<Self::ExtractQueryStream> {
        let job = self.receive(request.into_inner(), &self.queries).await?;
        job.run(|job, replier| Ok(find_request::Part::End(job.extractor.query(job.file.path(), replier)?).into()))
    }

    type ListObjectsStream = BoxStream<'static, Result<Object, Status>>;

    async fn list_objects(&self, request: Request<ListObjectsRequest>) -> Reply<Self::ListObjectsStream> {
        let objects = self.remote.list(&request.get_ref().url).await.map_err(ExtractError::from)?;
        Ok(Response::new(objects.map_err(|error| ExtractError::from(error).into()).boxed()))
    }
}

struct Replier<T> {
    sender: mpsc::Sender<Result<T, Status>>,
    /// Of the file.
    bytes: u64,
}

impl<T> Replier<T> {
    fn send(&self, part: T) -> Result<(), ExtractError> {
        self.sender.blocking_send(Ok(part)).map_err(|_| ExtractError::Cancelled)
    }
}

impl Sink<ArchivePiece> for Replier<AddRequest> {
    fn piece(&mut self, piece: ArchivePiece) -> Result<(), ExtractError> {
        self.send(Part::Piece(piece).into())
    }
}

impl Sink<find_request::Part> for Replier<FindRequest> {
    fn piece(&mut self, part: find_request::Part) -> Result<(), ExtractError> {
        self.send(part.into())
    }

    fn progress(&mut self, bytes: u64) {
        // If nobody listens any more, the next piece tells.
        let _ = self.piece(find_request::Part::Progress(bytes as f32 / self.bytes.max(1) as f32));
    }
}
