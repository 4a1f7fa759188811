//! Forgetting and annotating. Each attempt names the versions that it saw, so one that is held up does no harm later.

use anyhow::Result;
use reeltrace_proto::forget_request::Removal;
use reeltrace_proto::{AnnotateRequest, Annotation, CoordinatorClient, Entry, ForgetRequest, PAGE_VIDEOS, Video};

use super::{Index, lookup};

impl Index {
    pub async fn forget(&self, ids: &[String]) -> Result<()> {
        for page in ids.chunks(PAGE_VIDEOS) {
            let attempt = async |mut client: CoordinatorClient| {
                let entries = lookup(client.clone(), page).await?;
                let removals =
                    entries.into_iter().map(|entry| Removal { id: entry.id, version: entry.version }).collect();
                Ok(client.forget(ForgetRequest { removals }).await?)
            };
            self.call(attempt).await?;
        }
        Ok(())
    }

    /// Fails if the video was written since the entry was read.
    pub async fn forget_as_seen(&self, entry: Entry) -> Result<()> {
        let request = ForgetRequest { removals: vec![Removal { id: entry.id, version: entry.version }] };
        self.call(async |mut client| Ok(client.forget(request.clone()).await.map(drop)?)).await
    }

    pub async fn annotate(&self, annotations: &[Annotation]) -> Result<Vec<Video>> {
        let mut videos = Vec::new();
        for page in annotations.chunks(PAGE_VIDEOS) {
            let attempt = async |mut client: CoordinatorClient| {
                let entries = lookup(client.clone(), &Vec::from_iter(page.iter().map(|it| it.id.clone()))).await?;
                let annotations = page
                    .iter()
                    .zip(entries)
                    .map(|(it, entry)| Annotation { version: entry.version, ..it.clone() })
                    .collect();
                Ok(client.annotate(AnnotateRequest { annotations }).await?.into_inner().videos)
            };
            videos.extend(self.call(attempt).await?);
        }
        Ok(videos)
    }
}
