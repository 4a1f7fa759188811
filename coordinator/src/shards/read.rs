//! Reading: every partition from exactly one replica, or an error. A partial answer is never passed on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, Stream, StreamExt, stream};
use reeltrace_node::lock;
use reeltrace_node::metrics::Stage;
use reeltrace_proto::*;
use reeltrace_signature::thumbnails::{self, Thumbnail};
use reeltrace_signature::{PARTITIONS, Partition};
use tonic::{Response, Status};

use super::{LONG_CALL, READ_PATIENCE, Shards, holders, is_retryable};

const LEAST_WAIT: Duration = Duration::from_millis(300);

/// About the longest that answers of one kind have lately taken. It grows under load, so that a busy cluster is not
/// asked everything twice.
pub(super) struct Pace(Mutex<Duration>);

impl Pace {
    const fn new() -> Self {
        Self(Mutex::new(Duration::from_millis(500)))
    }

    fn note(&self, taken: Duration) {
        let mut longest = lock(&self.0);
        *longest = taken.max(longest.mul_f32(0.98));
    }

    /// After this, a node is slow and another is asked as well.
    fn limit(&self) -> Duration {
        LEAST_WAIT + 2 * *lock(&self.0)
    }
}

static SEARCHES: Pace = Pace::new();
pub(super) static LOOKUPS: Pace = Pace::new();

type Call<'a, T> =
    &'a (dyn Fn(ShardClient, Option<Fence>, Vec<u32>) -> BoxFuture<'static, Result<Response<T>, Status>> + Sync);

/// One read, under one placement.
struct Reading<'a, T> {
    shards: &'a Shards,
    placement: &'a Placement,
    pace: &'a Pace,
    call: Call<'a, T>,
}

impl<T: Send> Reading<'_, T> {
    /// Asks for the partitions from any nodes but those that were `tried`.
    fn cover<'a>(&'a self, partitions: &'a [u32], tried: Vec<&'a str>) -> BoxFuture<'a, Result<Vec<T>, Status>> {
        Box::pin(async move {
            let shares = self.shards.assign(self.placement, partitions, &tried)?;
            let answers =
                try_join_all(shares.iter().map(|(node, partitions)| self.ask(node, partitions, &tried))).await?;
            Ok(answers.into_iter().flatten().collect())
        })
    }

    async fn ask(&self, node: &str, partitions: &[u32], tried: &[&str]) -> Result<Vec<T>, Status> {
        let started = Instant::now();
        let call = self
            .shards
            .call(self.placement, node, LONG_CALL, |shard, fence| (self.call)(shard, fence, partitions.to_vec()));
        let mut own = pin!(call.map(|answer| answer.inspect(|_| self.pace.note(started.elapsed()))));
        let mut others = self.cover(partitions, [tried, &[node]].concat());
        let answer = match tokio::time::timeout(self.pace.limit(), &mut own).await {
            Ok(answer) => answer,
            Err(_) => tokio::select! {
                answer = &mut own => answer,
                answers = &mut others => return match answers {
                    Ok(answers) => {
                        self.shards.cluster.peers.suspect(node);
                        Ok(answers)
                    }
                    Err(_) => own.await.map(|answer| vec![answer]),
                },
            },
        };
        match answer {
            Err(status) if is_retryable(&status) => others.await.map_err(|_| status),
            answer => answer.map(|answer| vec![answer]),
        }
    }
}

impl Shards {
    /// Gives each partition to its first in-sync replica that is not suspect, or else to any that was not tried.
    pub(super) fn assign<'a>(
        &self,
        placement: &'a Placement,
        partitions: &[u32],
        tried: &[&str],
    ) -> Result<BTreeMap<&'a str, Vec<u32>>, Status> {
        let mut shares: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        for &partition in partitions {
            let untried =
                holders(placement, partition as usize)?.list_verified().filter(|node| !tried.contains(&node.as_str()));
            let node = untried.min_by_key(|node| self.cluster.peers.is_suspect(node));
            shares.entry(node.ok_or_else(|| Status::unavailable("no replica is left"))?).or_default().push(partition);
        }
        Ok(shares)
    }

    pub(super) async fn read<T: Send>(
        &self,
        partitions: &[u32],
        pace: &Pace,
        call: Call<'_, T>,
    ) -> Result<Vec<T>, Status> {
        let attempt = |placement: std::sync::Arc<Placement>| async move {
            Reading { shards: self, placement: &placement, pace, call }.cover(partitions, Vec::new()).await
        };
        self.retry(READ_PATIENCE, attempt).await.map_err(|status| match status.code() {
            tonic::Code::Unavailable => Status::unavailable(format!(
                "a part of the archive is out of reach: {}",
                self.explain_outage(status).message()
            )),
            _ => status,
        })
    }

    pub async fn list(&self, page: ListRequest) -> Result<Vec<Video>, Status> {
        let ask = |mut shard: ShardClient, fence, partitions| {
            let request = ShardListRequest { fence, partitions, page: Some(page.clone()) };
            async move { shard.list(request).await }.boxed()
        };
        let mut videos: Vec<Video> =
            self.read(&all(), &LOOKUPS, &ask).await?.into_iter().flat_map(|it| it.videos).collect();
        videos.sort_by(|a, b| a.id.cmp(&b.id));
        videos.truncate(page.page_size());
        Ok(videos)
    }

    /// Those of the ids that are there, with their reviews.
    pub async fn videos(&self, ids: Vec<String>) -> Result<Vec<Video>, Status> {
        let mut videos = Vec::new();
        for page in ids.chunks(PAGE_VIDEOS) {
            videos
                .extend(self.list(ListRequest { ids: page.to_vec(), with_reviews: true, ..Default::default() }).await?);
        }
        Ok(videos)
    }

    pub async fn video(&self, id: &str) -> Result<Video, Status> {
        self.videos(vec![id.to_owned()]).await?.pop().ok_or_else(|| not_there(id))
    }

    /// The add that would store the video again. It is empty if there is none.
    pub async fn export(
        &self,
        id: &str,
    ) -> Result<impl Stream<Item = Result<AddRequest, Status>> + Unpin + use<>, Status> {
        let ask = |mut shard: ShardClient, fence, _| {
            let request = ShardIds { fence, ids: vec![id.to_owned()] };
            // A refusal comes in the place of the first part, and must be seen while another replica can be asked.
            let opened = async move {
                let mut parts = shard.export(request).await?.into_inner();
                Ok(Response::new(stream::iter(parts.message().await?.map(Ok)).chain(parts)))
            };
            opened.boxed()
        };
        Ok(self.read(&[Partition::of(id).0.into()], &LOOKUPS, &ask).await?.remove(0))
    }

    /// One ranking for each stretch, as a single shard with all the videos would give it.
    pub async fn search(&self, request: &SearchRequest) -> Result<Vec<Ranking>, Status> {
        let ask = |mut shard: ShardClient, fence, partitions| {
            let request = SearchRequest { fence, partitions, ..request.clone() };
            async move { shard.search(request).await }.boxed()
        };
        let mut merged = vec![Vec::new(); request.stretches.len()];
        for answer in Stage::start("fan_out").end(self.read(&all(), &SEARCHES, &ask).await)? {
            if answer.rankings.len() != merged.len() {
                return Err(Status::internal("a shard answered for other stretches than it was asked"));
            }
            merged.iter_mut().zip(answer.rankings).for_each(|(all, ranking)| all.extend(ranking.vectors));
        }
        Ok(merged.into_iter().map(|vectors| Ranking::of(vectors, request.limit as usize)).collect())
    }

    /// Over the whole archive.
    pub async fn count_words(&self) -> Result<WordCounts, Status> {
        let ask = |mut shard: ShardClient, fence, partitions| {
            async move { shard.count_words(ShardListRequest { fence, partitions, page: None }).await }.boxed()
        };
        let add = |mut sums: WordCounts, more: WordCounts| {
            sums.frames_with_word.iter_mut().zip(more.frames_with_word).for_each(|(sum, more)| *sum += more);
            WordCounts { frames: sums.frames + more.frames, ..sums }
        };
        Ok(self.read(&all(), &SEARCHES, &ask).await?.into_iter().reduce(add).unwrap_or_default())
    }

    /// Up to 64 chunks, as far as the video goes, if it is still the one with this digest.
    pub async fn thumbnails(
        &self,
        id: &str,
        video_digest: u64,
        chunks: Range<u32>,
    ) -> Result<Vec<Vec<Thumbnail>>, Status> {
        let ask = |mut shard: ShardClient, fence, _| {
            let (first_chunk, chunks) = (chunks.start, chunks.len() as u32);
            let request = ThumbnailsRequest { video_id: id.to_owned(), video_digest, first_chunk, chunks, fence };
            async move { shard.get_thumbnails(request).await }.boxed()
        };
        let answer = self.read(&[Partition::of(id).0.into()], &LOOKUPS, &ask).await?.remove(0);
        answer
            .chunks
            .iter()
            .map(|chunk| thumbnails::decode(chunk).map_err(|error| Status::data_loss(format!("{id}: {error}"))))
            .collect()
    }
}

pub fn not_there(id: &str) -> Status {
    Status::not_found(format!("{id} is not in the index"))
}

pub(super) fn all() -> Vec<u32> {
    (0..PARTITIONS).collect()
}
