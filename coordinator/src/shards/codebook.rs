//! The codebook lives on the shard nodes. etcd holds only its fingerprint, which settles who was first.

use futures::FutureExt;
use futures::future::join_all;
use reeltrace_proto::*;
use reeltrace_signature::{FormatError, OpenCodebook, check_fingerprint};
use tonic::Status;

use super::read::{LOOKUPS, all};
use super::{SHORT_CALL, Shards, WRITE_PATIENCE};
use crate::cluster::within;

impl Shards {
    /// The fingerprint, and a node that has the codebook. A node that holds any video has it.
    async fn codebook_holder(&self) -> Result<Option<ShardStatus>, Status> {
        let ask = |mut shard: ShardClient, fence, partitions| {
            let get_status = async move {
                let status = shard.status(StatusRequest {}).await?;
                if status.get_ref().fingerprint.is_empty() {
                    // A status is not fenced, and a node on an older disk must not report the archive as empty.
                    let page = Some(ListRequest { limit: 1, ..Default::default() });
                    shard.list(ShardListRequest { fence, partitions, page }).await?;
                }
                Ok(status)
            };
            get_status.boxed()
        };
        Ok(self.read(&all(), &LOOKUPS, &ask).await?.into_iter().find(|status| !status.fingerprint.is_empty()))
    }

    pub async fn fingerprint(&self) -> Result<Option<String>, Status> {
        Ok(self.codebook_holder().await?.map(|status| status.fingerprint))
    }

    pub async fn codebook(&self) -> Result<Option<Codebook>, Status> {
        let attempt = |placement: std::sync::Arc<Placement>| async move {
            let Some(holder) = self.codebook_holder().await? else { return Ok(None) };
            let ask = |mut shard: ShardClient, _| async move { shard.get_codebook(GetCodebookRequest {}).await };
            Ok(self.call(&placement, &holder.node, SHORT_CALL, ask).await?.codebook)
        };
        self.retry(super::READ_PATIENCE, attempt).await
    }

    pub async fn set_codebook(&self, codebook: &Codebook) -> Result<(), Status> {
        let theirs = OpenCodebook::new(codebook).map_err(|error| Status::invalid_argument(error.to_string()))?;
        let refused = |other: FormatError| Status::failed_precondition(other.to_string());
        if let Some(ours) = self.codebook().await? {
            return OpenCodebook::new(&ours).and_then(|ours| ours.check_same(&theirs)).map_err(refused);
        }
        if let Some(etcd) = &self.cluster.etcd {
            check_fingerprint(&etcd.fix_fingerprint(&theirs.fingerprint).await?, &theirs.fingerprint)
                .map_err(refused)?;
        }
        let attempt = |placement: std::sync::Arc<Placement>| async move {
            let give = |mut shard: ShardClient, _| async move { shard.set_codebook(codebook.clone()).await };
            // In turn, so that the first node settles what the fingerprint leaves open.
            for node in placement.nodes_in_sync() {
                self.call(&placement, node, SHORT_CALL, give).await?;
            }
            Ok(())
        };
        self.retry(WRITE_PATIENCE, attempt).await
    }

    /// Gives the codebook to a node that joined too late for it. Returns whether any other node had it.
    pub async fn share_codebook(&self, node: &str) -> Result<bool, Status> {
        let placement = self.cluster.placement();
        let others = placement.addresses.keys().filter(|other| *other != node);
        let statuses = join_all(others.map(|other| self.cluster.examine(other))).await;
        let Some(holder) = statuses.into_iter().flatten().find(|status| !status.fingerprint.is_empty()) else {
            return Ok(false);
        };
        let (mut source, mut target) = (self.client(&holder.node)?, self.client(node)?);
        let codebook = within(SHORT_CALL, source.get_codebook(GetCodebookRequest {})).await?.into_inner().codebook;
        within(SHORT_CALL, target.set_codebook(codebook.unwrap_or_default())).await.map(|_| true)
    }
}
