//! Declares shard nodes lost for good, so that the others serve without them.

use reeltrace_proto::{Placement, RemoveNodesRequest, RemoveNodesResponse};
use tonic::Status;

use super::{Cluster, Publisher, Survey};

impl Cluster {
    pub async fn remove_nodes(&self, request: &RemoveNodesRequest) -> Result<RemoveNodesResponse, Status> {
        let etcd =
            self.etcd.as_ref().ok_or_else(|| Status::failed_precondition("only a cluster has nodes to remove"))?;
        let (survey, placement) = (self.survey().await, self.placement());
        survey.etcd_problem.clone().map_or(Ok(()), |problem| Err(Status::unavailable(problem)))?;
        let resolve = |name: &String| match survey.find_shard_node(name, &placement, false)? {
            id if survey.answer(id).is_some() => Err(Status::failed_precondition(format!(
                "shard node {name} is running; `reeltrace drain` moves its data to the others without loss"
            ))),
            id => Ok(id.clone()),
        };
        let mut node_ids = request.nodes.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        node_ids.sort();
        node_ids.dedup();
        if node_ids.is_empty() {
            return Err(Status::invalid_argument("nodes is empty; name at least one shard node"));
        }
        let mut response = remove_from_placement(&mut Placement::clone(&placement), &node_ids, &survey)?;
        if !request.is_confirmed {
            return Ok(response);
        }
        let edit = |next: &mut Placement| {
            response = remove_from_placement(next, &node_ids, &survey)?;
            let (lost, confirmed) = (response.lost_partitions, request.max_lost_partitions);
            let message = || format!("{lost} partitions would be lost now, and max_lost_partitions is {confirmed}");
            if lost > confirmed { Err(Status::failed_precondition(message())) } else { Ok(()) }
        };
        self.change_placement(Publisher::Operator, edit).await?;
        tracing::warn!(nodes = node_ids.join(" "), lost_partitions = response.lost_partitions, "removed shard nodes");
        for id in &node_ids {
            // A mark that stays only keeps the node empty, should it return.
            let _ = etcd.set_draining(id, false).await;
        }
        Ok(response)
    }
}

fn remove_from_placement(
    placement: &mut Placement,
    node_ids: &[String],
    survey: &Survey,
) -> Result<RemoveNodesResponse, Status> {
    let no_survivor = || Status::failed_precondition("no other shard node is running; start one first");
    let survivor = survey.shards.keys().find(|node| survey.healthy(node).is_some()).ok_or_else(no_survivor)?;
    let mut response = RemoveNodesResponse { node_ids: node_ids.to_vec(), ..Default::default() };
    for (partition, holders) in placement.partitions.iter_mut().enumerate() {
        node_ids.iter().for_each(|node| holders.remove_node(node));
        if holders.in_sync.is_empty() {
            response.lost_partitions += 1;
            // Their entries are merged before the partition serves again.
            holders.in_sync =
                std::mem::take(&mut holders.witnesses).into_keys().chain(holders.handoff.drain(..)).collect();
            response.outdated_partitions += u32::from(!holders.in_sync.is_empty());
            if holders.in_sync.is_empty() {
                (holders.in_sync, holders.reset_epoch) = (vec![survivor.clone()], placement.epoch + 1);
            }
            holders.unverified = holders.in_sync.clone();
        } else {
            match holders.in_sync.iter().find_map(|node| survey.answer(node)?.partitions.get(partition)) {
                Some(state) => response.remaining_videos += state.videos,
                None => response.unreachable_partitions += 1,
            }
        }
        if holders.wanted.is_empty() {
            holders.wanted = vec![holders.in_sync[0].clone()];
        }
    }
    placement.addresses.retain(|node, _| !node_ids.contains(node));
    placement.addresses.extend(survey.member(survivor).map(|member| (survivor.clone(), member.address.clone())));
    placement.incarnations.retain(|node, _| !node_ids.contains(node));
    placement.removed_node_count += node_ids.len() as u32;
    Ok(response)
}
