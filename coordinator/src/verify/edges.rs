//! Where a run begins and ends. Thumbnails tell that to 0.4 seconds; the query's own frames tell it exactly.

use reeltrace_proto::{Span, seconds};
use reeltrace_signature::thumbnails::INTERVAL_MS;

use super::comparison::Comparison;
use super::line::Alignment;
use super::similarities::Pair;

/// How far past the outermost thumbnail of the run its edge is looked for, in seconds of the reference.
const REACH_SECONDS: f64 = 0.9;
/// A cut changes the picture at least this much, and this many times as much as the frames inside the run do.
const CUT_JUMP: f32 = 0.05;
const CUT_TIMES_USUAL: f32 = 1.6;
/// A jump this large is a cut however wild the footage is.
const CERTAIN_JUMP: f32 = 0.85;
const USUAL_FRAMES: usize = 12;
/// An outermost pair with less than this share of the run's similarity may lie beyond the edge.
const DOUBTFUL_SHARE: f32 = 0.7;
/// Just before the query or the reference ends anyway, only a jump this large is a cut.
const CLEAR_JUMP: f32 = 0.3;

pub struct Edges {
    pub span: Span,
    /// At how many of its two ends the query's shot goes on, with no cut or excluded range to tell why the run does not.
    pub loose: usize,
}

pub fn find(comparison: &Comparison, alignment: &Alignment) -> Edges {
    let Alignment { line, pairs, similarity, .. } = alignment;
    let similarities = &comparison.similarities;
    let times = similarities.frame_times;
    let compared_end = comparison.query.times.get(comparison.first_frame + times.len()).copied();
    let included_range = comparison.reference.included_range;
    let limits = Span {
        start: times[0].max(line.query_at(included_range.start.max(0.0))),
        end: compared_end.unwrap_or(comparison.query.end).min(line.query_at(comparison.reference.end)),
    };
    let paired = alignment.span(comparison);
    let reach = paired.widened(REACH_SECONDS / line.speed);
    let guess = paired.widened(seconds(INTERVAL_MS / 2) / line.speed);

    let is_doubtful = |pair: &&Pair| {
        similarities.values[similarities.index(**pair)].is_some_and(|value| value < DOUBTFUL_SHARE * similarity)
    };
    let most = 2.min(pairs.len() / 3);
    let first = pairs[pairs.iter().take(most).take_while(is_doubtful).count()].frame;
    let last = pairs[pairs.len() - 1 - pairs.iter().rev().take(most).take_while(is_doubtful).count()].frame;
    // Jump n is between frame n and frame n + 1, so a cut there is at the time of frame n + 1.
    let is_near = |jump: &usize| reach.contains(times[jump + 1]) && limits.widened(0.02).contains(times[jump + 1]);
    let edge = |cut: Option<(usize, f32)>, limit: f64, guess: f64| match cut {
        Some((jump, size)) if size >= CLEAR_JUMP || !reach.contains(limit) => times[jump + 1],
        _ if reach.contains(limit) => limit,
        _ => guess,
    };
    let cut_before = cut(comparison, (0..first).rev().take_while(is_near), first..last);
    let cut_after = cut(comparison, (last..times.len() - 1).take_while(is_near), (first..last).rev());
    let (start, end) = (edge(cut_before, limits.start, guess.start), edge(cut_after, limits.end, guess.end));
    let is_loose = |cut: Option<_>, compared_to: f64, excluded_from: f64| {
        usize::from(cut.is_none() && !reach.contains(compared_to) && !reach.contains(line.query_at(excluded_from)))
    };
    let compared = similarities.span();
    Edges {
        span: Span { start, end: end.max(start) },
        loose: is_loose(cut_before, compared.start, included_range.start)
            + is_loose(cut_after, compared.end, included_range.end),
    }
}

/// The size that a jump must exceed to be a cut, where the jumps around it are at most `usual_jump`.
pub fn get_cut_threshold(usual_jump: f32) -> f32 {
    (CUT_JUMP + CUT_TIMES_USUAL * usual_jump).min(CERTAIN_JUMP)
}

/// The jump among `outside` that is the copy's edge, and its size, if any stands out from the nearest `inside`.
fn cut(
    comparison: &Comparison,
    outside: impl Iterator<Item = usize>,
    inside: impl Iterator<Item = usize>,
) -> Option<(usize, f32)> {
    let usual = inside.take(USUAL_FRAMES).map(|frame| comparison.jump(frame)).fold(0.0, f32::max);
    let jumps: Vec<(usize, f32)> = outside.map(|frame| (frame, comparison.jump(frame))).collect();
    let largest = jumps.iter().map(|jump| jump.1).fold(0.0, f32::max);
    let least = get_cut_threshold(usual).max(0.8 * largest);
    jumps.into_iter().find(|jump| jump.1 > least)
}
