//! The decoder process.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::container::Container;
use super::frames::FrameReader;
use super::pulse::Pulse;
use super::sampler::{Sampler, Shown};
use super::scaler::Scaler;
use super::socket::{Message, ParentSocket, receive_message};
use super::source::Source;
use super::{Job, Purpose, Reply, Request, Sample, Summary, inspection, stills};
use crate::ExtractError;

const LIVE_GAP_MS: u32 = 1500;
const KEY_FRAME_DIGEST_SIDE: usize = 32;

/// Decodes the videos that the parent asks for, over the socket that is standard input, until the parent goes away.
/// The first request fixes what the process may access. No other thread may be running.
pub fn serve() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    super::sandbox::close_inherited_descriptors();
    ffmpeg_next::init()?;
    ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet);
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let Message::Request(first_request) = receive_message(&socket)? else { return Ok(()) };
    #[cfg(target_os = "linux")]
    super::sandbox::confine_to(&first_request.source)?;
    let socket = Arc::new(ParentSocket::start(socket)?);
    run_request(&first_request, &socket)?;
    while let Some(Message::Request(request)) = socket.wait_for_message() {
        run_request(&request, &socket)?;
    }
    Ok(())
}

fn run_request(request: &Request, socket: &Arc<ParentSocket>) -> io::Result<()> {
    let is_live = matches!(request.source, Source::Live(_));
    let reply = |reply: Reply| {
        let is_urgent = is_live || matches!(reply, Reply::Sample(Sample::Progress { .. }) | Reply::End(_));
        socket.send_reply(&reply, is_urgent)
    };
    let pulse = Arc::<Pulse>::default();
    let work = || answer(request, Container::open(&request.source, request.video_track, socket, &pulse)?, &mut &reply);
    let tell = |bytes| drop(reply(Reply::Sample(Sample::Progress { bytes })));
    // Only pictures show that a channel is alive.
    reply(Reply::End(if is_live { work() } else { pulse.watch(tell, work) }))
}

fn answer(
    request: &Request,
    container: Container,
    reply: &mut dyn FnMut(Reply) -> io::Result<()>,
) -> Result<Summary, ExtractError> {
    let is_picture_format = container.is_picture_format();
    let ended = match &request.job {
        Job::Sample(purpose) => decode(container, *purpose, request.threads, &mut |it| reply(Reply::Sample(it))),
        Job::Stills(times_ms) => stills::stills(container, times_ms, request.threads, reply),
        Job::Inspect(job) => {
            inspection::run_job(container, job, request.threads, &mut |record| reply(Reply::Inspection(record)))
        }
    };
    ended.map_err(|error| if is_picture_format { error.of_picture() } else { error })
}

fn decode(
    container: Container,
    purpose: Purpose,
    threads: usize,
    send: &mut dyn FnMut(Sample) -> io::Result<()>,
) -> Result<Summary, ExtractError> {
    let (declared, is_picture_format) = (container.declared(), container.is_picture_format());
    if let Some((selected, count)) = container.get_track_selection() {
        send(Sample::Tracks { selected, count })?;
    }
    let mut reader = FrameReader::new(container, purpose, threads)?;
    let mut sampler = Sampler::new(purpose);
    // A frame is sampled once the next one has told how long it is shown.
    let mut shown = None;
    let mut scaler = None;
    let mut frames = 0u64;
    loop {
        let next = reader.next()?;
        let until_ms = next.as_ref().map_or_else(|| reader.duration_ms(), |(_, time_ms)| *time_ms);
        if let Some((frame, time_ms)) = &shown {
            let scaler = scaler.get_or_insert_with(|| Scaler::new(frame, &declared));
            if purpose == Purpose::Live && frame.is_key() {
                let pixels = (&mut *scaler, frame).grey(KEY_FRAME_DIGEST_SIDE)?.pixels;
                let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one((frame.timestamp(), pixels));
                send(Sample::KeyFrame { time_ms: *time_ms, digest })?;
            }
            let is_gap = purpose == Purpose::Live && until_ms - time_ms > LIVE_GAP_MS;
            let shown_ms = *time_ms..if is_gap { time_ms + 1 } else { until_ms };
            if is_gap {
                send(Sample::Gap { from_ms: *time_ms, to_ms: until_ms })?;
            }
            sampler.sample(shown_ms, next.is_none(), &mut (scaler, frame), send)?;
            frames += 1;
        }
        if next.is_none() {
            break;
        }
        shown = next;
    }
    let (duration_ms, frame_rate, damage) = (reader.duration_ms(), reader.frame_rate(), reader.damage());
    let Some(scaler) = scaler else {
        return Err(ExtractError::Damaged(damage.unwrap_or_else(|| "no picture in it can be decoded".into())));
    };
    let is_still = frames == 1 && is_picture_format;
    if is_still && !purpose.is_query() {
        return Err(ExtractError::StillPicture);
    }
    let (width, height) = scaler.shown_size();
    let duration_ms = if is_still { 0 } else { duration_ms };
    let container = reader.get_container();
    let (video_track, video_track_count) = container.get_track_selection().unwrap_or_default();
    let stated_timecode = Some(&*declared.start_timecode).filter(|timecode| !timecode.is_empty());
    Ok(Summary {
        duration_ms,
        width,
        height,
        frame_rate,
        start_timecode: stated_timecode.or(reader.get_gop_timecode()).unwrap_or_default().to_owned(),
        damage,
        video_track,
        video_track_count,
        is_end_of_stream: purpose == Purpose::Live && container.is_end_of_stream(),
    })
}
