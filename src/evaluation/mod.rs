//! Scores reported copies against a ground truth, as the Video Similarity Challenge does.

mod metrics;
mod names;
mod table;

pub use metrics::{Scores, score};
use reeltrace_proto::Span;
pub use table::read;

/// A true or a reported copy.
#[derive(Clone, Debug)]
pub struct Row {
    /// The query's and the reference's.
    pub ids: [String; 2],
    pub spans: [Span; 2],
    pub score: f64,
}
