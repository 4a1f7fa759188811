//! Joins the runs of one copy across windows.

use reeltrace_proto::Span;

use super::decide::{passes, tells_against_others};
use crate::verify::{Line, MAX_GAP_SECONDS, Run, SAME_PLACEMENT};

/// The runs of one copy agree this well on the reference's time.
const MAX_SLIP_SECONDS: f64 = 0.5;
/// They may slip further by this share of a blank between them.
const SPEED_ERROR: f64 = 0.02;
/// Speeds that differ by a larger factor are different edits.
const SAME_SPEED_RATIO: f64 = 1.1;

pub struct Joiner {
    keep_all: bool,
    /// Runs that a later window may continue.
    open: Vec<Run>,
    closed: Vec<Run>,
}

impl Joiner {
    /// Without `keep_all`, failed runs that decide nothing are dropped.
    pub fn new(keep_all: bool) -> Self {
        Self { keep_all, open: Vec::new(), closed: Vec::new() }
    }

    /// Takes one window's runs. Windows must come in order.
    pub fn push(&mut self, mut runs: Vec<Run>) {
        runs.sort_by(|a, b| a.query.start.total_cmp(&b.query.start));
        // Later windows begin after this one does, but they may reach back before any of its runs.
        if let Some(start) = runs.iter().map(|run| run.window.start).reduce(f64::min) {
            self.closed.extend(self.open.extract_if(.., |open| is_over_by(open, start)));
        }
        for mut run in runs {
            if !passes(&run) {
                self.closed.extend((self.keep_all || tells_against_others(&run)).then_some(run));
                continue;
            }
            // One run can be the link between two that were apart.
            while let Some(at) = self.nearest_continued(&run) {
                run = joined(&self.open.remove(at), &run);
            }
            self.open.push(run);
        }
    }

    fn nearest_continued(&self, run: &Run) -> Option<usize> {
        let continued = (0..self.open.len())
            .filter(|&at| !is_over_by(&self.open[at], run.query.start) && continues(&self.open[at], run));
        continued.min_by(|&a, &b| slip(&self.open[a], run).total_cmp(&slip(&self.open[b], run)))
    }

    pub fn finish(mut self) -> Vec<Run> {
        self.closed.append(&mut self.open);
        self.closed
    }
}

/// Whether nothing that starts at this time can continue the run.
fn is_over_by(run: &Run, time: f64) -> bool {
    time - run.query.end > MAX_GAP_SECONDS
}

/// How far two runs disagree about the reference's time where they meet.
fn slip(a: &Run, b: &Run) -> f64 {
    let meeting = Span { start: a.query.start.max(b.query.start), end: a.query.end.min(b.query.end) }.middle();
    -a.reference_at(meeting).overlap(&b.reference_at(meeting))
}

/// Whether two runs differ in mirroring, placement or speed by more than the error of measuring those.
fn have_different_edits(a: &Run, b: &Run) -> bool {
    let (overlap_seconds, distance) = (a.query.overlap(&b.query), a.transform.distance(&b.transform));
    // Two runs over the same seconds are rivals, unless they are the same finding.
    if overlap_seconds > 0.5 * a.query.seconds().min(b.query.seconds()) {
        return distance > SAME_PLACEMENT;
    }
    let speed_ratio = a.line.speed.max(b.line.speed) / a.line.speed.min(b.line.speed);
    a.transform.is_mirrored() != b.transform.is_mirrored()
        // Transforms that both fit some frames are stages of a gradual drift, as in a filmed screen.
        || (distance > a.same_edit_distance && overlap_seconds < MAX_GAP_SECONDS)
        || (speed_ratio > SAME_SPEED_RATIO && !a.is_still && !b.is_still)
}

/// Whether `later` is the same copy as `earlier`, provided that the gap between them is short or blank.
pub fn continues(earlier: &Run, later: &Run) -> bool {
    // A stretch would add seconds that the run at normal speed has seen and left out.
    let stretches = |run: &Run, normal: &Run| {
        run.is_stretch_of(normal) && normal.window.start <= run.window.start && run.window.end <= normal.window.end
    };
    earlier.video_id == later.video_id
        && later.query.end > earlier.query.start - MAX_GAP_SECONDS
        && slip(earlier, later) < MAX_SLIP_SECONDS + SPEED_ERROR * (later.query.start - earlier.query.end).max(0.0)
        && !have_different_edits(earlier, later)
        && !stretches(earlier, later)
        && !stretches(later, earlier)
}

pub fn joined(a: &Run, b: &Run) -> Run {
    let worth = |run: &Run| (!run.is_still, run.query.seconds() * f64::from(run.score));
    let (main, other) = if worth(a) >= worth(b) { (a, b) } else { (b, a) };
    // The better run knows its own edges, unless its window hid them or the other goes well beyond.
    let takes = |beyond: f64, room: f64| beyond > 0.0 && (beyond > MAX_GAP_SECONDS || room < MAX_GAP_SECONDS);
    let from =
        if takes(main.query.start - other.query.start, main.query.start - main.window.start) { other } else { main };
    let to = if takes(other.query.end - main.query.end, main.window.end - main.query.end) { other } else { main };
    let (query, window) =
        (Span { start: from.query.start, end: to.query.end }, Span { start: from.window.start, end: to.window.end });
    let added_seconds = query.seconds() - main.query.seconds();
    let score = main.score + (other.score - main.score) * (added_seconds / query.seconds().max(0.001)) as f32;
    let mut run = Run { query, window, score, ..main.clone() };
    run.evidence.votes = a.evidence.votes.max(b.evidence.votes);
    if main.is_still {
        // Each saw only some of the reference. Over the same seconds their leeways add up; over others, both must hold.
        let theirs = other.reference_at(other.query.middle());
        let ours = main.line.reference_at(other.query.middle());
        let (start, end) = (theirs.start - ours, theirs.end - ours);
        run.leeway = if added_seconds < MAX_GAP_SECONDS + 1.0 {
            Span { start: main.leeway.start.min(start), end: main.leeway.end.max(end) }
        } else {
            Span {
                start: main.leeway.start.max(start),
                end: main.leeway.end.min(end).max(main.leeway.start.max(start)),
            }
        };
    } else if !other.is_still && added_seconds > MAX_GAP_SECONDS {
        let start = from.line.reference_at(query.start);
        run.line = Line::through(query.start, start, (to.line.reference_at(query.end) - start) / query.seconds());
    }
    run
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::Transform;

    #[test]
    fn the_next_window_continues_a_run_whatever_came_after_it_in_its_own() {
        let later = |run| Run { window: Span { start: 28.0, end: 60.0 }, ..run };
        let mut joiner = Joiner::new(false);
        joiner.push(vec![Run::example("a", 10.0, 29.5, 0.9), Run::example("b", 31.0, 32.0, 0.05)]);
        joiner.push(vec![later(Run::example("a", 28.0, 45.0, 0.9)), later(Run::example("a", 50.0, 55.0, 0.9))]);
        let spans = Vec::from_iter(joiner.finish().iter().map(|run| (run.query.start, run.query.end)));
        assert_eq!(spans, [(10.0, 45.0), (50.0, 55.0)]);
    }

    #[test]
    fn adjacent_runs_are_joined_only_if_their_edits_are_the_same() {
        let count_runs = |start: f64, transform: Transform, speed: f64| {
            let line = Line::through(start, 10.0 + start, speed);
            let mut joiner = Joiner::new(false);
            joiner.push(vec![
                Run::example("a", 0.0, 5.0, 0.9),
                Run { transform, line, ..Run::example("a", start, 12.0, 0.9) },
            ]);
            joiner.finish().len()
        };
        let zoom = |factor| Transform::scaling(factor, factor);
        assert_eq!(count_runs(5.0, zoom(1.02), 1.03), 1);
        assert_eq!(count_runs(5.0, zoom(1.15), 1.0), 2);
        assert_eq!(count_runs(3.5, zoom(1.15), 1.0), 1);
        assert_eq!(count_runs(3.5, Transform::scaling(-1.0, 1.0), 1.0), 2);
        assert_eq!(count_runs(5.0, zoom(1.0), 1.5), 2);
    }

    #[test]
    fn a_run_is_not_lengthened_by_a_slower_one_over_the_same_reference() {
        let stretched = Run { line: Line::through(0.0, 10.0, 0.7), ..Run::example("a", 0.0, 4.3, 0.2) };
        let mut joiner = Joiner::new(false);
        joiner.push(vec![Run::example("a", 0.0, 3.0, 0.9), stretched]);
        assert_eq!(Vec::from_iter(joiner.finish().iter().map(|run| run.query.end)), [3.0, 4.3]);
    }
}
