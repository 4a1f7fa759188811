//! Changing which videos the store holds.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;

use reeltrace_proto::{Amendment, Entry, Fence, PartitionState, ReplicaEntry, Step, Version, Video};
use reeltrace_signature::Partition;

use super::schema::{Family, Key, VideoRecord};
use super::view::{missing, without_reviews};
use super::{Batch, Segment, Store, View, digest, lock};
use crate::error::{Result, ShardError, bad_request};

/// On whose behalf a write is made.
#[derive(Clone, Default)]
pub struct Authority {
    pub fence: Option<Fence>,
    pub step: Step,
}

pub fn check_id(id: &str) -> Result<()> {
    reeltrace_proto::check_id(id).map_err(bad_request)
}

/// One change to the catalog, which touches an id at most once. Its maker holds the store's `order` until it is
/// committed.
pub struct Catalog<'a> {
    pub view: View<'a>,
    pub batch: Batch<'a>,
    partitions: BTreeMap<Partition, PartitionState>,
    /// Loaded by the first removal.
    segments: Option<Vec<Segment>>,
}

impl<'a> Catalog<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        Ok(Self { view: store.view(), batch: Batch::new(store)?, partitions: BTreeMap::new(), segments: None })
    }

    fn get_state(&mut self, partition: Partition) -> Result<&mut PartitionState> {
        Ok(match self.partitions.entry(partition) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(slot) => slot.insert(self.view.get(Key::Partition(partition))?.unwrap_or_default()),
        })
    }

    /// Returns the id's entry as it is, and the version that a write of `wish` gets, unless that changes nothing.
    pub fn admit(&mut self, authority: &Authority, wish: &Entry) -> Result<(Entry, Option<Version>)> {
        let partition = Partition::of(&wish.id);
        self.view.standing.check_write(authority, partition, wish.version)?;
        let old = self.view.entry(&wish.id)?;
        let order = Version::rank(old.version).cmp(&Version::rank(wish.version.or(old.version)));
        let is_repeat = old.digest == wish.digest;
        let version = match authority.step {
            Step::Merge => {
                wish.version.filter(|_| ReplicaEntry::from(wish).get_rank() > ReplicaEntry::from(&old).get_rank())
            }
            Step::Replicate => wish.version.filter(|_| order.is_lt()),
            Step::Stamp if order.is_gt() && !is_repeat => return Err(ShardError::Changed(wish.id.clone())),
            Step::Stamp => {
                let (latest_epoch, sequence) = Version::rank(self.get_state(partition)?.latest);
                let epoch = self.view.standing.epoch_of(partition).max(latest_epoch);
                // A repeat keeps its version, with two exceptions. A repeated forget must outrank an add that is
                // delayed, and a repeat in a later epoch must outrank a failed write on a replica that was dropped.
                let is_unchanged = is_repeat
                    && (order.is_gt() || (order.is_eq() && wish.digest != 0))
                    && Version::rank(old.version).0 == epoch;
                (!is_unchanged).then_some(Version { epoch, sequence: sequence + 1 })
            }
        };
        Ok((old, version))
    }

    /// Puts an entry in the place of the id's last, and removes any other video that was there. An entry without a
    /// version erases the id, tombstone included.
    pub fn replace(&mut self, old: &ReplicaEntry, new: &ReplicaEntry, record: Option<&VideoRecord>) -> Result<()> {
        if !old.is_tombstone() {
            let before = self.view.video(&old.id)?.ok_or_else(missing)?;
            self.unlist(&before)?;
            if record.is_none_or(|record| record.number != before.number) {
                self.remove(&before)?;
            }
            if record.is_none() {
                self.batch.put(Key::Unpurged(before.number), &before.number);
            }
        }
        match Version::rank(new.version) {
            (0, 0) => self.batch.delete(Key::Entry(&new.id_hash)),
            _ => self.batch.put(Key::Entry(&new.id_hash), new),
        }
        let state = self.get_state(Partition(new.id_hash[0]))?;
        state.digest = state.digest.wrapping_sub(digest::of_entry(old)).wrapping_add(digest::of_entry(new));
        state.latest = std::cmp::max_by_key(state.latest, new.version, |&version| Version::rank(version));
        if let Some(record) = record {
            state.videos += 1;
            state.duration_ms += u64::from(record.video.duration_ms());
            state.postings += record.video.postings;
            self.batch.put(Key::Video(&new.id), record);
            record.keys_of_id().into_iter().for_each(|key| self.batch.put(key, &new.id));
        }
        Ok(())
    }

    fn unlist(&mut self, record: &VideoRecord) -> Result<()> {
        for key in record.keys_of_id().into_iter().chain([Key::Video(&record.video.id)]) {
            self.batch.delete(key);
        }
        let state = self.get_state(Partition::of(&record.video.id))?;
        state.videos -= 1;
        state.duration_ms -= u64::from(record.video.duration_ms());
        state.postings -= record.video.postings;
        Ok(())
    }

    /// The video's postings are only marked as dead. They go when their segments are rewritten.
    fn remove(&mut self, record: &VideoRecord) -> Result<()> {
        self.batch.delete_under(Family::Videos, record.number);
        let segments = self.segments.take().map_or_else(|| self.view.segments(), Ok)?;
        for Segment { state, table } in self.segments.insert(segments) {
            let pieces = &table.pieces[table.pieces_of(Partition::of(&record.video.id).0.into(), record.number)];
            if !pieces.is_empty() {
                state.bury(pieces);
                self.batch.put(Key::Segment(state.number), state);
            }
        }
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.partitions.iter().for_each(|(&partition, state)| self.batch.put(Key::Partition(partition), state));
        self.batch.commit()
    }
}

impl Store {
    /// Returns each id's new entry, with the video as it was.
    pub fn amend(&self, authority: &Authority, amendments: Vec<Amendment>) -> Result<Vec<Entry>> {
        let _order = lock(&self.order);
        let mut catalog = Catalog::new(self)?;
        let mut entries = Vec::new();
        let amendments: BTreeMap<_, _> = amendments.into_iter().map(|it| (it.id.clone(), it)).collect();
        for Amendment { id, version, notes, digest } in amendments.into_values() {
            check_id(&id)?;
            notes.as_ref().map_or(Ok(()), |notes| notes.check()).map_err(bad_request)?;
            let with_notes =
                |record: VideoRecord| VideoRecord { video: Video { notes: notes.clone(), ..record.video }, ..record };
            let mut record = catalog.view.video(&id)?.filter(|_| notes.is_some()).map(with_notes);
            let wish = Entry {
                id,
                version,
                digest: record.as_ref().map_or(0, |it| digest::of_video(&it.video)),
                ..Default::default()
            };
            let (old, version) = catalog.admit(authority, &wish)?;
            // A failed write has left this replica with another video than the primary. The leader will mend that.
            if version.is_some() && authority.step == Step::Replicate && wish.digest != digest {
                return Err(ShardError::Misplaced);
            }
            if notes.is_some() && record.is_none() && authority.step == Step::Stamp {
                return Err(ShardError::Changed(wish.id));
            }
            let new = Entry { version: version.or(old.version), ..wish };
            if version.is_some() {
                record.iter_mut().for_each(|record| record.video.version = version);
                catalog.replace(&(&old).into(), &(&new).into(), record.as_ref())?;
            }
            entries.push(Entry { video: old.video.map(without_reviews), ..new });
        }
        catalog.commit().map(|()| entries)
    }
}
