//! Colour pictures of chosen moments, for people to look at.

use std::io;

use reeltrace_signature::Picture;

use super::container::Container;
use super::frames::FrameReader;
use super::scaler::Scaler;
use super::{Purpose, Reply, Summary};
use crate::ExtractError;

const LONG_SIDE: usize = 400;

/// Sends the frame that is on screen at each time, or the last one.
pub fn stills(
    container: Container,
    times_ms: &[u32],
    threads: usize,
    reply: &mut dyn FnMut(Reply) -> io::Result<()>,
) -> Result<Summary, ExtractError> {
    let declared = container.declared();
    let mut reader = FrameReader::new(container, Purpose::Query, threads)?;
    let (mut shown, mut next, mut is_over) = (None, None, false);
    for &wanted_ms in times_ms {
        let mut may_leap = true;
        while !is_over && next.as_ref().is_none_or(|(_, time_ms)| *time_ms <= wanted_ms) {
            shown = next.take().or(shown);
            if shown.is_some() && std::mem::take(&mut may_leap) {
                reader.leap_toward(wanted_ms);
            }
            next = reader.next()?;
            is_over = next.is_none();
        }
        let (frame, _) =
            shown.as_ref().ok_or_else(|| ExtractError::Damaged("no picture in it can be decoded".into()))?;
        reply(Reply::Bytes(Picture::colour_jpeg(&Scaler::new(frame, &declared).scale_colours(frame, LONG_SIDE)?)))?;
    }
    Ok(Summary::default())
}
