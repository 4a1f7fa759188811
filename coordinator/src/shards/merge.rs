//! Copies entries between two nodes. The entry with the higher rank wins on both, so no merge loses a write, whichever
//! node is the outdated one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use futures::FutureExt;
use prometheus::IntCounter;
use prost::Message;
use reeltrace_node::metrics::counter;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};

use super::{LONG_CALL, SHORT_CALL, Shards, fence};

pub static COPIED: LazyLock<[IntCounter; 2]> = LazyLock::new(|| {
    [
        counter("reeltrace_moved_videos_total", "Videos that this coordinator copied between shard nodes."),
        counter("reeltrace_moved_bytes_total", "The size of their signatures."),
    ]
});

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// Only the first node is written to.
    ToFirst,
    Both,
}

type EntriesByHash = BTreeMap<Bytes, ReplicaEntry>;

fn select_winners<'a>(source: &'a EntriesByHash, target: &'a EntriesByHash) -> impl Iterator<Item = ReplicaEntry> {
    let is_winner =
        |entry: &&ReplicaEntry| target.get(&entry.id_hash).is_none_or(|other| entry.get_rank() > other.get_rank());
    source.values().filter(is_winner).cloned()
}

impl Shards {
    /// Returns how many entries were copied.
    pub async fn merge_partitions(
        &self,
        placement: &Placement,
        [first, second]: [&str; 2],
        partitions: &[usize],
        direction: Direction,
    ) -> Result<usize, Status> {
        let (mut to_first, mut to_second) = (Vec::new(), Vec::new());
        for &partition in partitions {
            let (in_first, in_second) = futures::try_join!(
                self.list_entries(placement, first, partition),
                self.list_entries(placement, second, partition)
            )?;
            to_first.extend(select_winners(&in_second, &in_first));
            if direction == Direction::Both {
                to_second.extend(select_winners(&in_first, &in_second));
            }
        }
        self.copy_entries(placement, second, first, &to_first).await?;
        self.copy_entries(placement, first, second, &to_second).await?;
        Ok(to_first.len() + to_second.len())
    }

    async fn list_entries(&self, placement: &Placement, node: &str, partition: usize) -> Result<EntriesByHash, Status> {
        let mut entries = EntriesByHash::new();
        loop {
            let after_id_hash = entries.keys().next_back().cloned().unwrap_or_default();
            let list = |mut shard: ShardClient, fence| {
                let request =
                    ListEntriesRequest { fence, partition: partition as u32, after_id_hash: after_id_hash.clone() };
                async move { shard.list_entries(request).await }
            };
            let page = self.call(placement, node, SHORT_CALL, list).await?.entries;
            let is_last = page.len() < PAGE_VIDEOS;
            entries.extend(page.into_iter().map(|entry| (entry.id_hash.clone(), entry)));
            if is_last {
                return Ok(entries);
            }
        }
    }

    /// Videos are copied as `source` has them now, which may be later than `entries` say.
    pub(super) async fn copy_entries(
        &self,
        placement: &Placement,
        source: &str,
        target: &str,
        entries: &[ReplicaEntry],
    ) -> Result<(), Status> {
        let (tombstones, videos): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(ReplicaEntry::is_tombstone);
        for page in tombstones.chunks(PAGE_VIDEOS) {
            let merge = |mut shard: ShardClient, fence| async move {
                shard.merge_tombstones(MergeTombstonesRequest { fence, tombstones: page.to_vec() }).await
            };
            self.call(placement, target, LONG_CALL, merge).await?;
        }
        for page in videos.chunks(PAGE_VIDEOS) {
            let copy = |shard, target_fence| {
                let ids = page.iter().map(|entry| entry.id.clone()).collect();
                let request = ShardIds { fence: fence(placement, source), ids };
                self.copy_videos(source, request, shard, target_fence).boxed()
            };
            self.call(placement, target, LONG_CALL, copy).await?;
        }
        Ok(())
    }

    async fn copy_videos(
        &self,
        source: &str,
        request: ShardIds,
        mut target: ShardClient,
        target_fence: Option<Fence>,
    ) -> Result<Response<()>, Status> {
        let mut parts = self.client(source)?.export_for_merge(request).await?.into_inner();
        let [video_count, byte_count] = &*COPIED;
        while let Some(start) = parts.message().await? {
            let (sender, messages) = mpsc::channel(1);
            let (parts, target_fence) = (&mut parts, &target_fence);
            let forward = async move {
                let mut next = Some(start);
                while let Some(add) = next {
                    let is_last = matches!(add.part, Some(Part::Commit(_)));
                    byte_count.inc_by(add.encoded_len() as u64);
                    let message =
                        ShardAddRequest { fence: target_fence.clone(), step: Step::Merge.into(), add: Some(add) };
                    // A target that stops listening gives its reason as its answer.
                    next = if sender.send(message).await.is_err() || is_last { None } else { parts.message().await? };
                }
                Ok(())
            };
            futures::try_join!(forward, target.add(ReceiverStream::new(messages)))?;
            video_count.inc();
        }
        Ok(Response::new(()))
    }
}
