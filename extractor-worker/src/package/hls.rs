//! The renditions of an HLS playlist (RFC 8216).

use std::collections::HashSet;

use m3u8_rs::{AlternativeMediaType, ByteRange, KeyMethod, MediaPlaylist, Playlist};
use url::Url;

use super::directory::{Directory, Resource, Unavailable, read_manifest};
use super::{Rendition, Segment};
use crate::ExtractError;

/// The best variant, then its alternative video renditions, such as other camera angles.
pub fn read_tracks(text: &str, url: &Url, directory: &mut Directory) -> Result<Vec<Rendition>, ExtractError> {
    let master = match parse_playlist(text)? {
        Playlist::MediaPlaylist(playlist) => {
            return Ok(vec![Rendition { segments: list_segments(playlist, url, directory)?, ..Default::default() }]);
        }
        Playlist::MasterPlaylist(master) => master,
    };
    let (mut variants, mut read_uris) = (Vec::new(), HashSet::new());
    for variant in master.variants.iter().filter(|variant| read_uris.insert(&variant.uri)) {
        let segments = read_media_playlist(&variant.uri, url, directory)?;
        let pixel_count = variant.resolution.map_or(0, |size| size.width.saturating_mul(size.height));
        if !variant.is_i_frame {
            variants.push((Rendition { segments, pixel_count, bandwidth: variant.bandwidth }, &variant.video));
        }
    }
    let best = variants.into_iter().rev().max_by_key(|(rendition, _)| rendition.get_sort_key());
    let video_group = best.as_ref().and_then(|(_, group)| group.as_ref());
    let mut tracks = Vec::from_iter(best.map(|(rendition, _)| rendition));
    for alternative in &master.alternatives {
        let Some(uri) = alternative.uri.as_ref().filter(|&uri| read_uris.insert(uri)) else { continue };
        let segments = read_media_playlist(uri, url, directory)?;
        if alternative.media_type == AlternativeMediaType::Video && Some(&alternative.group_id) == video_group {
            tracks.push(Rendition { segments, ..Default::default() });
        }
    }
    Ok(tracks)
}

fn parse_playlist(text: &str) -> Result<Playlist, ExtractError> {
    // The parser ignores a last line that has no line break.
    m3u8_rs::parse_playlist_res(format!("{text}\n").as_bytes())
        .map_err(|_| ExtractError::Damaged("its HLS playlist cannot be parsed".into()))
}

/// A playlist that is not available counts as one segment that is not available.
fn read_media_playlist(uri: &str, base: &Url, directory: &mut Directory) -> Result<Vec<Segment>, ExtractError> {
    let unavailable = match directory.resolve(base, uri) {
        Ok(path) => match read_manifest(&path)?.as_deref().map(parse_playlist) {
            Some(Ok(Playlist::MediaPlaylist(playlist))) => {
                return list_segments(playlist, &Url::from_file_path(path).expect("the path is absolute"), directory);
            }
            _ => Unavailable::Refused(ExtractError::Damaged(format!("{uri} is not an HLS media playlist"))),
        },
        Err(unavailable) => unavailable,
    };
    let media = Resource { path: Err(unavailable), byte_range: None };
    Ok(vec![Segment { media, initialization: None, duration_seconds: 0.0, is_discontinuity: false }])
}

fn list_segments(playlist: MediaPlaylist, url: &Url, directory: &mut Directory) -> Result<Vec<Segment>, ExtractError> {
    directory.count_segments(playlist.segments.len())?;
    let to_range = |range: &ByteRange, default_offset: u64| {
        let start = range.offset.unwrap_or(default_offset);
        start..start.saturating_add(range.length)
    };
    // EXT-X-MAP and EXT-X-KEY apply until the next tag of their kind, and a byte range follows the previous one.
    let (mut initialization, mut is_encrypted, mut next_offset) = (None, false, 0);
    let segments = playlist.segments.into_iter().map(|segment| {
        if let Some(map) = &segment.map {
            let byte_range = map.byte_range.as_ref().map(|range| to_range(range, 0));
            initialization = Some(Resource { path: directory.resolve(url, &map.uri), byte_range });
        }
        is_encrypted = segment.key.as_ref().map_or(is_encrypted, |key| key.method != KeyMethod::None);
        let byte_range = segment.byte_range.as_ref().map(|range| to_range(range, next_offset));
        next_offset = byte_range.as_ref().map_or(0, |range| range.end);
        let mut path = directory.resolve(url, &segment.uri);
        if is_encrypted {
            path = Err(Unavailable::Refused(ExtractError::Refused("its segments are encrypted (EXT-X-KEY)".into())));
        }
        Segment {
            media: Resource { path, byte_range },
            initialization: initialization.clone(),
            duration_seconds: f64::from(segment.duration).max(0.0),
            is_discontinuity: segment.discontinuity,
        }
    });
    Ok(segments.collect())
}
