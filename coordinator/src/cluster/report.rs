//! What a survey means: for `status`, for `/readyz` and for Prometheus.

use std::sync::LazyLock;

use prometheus::IntGaugeVec;
use reeltrace_node::metrics::{gauges, set_gauge};
use reeltrace_proto::*;
use tonic::Status;

use super::{Cluster, Survey};

static PARTITION_COUNTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("reeltrace_partitions", "Partitions that are missing, degraded or moving.", &["state"]));
static NODE_COUNTS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauges("reeltrace_nodes", "The cluster's nodes, as this coordinator sees them.", &["kind", "state"])
});

impl Cluster {
    /// From a new survey.
    pub async fn get_status(&self) -> Result<IndexStatus, Status> {
        let (survey, placement) = (self.survey().await, self.placement());
        let mut status = survey.report(&placement);
        if self.etcd.is_none() {
            survey.shards.into_values().try_for_each(|answer| answer.map(drop))?;
            status.cluster = None;
        }
        if let Some(cluster) = status.cluster.as_mut().filter(|cluster| cluster.problem.is_empty())
            && let Err(refusal) =
                placement.partitions.iter().try_for_each(|holders| self.check_write_quorum(&placement, holders))
        {
            cluster.problem = refusal.message().to_owned();
        }
        Ok(status)
    }
}

impl Survey {
    pub fn report(&self, placement: &Placement) -> IndexStatus {
        let answers = || self.shards.values().flatten();
        let mut status = IndexStatus {
            fingerprint: self.fingerprint().cloned().unwrap_or_default(),
            disk_bytes: answers().map(|it| it.disk_bytes).sum(),
            shards: answers().count() as u32,
            worker_slots: self.members(Role::ExtractorWorker).map(|worker| worker.slots).sum(),
            ..Default::default()
        };
        let mut cluster = ClusterStatus {
            epoch: placement.epoch,
            replicas: placement.replicas,
            missing: self.count_unsearchable(placement),
            problem: self.check_searchable(placement).err().unwrap_or_default(),
            removed_node_count: placement.removed_node_count,
            is_etcd_up: self.etcd_problem.is_none(),
            nodes: self.nodes(placement),
            ..Default::default()
        };
        for (partition, holders) in placement.partitions.iter().enumerate() {
            let copies = self.list_serving_states(placement, partition);
            let Some(state) = copies.first() else { continue };
            status.videos += state.videos;
            status.duration_ms += state.duration_ms;
            status.postings += state.postings;
            cluster.degraded += u32::from(copies.len() < placement.replicas as usize);
            let is_arriving = holders.wanted.iter().any(|it| !holders.has_in_sync(it) && self.healthy(it).is_some());
            let is_leaving = holders.in_sync.len() > holders.wanted.len()
                || holders.list_nodes().any(|node| self.registry.draining.contains(node))
                || self.list_surplus_nodes(placement, partition).next().is_some();
            cluster.moving += u32::from(is_arriving || is_leaving || !holders.unverified.is_empty());
        }
        IndexStatus { cluster: Some(cluster), ..status }
    }

    fn nodes(&self, placement: &Placement) -> Vec<NodeStatus> {
        let plain = |member: &Member| {
            let state =
                if self.registry.leader.as_ref() == Some(&member.id) { NodeState::Leading } else { NodeState::Up };
            NodeStatus { member: Some(member.clone()), state: state.into(), ..Default::default() }
        };
        let shards = self.shards.keys().map(|id| self.shard_node(id, placement));
        self.members(Role::Coordinator)
            .map(plain)
            .chain(shards)
            .chain(self.members(Role::ExtractorWorker).map(plain))
            .collect()
    }

    pub fn shard_node(&self, id: &str, placement: &Placement) -> NodeStatus {
        let count =
            |holds: fn(&Holders, &str) -> bool| placement.partitions.iter().filter(|it| holds(it, id)).count() as u32;
        let (partitions, wanted_partitions) = (count(Holders::has_in_sync), count(Holders::wants));
        let (state, problem) = match &self.shards[id] {
            Err(status) => (NodeState::Down, status.message()),
            Ok(status) if !status.problem.is_empty() => (NodeState::Failing, &*status.problem),
            Ok(_) if !self.registry.draining.contains(id) => (NodeState::Up, ""),
            Ok(_) if partitions + wanted_partitions > 0 => (NodeState::Draining, ""),
            Ok(_) => (NodeState::Drained, ""),
        };
        let absent = || Member {
            id: id.to_owned(),
            role: Role::ShardNode.into(),
            address: placement.addresses.get(id).cloned().unwrap_or_default(),
            slots: 0,
        };
        NodeStatus {
            member: Some(self.member(id).cloned().unwrap_or_else(absent)),
            state: state.into(),
            problem: problem.to_owned(),
            partitions,
            wanted_partitions,
            videos: self.answer(id).iter().flat_map(|it| &it.partitions).map(|it| it.videos).sum(),
            disk_bytes: self.answer(id).map_or(0, |it| it.disk_bytes),
        }
    }

    pub fn export_metrics(&self, placement: &Placement, own_id: &str) {
        let status = self.report(placement);
        let cluster = status.cluster.unwrap_or_default();
        for (state, count) in [("missing", cluster.missing), ("degraded", cluster.degraded), ("moving", cluster.moving)]
        {
            PARTITION_COUNTS.with_label_values(&[state]).set(count.into());
        }
        for role in [Role::Coordinator, Role::ShardNode, Role::ExtractorWorker] {
            for state in (1..).map_while(|number| NodeState::try_from(number).ok()) {
                let is_such =
                    |it: &&NodeStatus| it.state() == state && it.member.as_ref().map(Member::role) == Some(role);
                let count = cluster.nodes.iter().filter(is_such).count();
                NODE_COUNTS.with_label_values(&[role.name(), state.name()]).set(count as i64);
            }
        }
        set_gauge("reeltrace_archive_videos", "Videos in the partitions that answer.", status.videos);
        set_gauge("reeltrace_archive_seconds", "Their length.", status.duration_ms / 1000);
        set_gauge("reeltrace_placement_epoch", "Rises with every change of the placement.", cluster.epoch);
        set_gauge("reeltrace_replicas", "How many copies of each partition are asked for.", cluster.replicas.into());
        set_gauge("reeltrace_etcd_up", "1 if this coordinator reaches etcd.", cluster.is_etcd_up.into());
        set_gauge(
            "reeltrace_leader",
            "1 if this coordinator is the one that moves data.",
            self.is_led_by(own_id).into(),
        );
    }
}
