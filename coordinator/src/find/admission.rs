//! The checks before a search starts: its options are valid, its stream has sent work, and its filter matches a video.

use std::collections::VecDeque;
use std::sync::Mutex;

use futures::{Stream, TryStreamExt};
use reeltrace_node::lock;
use reeltrace_proto::find_request::Part;
use reeltrace_proto::{Filter, ListRequest, SearchOptions};
use tonic::Status;

use super::out_of_order;
use crate::shards::Shards;

const MAX_RECENT_MATCHES: usize = 64;

pub fn validate_options(options: &SearchOptions) -> Result<(), Status> {
    let SearchOptions { min_seconds, min_share, filter, .. } = options;
    if !(*min_seconds >= 0.0 && (0.0..=1.0).contains(min_share)) {
        return Err(Status::invalid_argument(format!(
            "min_seconds is {min_seconds} and min_share is {min_share}; min_seconds is at least 0, and min_share from 0 to 1"
        )));
    }
    filter.iter().try_for_each(Filter::validate).map_err(Status::invalid_argument)
}

/// Reads `parts` up to the first that needs processing, and returns those that the search must still see.
pub async fn read_until_work(
    parts: &mut (impl Stream<Item = Result<Part, Status>> + Unpin),
) -> Result<Vec<Part>, Status> {
    let mut signature_facts = None;
    loop {
        match parts.try_next().await?.ok_or_else(out_of_order)? {
            Part::Progress(_) => {}
            Part::Piece(piece) if piece.pictures.is_empty() && piece.frames.is_empty() => {}
            part @ Part::SignatureFacts(_) if signature_facts.is_none() => signature_facts = Some(part),
            part => return Ok(signature_facts.into_iter().chain([part]).collect()),
        }
    }
}

/// Refuses a search whose filter matches no video, because its empty result would mean "no copy".
#[derive(Default)]
pub struct FilterGuard {
    /// Ids of the videos that matched the latest filters. Testing these first replaces a scan of the catalog with
    /// point lookups. They are read from the shards each time, so an edited or deleted video is no stale match.
    recent_matches: Mutex<VecDeque<String>>,
}

impl FilterGuard {
    pub async fn require_match(&self, shards: &Shards, filter: &Filter) -> Result<(), Status> {
        let find_match = async |ids: Vec<String>, filter: Filter| {
            let request = ListRequest { ids, filter: Some(filter), limit: 1, ..Default::default() };
            shards.list(request).await.map(|mut videos| videos.pop())
        };
        let recent_ids = Vec::from(lock(&self.recent_matches).clone());
        if !recent_ids.is_empty() && find_match(recent_ids, filter.clone()).await?.is_some() {
            return Ok(());
        }
        if let Some(video) = find_match(Vec::new(), filter.clone()).await? {
            let mut recent_matches = lock(&self.recent_matches);
            recent_matches.push_front(video.id);
            recent_matches.truncate(MAX_RECENT_MATCHES);
            return Ok(());
        }
        Err(Status::failed_precondition(match find_match(Vec::new(), Filter::default()).await? {
            Some(_) => format!("nothing was searched: no video in the index matches the filter ({filter})"),
            None => "nothing was searched: the index is empty".to_owned(),
        }))
    }
}
