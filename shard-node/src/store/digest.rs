//! Hashes by which replicas are compared. They are sums, so the order of writes and of points makes no difference.
//!
//! They cover a fixed list of fields, which is part of the index format. A field that is added to a message later does
//! not change them, so versions that know it and versions that do not compute the same digest.

use prost::Message;
use reeltrace_proto::{ArchivePiece, Notes, Origin, ReplicaEntry, Review, Span, Version, Video, VideoFacts};

fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(part));
    u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash is longer"))
}

/// The finaliser of SplitMix64. There are too many points for BLAKE3.
fn mix(mut value: u64) -> u64 {
    value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

pub fn of_piece(piece: &ArchivePiece, number: u32) -> u64 {
    let points = piece.frames.iter().flat_map(|frame| {
        let time = mix(frame.time_ms.into());
        frame.points().map(move |(word, code, place)| {
            let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
            let code = code.chunks(8).fold(time, |sum, bytes| mix(sum ^ number(bytes)));
            mix(code ^ (u64::from(word) << 32 | u64::from(place)))
        })
    });
    let chunks = (0u32..).zip(&piece.thumbnail_chunks);
    points
        .chain(chunks.map(|(at, chunk)| hash(&[&number.to_le_bytes(), &at.to_le_bytes(), chunk])))
        .fold(0, u64::wrapping_add)
}

/// A copy of a message that has only the named fields.
macro_rules! select_fields {
    ($source:expr, $message:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let mut selected = $message::default();
        $(selected.$field = select_fields!(@value $source, $field $(, $value)?);)*
        selected
    }};
    (@value $source:expr, $field:ident) => { Clone::clone(&$source.$field) };
    (@value $source:expr, $field:ident, $value:expr) => { $value };
}

pub fn of_signature(pieces: u64, facts: &VideoFacts) -> u64 {
    let facts = select_fields!(
        facts,
        VideoFacts {
            duration_ms,
            width,
            height,
            frame_rate,
            start_timecode,
            file_bytes,
            modified_unix_ns,
            content_hash,
            damage,
        }
    );
    hash(&[&pieces.to_le_bytes(), &facts.encode_to_vec()])
}

/// Never zero, which stands for no video.
pub fn of_video(video: &Video) -> u64 {
    let select_span = |span: &Span| select_fields!(span, Span { start, end });
    let select_review = |review: &Review| {
        select_fields!(
            review,
            Review {
                query_hash,
                query_name,
                decision,
                reference_hash,
                unix_seconds,
                query: review.query.as_ref().map(select_span),
                reference: review.reference.as_ref().map(select_span),
            }
        )
    };
    let notes = video.notes();
    let notes = select_fields!(
        notes,
        Notes {
            title,
            labels,
            unmatched: notes.unmatched.iter().map(select_span).collect(),
            origin: notes.origin.as_ref().map(|origin| select_fields!(origin, Origin { path, volume, inode })),
            reviews: notes.reviews.iter().map(select_review).collect(),
        }
    );
    hash(&[&video.digest.to_le_bytes(), &notes.encode_to_vec()]) | 1
}

/// Zero for an id that was never written.
pub fn of_entry(entry: &ReplicaEntry) -> u64 {
    match Version::rank(entry.version) {
        (0, 0) => 0,
        (epoch, sequence) => {
            hash(&[[epoch, sequence, entry.digest].map(u64::to_le_bytes).as_flattened(), &entry.id_hash])
        }
    }
}

pub fn of_path(path: &str) -> u64 {
    hash(&[path.as_bytes()])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every field from 1 to `field_count` whose wire type fits is set, including fields that are added later.
    fn fill_fields<T: Message + Default + Clone>(field_count: u8) -> T {
        let mut message = T::default();
        for field in 1..=field_count {
            let encodings: [&[u8]; 4] = [&[0, 1], &[1, 1, 0, 0, 0, 0, 0, 0, 0], &[2, 2, b'm', b'm'], &[5, 1, 0, 0, 0]];
            for encoding in encodings {
                let (mut candidate, mut bytes) = (message.clone(), Vec::new());
                prost::encoding::encode_varint(u64::from(field) << 3 | u64::from(encoding[0]), &mut bytes);
                if candidate.merge([&bytes, &encoding[1..]].concat().as_slice()).is_ok() {
                    message = candidate;
                }
            }
        }
        message
    }

    #[test]
    fn digests_cover_the_fields_of_format_3_and_no_later_ones() {
        let (released, with_later_fields) = (fill_fields::<VideoFacts>(9), fill_fields::<VideoFacts>(100));
        assert_eq!(of_signature(7, &with_later_fields), hash(&[&7u64.to_le_bytes(), &released.encode_to_vec()]));

        let create_notes = |[notes, span, origin, review]: [u8; 4]| {
            let (query, reference) = (Some(fill_fields(span)), Some(fill_fields(span)));
            Notes {
                unmatched: vec![fill_fields(span)],
                origin: Some(fill_fields(origin)),
                reviews: vec![Review { query, reference, ..fill_fields(review) }],
                ..fill_fields(notes)
            }
        };
        let video = Video { digest: 7, notes: Some(create_notes([100; 4])), ..Default::default() };
        assert_eq!(of_video(&video), hash(&[&7u64.to_le_bytes(), &create_notes([5, 2, 3, 7]).encode_to_vec()]) | 1);
    }
}
