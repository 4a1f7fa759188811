//! Full-reference comparison of two files, which decides whether one of them can be discarded.
//!
//! A decoder process reads one file and sends its `inventory` of tracks, its `pictures` or its audio `samples`. The
//! parent process reads two such streams side by side and runs `compare` on them.

mod compare;
mod inventory;
mod pictures;
mod samples;

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};
pub use compare::{Comparison, InspectedFile, compare_files};
pub use inventory::Inventory;

use super::Summary;
use super::container::Container;
use crate::ExtractError;

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Job {
    /// Yields one [`Record::Inventory`].
    Inventory,
    /// Yields one [`Record::Format`], then a [`Record::Frame`] for each frame.
    Pictures,
    /// Yields [`Record::Samples`], resampled to `sample_rate`.
    Samples { stream_index: usize, sample_rate: u32 },
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Record {
    Inventory(Inventory),
    Format(pictures::PictureFormat),
    Frame(pictures::YuvFrame),
    /// Interleaved by channel, from -1 to 1.
    Samples(Vec<f32>),
}

type RecordSink<'a> = &'a mut dyn FnMut(Record) -> io::Result<()>;

/// Runs in the decoder process.
pub(super) fn run_job(
    container: Container,
    job: &Job,
    thread_count: usize,
    send: RecordSink,
) -> Result<Summary, ExtractError> {
    match *job {
        Job::Inventory => inventory::send_inventory(container, send)?,
        Job::Pictures => return pictures::send_pictures(container, thread_count, send),
        Job::Samples { stream_index, sample_rate } => {
            samples::send_samples(container, stream_index, sample_rate, send)?;
        }
    }
    Ok(Summary::default())
}

fn to_decode_error(error: ffmpeg_next::Error) -> ExtractError {
    ExtractError::Damaged(error.to_string())
}
