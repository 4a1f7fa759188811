//! Every key and record of the store. `docs/formats.md` describes them.

use reeltrace_proto::Video;
use reeltrace_signature::Partition;

use crate::segment::Piece;

/// Raised whenever a stored byte changes its meaning.
pub const FORMAT: u32 = 4;
/// The oldest format that can be read and migrated.
pub const OLDEST_FORMAT: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// Small records, and the only ones that change.
    Catalog,
    /// Under a segment's number: its table and its blocks.
    Segments,
    /// Under a video's number: its thumbnails and its lists of words.
    Videos,
}

impl Family {
    pub const ALL: [Self; 3] = [Self::Catalog, Self::Segments, Self::Videos];

    pub fn name(self) -> &'static str {
        match self {
            Self::Catalog => "default",
            Self::Segments => "segments",
            Self::Videos => "videos",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Format,
    Codebook,
    /// The next number for a video or a segment.
    NextNumber,
    /// How many synced writes there were.
    Commits,
    /// The id of the shard node that this is the store of. An index in one process has none.
    Node,
    Placement,
    /// [`VerifiedEpochs`].
    VerifiedEpochs,
    /// A `PartitionState`.
    Partition(Partition),
    Video(&'a str),
    /// A `ReplicaEntry`, under the hash of its id: the latest write, which for a forgotten video is its tombstone.
    Entry(&'a [u8]),
    /// The same in format 3: an `Entry`, under the id itself.
    Format3Entry(Partition, &'a str),
    IdOf(u64),
    /// The id again, under the size of its file and under the hash of its path, which is how a file is recognised.
    Clue {
        clue: u64,
        video: u64,
    },
    /// A [`SegmentState`]. A segment is searched exactly when it has one.
    Segment(u64),
    /// Marks a number whose data is not committed yet, to be deleted if the writer dies.
    Unfinished(u64),
    /// Marks the number of a forgotten video whose records may still be in RocksDB's files.
    Unpurged(u64),
    Table(u64),
    Block {
        segment: u64,
        block: u32,
    },
    Thumbnails {
        video: u64,
        chunk: u32,
    },
    Words {
        video: u64,
        piece: u32,
    },
}

impl Key<'_> {
    pub fn family(self) -> Family {
        match self {
            Self::Table(_) | Self::Block { .. } => Family::Segments,
            Self::Thumbnails { .. } | Self::Words { .. } => Family::Videos,
            _ => Family::Catalog,
        }
    }

    /// Numbers are big-endian, so that keys sort as they do. In the catalog, the first byte tells the kind.
    pub fn bytes(self) -> Vec<u8> {
        let tagged = |tag: u8, rest: &[u8]| [&[tag], rest].concat();
        let under = |owner: u64, tag: u8, part: u32| [&owner.to_be_bytes()[..], &[tag], &part.to_be_bytes()].concat();
        match self {
            Self::Format => b"#format".to_vec(),
            Self::Codebook => b"#codebook".to_vec(),
            Self::NextNumber => b"next".to_vec(),
            Self::Commits => b"commits".to_vec(),
            Self::Node => b"me".to_vec(),
            Self::Placement => b"layout".to_vec(),
            Self::VerifiedEpochs => b"joined".to_vec(),
            Self::Partition(partition) => tagged(b'p', &[partition.0]),
            Self::Video(id) => tagged(b'v', id.as_bytes()),
            Self::Entry(id_hash) => tagged(b'h', id_hash),
            Self::Format3Entry(partition, id) => tagged(b'e', &[&[partition.0], id.as_bytes()].concat()),
            Self::IdOf(video) => tagged(b'i', &video.to_be_bytes()),
            Self::Clue { clue, video } => tagged(b'b', [clue, video].map(u64::to_be_bytes).as_flattened()),
            Self::Segment(segment) => tagged(b's', &segment.to_be_bytes()),
            Self::Unfinished(number) => tagged(b'u', &number.to_be_bytes()),
            Self::Unpurged(video) => tagged(b'x', &video.to_be_bytes()),
            Self::Table(segment) => under(segment, b't', 0),
            Self::Block { segment, block } => under(segment, b'b', block),
            Self::Thumbnails { video, chunk } => under(video, b't', chunk),
            Self::Words { video, piece } => under(video, b'w', piece),
        }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct VideoRecord {
    #[prost(message, required, tag = "1")]
    pub video: Video,
    #[prost(uint64, tag = "2")]
    pub number: u64,
    #[prost(uint32, tag = "3")]
    pub pieces: u32,
}

impl VideoRecord {
    /// Those under which its id stands.
    pub fn keys_of_id(&self) -> [Key<'static>; 3] {
        let (video, bytes) = (self.number, self.video.facts.as_ref().map_or(0, |facts| facts.file_bytes));
        [
            Key::IdOf(video),
            Key::Clue { clue: bytes, video },
            Key::Clue { clue: super::digest::of_path(self.video.path()), video },
        ]
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SegmentState {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// The dead ones included.
    #[prost(uint64, tag = "2")]
    pub postings: u64,
    /// Videos that are gone, but whose postings are still in the blocks. In order.
    #[prost(uint64, repeated, tag = "3")]
    pub dead_videos: Vec<u64>,
    #[prost(uint64, tag = "4")]
    pub dead_postings: u64,
}

impl SegmentState {
    pub fn is_dead(&self, video: u64) -> bool {
        self.dead_videos.binary_search(&video).is_ok()
    }

    /// Marks pieces of the segment as dead, with their videos.
    pub fn bury<'a>(&mut self, pieces: impl IntoIterator<Item = &'a Piece>) {
        for piece in pieces {
            if let Err(at) = self.dead_videos.binary_search(&piece.video) {
                self.dead_videos.insert(at, piece.video);
            }
            self.dead_postings += u64::from(piece.postings);
        }
    }
}

/// For each partition, the last epoch in which the store was a verified in-sync replica.
#[derive(Clone, PartialEq, prost::Message)]
pub struct VerifiedEpochs {
    #[prost(uint64, repeated, tag = "1")]
    pub epochs: Vec<u64>,
}

/// The words that a piece of a video has postings under, each as its distance from the one before.
#[derive(Clone, PartialEq, prost::Message)]
pub struct WordList {
    #[prost(uint32, repeated, tag = "1")]
    pub gaps: Vec<u32>,
}
