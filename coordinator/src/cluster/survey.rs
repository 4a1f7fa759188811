//! A look at etcd and at every shard node.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use reeltrace_membership::Registry;
use reeltrace_proto::{Member, Placement, Role, ShardStatus, StatusRequest};
use tokio::sync::watch;
use tonic::Status;

use super::{Cluster, QUICK, within};

const INTERVAL: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub struct Survey {
    /// The last that could be read.
    pub registry: Registry,
    pub etcd_problem: Option<String>,
    /// False if etcd is out of reach, has lost its data, or was restored from a snapshot.
    pub is_etcd_current: bool,
    pub has_asked_shards: bool,
    /// Of every shard node that is running or that the placement names.
    pub shards: BTreeMap<String, Result<ShardStatus, Status>>,
}

impl Survey {
    pub fn member(&self, id: &str) -> Option<&Member> {
        self.registry.members.iter().find(|member| member.id == id)
    }

    pub fn members(&self, role: Role) -> impl Iterator<Item = &Member> {
        self.registry.members.iter().filter(move |member| member.role() == role)
    }

    /// Where a node runs, or else where it last did.
    pub fn address_of<'a>(&'a self, node: &str, placement: &'a Placement) -> Option<&'a String> {
        self.member(node).map(|member| &member.address).or(placement.addresses.get(node))
    }

    /// Of the codebook, if any shard node has one.
    pub fn fingerprint(&self) -> Option<&String> {
        self.shards.values().flatten().map(|status| &status.fingerprint).find(|it| !it.is_empty())
    }

    pub fn answer(&self, node: &str) -> Option<&ShardStatus> {
        self.shards.get(node)?.as_ref().ok()
    }

    /// Of a node that also can write.
    pub fn healthy(&self, node: &str) -> Option<&ShardStatus> {
        self.answer(node).filter(|status| status.problem.is_empty())
    }

    /// Resolves a shard node's id, or its address with or without the scheme. Nodes that were rebuilt share an address
    /// with their former selves, so `is_running` says which of those is meant.
    pub fn find_shard_node(&self, name: &str, placement: &Placement, is_running: bool) -> Result<&String, Status> {
        let name = name.trim_end_matches('/');
        let is_named = |id: &&String| {
            let address = self.address_of(id, placement).map_or("", String::as_str);
            *id == name || address == name || address.split_once("://").is_some_and(|(_, host)| host == name)
        };
        let id = self.shards.keys().filter(is_named).max_by_key(|id| self.answer(id).is_some() == is_running);
        id.ok_or_else(|| Status::not_found(format!("there is no shard node {name}; `reeltrace status` lists them")))
    }

    pub fn is_led_by(&self, id: &str) -> bool {
        self.etcd_problem.is_none() && self.registry.leader.as_deref() == Some(id)
    }
}

impl Cluster {
    pub fn last_survey(&self) -> Arc<Survey> {
        self.survey.borrow().clone()
    }

    pub fn surveys(&self) -> watch::Receiver<Arc<Survey>> {
        self.survey.subscribe()
    }

    pub async fn keep_surveying(&self, own_id: &str) -> Infallible {
        loop {
            let (survey, placement) = (self.survey().await, self.placement());
            survey.export_metrics(&placement, own_id);
            let addresses = || survey.registry.members.iter().map(|it| &it.address).chain(placement.addresses.values());
            self.peers.keep_only(|address| addresses().any(|known| known == address));
            self.survey.send_replace(survey.into());
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Reads etcd again. The shard nodes' answers stay as they were.
    pub async fn read_registry(&self) -> Survey {
        let mut survey = Survey::clone(&self.last_survey());
        let Some(etcd) = &self.etcd else { return survey };
        let known_epoch = self.placement().epoch;
        match etcd.registry().await {
            Ok(registry) => {
                survey.is_etcd_current = self.learn_from_etcd(registry.placement.as_ref(), known_epoch);
                (survey.registry, survey.etcd_problem) = (registry, None);
            }
            Err(status) => (survey.etcd_problem, survey.is_etcd_current) = (Some(status.message().to_owned()), false),
        }
        // At once, because asking the shard nodes can take seconds and needs their addresses.
        self.survey.send_if_modified(|known| {
            *known = Arc::new(Survey {
                shards: known.shards.clone(),
                has_asked_shards: known.has_asked_shards,
                ..survey.clone()
            });
            false
        });
        survey
    }

    pub async fn survey(&self) -> Survey {
        let mut survey = self.read_registry().await;
        let ask = |node: String| async move {
            let answer = self.examine(&node).await.inspect_err(|_| self.peers.suspect(&node));
            (node, answer)
        };
        survey.shards.clear();
        // A node can teach a newer placement, which names further nodes.
        loop {
            let running = survey.members(Role::ShardNode).map(|member| member.id.clone());
            let mut nodes: BTreeSet<String> = running.chain(self.placement().addresses.keys().cloned()).collect();
            nodes.retain(|node| !survey.shards.contains_key(node));
            if nodes.is_empty() {
                return Survey { has_asked_shards: true, ..survey };
            }
            survey.shards.extend(join_all(nodes.into_iter().map(ask)).await);
        }
    }

    /// Also brings the node's placement up to date, or ours.
    pub async fn examine(&self, node: &str) -> Result<ShardStatus, Status> {
        let limit = if self.etcd.is_some() { QUICK } else { Duration::MAX };
        let ask = async || {
            Ok::<_, Status>(within(limit, self.link_to(node)?.shard().status(StatusRequest {})).await?.into_inner())
        };
        let (mut status, placement) = (ask().await?, self.placement());
        if status.node != node {
            // Its name may lead elsewhere by now, which only a new connection finds out.
            let address = self.address_of(node)?;
            self.peers.keep_only(|other| other != address);
            return Err(Status::unavailable(format!("shard node {} has its address now", status.node)));
        }
        if status.incarnation.is_empty() {
            return Err(Status::unavailable("it runs an older version of reeltrace; upgrade it"));
        }
        if (status.epoch, &status.cluster) != (placement.epoch, &placement.cluster) {
            self.exchange(node).await?;
            status = ask().await?;
        }
        Ok(status)
    }
}
