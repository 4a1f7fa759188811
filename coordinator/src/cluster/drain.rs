//! Marks a shard node as one that should hold nothing. The leader does the rest.

use reeltrace_proto::NodeStatus;
use tonic::Status;

use super::Cluster;

impl Cluster {
    /// `name` is the node's id, or its address with or without the scheme.
    pub async fn drain(&self, name: &str, undo: bool) -> Result<NodeStatus, Status> {
        let etcd =
            self.etcd.as_ref().ok_or_else(|| Status::failed_precondition("only a cluster has nodes to drain"))?;
        let (survey, placement) = (self.survey().await, self.placement());
        let id = survey.find_shard_node(name, &placement, true)?;
        let can_take = |other: &String| {
            other != id && survey.healthy(other).is_some() && !survey.registry.draining.contains(other)
        };
        if !undo && !survey.shards.keys().any(can_take) {
            return Err(Status::failed_precondition(format!(
                "no other shard node could take the data of {name}; start one first"
            )));
        }
        etcd.set_draining(id, !undo).await?;
        Ok(survey.shard_node(id, &placement))
    }
}
