//! Streams a video through the decoder, the describer and the quantizer, one piece at a time.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use reeltrace_proto::find_request::Part;
use reeltrace_proto::{ArchivePiece, Codebook, DescribedFrame, Points, QueryPicture, QueryPiece, VideoFacts};
use reeltrace_signature::recipe::{PIECE_SECONDS, Parts};
use reeltrace_signature::thumbnails::{self, Thumbnail};
use reeltrace_signature::{FormatError, Method, OpenCodebook, Picture, Place, Recipe};

use crate::decode::{Decoders, Decoding, Purpose, Sample, Summary};
use crate::package::{hash_files, list_files};
use crate::papers::{self, Encoder};
use crate::quantize::Quantizer;
use crate::signature_file::{self, SignatureFile};
use crate::{ExtractError, sift};

pub const ARCHIVE_POINTS: usize = 300;
const QUERY_POINTS: usize = 300;
const CLOSE_LOOK_POINTS: usize = 1100;
/// An edit can move a descriptor to a neighbouring word, so a query looks there too.
const QUERY_WORDS: usize = 3;
const PIECE_THUMBNAILS: usize = (PIECE_SECONDS * 1000 / thumbnails::INTERVAL_MS) as usize;
const QUERY_PIECE_PICTURES: usize = 128;
const LIVE_PIECE_PICTURES: usize = 6;

/// Receives a signature as it is made.
pub trait Sink<Piece>: Send {
    /// An error stops the extraction.
    fn piece(&mut self, piece: Piece) -> Result<(), ExtractError>;
    /// How far into the file the decoder is.
    fn progress(&mut self, _bytes: u64) {}
    /// A live stream had no pictures for these milliseconds.
    fn gap(&mut self, _: std::ops::Range<u32>) {}
    /// See [`Sample::KeyFrame`].
    fn key_frame(&mut self, _time_ms: u32, _digest: u64) {}
    /// See [`Sample::Tracks`].
    fn tracks(&mut self, _selected: u32, _count: u32) {}
}

#[derive(Clone)]
pub struct Extractor {
    /// Of its codebook.
    pub fingerprint: String,
    recipe: Recipe,
    without_thumbnails: bool,
    decoders: Arc<Decoders>,
    describer: Arc<Describer>,
}

struct DescribedShot {
    pictures: Vec<Picture>,
    /// Set by a job on the thread pool.
    points: Arc<OnceLock<Points>>,
}

enum Describer {
    Default(Quantizer),
    Paper(Parts, Encoder),
}

impl Extractor {
    pub fn new(decoders: Arc<Decoders>, codebook: &Codebook) -> Result<Self, FormatError> {
        let OpenCodebook { fingerprint, method, without_thumbnails } = OpenCodebook::new(codebook)?;
        Ok(Self {
            recipe: method.recipe(),
            fingerprint,
            without_thumbnails,
            decoders,
            describer: Arc::new(match method {
                Method::Default(vocabulary) => Describer::Default(Quantizer::new(&vocabulary)),
                Method::Paper(parts, vocabulary) => Describer::Paper(parts, Encoder::new(vocabulary)),
            }),
        })
    }

    /// See [`Decoders::with_video_track`].
    pub fn with_video_track(self, video_track: Option<u32>) -> Self {
        Self { decoders: Decoders::clone(&self.decoders).with_video_track(video_track).into(), ..self }
    }

    /// What tells a file from its earlier versions without reading it: its size and its time of change. For a package,
    /// the total size and the latest time of its files.
    pub fn file_stamp(path: &Path) -> std::io::Result<(u64, i64)> {
        list_files(path).iter().try_fold((0, i64::MIN), |(total_bytes, latest_ns), path| {
            let file = path.metadata()?;
            let modified_ns = file.mtime().saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec());
            Ok((total_bytes + file.len(), latest_ns.max(modified_ns)))
        })
    }

    pub fn archive(&self, path: &Path, sink: &mut impl Sink<ArchivePiece>) -> Result<VideoFacts, ExtractError> {
        // Taken first: a file that grows while it is read must look changed to the next add.
        let (file_bytes, modified_unix_ns) = Self::file_stamp(path)?;
        let stripped = |piece: ArchivePiece| {
            if self.without_thumbnails { ArchivePiece { thumbnail_chunks: Vec::new(), ..piece } } else { piece }
        };
        if signature_file::is_one(path) {
            let mut file = SignatureFile::open(path, &self.fingerprint)?;
            while let Some(piece) = file.next_piece()? {
                sink.piece(stripped(piece))?;
            }
            return Ok(VideoFacts { file_bytes, modified_unix_ns, ..file.header.facts.unwrap_or_default() });
        }
        let decoding = self.decoders.open(path, Purpose::of(self.recipe, false))?;
        let summary = self.stream(decoding, PIECE_THUMBNAILS, sink, |frames, small| {
            let thumbnail_chunks =
                small.chunks(thumbnails::PER_CHUNK).map(|it| thumbnails::encode(it).into()).collect();
            stripped(ArchivePiece { frames, thumbnail_chunks })
        })?;
        Ok(VideoFacts { file_bytes, modified_unix_ns, content_hash: hash_files(path)?, ..summary.into() })
    }

    /// Sends all parts of a search between its start and its end.
    pub fn query(&self, path: &Path, sink: &mut impl Sink<Part>) -> Result<VideoFacts, ExtractError> {
        if signature_file::is_one(path) {
            let mut file = SignatureFile::open(path, &self.fingerprint)?;
            let facts = file.header.facts.take().unwrap_or_default();
            sink.piece(Part::SignatureFacts(facts.clone()))?;
            while let Some(piece) = file.next_piece()? {
                sink.piece(Part::SignaturePiece(piece))?;
            }
            return Ok(facts);
        }
        let decoding = self.decoders.open(path, Purpose::of(self.recipe, true))?;
        let summary = match self.recipe {
            Recipe::Default => self
                .stream(decoding, QUERY_PIECE_PICTURES, sink, |frames, small| Part::Piece(query_piece(frames, small))),
            // The papers take a frame a second of a query, as of the archive.
            Recipe::Paper(_) => self.stream(decoding, PIECE_THUMBNAILS, sink, |frames, _| {
                Part::SignaturePiece(ArchivePiece { frames, thumbnail_chunks: Vec::new() })
            }),
        }?;
        Ok(VideoFacts { content_hash: hash_files(path)?, ..summary.into() })
    }

    /// Follows a live stream, in short pieces, until it ends or is interrupted.
    pub fn follow_stream(&self, source: &str, sink: &mut impl Sink<QueryPiece>) -> Result<Summary, ExtractError> {
        self.stream(self.decoders.follow(source)?, LIVE_PIECE_PICTURES, sink, query_piece)
    }

    /// Describes frames on the thread pool while the decoder goes on. Only one piece is in memory at a time.
    fn stream<Piece>(
        &self,
        mut decoding: Decoding,
        small_per_piece: usize,
        sink: &mut impl Sink<Piece>,
        assemble: impl Fn(Vec<DescribedFrame>, Vec<Thumbnail>) -> Piece,
    ) -> Result<Summary, ExtractError> {
        let purpose = decoding.purpose;
        // The latest normal and the latest close shot. A held frame repeats them, and is described only once.
        let mut latest_shots: [Option<Arc<DescribedShot>>; 2] = Default::default();
        loop {
            let (mut shots, mut small, mut is_empty_piece) = (Vec::new(), Vec::new(), false);
            rayon::in_place_scope(|scope| {
                while small.len() < small_per_piece && !is_empty_piece {
                    match decoding.next() {
                        Some(Sample::Small { time_ms, picture }) => small.push(Thumbnail { time_ms, picture }),
                        Some(Sample::Large { time_ms, pictures, is_close }) => {
                            let latest = &mut latest_shots[usize::from(is_close)];
                            latest.take_if(|shot| shot.pictures != pictures);
                            let shot = latest.get_or_insert_with(|| {
                                let shot = Arc::new(DescribedShot { pictures, points: Arc::default() });
                                let job = shot.clone();
                                scope.spawn(move |_| {
                                    _ = job.points.set(self.describe(purpose, &job.pictures, is_close))
                                });
                                shot
                            });
                            shots.push((time_ms, shot.points.clone()));
                        }
                        Some(Sample::EmptyPiece) => is_empty_piece = true,
                        Some(Sample::Progress { bytes }) => sink.progress(bytes),
                        Some(Sample::Gap { from_ms, to_ms }) => sink.gap(from_ms..to_ms),
                        Some(Sample::KeyFrame { time_ms, digest }) => sink.key_frame(time_ms, digest),
                        Some(Sample::Tracks { selected, count }) => sink.tracks(selected, count),
                        None => break,
                    }
                }
            });
            if small.is_empty() && !is_empty_piece {
                return decoding.finish();
            }
            let frames = shots.into_iter().map(|(time_ms, points)| points.wait().clone().at(time_ms));
            sink.piece(assemble(frames.collect(), small))?;
        }
    }

    fn describe(&self, purpose: Purpose, pictures: &[Picture], is_close: bool) -> Points {
        let level = reeltrace_simd::best();
        let quantizer = match &*self.describer {
            Describer::Default(quantizer) => quantizer,
            Describer::Paper(parts, encoder) => {
                let looks_closer = papers::looks_closer(*parts, purpose.is_query());
                return encoder.encode(level, *parts, &papers::features(level, parts.feature, looks_closer, pictures));
            }
        };
        let count = match purpose {
            Purpose::Archive => ARCHIVE_POINTS,
            _ if is_close => CLOSE_LOOK_POINTS,
            _ => QUERY_POINTS,
        };
        let features = sift::features(level, &pictures[0], count);
        let places: Vec<Place> = features.points.into_iter().map(Place::new).collect();
        let mut points = Points::default();
        let found = |index: usize, word, code: u64| points.push(word, &code.to_le_bytes(), places[index].0);
        match purpose {
            Purpose::Archive => quantizer.quantize::<1>(level, &features.descriptors, found),
            _ => quantizer.quantize::<QUERY_WORDS>(level, &features.descriptors, found),
        }
        points
    }
}

fn query_piece(frames: Vec<DescribedFrame>, small: Vec<Thumbnail>) -> QueryPiece {
    let pictures = small.into_iter().map(|Thumbnail { time_ms, picture }| QueryPicture {
        time_ms,
        width: picture.width as u32,
        height: picture.height as u32,
        pixels: picture.pixels.into(),
    });
    QueryPiece { frames, pictures: pictures.collect() }
}

impl From<Summary> for VideoFacts {
    fn from(summary: Summary) -> Self {
        let Summary { duration_ms, width, height, frame_rate, video_track, video_track_count, .. } = summary;
        Self {
            duration_ms,
            width,
            height,
            frame_rate,
            start_timecode: summary.start_timecode,
            damage: summary.damage.unwrap_or_default(),
            video_track,
            video_track_count,
            ..Default::default()
        }
    }
}
