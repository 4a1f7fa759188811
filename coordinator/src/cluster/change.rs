//! Publishes a new placement, by compare-and-swap in etcd.

use std::sync::Arc;
use std::time::SystemTime;

use reeltrace_proto::{Holders, Placement};
use tonic::Status;

use super::Cluster;

/// On whose authority a placement is changed.
#[derive(Clone, Copy)]
pub enum Publisher<'a> {
    /// The coordinator with this id, as long as it leads.
    Leader(&'a str),
    /// Any coordinator, for one of its options.
    Coordinator,
    /// An operator who declares nodes lost, so they are not waited for.
    Operator,
}

impl Cluster {
    /// Publishes an edit of the newest placement under a new epoch, unless etcd has the result already.
    pub async fn change_placement(
        &self,
        publisher: Publisher<'_>,
        edit: impl FnOnce(&mut Placement) -> Result<(), Status>,
    ) -> Result<Arc<Placement>, Status> {
        let etcd = self.etcd.as_ref().ok_or_else(|| Status::failed_precondition("only a cluster has a placement"))?;
        let _guard = self.change_lock.lock().await;
        let known_epoch = self.placement().epoch;
        let registry = etcd.registry().await?;
        let is_etcd_current = self.learn_from_etcd(registry.placement.as_ref(), known_epoch);
        let old = self.placement();
        if !is_etcd_current && known_epoch > 0 && !matches!(publisher, Publisher::Operator) {
            // What the shard nodes hold is the truth then, once all who matter agree on it.
            self.confirm_by_replicas().await?;
        }
        let mut new = Placement::clone(&old);
        edit(&mut new)?;
        if registry.placement.as_ref() == Some(&new) || new.partitions.is_empty() {
            return Ok(old);
        }
        if new.cluster.is_empty() {
            (new.cluster, new.cluster_name) = (reeltrace_node::random_id(), etcd.cluster_name.clone());
        }
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        new.epoch = unix_ms.max(old.epoch + 1);
        // A node that restarted on an older disk must not give out the versions of its last run again.
        let has_restarted = |node: &String| new.incarnations.get(node) != old.incarnations.get(node);
        let is_changed = |(index, holders): &(usize, &mut Holders)| {
            old.partitions.get(*index) != Some(holders) || holders.in_sync.iter().any(has_restarted)
        };
        let mut changed_count = 0;
        for (_, holders) in new.partitions.iter_mut().enumerate().filter(is_changed) {
            (holders.epoch, changed_count) = (new.epoch, changed_count + 1);
        }
        let leader = if let Publisher::Leader(id) = publisher { Some(id) } else { None };
        etcd.publish(leader, &registry, &new).await?;
        tracing::info!(epoch = new.epoch, partitions = changed_count, "changed the placement");
        self.learn(new.clone(), true);
        Ok(new.into())
    }
}
