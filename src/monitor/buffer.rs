//! The latest pictures of a connection, cut into overlapping search windows.

use std::collections::VecDeque;

use reeltrace_proto::{QueryPiece, Span, seconds};

/// A window has this much that is new, and this much that was searched before. A copy needs about two seconds.
const STEP_MS: u32 = 1200;
const CONTEXT_MS: u32 = 3300;
/// A backlog is searched in longer windows, which cost less for each second.
const MAX_STEP_MS: u32 = 24_000;

pub struct SearchWindow {
    pub pieces: Vec<QueryPiece>,
    /// The seconds that no earlier window had.
    pub new_span: Span,
}

#[derive(Default)]
pub struct SearchBuffer {
    pieces: VecDeque<QueryPiece>,
    searched_ms: u32,
}

pub fn get_start_ms(piece: &QueryPiece) -> u32 {
    piece.pictures.first().map_or(0, |picture| picture.time_ms)
}

pub fn get_end_ms(piece: &QueryPiece) -> u32 {
    piece.pictures.last().map_or(0, |picture| picture.time_ms)
}

impl SearchBuffer {
    pub fn push(&mut self, piece: QueryPiece) {
        if self.pieces.is_empty() {
            self.searched_ms = get_start_ms(&piece);
        }
        self.pieces.push_back(piece);
    }

    pub fn is_full(&self) -> bool {
        self.get_unsearched_ms() >= MAX_STEP_MS
    }

    fn get_unsearched_ms(&self) -> u32 {
        self.pieces.back().map_or(0, get_end_ms).saturating_sub(self.searched_ms)
    }

    /// Returns `None` until a step is new or, if `is_flushing`, when nothing is.
    pub fn next_window(&mut self, is_flushing: bool) -> Option<SearchWindow> {
        if self.get_unsearched_ms() < if is_flushing { 1 } else { STEP_MS } {
            return None;
        }
        self.pieces.retain(|piece| get_end_ms(piece) + CONTEXT_MS >= self.searched_ms);
        let count_until = |time_ms| self.pieces.partition_point(|piece| get_end_ms(piece) <= time_ms);
        let count = count_until(self.searched_ms + MAX_STEP_MS).max(count_until(self.searched_ms) + 1);
        let pieces: Vec<QueryPiece> = self.pieces.iter().take(count).cloned().collect();
        let start_ms = std::mem::replace(&mut self.searched_ms, get_end_ms(&pieces[count - 1]));
        Some(SearchWindow { pieces, new_span: Span { start: seconds(start_ms), end: seconds(self.searched_ms) } })
    }
}
