//! The gRPC face of a shard. Handlers only check requests and hand them to the store.

use std::sync::Arc;
use std::time::Duration;

use reeltrace_node::metrics::Stage;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::shard_server::Shard;
use reeltrace_proto::*;
use reeltrace_signature::Partition;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::ShardNode;
use crate::error::{self, ShardError, bad_request, require};
use crate::search::{count_words, search};
use crate::store::{Add, Authority, Partitions, Store, Use};

const MAX_THUMBNAIL_CHUNKS: u32 = 64;
/// How long a snapshot may hold up writes while the other nodes take theirs.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

type Parts = ReceiverStream<Result<AddRequest, Status>>;
type SendPart<'a> = &'a dyn Fn(Part) -> error::Result<()>;

impl ShardNode {
    async fn reply<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Arc<Store>) -> error::Result<T> + Send + 'static,
    ) -> Reply<T> {
        self.run(job).await.map(Response::new)
    }

    fn stream(&self, job: impl FnOnce(&Store, SendPart) -> error::Result<()> + Send + 'static) -> Parts {
        let (sender, parts) = mpsc::channel(1);
        let (node, errors) = (self.clone(), sender.clone());
        let send = move |part: Part| sender.blocking_send(Ok(part.into())).map_err(|_| ShardError::Abandoned);
        tokio::spawn(async move {
            if let Err(status) = node.run(move |store| job(store, &send)).await {
                // This fails only if nobody listens any more.
                let _ = errors.send(Err(status)).await;
            }
        });
        parts.into()
    }

    fn export_videos(&self, ShardIds { fence, ids }: ShardIds, purpose: Use) -> Reply<Parts> {
        check_count(ids.len())?;
        Ok(Response::new(self.stream(move |store, send| {
            let view = store.view();
            view.check(&fence, ids.iter().map(|id| Partition::of(id)), purpose)?;
            view.export(store.fingerprint().unwrap_or_default(), ids, send)
        })))
    }
}

fn authority(fence: Option<Fence>, step: i32) -> error::Result<Authority> {
    Ok(Authority { fence, step: step.try_into().map_err(|_| bad_request("there is no such step"))? })
}

#[tonic::async_trait]
impl Shard for ShardNode {
    async fn adopt(&self, request: Request<AdoptRequest>) -> Reply<Placement> {
        let known = self.store.standing().placement.epoch;
        let placement = self.reply(|store| store.adopt(request.into_inner())).await?;
        if placement.get_ref().epoch != known {
            self.do_chores_soon();
        }
        Ok(placement)
    }

    async fn status(&self, _: Request<StatusRequest>) -> Reply<ShardStatus> {
        self.reply(|store| {
            let view = store.view();
            // After the view, so that a placement that could not be stored is never shown without its problem.
            let problem = store.write_failure.get().cloned().unwrap_or_default();
            let with_verified_epoch = |(state, partition)| PartitionState {
                verified_epoch: view.standing.get_verified_epoch(partition),
                ..state
            };
            Ok(ShardStatus {
                incarnation: view.standing.incarnation.clone(),
                node: view.standing.node.clone(),
                cluster: view.standing.placement.cluster.clone(),
                epoch: view.standing.placement.epoch,
                fingerprint: store.fingerprint().unwrap_or_default().to_owned(),
                disk_bytes: store.disk_bytes()?,
                problem,
                partitions: view.partitions()?.into_iter().zip(Partition::all()).map(with_verified_epoch).collect(),
            })
        })
        .await
    }

    async fn get_codebook(&self, _: Request<GetCodebookRequest>) -> Reply<GetCodebookResponse> {
        self.reply(|store| Ok(GetCodebookResponse { codebook: store.view().codebook()? })).await
    }

    async fn set_codebook(&self, request: Request<Codebook>) -> Reply<SetCodebookResponse> {
        self.reply(move |store| store.set_codebook(request.get_ref()).map(|()| SetCodebookResponse {})).await
    }

    async fn add(&self, request: Request<Streaming<ShardAddRequest>>) -> Reply<Entry> {
        let mut messages = request.into_inner();
        let mut add: Option<Add> = None;
        loop {
            let ShardAddRequest { fence, step, add: request } = messages.message().await?.unwrap_or_default();
            add = match (add, request.and_then(|request| request.part)) {
                (None, Some(Part::Start(start))) => {
                    Some(self.run(move |store| Add::start(store.clone(), authority(fence, step)?, start)).await?)
                }
                (Some(mut add), Some(Part::Piece(piece))) => {
                    let push = move |_: &_| Stage::start("store").end(add.push(piece)).map(|()| add);
                    Some(self.run_with(self.cores.enter_last().await?, push).await?)
                }
                (Some(add), Some(Part::Commit(facts))) => {
                    let entry = self.reply(move |_| Stage::start("commit").end(add.commit(facts))).await;
                    self.do_chores_soon();
                    return entry;
                }
                _ => return Err(Status::invalid_argument("an add is a start, then pieces, then a commit")),
            };
        }
    }

    async fn amend(&self, request: Request<AmendRequest>) -> Reply<Entries> {
        let AmendRequest { fence, step, amendments } = request.into_inner();
        let authority = authority(fence, step)?;
        check_count(amendments.len())?;
        let entries = self.run(move |store| store.amend(&authority, amendments)).await?;
        self.do_chores_soon();
        Ok(Response::new(Entries { entries }))
    }

    async fn lookup(&self, request: Request<ShardIds>) -> Reply<Entries> {
        let ShardIds { fence, ids } = request.into_inner();
        check_count(ids.len())?;
        self.reply(move |store| {
            let view = store.view();
            view.check(&fence, ids.iter().map(|id| Partition::of(id)), Use::Compare)?;
            Ok(Entries { entries: ids.iter().map(|id| view.entry(id)).collect::<error::Result<_>>()? })
        })
        .await
    }

    async fn list(&self, request: Request<ShardListRequest>) -> Reply<Videos> {
        let ShardListRequest { fence, partitions, page } = request.into_inner();
        self.reply(move |store| {
            let (view, partitions) = (store.view(), Partitions::new(&partitions)?);
            view.check(&fence, partitions.iter(), Use::Read)?;
            Ok(Videos { videos: view.videos(&partitions, &page.unwrap_or_default())? })
        })
        .await
    }

    async fn list_entries(&self, request: Request<ListEntriesRequest>) -> Reply<ReplicaEntries> {
        let ListEntriesRequest { fence, partition, after_id_hash } = request.into_inner();
        let partition = Partitions::new(&[partition])?.iter().next().expect("there is one");
        self.reply(move |store| {
            let view = store.view();
            view.check(&fence, [partition], Use::Merge)?;
            Ok(ReplicaEntries { entries: view.list_entries(partition, &after_id_hash)? })
        })
        .await
    }

    type ExportForMergeStream = Parts;

    async fn export_for_merge(&self, request: Request<ShardIds>) -> Reply<Parts> {
        self.export_videos(request.into_inner(), Use::Merge)
    }

    async fn merge_tombstones(&self, request: Request<MergeTombstonesRequest>) -> Reply<Done> {
        let MergeTombstonesRequest { fence, tombstones } = request.into_inner();
        check_count(tombstones.len())?;
        self.run(move |store| store.merge_tombstones(fence, tombstones)).await?;
        self.do_chores_soon();
        Ok(Response::new(Done {}))
    }

    async fn drop_partitions(&self, request: Request<DropPartitionsRequest>) -> Reply<Done> {
        let DropPartitionsRequest { fence, digests } = request.into_inner();
        self.run(move |store| store.drop_partitions(fence, digests)).await?;
        self.do_chores_soon();
        Ok(Response::new(Done {}))
    }

    async fn search(&self, request: Request<SearchRequest>) -> Reply<SearchResponse> {
        self.run_with(self.cores.enter().await?, move |store| search(store, request.get_ref())).await.map(Response::new)
    }

    async fn count_words(&self, request: Request<ShardListRequest>) -> Reply<WordCounts> {
        self.run_with(self.cores.enter().await?, move |store| count_words(store, request.get_ref()))
            .await
            .map(Response::new)
    }

    async fn get_thumbnails(&self, request: Request<ThumbnailsRequest>) -> Reply<ThumbnailsResponse> {
        let ThumbnailsRequest { video_id, video_digest, first_chunk, chunks, fence } = request.into_inner();
        require(chunks <= MAX_THUMBNAIL_CHUNKS, "a request may ask for at most 64 chunks")?;
        self.reply(move |store| {
            let view = store.view();
            view.check(&fence, [Partition::of(&video_id)], Use::Read)?;
            let chunks = view.thumbnails(&video_id, video_digest, first_chunk..first_chunk.saturating_add(chunks))?;
            Ok(ThumbnailsResponse { chunks })
        })
        .await
    }

    type ExportStream = Parts;

    async fn export(&self, request: Request<ShardIds>) -> Reply<Parts> {
        self.export_videos(request.into_inner(), Use::Read)
    }

    type SnapshotStream = Parts;

    async fn snapshot(&self, request: Request<Streaming<ShardListRequest>>) -> Reply<Parts> {
        let mut messages = request.into_inner();
        let ShardListRequest { fence, partitions, .. } = messages.message().await?.unwrap_or_default();
        let partitions = Partitions::new(&partitions)?;
        let (holding, is_holding) = oneshot::channel();
        let parts = self.stream(move |store, send| {
            let hold = store.hold_writes();
            let view = store.view();
            view.check(&fence, partitions.iter(), Use::Read)?;
            holding.send(()).map_err(|()| ShardError::Abandoned)?;
            // As a task, which runtime shutdown cancels. A timer that this thread polled would panic then.
            let release = tokio::spawn(async move { tokio::time::timeout(LONGEST_HOLD, messages.message()).await });
            let release = Handle::current().block_on(release);
            drop(hold);
            let Ok(Ok(Ok(Some(_)))) = release else { return Err(ShardError::Abandoned) };
            view.export_all(store.fingerprint().unwrap_or_default(), &partitions, send)
        });
        match is_holding.await {
            Ok(()) => Ok(Response::new(parts)),
            Err(_) => {
                Err(parts.into_inner().recv().await.and_then(Result::err).unwrap_or_else(|| Status::internal("")))
            }
        }
    }
}
