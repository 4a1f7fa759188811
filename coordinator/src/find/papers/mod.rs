//! A search by one of the papers' recipes. Their queries have at most three minutes, and get one decision. A longer
//! one gets a decision for each of its pieces.

mod decide;
mod saliency;

use futures::{Stream, TryStreamExt};
use reeltrace_node::Gate;
use reeltrace_proto::find_request::Part;
use reeltrace_proto::*;
use reeltrace_signature::recipe::{Coding, MAX_FRAME_WORDS, PIECE_SECONDS, Parts};
use tonic::Status;

use super::out_of_order;
use crate::shards::Shards;

/// The thesis also reports recall among the first ten.
const RANKED_VIDEOS: u32 = 10;

/// `excluded_ranges` are the query's.
pub async fn find(
    shards: &Shards,
    windows: &Gate,
    recipe: Parts,
    request: SearchRequest,
    excluded_ranges: &[Span],
    mut parts: impl Stream<Item = Result<Part, Status>> + Unpin,
) -> Result<FindResponse, Status> {
    let word_weights = if recipe.uses_idf() { rarities(&shards.count_words().await?) } else { Vec::new() };
    let (request, mut findings) = (SearchRequest { word_weights, ..request }, Vec::new());
    loop {
        match parts.try_next().await? {
            Some(Part::SignaturePiece(ArchivePiece { mut frames, .. })) => {
                frames.retain(|frame| Span::is_included(excluded_ranges, frame.time_ms));
                // A piece without frames costs no search, and one that spans a gap in the timestamps is divided.
                let get_piece_number = |frame: &DescribedFrame| frame.time_ms / 1000 / PIECE_SECONDS;
                for frames in frames.chunk_by(|a, b| get_piece_number(a) == get_piece_number(b)) {
                    let _pass = windows.enter().await?;
                    let request = SearchRequest { frames: frames.to_vec(), ..request.clone() };
                    findings.extend(search(shards, recipe, request).await?);
                }
            }
            Some(Part::SignatureFacts(_) | Part::Progress(_)) => {}
            Some(Part::End(facts)) => {
                findings.iter_mut().for_each(|finding| cut_at(finding, seconds(facts.duration_ms)));
                return Ok(FindResponse { findings, query: Some(facts), ..Default::default() });
            }
            _ => return Err(out_of_order()),
        }
    }
}

async fn search(shards: &Shards, recipe: Parts, mut request: SearchRequest) -> Result<Vec<Finding>, Status> {
    if recipe.coding == Coding::Histogram && !recipe.uses_idf() {
        let is_sound = |frame: &DescribedFrame| {
            frame.codes.len() == frame.words.len() * recipe.code_bytes()
                && frame.words.iter().all(|&word| (word as usize) < saliency::MOST_WORDS)
                && frame.words.len() <= MAX_FRAME_WORDS
        };
        if request.frames.len() > saliency::MOST_FRAMES || !request.frames.iter().all(is_sound) {
            return Err(Status::invalid_argument("a piece does not fit the recipe"));
        }
        request.word_weights = saliency::select(recipe, &mut request.frames);
    }
    request.stretches = vec![Stretch::default(); if recipe.nearest.is_some() { request.frames.len() } else { 1 }];
    request.limit = recipe.nearest.unwrap_or(RANKED_VIDEOS);
    let vectors = shards.search(&request).await?.into_iter().flat_map(|ranking| ranking.vectors).collect();
    Ok(if recipe.nearest.is_some() { decide::by_mean(recipe, vectors) } else { decide::by_runner_up(vectors) })
}

/// The idf of the thesis's eq. 27, where a document is a frame.
fn rarities(counts: &WordCounts) -> Vec<f32> {
    let rarity = |&frames: &u64| if frames == 0 { 0.0 } else { (counts.frames as f64 / frames as f64).ln() as f32 };
    counts.frames_with_word.iter().map(rarity).collect()
}

/// The last frame stands for a whole second, which the query may not have.
fn cut_at(finding: &mut Finding, end: f64) {
    let beyond = finding.query.map_or(0.0, |span| span.end - end.max(span.start)).max(0.0);
    for span in [&mut finding.query, &mut finding.reference].into_iter().flatten() {
        span.end = (span.end - beyond).max(span.start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_in_every_frame_or_in_none_is_worth_nothing() {
        let counts = WordCounts { frames: 1000, frames_with_word: vec![1000, 10, 0] };
        assert_eq!(rarities(&counts), [0.0, 100f32.ln(), 0.0]);
    }
}
