//! Writing: the primary stamps a write, the other in-sync replicas and the handoff nodes take it, and only then is it
//! acknowledged.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::future::{join_all, try_join_all};
use futures::{FutureExt, Stream, StreamExt};
use prost::Message;
use reeltrace_node::lock;
use reeltrace_node::metrics::Stage;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::*;
use reeltrace_signature::Partition;
use tonic::Status;

use super::spool::{Spool, out_of_order};
use super::{LONG_CALL, READ_PATIENCE, SHORT_CALL, Shards, WRITE_PATIENCE, holders};

/// The nodes that a write goes to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Targets {
    /// The first is the primary.
    in_sync: Vec<String>,
    handoff: Vec<String>,
}

impl From<&Holders> for Targets {
    fn from(holders: &Holders) -> Self {
        Self { in_sync: holders.in_sync.clone(), handoff: holders.handoff.clone() }
    }
}

/// The ids by the nodes that their writes go to.
fn by_replicas<'a>(
    placement: &Placement,
    ids: impl Iterator<Item = &'a String>,
) -> Result<BTreeMap<Targets, Vec<String>>, Status> {
    let mut groups: BTreeMap<Targets, Vec<String>> = BTreeMap::new();
    for id in ids {
        groups.entry(holders(placement, Partition::of(id).index())?.into()).or_default().push(id.clone());
    }
    Ok(groups)
}

impl Shards {
    fn check_quorum<'a>(&self, placement: &Placement, mut ids: impl Iterator<Item = &'a String>) -> Result<(), Status> {
        ids.try_for_each(|id| {
            self.cluster.check_write_quorum(placement, holders(placement, Partition::of(id).index())?)
        })
    }

    /// Before any work is done, and with a shorter timeout than a write's, since only an operator can add a node.
    async fn wait_for_quorum<'a>(&self, ids: impl Iterator<Item = &'a String> + Clone) -> Result<(), Status> {
        self.retry(READ_PATIENCE, |placement| std::future::ready(self.check_quorum(&placement, ids.clone()))).await
    }

    async fn retry_write<T, F>(&self, attempt: impl Fn(Arc<Placement>) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        self.retry(WRITE_PATIENCE, attempt).await.map_err(|status| self.explain_outage(status))
    }

    /// Copies entries that the in-sync replicas have committed to the handoff nodes.
    async fn hand_off(&self, placement: &Placement, targets: &Targets, entries: &[Entry]) -> Result<(), Status> {
        for node in &targets.handoff {
            let entries = Vec::from_iter(entries.iter().map(ReplicaEntry::from));
            self.copy_entries(placement, &targets.in_sync[0], node, &entries).await?;
        }
        Ok(())
    }

    /// Asks every in-sync replica, so that "it is there already" is as sure as an acknowledged add.
    pub async fn lookup(&self, ids: &[String]) -> Result<Vec<Entry>, Status> {
        let attempt = |placement: Arc<Placement>| async move {
            let groups = by_replicas(&placement, ids.iter())?;
            let calls = groups
                .iter()
                .flat_map(|(targets, ids)| targets.in_sync.iter().map(move |node| (node, ids)))
                .map(|(node, ids)| {
                    self.call(&placement, node, SHORT_CALL, |mut shard, fence| {
                        let request = ShardIds { fence, ids: ids.clone() };
                        async move { shard.lookup(request).await }
                    })
                });
            try_join_all(calls.collect::<Vec<_>>()).await
        };
        let mut entries: BTreeMap<String, Entry> = BTreeMap::new();
        for entry in self.retry_write(attempt).await?.into_iter().flat_map(|answer| answer.entries) {
            let known = entries.entry(entry.id.clone()).or_insert_with(|| entry.clone());
            known.is_unsettled |= known.version != entry.version;
            // The notes must be those of the version, or a change made on them would undo the write in between.
            let is_later = Version::rank(entry.version) > Version::rank(known.version);
            if is_later {
                known.version = entry.version;
            }
            if entry.video.is_some() && (is_later || known.video.is_none()) {
                (known.video, known.digest) = (entry.video, entry.digest);
            }
        }
        Ok(ids.iter().map(|id| entries.get(id).cloned().unwrap_or_default()).collect())
    }

    /// Fills in the version and the notes, where the caller gave none.
    pub async fn completed(&self, start: Start) -> Result<Start, Status> {
        if start.version.is_some() && start.notes.is_some() {
            return Ok(start);
        }
        let entry = self.lookup(std::slice::from_ref(&start.id)).await?.remove(0);
        let notes = start.notes.or(entry.video.and_then(|video| video.notes)).unwrap_or_default();
        Ok(Start { version: start.version.or(entry.version), notes: Some(notes), ..start })
    }

    pub async fn add(
        &self,
        mut parts: impl Stream<Item = Result<AddRequest, Status>> + Unpin,
    ) -> Result<Video, Status> {
        let first = parts.next().await.transpose()?;
        let Some(Part::Start(start)) = first.and_then(|request| request.part) else { return Err(out_of_order()) };
        let start = self.completed(start).await?;
        self.wait_for_quorum([&start.id].into_iter()).await?;
        let spool = Spool::fill(parts).await?;

        let stage = Stage::start("replicate");
        let (partition, start) = (Partition::of(&start.id).index(), &Mutex::new(start));
        let spool = &spool;
        let attempt = |placement: Arc<Placement>| async move {
            let send = |node, step: Step| {
                self.call(&placement, node, LONG_CALL, move |mut shard, fence| {
                    let parts = [Part::Start(lock(start).clone())].into_iter().chain(spool.parts());
                    let message = move |part: Part| ShardAddRequest {
                        fence: fence.clone(),
                        step: step.into(),
                        add: Some(part.into()),
                    };
                    let messages = futures::stream::iter(parts.map(message));
                    async move { shard.add(messages).await }.boxed()
                })
            };
            let holders = holders(&placement, partition)?;
            self.cluster.check_write_quorum(&placement, holders)?;
            let nodes = &holders.in_sync;
            let entry = send(&nodes[0], Step::Stamp).await?;
            lock(start).version = entry.version;
            try_join_all(nodes[1..].iter().map(|node| send(node, Step::Replicate)).collect::<Vec<_>>()).await?;
            self.hand_off(&placement, &holders.into(), std::slice::from_ref(&entry)).await?;
            Ok(entry.video.unwrap_or_default())
        };
        stage.end(self.retry_write(attempt).await)
    }

    /// Forgets videos or replaces their notes. Returns them as they were, in order of id.
    pub async fn amend(&self, amendments: Vec<Amendment>) -> Result<Vec<Video>, Status> {
        let mut pending: BTreeMap<String, Amendment> = amendments.into_iter().map(|it| (it.id.clone(), it)).collect();
        let unknown: Vec<String> = pending.values().filter(|it| it.version.is_none()).map(|it| it.id.clone()).collect();
        for entry in self.lookup(&unknown).await? {
            pending.entry(entry.id).and_modify(|amendment| amendment.version = entry.version);
        }
        self.wait_for_quorum(pending.keys()).await?;
        let progress = &Mutex::new(Amending { pending, before: BTreeMap::new() });
        let attempt = |placement: Arc<Placement>| async move {
            self.check_quorum(&placement, lock(progress).pending.keys())?;
            let groups = lock(progress).requests(&placement)?;
            // Each group runs to its end, so that a failure in one leaves no other half done.
            let calls: Vec<_> =
                groups.iter().map(|(targets, ids)| self.amend_on(&placement, targets, ids, progress)).collect();
            join_all(calls).await.into_iter().collect::<Result<(), _>>()
        };
        self.retry_write(attempt).await?;
        Ok(std::mem::take(&mut lock(progress).before).into_values().collect())
    }

    async fn amend_on(
        &self,
        placement: &Placement,
        targets: &Targets,
        ids: &[String],
        progress: &Mutex<Amending>,
    ) -> Result<(), Status> {
        let mut stamped = Vec::new();
        for (at, node) in targets.in_sync.iter().enumerate() {
            let step = if at == 0 { Step::Stamp } else { Step::Replicate }.into();
            let send = |mut shard: ShardClient, fence| {
                let request = AmendRequest {
                    fence,
                    step,
                    amendments: ids.iter().map(|id| lock(progress).pending[id].clone()).collect(),
                };
                async move { shard.amend(request).await }
            };
            for Entry { id, version, digest, video, .. } in
                self.call(placement, node, LONG_CALL, send).await?.entries.into_iter().filter(|_| at == 0)
            {
                stamped.push(Entry { id: id.clone(), version, digest, ..Default::default() });
                let mut progress = lock(progress);
                progress.before.extend(video.map(|video| (id.clone(), video)));
                progress.pending.entry(id).and_modify(|it| (it.version, it.digest) = (version, digest));
            }
        }
        self.hand_off(placement, targets, &stamped).await?;
        ids.iter().for_each(|id| _ = lock(progress).pending.remove(id));
        Ok(())
    }
}

struct Amending {
    /// What not every replica has yet, each with its latest version.
    pending: BTreeMap<String, Amendment>,
    before: BTreeMap<String, Video>,
}

impl Amending {
    /// The pending ids, in groups that have the same replicas and fit in one request.
    fn requests(&self, placement: &Placement) -> Result<Vec<(Targets, Vec<String>)>, Status> {
        let mut requests = Vec::new();
        for (targets, ids) in by_replicas(placement, self.pending.keys())? {
            let mut room = 0;
            for id in ids {
                let bytes = self.pending[&id].encoded_len();
                if bytes >= room {
                    requests.push((targets.clone(), Vec::new()));
                    room = MAX_MESSAGE_BYTES / 2;
                }
                room = room.saturating_sub(bytes);
                requests.last_mut().expect("one was begun").1.push(id);
            }
        }
        Ok(requests)
    }
}
