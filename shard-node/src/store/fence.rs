//! What the placement lets this store do. A coordinator may be frozen for any time, so each request says which
//! placement it went by, and is refused if that no longer holds.

use std::sync::Arc;

use reeltrace_proto::{AdoptRequest, Fence, Holders, Placement, Step, Version};
use reeltrace_signature::{PARTITIONS, Partition};

use super::schema::{Key, VerifiedEpochs};
use super::{Authority, Batch, Partitions, Store, View, lock};
use crate::error::{Result, ShardError, require};

/// Who the store is, and the newest placement that it was shown. Both are empty for an index in one process.
#[derive(Clone, Default)]
pub struct Standing {
    pub node: String,
    /// New at each open. The disk may have been replaced by an older copy since the last one, so the store serves
    /// nothing until a placement names this incarnation.
    pub incarnation: String,
    pub placement: Placement,
    pub verified: VerifiedEpochs,
}

/// What a request wants to do with a partition.
#[derive(Clone, Copy)]
pub enum Use {
    /// Any placement in which the node is in sync will do.
    Read,
    /// To be compared with the other replicas that the caller knows of, so there must be no more.
    Compare,
    /// To read for a merge with another replica, which any node may take part in.
    Merge,
    Write(Step),
    Drop,
}

impl Standing {
    fn holders(&self, partition: Partition) -> Option<&Holders> {
        self.placement.partitions.get(partition.index())
    }

    pub fn epoch_of(&self, partition: Partition) -> u64 {
        self.holders(partition).map_or(0, |holders| holders.epoch)
    }

    /// Whether searches for a partition come here as a rule.
    pub fn is_searched(&self, partition: Partition) -> bool {
        self.holders(partition).is_none_or(|holders| holders.wanted.first() == Some(&self.node))
    }

    /// Whether the placement was made for this run of the node.
    pub fn is_placement_current(&self) -> bool {
        self.placement.has_incarnation(&self.node, &self.incarnation)
    }

    pub fn get_verified_epoch(&self, partition: Partition) -> u64 {
        self.verified.epochs.get(partition.index()).copied().unwrap_or(0)
    }

    fn with_placement(&self, placement: Placement) -> Self {
        let next = Self { placement, ..self.clone() };
        let get_epoch = |partition| {
            let is_verified = next.holders(partition).is_some_and(|holders| holders.has_verified(&next.node));
            if is_verified && next.is_placement_current() {
                next.placement.epoch
            } else {
                self.get_verified_epoch(partition)
            }
        };
        Self { verified: VerifiedEpochs { epochs: Partition::all().map(get_epoch).collect() }, ..next }
    }

    fn check_node(&self, node: &str) -> Result<()> {
        let name = |id: &str| if id.is_empty() { "an index of its own".to_owned() } else { format!("shard node {id}") };
        (node == self.node)
            .then_some(())
            .ok_or_else(|| ShardError::Mistaken { ours: name(&self.node), theirs: name(node) })
    }

    pub fn check(&self, fence: &Option<Fence>, partition: Partition, wish: Use) -> Result<()> {
        let (node, epoch) = fence.as_ref().map_or(("", 0), |fence| (&fence.node, fence.epoch));
        self.check_node(node)?;
        if node.is_empty() {
            return Ok(());
        }
        let is_known = epoch <= self.placement.epoch && self.is_placement_current();
        let holders = self.holders(partition).filter(|_| is_known).ok_or(ShardError::Misplaced)?;
        let (is_verified, is_unchanged) = (holders.has_verified(node), holders.epoch <= epoch);
        let is_writable = is_verified && is_unchanged && !holders.is_frozen;
        let is_allowed = match wish {
            Use::Read => is_verified,
            Use::Compare => is_verified && is_unchanged,
            Use::Write(Step::Stamp) => is_writable && holders.in_sync[0] == node,
            Use::Write(Step::Replicate) => is_writable,
            // A merge only ever replaces an entry with a later one, so it is safe at any time.
            Use::Merge | Use::Write(Step::Merge) => true,
            Use::Drop => is_unchanged && holders.is_surplus(node),
        };
        is_allowed.then_some(()).ok_or(ShardError::Misplaced)
    }

    /// A merge of a `version` from before the partition's reset is refused: its video may have been forgotten since.
    pub fn check_write(&self, authority: &Authority, partition: Partition, version: Option<Version>) -> Result<()> {
        self.check(&authority.fence, partition, Use::Write(authority.step))?;
        let reset_epoch = self.holders(partition).map_or(0, |holders| holders.reset_epoch);
        let is_obsolete = authority.step == Step::Merge && Version::rank(version).0 < reset_epoch;
        if is_obsolete { Err(ShardError::Misplaced) } else { Ok(()) }
    }
}

impl View<'_> {
    pub fn check(
        &self,
        fence: &Option<Fence>,
        partitions: impl IntoIterator<Item = Partition>,
        wish: Use,
    ) -> Result<()> {
        partitions.into_iter().try_for_each(|partition| self.standing.check(fence, partition, wish))
    }
}

impl Store {
    pub fn standing(&self) -> Arc<Standing> {
        lock(&self.standing).clone()
    }

    /// Makes this the store of the shard node with this id. Under a new id, it is in sync for nothing.
    pub fn enlist(&self, node: String) -> Result<()> {
        let _order = lock(&self.order);
        self.stand(Standing { node, verified: VerifiedEpochs::default(), ..Standing::clone(&self.standing()) })
    }

    /// Returns the newer of the two placements. No write by an older one is committed after this.
    pub fn adopt(&self, AdoptRequest { node, placement }: AdoptRequest) -> Result<Placement> {
        let placement = placement.unwrap_or_default();
        let is_news = |known: &Standing| {
            known.check_node(&node)?;
            let [ours, theirs] = [&known.placement, &placement].map(|it| format!("a node of cluster {}", it.cluster));
            match (known.placement.epoch, placement.epoch) {
                (1.., 1..) if ours != theirs => Err(ShardError::Mistaken { ours, theirs }),
                (ours, theirs) => Ok(theirs > ours),
            }
        };
        // Most calls bring nothing new, and need not wait for the writes in hand.
        if is_news(&self.standing())? {
            let partitions = &placement.partitions;
            let is_sound =
                partitions.len() == PARTITIONS as usize && partitions.iter().all(|it| !it.in_sync.is_empty());
            require(is_sound && !node.is_empty(), "the placement is malformed")?;
            let _order = lock(&self.order);
            let known = self.standing();
            if is_news(&known)? {
                let is_reset = |&number: &u32| {
                    let known_reset_epoch =
                        known.holders(Partition(number as u8)).map_or(0, |holders| holders.reset_epoch);
                    placement.partitions[number as usize].reset_epoch > known_reset_epoch
                };
                self.quarantine_partitions(&Partitions::new(&Vec::from_iter((0..PARTITIONS).filter(is_reset)))?)?;
                self.stand(known.with_placement(placement))?;
            }
        }
        Ok(self.standing().placement.clone())
    }

    fn stand(&self, standing: Standing) -> Result<()> {
        let mut batch = Batch::new(self)?;
        batch.put(Key::Node, &standing.node);
        batch.put(Key::Placement, &standing.placement);
        batch.put(Key::VerifiedEpochs, &standing.verified);
        let stored = batch.commit();
        // A node with a full disk can still be searched. It takes no writes, and is not copied from, until it reopens.
        *lock(&self.standing) = standing.into();
        stored
    }
}
