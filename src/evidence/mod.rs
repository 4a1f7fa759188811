//! What is sent on to others: a `report` with `frames` side by side, and an `edit_list`.

mod edit_list;
mod frames;
mod report;

use std::path::PathBuf;

pub use edit_list::write_edit_list;
use reeltrace_proto::FindResponse;
pub use report::write_report;

/// A query and its answer.
pub struct Case {
    pub id: String,
    /// Where its file may be.
    pub path: PathBuf,
    pub answer: FindResponse,
}
