//! Checks that the reference holds everything that the candidate holds besides its pictures.

use super::audio::check_audio;
use super::{Check, InspectedFile, require};
use crate::decode::Decoders;
use crate::decode::inspection::inventory::{Inventory, Track, TrackKind};

/// Containers differ in whether timestamps include an encoder's delay.
const SYNC_TOLERANCE_MS: u64 = 150;

pub fn check_tracks(
    decoders: &Decoders,
    candidate: InspectedFile,
    reference: InspectedFile,
    ignore_sound: bool,
) -> Check {
    for track in &candidate.inventory.other_tracks {
        let is_in_sync = |other: &&Track| {
            let time_ranges =
                get_time_range_ms(track, candidate.inventory).zip(get_time_range_ms(other, reference.inventory));
            time_ranges
                .is_none_or(|(first, second)| (0..2).all(|end| first[end].abs_diff(second[end]) <= SYNC_TOLERANCE_MS))
        };
        let mut counterparts = reference.inventory.other_tracks.iter().filter(is_in_sync);
        if counterparts.clone().any(|other| other.payload_hash == track.payload_hash) {
            continue;
        }
        match track.kind {
            TrackKind::Audio { .. } | TrackKind::Subtitles if ignore_sound => {}
            TrackKind::Audio { .. } => require(
                counterparts.any(|other| check_audio(decoders, [(candidate.path, track), (reference.path, other)])),
                || "its sound differs or may be better; --ignore-sound discards it regardless".into(),
            )?,
            TrackKind::Subtitles => return Err("its subtitles differ; --ignore-sound discards it regardless".into()),
            TrackKind::Video => return Err(describe_missing("a second video track")),
            TrackKind::CoverArt => return Err(describe_missing("cover art")),
            TrackKind::Attachment => return Err(describe_missing("an attachment")),
            TrackKind::Data => return Err(describe_missing("a data track")),
        }
    }
    let (candidate, reference) = (candidate.inventory, reference.inventory);
    require(!candidate.is_motion_photo, || "it is a motion photo, whose still picture is not compared".into())?;
    let has_chapter = |(start_ms, title): &(i64, String)| {
        reference.chapters.iter().any(|other| other.0.abs_diff(*start_ms) <= SYNC_TOLERANCE_MS && other.1 == *title)
    };
    require(candidate.chapters.iter().all(has_chapter), || describe_missing("a chapter"))?;
    let missing_tag = candidate.tags.difference(&reference.tags).next();
    missing_tag.map_or(Ok(()), |(name, _)| Err(describe_missing(&format!("a {name} tag"))))
}

fn describe_missing(content: &str) -> String {
    format!("it has {content} that the other file lacks")
}

/// Relative to the first picture.
fn get_time_range_ms(track: &Track, inventory: &Inventory) -> Option<[i64; 2]> {
    let [origin_ms, _] = inventory.video.time_range_ms?;
    Some(track.time_range_ms?.map(|time_ms| time_ms.saturating_sub(origin_ms)))
}
