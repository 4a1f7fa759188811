//! What FFmpeg's HLS demuxer does not tell: whether it skipped segments, and whether the playlist has ended.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::ptr;
use std::time::Duration;

use ffmpeg_next::ffi;
use m3u8_rs::{MediaPlaylist, Playlist};
use url::Url;

use super::opening::{get_live_options, get_live_url, take_failed_open};
use super::source::is_address;

const MAX_PLAYLIST_BYTES: usize = 16 << 20;
const FETCH_TIMEOUT_MICROSECONDS: &str = "5000000";
/// A larger step is taken for a new time base.
const MAX_HOLE_SECONDS: f64 = 600.0;
/// A read that takes longer has waited for a segment.
const MIN_SEGMENT_WAIT: Duration = Duration::from_millis(500);

pub struct LivePlaylist {
    source: String,
    variant_index: usize,
    /// The playlist had `EXT-X-ENDLIST` when it was opened.
    was_complete: bool,
    last_segment_wait: Duration,
}

impl LivePlaylist {
    pub fn new(source: &str, variant_index: usize, was_complete: bool) -> Self {
        Self { source: source.to_owned(), variant_index, was_complete, last_segment_wait: Duration::ZERO }
    }

    pub fn record_read_time(&mut self, duration: Duration) {
        if duration > MIN_SEGMENT_WAIT {
            self.last_segment_wait = duration;
        }
    }

    /// Whether a forward step of the timestamps stands for lost segments, as opposed to a splice. RFC 8216 requires
    /// `EXT-X-DISCONTINUITY` at a splice; if the playlist has one, a failed or long-awaited segment shows a loss.
    pub fn is_hole(&self, step_seconds: f64) -> bool {
        let has_splice =
            || self.fetch().is_some_and(|playlist| playlist.segments.iter().any(|segment| segment.discontinuity));
        let has_failed_segment = take_failed_open();
        step_seconds <= MAX_HOLE_SECONDS
            && (has_failed_segment || self.last_segment_wait.as_secs_f64() > step_seconds / 2.0 || !has_splice())
    }

    pub fn has_ended(&self) -> bool {
        self.was_complete || self.fetch().is_some_and(|playlist| playlist.end_list)
    }

    fn fetch(&self) -> Option<MediaPlaylist> {
        let (playlist, location) = fetch_playlist(&self.source)?;
        let playlist = match playlist {
            Playlist::MasterPlaylist(master) => {
                let uri = &master.variants.iter().filter(|variant| !variant.is_i_frame).nth(self.variant_index)?.uri;
                let source = match is_address(&location) {
                    true => Url::parse(&location).ok()?.join(uri).ok()?.into(),
                    false => Path::new(&location).with_file_name(uri).to_str()?.to_owned(),
                };
                is_address(&source).eq(&is_address(&self.source)).then(|| fetch_playlist(&source))??.0
            }
            playlist => playlist,
        };
        if let Playlist::MediaPlaylist(playlist) = playlist { Some(playlist) } else { None }
    }
}

/// Also returns its location after redirects.
fn fetch_playlist(source: &str) -> Option<(Playlist, String)> {
    let (url, mut options) = (CString::new(get_live_url(source)).ok()?, get_live_options(source));
    options.set("rw_timeout", FETCH_TIMEOUT_MICROSECONDS);
    let (mut bytes, mut context, mut redirect) = (vec![0; MAX_PLAYLIST_BYTES], ptr::null_mut(), ptr::null_mut());
    // SAFETY: the options are taken back, `context` is used only if it opened, and `bytes` has the length that is passed.
    let (length, location) = unsafe {
        let mut options = options.disown();
        let status = ffi::avio_open2(&mut context, url.as_ptr(), ffi::AVIO_FLAG_READ, ptr::null(), &mut options);
        ffi::av_dict_free(&mut options);
        if status < 0 {
            return None;
        }
        let length = ffi::avio_read(context, bytes.as_mut_ptr(), bytes.len() as i32);
        ffi::av_opt_get(context.cast(), c"location".as_ptr(), ffi::AV_OPT_SEARCH_CHILDREN, &mut redirect);
        let location = (!redirect.is_null()).then(|| CStr::from_ptr(redirect.cast()).to_string_lossy().into_owned());
        ffi::av_free(redirect.cast());
        ffi::avio_closep(&mut context);
        (length, location)
    };
    bytes.truncate(usize::try_from(length).ok()?);
    bytes.push(b'\n');
    let location = location.filter(|location| is_address(location)).unwrap_or_else(|| source.to_owned());
    Some((m3u8_rs::parse_playlist_res(&bytes).ok()?, location))
}
