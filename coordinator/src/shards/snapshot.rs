//! The whole archive as of one moment: every node holds its writes until all have taken their snapshots.

use std::sync::Arc;

use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use reeltrace_proto::{AddRequest, Placement, ShardClient, ShardListRequest};
use tokio::sync::oneshot;
use tonic::Status;

use super::read::all;
use super::{READ_PATIENCE, SHORT_CALL, Shards};

impl Shards {
    pub async fn snapshot(&self) -> Result<BoxStream<'static, Result<AddRequest, Status>>, Status> {
        let attempt = |placement: Arc<Placement>| async move {
            let (release, released) = oneshot::channel::<()>();
            let released = released.shared();
            let shares = self.assign(&placement, &all(), &[])?;
            let take = |(node, partitions): (&&str, &Vec<u32>)| {
                let (partitions, released, node, placement) =
                    (partitions.clone(), released.clone(), node.to_string(), &placement);
                async move {
                    let open = |mut shard: ShardClient, fence| {
                        let first = ShardListRequest { fence, partitions: partitions.clone(), page: None };
                        let second = released.clone().map(|_| ShardListRequest::default());
                        let messages = stream::iter([first]).chain(stream::once(second));
                        async move { shard.snapshot(messages).await }.boxed()
                    };
                    self.call(placement, &node, SHORT_CALL, open).await
                }
            };
            let snapshots = try_join_all(shares.iter().map(take).collect::<Vec<_>>()).await?;
            drop(release);
            Ok(stream::iter(snapshots).flatten().boxed())
        };
        self.retry(READ_PATIENCE, attempt).await.map_err(|status| self.explain_outage(status))
    }
}
