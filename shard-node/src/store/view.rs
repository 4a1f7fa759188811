//! Reading: the store at one moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use reeltrace_proto::{Codebook, Entry, ListRequest, PAGE_VIDEOS, PartitionState, ReplicaEntry, Video};
use reeltrace_signature::Partition;
use rocksdb::{DBIterator, DBPinnableSlice, Direction, IteratorMode, ReadOptions, Snapshot};

use super::schema::{FORMAT, Family, Key, VideoRecord};
use super::{Partitions, Standing, Store, lock};
use crate::error::{Result, ShardError, damaged};

pub fn missing() -> ShardError {
    damaged("a record is missing")
}

pub struct View<'a> {
    pub(super) store: &'a Store,
    pub(super) snapshot: Snapshot<'a>,
    /// As of the same moment.
    pub standing: Arc<Standing>,
}

impl Store {
    pub fn view(&self) -> View<'_> {
        let standing = lock(&self.standing);
        View { store: self, snapshot: self.db.snapshot(), standing: standing.clone() }
    }
}

/// A popular video can have thousands.
pub fn without_reviews(mut video: Video) -> Video {
    video.notes.iter_mut().for_each(|notes| notes.reviews = Vec::new());
    video
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|_| damaged("a record cannot be read"))
}

impl View<'_> {
    pub(super) fn bytes(&self, key: Key) -> Result<Option<DBPinnableSlice<'_>>> {
        Ok(self.snapshot.get_pinned_cf(self.store.family(key.family()), key.bytes())?)
    }

    pub(super) fn get<T: Message + Default>(&self, key: Key) -> Result<Option<T>> {
        self.bytes(key)?.map(|bytes| decode(&bytes)).transpose()
    }

    pub(super) fn must_get<T: Message + Default>(&self, key: Key) -> Result<T> {
        self.get(key)?.ok_or_else(missing)
    }

    /// The catalog's records of this key's kind, from this key on.
    pub(super) fn records_from<T: Message + Default>(&self, key: Key) -> impl Iterator<Item = Result<T>> {
        let start = key.bytes();
        let end = vec![start[0] + 1];
        self.records(start, end)
    }

    fn records<T: Message + Default>(&self, start: Vec<u8>, end: Vec<u8>) -> impl Iterator<Item = Result<T>> {
        self.scan_catalog(start, end).map(|pair| decode(&pair?.1))
    }

    fn scan_catalog(&self, start: Vec<u8>, end: Vec<u8>) -> DBIterator<'_> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(end);
        let mode = IteratorMode::From(&start, Direction::Forward);
        self.snapshot.iterator_cf_opt(self.store.family(Family::Catalog), options, mode)
    }

    pub fn codebook(&self) -> Result<Option<Codebook>> {
        self.get(Key::Codebook)
    }

    /// One scan, not 256 lookups: each lookup of a partition that was never written would read the next block, which
    /// can hold a video with tens of megabytes of verdicts.
    pub fn partitions(&self) -> Result<Vec<PartitionState>> {
        let mut states = vec![PartitionState::default(); Partition::all().count()];
        let start = Key::Partition(Partition(0)).bytes();
        for pair in self.scan_catalog(start.clone(), vec![start[0] + 1]) {
            let (key, value) = pair?;
            states[usize::from(*key.get(1).ok_or_else(missing)?)] = decode(&value)?;
        }
        Ok(states)
    }

    /// With its video. An id that was never written has version zero.
    pub fn entry(&self, id: &str) -> Result<Entry> {
        let stored = match self.store.format {
            FORMAT => self.get_replica_entry(ReplicaEntry::hash_id(id))?,
            _ => (&self.get::<Entry>(Key::Format3Entry(Partition::of(id), id))?.unwrap_or_default()).into(),
        };
        let video = if stored.is_tombstone() { None } else { self.video(id)?.map(|record| record.video) };
        let version = Some(stored.version.unwrap_or_default());
        Ok(Entry { id: id.to_owned(), version, digest: stored.digest, video, is_unsettled: false })
    }

    pub(super) fn get_replica_entry(&self, id_hash: Bytes) -> Result<ReplicaEntry> {
        Ok(self.get(Key::Entry(&id_hash))?.unwrap_or(ReplicaEntry { id_hash, ..Default::default() }))
    }

    /// A page of entries in order of hash.
    pub fn list_entries(&self, partition: Partition, after_id_hash: &[u8]) -> Result<Vec<ReplicaEntry>> {
        let start = if after_id_hash.is_empty() { vec![partition.0] } else { [after_id_hash, &[0]].concat() };
        let end = [&[partition.0][..], &[u8::MAX; ReplicaEntry::HASH_BYTES]].concat();
        self.records(Key::Entry(&start).bytes(), Key::Entry(&end).bytes()).take(PAGE_VIDEOS).collect()
    }

    pub fn video(&self, id: &str) -> Result<Option<VideoRecord>> {
        self.get(Key::Video(id))
    }

    pub fn video_by_number(&self, number: u64) -> Result<VideoRecord> {
        self.must_get(Key::Video(&self.must_get::<String>(Key::IdOf(number))?))
    }

    pub fn videos(&self, partitions: &Partitions, page: &ListRequest) -> Result<Vec<Video>> {
        let mut ids: BTreeSet<String> = page.ids.iter().cloned().collect();
        for clue in page.paths.iter().map(|path| super::digest::of_path(path)).chain(page.file_bytes.iter().copied()) {
            let [start, end] = [0, u64::MAX].map(|video| Key::Clue { clue, video }.bytes());
            self.records(start, end).try_for_each(|id| id.map(|id| _ = ids.insert(id)))?;
        }
        let next = format!("{}\0", page.after);
        let records: Box<dyn Iterator<Item = Result<VideoRecord>>> = if page.most_named() == 0 {
            Box::new(self.records_from(Key::Video(&next)))
        } else {
            Box::new(ids.split_off(&next).into_iter().filter_map(|id| self.video(&id).transpose()))
        };
        let is_wanted =
            |video: &Video| partitions.has(Partition::of(&video.id)) && page.filter.iter().all(|it| it.admits(video));
        let videos = records.map(|record| Ok(record?.video)).filter(|video| video.as_ref().map_or(true, is_wanted));
        videos
            .take(page.page_size())
            .map(|video| if page.with_reviews { video } else { video.map(without_reviews) })
            .collect()
    }

    /// Chunks of thumbnails, as far as the video goes, if it is still the one that was searched.
    pub fn thumbnails(&self, id: &str, digest: u64, chunks: impl Iterator<Item = u32>) -> Result<Vec<Bytes>> {
        let record = self.video(id)?.filter(|record| record.video.digest == digest);
        let video = record.ok_or_else(|| ShardError::Changed(id.to_owned()))?.number;
        let read = chunks.map_while(|chunk| self.bytes(Key::Thumbnails { video, chunk }).transpose());
        read.map(|bytes| Ok(Bytes::copy_from_slice(&bytes?))).collect()
    }
}
