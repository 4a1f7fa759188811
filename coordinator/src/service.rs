//! The gRPC face of the coordinator.

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use reeltrace_node::off_thread;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::coordinator_server::Coordinator;
use reeltrace_proto::find_event::Event;
use reeltrace_proto::*;
use reeltrace_signature::thumbnails::{INTERVAL_MS, Thumbnail, chunks_between};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::shards::Shards;
use crate::workers::Upload;
use crate::{CoordinatorNode, notes};

impl CoordinatorNode {
    fn shards<T>(&self, request: &Request<T>) -> Shards {
        Shards::new(self.cluster.clone(), request.metadata().get(REQUEST_ID.as_str()).and_then(|id| id.to_str().ok()))
    }
}

#[tonic::async_trait]
impl Coordinator for CoordinatorNode {
    async fn get_codebook(&self, request: Request<GetCodebookRequest>) -> Reply<GetCodebookResponse> {
        let codebook = self.shards(&request).confirmed().await?.codebook().await?;
        Ok(Response::new(GetCodebookResponse { codebook }))
    }

    async fn set_codebook(&self, request: Request<Codebook>) -> Reply<SetCodebookResponse> {
        self.shards(&request).confirmed().await?.set_codebook(request.get_ref()).await?;
        Ok(Response::new(SetCodebookResponse {}))
    }

    async fn add(&self, request: Request<Streaming<AddRequest>>) -> Reply<Video> {
        let (shards, mut messages) = (self.shards(&request), request.into_inner());
        // An idle stream takes no slot.
        let first_message = messages.message().await?;
        let _pass = self.adds.enter().await?;
        shards.add(stream::iter(first_message.map(Ok)).chain(messages)).await.map(Response::new)
    }

    async fn ingest(&self, request: Request<Streaming<IngestRequest>>) -> Reply<Video> {
        let (shards, upload) = (self.shards(&request), Upload::receive_start(request).await?);
        let _pass = self.adds.enter().await?;
        self.workers.ingest(&shards, upload).await.map(Response::new)
    }

    type ListObjectsStream = Streaming<Object>;

    async fn list_objects(&self, request: Request<ListObjectsRequest>) -> Reply<Streaming<Object>> {
        self.workers.list_objects(&self.shards(&request), request.into_inner()).await.map(Response::new)
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Reply<Videos> {
        check_count(request.get_ref().removals.len())?;
        // Here too, or one bad id would fail only its own node's share.
        let mut ids = request.get_ref().removals.iter().map(|removal| &removal.id);
        ids.try_for_each(|id| check_id(id)).map_err(Status::invalid_argument)?;
        let shards = self.shards(&request);
        let removals = request.into_inner().removals.into_iter();
        let amendments =
            removals.map(|it| Amendment { id: it.id, version: it.version, ..Default::default() }).collect();
        Ok(Response::new(Videos { videos: shards.amend(amendments).await? }))
    }

    async fn lookup(&self, request: Request<VideoIds>) -> Reply<Entries> {
        check_count(request.get_ref().ids.len())?;
        Ok(Response::new(Entries { entries: self.shards(&request).lookup(&request.get_ref().ids).await? }))
    }

    async fn annotate(&self, request: Request<AnnotateRequest>) -> Reply<Videos> {
        check_count(request.get_ref().annotations.len())?;
        Ok(Response::new(Videos {
            videos: notes::annotate(&self.shards(&request), &request.get_ref().annotations).await?,
        }))
    }

    async fn copy(&self, request: Request<CopyRequest>) -> Reply<Video> {
        let _pass = self.adds.enter().await?;
        let shards = self.shards(&request).confirmed().await?;
        let CopyRequest { from_id, to, modified_unix_ns } = request.into_inner();
        shards.video(&from_id).await?;
        let renamed = move |mut request: AddRequest| {
            match &mut request.part {
                Some(Part::Start(start)) => {
                    *start = Start { fingerprint: start.fingerprint.clone(), ..to.clone().unwrap_or_default() }
                }
                Some(Part::Commit(facts)) => facts.modified_unix_ns = modified_unix_ns,
                _ => {}
            }
            request
        };
        shards.add(shards.export(&from_id).await?.map_ok(renamed)).await.map(Response::new)
    }

    type ExportStream = BoxStream<'static, Result<AddRequest, Status>>;

    async fn export(&self, request: Request<VideoIds>) -> Reply<Self::ExportStream> {
        check_count(request.get_ref().ids.len())?;
        let (pass, shards) = (self.exports.enter().await?, self.shards(&request).confirmed().await?);
        let export = move |id: String| {
            let _held = &pass;
            let shards = shards.clone();
            async move { shards.export(&id).await }.boxed()
        };
        Ok(Response::new(stream::iter(request.into_inner().ids).then(export).try_flatten().boxed()))
    }

    async fn get_stills(&self, request: Request<StillsRequest>) -> Reply<Stills> {
        let (StillsRequest { id, start, end }, shards) = (request.get_ref(), self.shards(&request).confirmed().await?);
        if !(0.0..=400.0).contains(&(end - start)) {
            return Err(Status::invalid_argument("the end must be from 0 to 400 seconds after the start"));
        }
        let span = Span { start: *start, end: *end }.widened(f64::from(INTERVAL_MS) / 2000.0);
        let chunks = chunks_between(span.start, span.end);
        let mut thumbnails = shards.thumbnails(id, shards.video(id).await?.digest, chunks).await?.concat();
        thumbnails.retain(|thumbnail| span.contains(seconds(thumbnail.time_ms)));
        let still = |it: Thumbnail| Still { seconds: seconds(it.time_ms), jpeg: it.picture.to_jpeg().into() };
        let stills = off_thread(move || thumbnails.into_iter().map(still).collect()).await?;
        Ok(Response::new(Stills { stills }))
    }

    async fn list(&self, request: Request<ListRequest>) -> Reply<Videos> {
        check_count(request.get_ref().most_named())?;
        Ok(Response::new(Videos { videos: self.shards(&request).confirmed().await?.list(request.into_inner()).await? }))
    }

    async fn status(&self, _: Request<StatusRequest>) -> Reply<IndexStatus> {
        self.cluster.get_status().await.map(Response::new)
    }

    async fn find(&self, request: Request<Streaming<FindRequest>>) -> Reply<FindResponse> {
        self.finder.find(self.shards(&request), request.into_inner()).await.map(Response::new)
    }

    type FindVideoStream = BoxStream<'static, Result<FindEvent, Status>>;

    async fn find_video(&self, request: Request<Streaming<IngestRequest>>) -> Reply<Self::FindVideoStream> {
        let (node, shards, (reports, progress)) = (self.clone(), self.shards(&request), tokio::sync::mpsc::channel(1));
        let upload = Upload::receive_start(request).await?;
        let answer = async move {
            let report = move |request: &FindRequest| {
                if let Some(find_request::Part::Progress(share)) = request.part {
                    // One that is not read in time is of no use any more.
                    let _ = reports.try_send(Ok(Event::Progress(share)));
                }
            };
            node.finder.check_search(&shards, &upload.start.options.clone().unwrap_or_default()).await?;
            let requests = node.workers.query(&shards, upload).await?.inspect_ok(report).boxed();
            node.finder.find(shards.clone(), requests).boxed().await.map(Event::Answer)
        };
        let events = stream::select(ReceiverStream::new(progress), stream::once(answer));
        Ok(Response::new(events.map_ok(|event| FindEvent { event: Some(event) }).boxed()))
    }

    async fn find_stored(&self, request: Request<FindStoredRequest>) -> Reply<FindResponse> {
        let FindStoredRequest { id, options } = request.get_ref();
        self.finder.find_stored(self.shards(&request), id, options.clone().unwrap_or_default()).await.map(Response::new)
    }

    type BackupStream = BoxStream<'static, Result<AddRequest, Status>>;

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        let pass = self.backups.enter().await?;
        let parts = self.shards(&request).confirmed().await?.snapshot().await?;
        Ok(Response::new(parts.inspect(move |_| _ = &pass).boxed()))
    }

    async fn drain(&self, request: Request<DrainRequest>) -> Reply<NodeStatus> {
        let DrainRequest { node, undo } = request.into_inner();
        self.cluster.drain(&node, undo).await.map(Response::new)
    }

    async fn remove_nodes(&self, request: Request<RemoveNodesRequest>) -> Reply<RemoveNodesResponse> {
        check_count(request.get_ref().nodes.len())?;
        self.cluster.remove_nodes(request.get_ref()).await.map(Response::new)
    }
}
