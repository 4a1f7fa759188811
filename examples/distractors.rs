//! Buries an index's videos in simulated ones, for `make bench`. usage: distractors INDEX HOURS
//!
//! Run again with more hours, it adds the difference.
//!
//! The simulated points are drawn from the index's real ones, so words are as common and codes as clustered as in
//! real footage, but a quarter of each code's bits are flipped and the point is put at a random place. As in real
//! shots, most points stay from one second to the next. Thumbnails are negatives of real ones of 16:9.

use std::path::Path;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::*;
use reeltrace_shard_node::{Access, ShardNode, WriteLock};
use reeltrace_signature::recipe::PIECE_SECONDS;
use reeltrace_signature::thumbnails::{self, CHUNK_MS, CHUNKS_PER_PIECE, INTERVAL_MS, PER_CHUNK, Thumbnail};
use reeltrace_signature::{PARTITIONS, Recipe};

const FOLDER: &str = "simulated";
const PIECES_PER_VIDEO: u32 = 2;
const POINTS: usize = 300;
const MEAN_SHOT_SECONDS: u32 = 6;
const STAYING_SHARE: f64 = 0.6;
const POSITION_AND_ANGLE_BITS: u32 = (1 << 26) - 1;

#[derive(Default)]
struct Real {
    points: Vec<(u32, Vec<u8>, u32)>,
    /// The bytes at the start of a code that are a count, and are left as they are.
    counted_bytes: usize,
    chunks: Vec<Vec<Thumbnail>>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, folder, hours] = &std::env::args().collect::<Vec<_>>()[..] else { anyhow::bail!("expected INDEX HOURS") };
    let lock = WriteLock::try_take(Path::new(folder), "")?.ok().context("the index is in use")?;
    let node = ShardNode::open(Path::new(folder), Access::Write(lock))?;
    let mut shard = Link::in_process(node.routes()).shard();
    let fingerprint = shard.status(StatusRequest {}).await?.into_inner().fingerprint;
    let counted_bytes = if Recipe::of_fingerprint(&fingerprint)? == Recipe::Default { 0 } else { 2 };
    let real = Real { counted_bytes, ..read_real(&mut shard).await? };
    let seconds = PIECES_PER_VIDEO * PIECE_SECONDS;
    for number in 0..(hours.parse::<u32>()? * 3600).div_ceil(seconds) {
        let id = format!("{FOLDER}/{number}");
        if shard.lookup(ShardIds { fence: None, ids: vec![id.clone()] }).await?.into_inner().entries[0].video.is_some()
        {
            continue;
        }
        let mut rng = ChaCha8Rng::seed_from_u64(number.into());
        let mut parts = vec![Part::Start(Start { id, fingerprint: fingerprint.clone(), ..Default::default() })];
        parts.extend((0..PIECES_PER_VIDEO).map(|piece| Part::Piece(simulate(&real, piece, &mut rng))));
        parts.push(Part::Commit(VideoFacts { duration_ms: 1000 * seconds, ..Default::default() }));
        shard
            .add(tokio_stream::iter(
                parts.into_iter().map(|part| ShardAddRequest { add: Some(part.into()), ..Default::default() }),
            ))
            .await?;
    }
    Ok(node.tidy().await?)
}

async fn read_real(shard: &mut ShardClient) -> Result<Real> {
    let mut real = Real::default();
    let filter = Some(Filter { exclude: vec![FOLDER.into()], ..Default::default() });
    let page = Some(ListRequest { filter, ..Default::default() });
    let all = ShardListRequest { partitions: (0..PARTITIONS).collect(), page, fence: None };
    let ids = shard.list(all).await?.into_inner().videos.into_iter().map(|video| video.id).collect();
    let mut parts = shard.export(ShardIds { fence: None, ids }).await?.into_inner();
    while let Some(request) = parts.try_next().await? {
        let Some(Part::Piece(piece)) = request.part else { continue };
        let points = piece.frames.iter().flat_map(DescribedFrame::points);
        real.points.extend(points.map(|(word, code, place)| (word, code.to_vec(), place)));
        for chunk in piece.thumbnail_chunks {
            real.chunks.push(thumbnails::decode(&chunk)?);
        }
    }
    real.chunks
        .retain(|chunk| chunk.len() == PER_CHUNK && (chunk[0].picture.width, chunk[0].picture.height) == (64, 36));
    anyhow::ensure!(!real.points.is_empty(), "the index needs some videos");
    Ok(real)
}

fn simulate(real: &Real, piece: u32, rng: &mut ChaCha8Rng) -> ArchivePiece {
    // Flips each bit with a chance that is halved so many times.
    let flip = |code: &mut [u8], halvings: u32, rng: &mut ChaCha8Rng| {
        for bytes in code[real.counted_bytes..].chunks_mut(8) {
            let flips = (0..halvings).fold(u64::MAX, |bits, _| bits & rng.random::<u64>());
            bytes.iter_mut().zip(flips.to_le_bytes()).for_each(|(byte, flips)| *byte ^= flips);
        }
    };
    let (mut points, mut frames, mut seen) = (vec![(0, Vec::new(), 0); POINTS], Vec::new(), Vec::new());
    for second in 0..PIECE_SECONDS {
        let (is_new_shot, mut frame) = (second == 0 || rng.random_ratio(1, MEAN_SHOT_SECONDS), Points::default());
        for (word, code, place) in &mut points {
            if is_new_shot || !rng.random_bool(STAYING_SHARE) {
                let [drawn, elsewhere] = [(); 2].map(|()| real.points.choose(rng).expect("there are some"));
                (*word, *place) = (drawn.0, drawn.2 & !POSITION_AND_ANGLE_BITS | elsewhere.2 & POSITION_AND_ANGLE_BITS);
                code.clone_from(&drawn.1);
                flip(code, 2, rng);
            }
            seen.clone_from(code);
            flip(&mut seen, 4, rng);
            frame.push(*word, &seen, *place);
        }
        frames.push(frame.at(1000 * (piece * PIECE_SECONDS + second)));
    }
    let chunk = |number: u32| {
        let mut chunk = real.chunks.choose(rng).expect("there are some").clone();
        for (at, thumbnail) in (0..).zip(&mut chunk) {
            thumbnail.time_ms = (piece * CHUNKS_PER_PIECE + number) * CHUNK_MS + at * INTERVAL_MS;
            thumbnail.picture.pixels.iter_mut().for_each(|pixel| *pixel = !*pixel);
        }
        thumbnails::encode(&chunk).into()
    };
    ArchivePiece {
        frames,
        thumbnail_chunks: (0..CHUNKS_PER_PIECE).take_while(|_| !real.chunks.is_empty()).map(chunk).collect(),
    }
}
