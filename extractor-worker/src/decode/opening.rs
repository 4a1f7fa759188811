//! What FFmpeg may open, and why it would not.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::{Dictionary, Error, ffi};

use super::memory::{check_memory, classify_error};
use super::motion_photo::{MAX_PHOTO_BYTES, find_clip};
use super::source::{SectionReader, is_address, is_pipe};
use super::webp::AnimationReader;
use crate::ExtractError;

/// Playlists and scripts would make FFmpeg open other files; the rest would draw any text as a video.
const REFUSED_FORMATS: [&str; 11] =
    ["concat", "dash", "hls", "imf", "vobsub", "avisynth", "vapoursynth", "tty", "bin", "adf", "idf"];
/// Not `file`: a playlist from the network must not lead to this machine's files.
const LIVE_PROTOCOLS: &str = "http,https,tls,tcp,udp,rtp,rtsp,rtmp,rtmps,srt,crypto,httpproxy,pipe";
/// Start soon and at the newest segment, accept segments without an extension, check certificates, and outlast a burst
/// of packets.
const LIVE_OPTIONS: [(&str, &str); 7] = [
    ("analyzeduration", "1000000"),
    ("live_start_index", "-1"),
    ("extension_picky", "0"),
    ("tls_verify", "1"),
    ("rtsp_flags", "prefer_tcp"),
    ("overrun_nonfatal", "1"),
    ("buffer_size", "4194304"),
];
/// Photos that are kept in MP4's boxes: HEIF, AVIF and Canon's raw files.
const PHOTO_BRANDS: [&[u8]; 5] = [b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif", b"ftypcrx "];
/// The first box of a fragmented MP4's media segment.
const SEGMENT_BOXES: [&[u8]; 3] = [b"styp", b"sidx", b"moof"];
const JPEG_SIGNATURE: [u8; 3] = [0xff, 0xd8, 0xff];
const SIGNATURE_BYTES: u64 = 12;

/// What the first bytes of a file say about it.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Photo,
    MotionPhoto,
    WebPAnimation,
    Other,
}

pub fn open_section(reader: &mut SectionReader, extension: &str) -> Result<(Input, FileKind), ExtractError> {
    let signature = reader.read_prefix(SIGNATURE_BYTES)?;
    if signature.get(4..8).is_some_and(|kind| SEGMENT_BOXES.contains(&kind)) {
        return Err(ExtractError::NotVideo("an HLS or DASH segment without its manifest".into()));
    }
    if let Some(animation) = AnimationReader::open(&signature, reader).map_err(ExtractError::of_picture)? {
        let stream = StreamIo::from_read(animation).map_err(|error| classify_error(error, 0))?;
        let input = open_stream(stream, "mkv")?.map_err(|error| classify_error(error, 0).of_picture())?;
        return Ok((input, FileKind::WebPAnimation));
    }
    let has_photo_brand = signature.get(4..).is_some_and(|brand| PHOTO_BRANDS.contains(&brand));
    if (has_photo_brand || signature.starts_with(&JPEG_SIGNATURE))
        && let Some(offset) = find_clip(&reader.read_prefix(MAX_PHOTO_BYTES)?)
        && let Ok(input) = open_seekable(&reader.slice_from(offset as u64), "mp4")
    {
        return Ok((input, FileKind::MotionPhoto));
    }
    match open_seekable(reader, extension) {
        opened if has_photo_brand => Ok((opened.map_err(ExtractError::of_picture)?, FileKind::Photo)),
        opened => Ok((opened?, FileKind::Other)),
    }
}

fn open_seekable(reader: &SectionReader, extension: &str) -> Result<Input, ExtractError> {
    let new_stream = || StreamIo::from_read_seek(reader.clone()).map_err(|error| classify_error(error, 0));
    open_stream(new_stream()?, extension)?.or_else(|error| {
        check_memory(error, 0)?;
        Err(explain_refusal(new_stream()?))
    })
}

/// The outer error is the disk's, and the inner one is the demuxer's.
fn open_stream(mut stream: StreamIo, extension: &str) -> Result<Result<Input, Error>, ExtractError> {
    let mut options = Dictionary::new();
    options.set("protocol_whitelist", "none");
    options.set("format_whitelist", &allowed_formats(false));
    options.set("pattern_type", "none");
    // It would read the end of a transport stream, and add the streams that it finds there.
    options.set("skip_estimate_duration_from_pts", "1");
    // SAFETY: `stream` outlives the context: `Input` owns both, and a context that fails to open is freed.
    unsafe {
        match open_context(&format!("input.{extension}"), stream.as_mut_ptr(), options) {
            Ok(context) => Ok(Ok(Input::wrap_with_custom_io(context, stream))),
            Err(error) => check_disk(&*stream.as_mut_ptr()).map(|()| Err(error)),
        }
    }
}

/// A disk that fails may work the next time, so what was read until then must not pass for all that the file holds.
pub fn check_disk(file: &ffi::AVIOContext) -> Result<(), ExtractError> {
    match Error::from(file.error) {
        Error::Other { errno } if errno > 0 && errno != ffmpeg_next::error::EINVAL => {
            Err(std::io::Error::from_raw_os_error(errno).into())
        }
        _ => Ok(()),
    }
}

pub fn open_live(source: &str) -> Result<Input, ExtractError> {
    let mut options = get_live_options(source);
    options.set("format_whitelist", &allowed_formats(true));
    options.set("pattern_type", "none");
    // SAFETY: FFmpeg opens the source itself, and `Input` owns the context.
    let opened =
        unsafe { open_context(&get_live_url(source), ptr::null_mut(), options).map(|context| Input::wrap(context)) };
    opened.map_err(|error| ExtractError::Unreadable(error.to_string()))
}

pub fn get_live_url(source: &str) -> String {
    if is_address(source) || is_pipe(source) { source.to_owned() } else { format!("file:{source}") }
}

pub fn get_live_options(source: &str) -> Dictionary<'static> {
    let mut options = Dictionary::new();
    options.set("protocol_whitelist", if is_address(source) || is_pipe(source) { LIVE_PROTOCOLS } else { "file" });
    LIVE_OPTIONS.iter().for_each(|(name, value)| options.set(name, value));
    options
}

/// # Safety
/// `stream` is null, or stays valid until the returned context is closed.
unsafe fn open_context(
    url: &str,
    stream: *mut ffi::AVIOContext,
    options: Dictionary,
) -> Result<*mut ffi::AVFormatContext, Error> {
    let url = CString::new(url).map_err(|_| Error::InvalidData)?;
    // SAFETY: the pointers are valid for the call, and the options are taken back.
    unsafe {
        let mut context = ffi::avformat_alloc_context();
        let fields = context.as_mut().ok_or(Error::Other { errno: ffmpeg_next::error::ENOMEM })?;
        OWN_OPENER.get_or_init(|| fields.io_open.expect("a new context has one"));
        fields.io_open = Some(open_verified);
        fields.pb = stream;
        let mut options = options.disown();
        let status = ffi::avformat_open_input(&mut context, url.as_ptr(), ptr::null(), &mut options);
        ffi::av_dict_free(&mut options);
        if status == 0 { Ok(context) } else { Err(Error::from(status)) }
    }
}

type Opener = unsafe extern "C" fn(
    *mut ffi::AVFormatContext,
    *mut *mut ffi::AVIOContext,
    *const c_char,
    c_int,
    *mut *mut ffi::AVDictionary,
) -> c_int;

static OWN_OPENER: OnceLock<Opener> = OnceLock::new();
/// A process follows only one live source.
static HAS_FAILED_OPEN: AtomicBool = AtomicBool::new(false);

/// Whether something that a playlist names could not be opened since the last call.
pub fn take_failed_open() -> bool {
    HAS_FAILED_OPEN.swap(false, Ordering::Relaxed)
}

/// FFmpeg does not hand `tls_verify` on to what a playlist names, nor to the playlist when it reads that again.
unsafe extern "C" fn open_verified(
    context: *mut ffi::AVFormatContext,
    file: *mut *mut ffi::AVIOContext,
    url: *const c_char,
    flags: c_int,
    options: *mut *mut ffi::AVDictionary,
) -> c_int {
    // SAFETY: the arguments are FFmpeg's own, for the opener that this one wraps. The options stay the caller's.
    unsafe {
        let mut own = ptr::null_mut();
        let options = if options.is_null() { &raw mut own } else { options };
        ffi::av_dict_set(options, c"tls_verify".as_ptr(), c"1".as_ptr(), 0);
        let status =
            OWN_OPENER.get().expect("it is kept before this is put in its place")(context, file, url, flags, options);
        ffi::av_dict_free(&mut own);
        HAS_FAILED_OPEN.fetch_or(status < 0, Ordering::Relaxed);
        status
    }
}

/// FFmpeg gives one error for text files and for videos whose header is lost. Their first bytes tell them apart.
fn explain_refusal(mut stream: StreamIo) -> ExtractError {
    let mut format = ptr::null();
    // SAFETY: the stream is open. Formats are static.
    unsafe {
        let certainty =
            ffi::av_probe_input_buffer2(stream.as_mut_ptr(), &mut format, c"".as_ptr(), ptr::null_mut(), 0, 0);
        let name = format.as_ref().map(|format| CStr::from_ptr(format.name).to_string_lossy());
        match name {
            Some(name) if REFUSED_FORMATS.contains(&&*name) => ExtractError::NotVideo("text or a playlist".into()),
            Some(_) if certainty > ffi::AVPROBE_SCORE_MAX / 2 => {
                ExtractError::Damaged("its header or table of frames is missing".into())
            }
            _ => ExtractError::NotVideo("its contents are in no video format".into()),
        }
    }
}

fn allowed_formats(with_hls: bool) -> String {
    let mut cursor = ptr::null_mut();
    // SAFETY: the formats and their names are static.
    let next = || unsafe { ffi::av_demuxer_iterate(&mut cursor).as_ref().map(|format| CStr::from_ptr(format.name)) };
    let names = std::iter::from_fn(next).filter_map(|name| name.to_str().ok());
    names.filter(|name| !REFUSED_FORMATS.contains(name) || (with_hls && *name == "hls")).collect::<Vec<_>>().join(",")
}
