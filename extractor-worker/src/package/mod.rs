//! A local HLS or DASH package: a manifest, and the segments that it lists in its directory.
//!
//! Manifests are parsed here, outside the decoder process, which receives only descriptors of the segments.

mod dash;
mod directory;
mod hls;

use std::io;
use std::path::{Path, PathBuf};

use directory::{Directory, Resource};

use crate::ExtractError;
use crate::decode::{Extent, Section};

const MANIFEST_EXTENSIONS: [&str; 3] = ["m3u8", "m3u", "mpd"];
/// Over all renditions. One rendition of the longest video has 604,800 segments of one second.
const MAX_SEGMENTS: usize = 1_000_000;

/// Whether `path` has the extension of an HLS playlist or a DASH manifest.
pub fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| MANIFEST_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

struct Segment {
    media: Resource,
    initialization: Option<Resource>,
    duration_seconds: f64,
    /// Whether timestamps and codec parameters may differ from those of the previous segment.
    is_discontinuity: bool,
}

/// One encoding of a video.
#[derive(Default)]
struct Rendition {
    segments: Vec<Segment>,
    pixel_count: u64,
    bandwidth: u64,
}

impl Rendition {
    /// The highest key is read. Downloaders often fetch only some of the renditions that a manifest lists.
    fn get_sort_key(&self) -> (bool, bool, u64, u64) {
        let is_present = |segment: &Segment| segment.media.path.is_ok();
        let is_partial = self.segments.iter().any(is_present);
        (is_partial && self.segments.iter().all(is_present), is_partial, self.pixel_count, self.bandwidth)
    }
}

pub struct Package {
    /// The manifest, then every existing file that it refers to, for all renditions, audio and subtitles.
    pub files: Vec<PathBuf>,
    /// The best rendition of each video track.
    tracks: Vec<Rendition>,
}

/// What the decoder reads of one video track.
pub(crate) struct PackageTrack {
    /// The file of each extent, by [`Extent::file_index`].
    pub paths: Vec<PathBuf>,
    pub sections: Vec<Section>,
    /// Names the missing segments, if there are any.
    pub damage: Option<String>,
}

impl Package {
    /// Returns `None` unless `path` has both the extension and the contents of a manifest.
    pub fn read(path: &Path) -> Result<Option<Self>, ExtractError> {
        if !is_manifest(path) || !path.is_file() {
            return Ok(None);
        }
        let (mut directory, url) = Directory::open(path)?;
        let Some(text) = directory::read_manifest(path)? else { return Ok(None) };
        let tracks = match text.starts_with("#EXTM3U") {
            true if text.contains("#EXT-X-") => hls::read_tracks(&text, &url, &mut directory)?,
            false if text.contains("MPD") => dash::read_tracks(&text, &url, &mut directory)?,
            _ => return Ok(None),
        };
        Ok(Some(Self { files: directory.into_files(), tracks }))
    }

    pub fn get_track_count(&self) -> u32 {
        self.tracks.len() as u32
    }

    /// The number, from 1, of the first of the tracks with the best rendition.
    pub(crate) fn get_default_track(&self) -> u32 {
        let best = self.tracks.iter().enumerate().rev().max_by_key(|(_, track)| track.get_sort_key());
        best.map_or(1, |(index, _)| index as u32 + 1)
    }

    /// Splits track `number`, from 1, into sections that each are a valid stream when concatenated.
    pub(crate) fn resolve_track(&self, number: u32) -> Result<PackageTrack, ExtractError> {
        let rendition = self.tracks.get(number as usize - 1).ok_or_else(|| match self.get_track_count() {
            0 => ExtractError::NotVideo("its manifest lists no video".into()),
            count => ExtractError::NoSuchTrack { requested: number, count },
        })?;
        let (mut paths, mut sections, mut missing) = (Vec::<PathBuf>::new(), Vec::<Section>::new(), Vec::new());
        let (mut previous, mut gap_seconds) = (None::<&Segment>, 0.0);
        for segment in &rendition.segments {
            let resources = || segment.initialization.iter().chain([&segment.media]);
            if let Some(name) = resources().map(Resource::get_missing_name).find_map(Result::transpose) {
                missing.push(name?);
                (previous, gap_seconds) = (None, gap_seconds + segment.duration_seconds);
                continue;
            }
            let is_continuation = !segment.is_discontinuity
                && previous.is_some_and(|previous| previous.initialization == segment.initialization);
            if !is_continuation {
                sections.push(Section { extents: Vec::new(), gap_seconds: std::mem::take(&mut gap_seconds) });
            }
            for resource in resources().filter(|&resource| !is_continuation || *resource == segment.media) {
                let (path, range) = resource.get_byte_range()?;
                if paths.last().is_none_or(|last| last != path) {
                    paths.push(path.to_owned());
                }
                let extent =
                    Extent { file_index: paths.len() - 1, offset: range.start, length: range.end - range.start };
                sections.last_mut().expect("a section was started").extents.push(extent);
            }
            previous = Some(segment);
        }
        let damage = missing.first().map(|first| {
            format!("{} of its {} segments cannot be found, such as {first}", missing.len(), rendition.segments.len())
        });
        if sections.is_empty() {
            return Err(ExtractError::Damaged(damage.unwrap_or_else(|| "its manifest lists no segments".into())));
        }
        Ok(PackageTrack { paths, sections, damage })
    }
}

/// The files that make up the video at `path`: those of a package, or `path` alone.
pub fn list_files(path: &Path) -> Vec<PathBuf> {
    Package::read(path).ok().flatten().map_or_else(|| vec![path.to_owned()], |package| package.files)
}

/// BLAKE3 of the concatenation of [`list_files`].
pub fn hash_files(path: &Path) -> io::Result<bytes::Bytes> {
    let mut hasher = blake3::Hasher::new();
    for file in list_files(path) {
        hasher.update_reader(std::fs::File::open(file)?)?;
    }
    Ok(hasher.finalize().as_bytes().to_vec().into())
}
