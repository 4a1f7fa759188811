//! Changing what users say about videos.

use std::collections::BTreeSet;
use std::time::SystemTime;

use futures::{Stream, StreamExt};
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::{AddRequest, Amendment, Annotation, Decision, Review, Video};
use tonic::{Code, Status};

use crate::shards::{Shards, not_there};

/// Notes are read, changed and written, which is repeated if someone else was faster.
const MOST_ATTEMPTS: usize = 20;

pub async fn annotate(shards: &Shards, annotations: &[Annotation]) -> Result<Vec<Video>, Status> {
    let ids: Vec<String> = annotations.iter().map(|annotation| annotation.id.clone()).collect();
    if ids.iter().collect::<BTreeSet<_>>().len() < ids.len() {
        return Err(Status::invalid_argument("a request may name a video only once"));
    }
    let mut attempts = 1;
    loop {
        let (mut videos, mut amendments) = (Vec::new(), Vec::new());
        for (annotation, entry) in annotations.iter().zip(shards.lookup(&ids).await?) {
            let mut video = entry.video.ok_or_else(|| not_there(&annotation.id))?;
            video.check_unmatched(&annotation.add_unmatched).map_err(|cause| invalid_notes(&entry.id, &cause))?;
            apply(annotation, &mut video);
            video.notes().check().map_err(|cause| invalid_notes(&entry.id, cause))?;
            let version = annotation.version.or(entry.version);
            amendments.push(Amendment { id: entry.id, version, notes: video.notes.clone(), digest: 0 });
            video.notes.iter_mut().for_each(|notes| notes.reviews.clear());
            videos.push(Video { version: None, ..video });
        }
        let may_repeat = attempts < MOST_ATTEMPTS && annotations.iter().all(|it| it.version.is_none());
        match shards.amend(amendments).await {
            Err(status) if status.code() == Code::Aborted && may_repeat => attempts += 1,
            ended => return ended.map(|_| videos),
        }
    }
}

/// [`Shards::add`] for a video that a worker extracts. It fails before the commit if an unmatched part of `start` is
/// past the end of the video.
pub async fn add_extracted(
    shards: &Shards,
    start: &Start,
    parts: impl Stream<Item = Result<AddRequest, Status>> + Send,
) -> Result<Video, Status> {
    let check_part = |request: Result<AddRequest, Status>| async move {
        let request = request?;
        if let (Some(Part::Commit(facts)), Some(notes)) = (&request.part, &start.notes)
            && !notes.unmatched.is_empty()
        {
            let stored = shards.lookup(std::slice::from_ref(&start.id)).await?.remove(0).video.unwrap_or_default();
            let video = Video { facts: Some(facts.clone()), ..stored };
            video.check_unmatched(&notes.unmatched).map_err(|cause| invalid_notes(&start.id, &cause))?;
        }
        Ok(request)
    };
    shards.add(parts.then(check_part).boxed()).await
}

fn invalid_notes(id: &str, cause: &str) -> Status {
    Status::invalid_argument(format!("{id}: {cause}"))
}

fn apply(annotation: &Annotation, video: &mut Video) {
    let reference_hash = video.content_hash().to_vec().into();
    let notes = video.notes.get_or_insert_default();
    annotation.apply_to(notes);
    if let Some(review) = &annotation.review {
        // A verdict on the whole pair stays under one on a part, which comes later and so counts first.
        let is_replaced = |old: &Review| {
            review.covers(&old.query_hash, old.query, old.reference) && (old.query.is_some() || review.query.is_none())
        };
        notes.reviews.retain(|old| !is_replaced(old) && old.reference_hash == reference_hash);
        let is_under_another =
            notes.reviews.iter().any(|old| old.covers(&review.query_hash, review.query, review.reference));
        if review.decision() != Decision::None || is_under_another {
            let unix_seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
            notes.reviews.push(Review { reference_hash, unix_seconds, ..review.clone() });
        }
    }
}
