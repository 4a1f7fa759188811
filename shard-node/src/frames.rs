//! What the described frames of an add or a search must be.

use reeltrace_proto::DescribedFrame;
use reeltrace_signature::Method;
use reeltrace_signature::recipe::{MAX_FRAME_WORDS, MAX_VIDEO_SECONDS};

use crate::error::{Result, require};

pub fn check_frames(frames: &[DescribedFrame], method: &Method) -> Result<()> {
    let (words, code_bytes) = (method.words(), method.recipe().code_bytes());
    require(frames.is_sorted_by(|a, b| a.time_ms < b.time_ms), "frames are out of order")?;
    frames.iter().try_for_each(|frame| {
        let length = frame.words.len();
        require(frame.time_ms / 1000 <= MAX_VIDEO_SECONDS, "the video is too long")?;
        require(
            (frame.codes.len(), frame.places.len()) == (length * code_bytes, length),
            "a frame's lists differ in length",
        )?;
        require(length <= MAX_FRAME_WORDS, "a frame has too many points")?;
        require(frame.words.iter().all(|&word| word < words), "a word is not in the vocabulary")
    })
}
