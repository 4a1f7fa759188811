//! The shard as a whole, on real RocksDB, with made-up signatures.

pub mod papers;
mod purge;
mod replica;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rand::seq::index::sample;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::*;
use reeltrace_signature::recipe::PIECE_SECONDS;
use reeltrace_signature::{
    CELLS, DIMENSIONS, PARTITIONS, Partition, Place, Point, Projection, Vocabulary, mirrored_word, thumbnails,
};

use crate::search::search;
use crate::store::{Add, Authority, Partitions, Store};
use crate::{Access, ShardError, WriteLock};

const CENTRES: usize = 8 * CELLS;

pub fn vocabulary() -> Vocabulary {
    Vocabulary {
        projection: Projection { matrix: Box::new([[0; DIMENSIONS]; 128]), offset: [0; DIMENSIONS] },
        cells: Box::new([[0; DIMENSIONS]; CELLS]),
        centres: vec![0; CENTRES * DIMENSIONS],
        weights: vec![16; CENTRES],
    }
}

pub fn random_point(rng: &mut ChaCha8Rng) -> Point {
    let [x, y] = [(); 2].map(|()| rng.random_range(-0.35..0.35));
    Point { x, y, angle: rng.random_range(0.0..7.0), size: rng.random_range(0.005..0.03) }
}

pub fn code_near(code: u64, bits: usize, rng: &mut ChaCha8Rng) -> u64 {
    sample(rng, 64, bits).iter().fold(code, |code, bit| code ^ 1 << bit)
}

pub fn open(folder: &Path) -> Arc<Store> {
    open_with(folder, "default", vocabulary().to_bytes())
}

fn open_with(folder: &Path, recipe: &str, vocabulary: Vec<u8>) -> Arc<Store> {
    let store = Store::open(folder, Access::Write(WriteLock::try_take(folder, "").unwrap().unwrap())).unwrap();
    let codebook = Codebook { recipe: recipe.into(), vocabulary: vocabulary.into(), without_thumbnails: false };
    store.set_codebook(&codebook).unwrap();
    store.into()
}

/// Its frames' points are in order of word, as they are read back.
pub fn random_video(rng: &mut ChaCha8Rng, seconds: u32, points: usize) -> Vec<ArchivePiece> {
    let frame = |second: u32| {
        let mut frame = Points::default();
        let mut words = sample(rng, 2 * CENTRES, points).into_vec();
        words.sort_unstable();
        words
            .into_iter()
            .for_each(|word| frame.push(word as u32, &rng.random::<[u8; 8]>(), Place::new(random_point(rng)).0));
        frame.at(1000 * second)
    };
    let frames: Vec<_> = (0..seconds).map(frame).collect();
    frames
        .chunks(PIECE_SECONDS as usize)
        .map(|frames| ArchivePiece { frames: frames.to_vec(), thumbnail_chunks: Vec::new() })
        .collect()
}

fn start(store: &Arc<Store>, id: &str, pieces: &[ArchivePiece]) -> Add {
    let start = Start { id: id.into(), fingerprint: store.fingerprint().unwrap().into(), ..Default::default() };
    let mut add = Add::start(store.clone(), Authority::default(), start).unwrap();
    pieces.iter().for_each(|piece| add.push(piece.clone()).unwrap());
    add
}

pub fn add(store: &Arc<Store>, id: &str, pieces: &[ArchivePiece]) -> Entry {
    start(store, id, pieces).commit(VideoFacts::default()).unwrap()
}

/// Returns whether the video was there.
fn forget(store: &Store, id: &str) -> bool {
    store.amend(&Authority::default(), vec![Amendment { id: id.into(), ..Default::default() }]).unwrap()[0]
        .video
        .is_some()
}

/// Videos, milliseconds and postings.
fn totals(store: &Store) -> [u64; 3] {
    let partitions = store.view().partitions().unwrap();
    partitions.iter().fold([0; 3], |sum, it| [sum[0] + it.videos, sum[1] + it.duration_ms, sum[2] + it.postings])
}

/// Up to four frames from `second` on, with damaged codes, as the start of a query.
fn excerpt(pieces: &[ArchivePiece], second: usize, mirrored: bool, rng: &mut ChaCha8Rng) -> Vec<DescribedFrame> {
    let frames = pieces.iter().flat_map(|piece| &piece.frames).skip(second).take(4);
    let copy = |(number, frame): (u32, &DescribedFrame)| {
        let mut copy = Points::default();
        for (word, code, place) in frame.points() {
            let (word, place) = if mirrored { (mirrored_word(word), Place(place).mirrored().0) } else { (word, place) };
            copy.push(word, &code_near(u64::from_le_bytes(code.try_into().unwrap()), 8, rng).to_le_bytes(), place);
        }
        copy.at(1000 * number)
    };
    (0..).zip(frames).map(copy).collect()
}

fn ask(store: &Store, frames: &[DescribedFrame], partitions: impl Iterator<Item = u32>) -> Vec<ScoreVector> {
    let request = SearchRequest {
        fingerprint: store.fingerprint().unwrap().into(),
        partitions: partitions.collect(),
        frames: frames.to_vec(),
        stretches: vec![Stretch { start_ms: 0, end_ms: 4000 }],
        limit: 100,
        ..Default::default()
    };
    search(store, &request).unwrap().rankings.remove(0).vectors
}

#[test]
fn a_planted_copy_peaks_at_its_offset_and_noise_finds_nothing() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1));
    let store = open(folder.path());
    let videos: Vec<_> = (0..5).map(|_| random_video(&mut rng, 300, 40)).collect();
    videos.iter().enumerate().for_each(|(number, video)| drop(add(&store, &number.to_string(), video)));
    for (second, mirrored) in [(17, false), (254, true)] {
        let query = excerpt(&videos[3], second, mirrored, &mut rng);
        let found: Vec<_> = ask(&store, &query, 0..PARTITIONS)
            .into_iter()
            .map(|it| (it.video_id, it.peak_offset_ms, it.mirrored))
            .collect();
        assert_eq!(found, [("3".to_owned(), 1000 * second as i32, mirrored)]);
        let own = u32::from(Partition::of("3").0);
        assert_eq!(ask(&store, &query, (0..PARTITIONS).filter(|&partition| partition != own)), []);
    }
    assert_eq!(ask(&store, &random_video(&mut rng, 4, 200)[0].frames, 0..PARTITIONS), []);
}

#[test]
fn any_history_of_writes_leaves_what_adding_the_survivors_would() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(2));
    let mut store = open(folder.path());
    let (mut model, mut queries) = (BTreeMap::new(), Vec::new());
    for _ in 0..150 {
        let id = format!("video {}", rng.random_range(0..30));
        let seconds = if rng.random_ratio(1, 8) { 300 } else { rng.random_range(1..20) };
        let video = random_video(&mut rng, seconds, 30);
        queries.push(excerpt(&video, 0, false, &mut rng));
        match rng.random_range(0..20) {
            0..3 => assert_eq!(forget(&store, &id), model.remove(&id).is_some()),
            3..5 => drop(start(&store, &id, &video)),
            5..7 => store.merge().unwrap(),
            7 => {
                drop(store);
                store = open(folder.path());
            }
            _ => {
                add(&store, &id, &video);
                model.insert(id, video);
            }
        }
    }
    let fresh_folder = tempfile::tempdir().unwrap();
    let fresh = open(fresh_folder.path());
    let view = store.view();
    model.iter().for_each(|(id, video)| drop(add(&fresh, id, video)));
    let (mut exported, mut current) = (BTreeMap::<String, Vec<ArchivePiece>>::new(), String::new());
    let collect = |part| {
        match part {
            Part::Start(start) => current = start.id,
            Part::Piece(piece) => exported.entry(current.clone()).or_default().push(piece),
            Part::Commit(_) => current.clear(),
        }
        Ok(())
    };
    view.export("", (0..30).map(|number| format!("video {number}")).collect(), collect).unwrap();
    assert_eq!(exported, model);
    let all = Partitions::all();
    assert!(view.videos(&all, &ListRequest::default()).unwrap().iter().map(|video| &video.id).eq(model.keys()));
    assert_eq!(totals(&store), totals(&fresh));
    assert!(view.segments().unwrap().iter().any(|segment| segment.table.pieces.len() > 1), "nothing was merged");
    let mut found = 0;
    for query in &queries {
        found += ask(&store, query, 0..PARTITIONS).len();
        for partitions in [0..PARTITIONS, 50..150] {
            assert_eq!(ask(&store, query, partitions.clone()), ask(&fresh, query, partitions));
        }
    }
    assert_eq!(found, model.len());
}

#[test]
fn videos_forgotten_while_merges_run_stay_forgotten() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(3));
    let store = open(folder.path());
    let videos: Vec<_> = (0..60).map(|_| random_video(&mut rng, 50, 200)).collect();
    videos.iter().enumerate().for_each(|(number, video)| drop(add(&store, &number.to_string(), video)));
    std::thread::scope(|scope| {
        scope.spawn(|| store.merge().unwrap());
        (0..60).step_by(2).for_each(|number| assert!(forget(&store, &number.to_string())));
    });
    for (number, video) in videos.iter().enumerate() {
        assert_eq!(ask(&store, &excerpt(video, 0, false, &mut rng), 0..PARTITIONS).len(), number % 2);
    }
}

#[test]
fn forgetting_gives_the_space_back() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(4));
    let store = open(folder.path());
    let tidied_bytes =
        || store.merge().and_then(|()| store.reclaim()).and_then(|()| store.disk_bytes()).unwrap() as f64;
    let empty = tidied_bytes();
    let ids: Vec<String> = (0..10).map(|number| number.to_string()).collect();
    ids.iter().for_each(|id| drop(add(&store, id, &random_video(&mut rng, 200, 300))));
    let full = tidied_bytes() - empty;
    for (forgotten, left) in [(&ids[..1], 0.9), (&ids[1..5], 0.5), (&ids[5..], 0.0)] {
        forgotten.iter().for_each(|id| assert!(forget(&store, id)));
        assert!(((tidied_bytes() - empty) / full - left).abs() < 0.02);
    }
}

#[test]
fn writes_have_one_order_and_a_repeat_changes_nothing() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(5));
    let store = open(folder.path());
    let video = random_video(&mut rng, 3, 10);
    let add = |hash: &'static str| {
        start(&store, "a", &video)
            .commit(VideoFacts { content_hash: hash.into(), ..Default::default() })
            .unwrap()
            .video
            .unwrap()
    };
    let (first, repeated, changed) = (add("one"), add("one"), add("two"));
    assert!(matches!(store.view().thumbnails("a", first.digest, 0..1), Err(ShardError::Changed(_))));
    forget(&store, "a");
    assert_eq!([first, repeated, changed, add("two")].map(|video| video.version.unwrap().sequence), [1, 1, 2, 4]);
}

#[test]
fn foreign_and_malformed_signatures_are_refused() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(6));
    let store = open(folder.path());
    let foreign = Start { id: "a".into(), fingerprint: "default/other".into(), ..Default::default() };
    let refusal = Add::start(store.clone(), Authority::default(), foreign).err().unwrap().to_string();
    assert!(refusal.contains("default/other") && refusal.contains(store.fingerprint().unwrap()), "{refusal}");
    let damages: [fn(&mut ArchivePiece); 5] = [
        |piece| piece.frames[0].words[0] = u32::MAX,
        |piece| piece.frames[0].codes.clear(),
        |piece| piece.frames[1].time_ms = 300_000,
        |piece| piece.frames.reverse(),
        |piece| piece.thumbnail_chunks.push("nonsense".into()),
    ];
    for damage in damages {
        let mut piece = random_video(&mut rng, 2, 10).remove(0);
        damage(&mut piece);
        assert_eq!(
            tonic::Status::from(start(&store, "a", &[]).push(piece).unwrap_err()).code(),
            tonic::Code::InvalidArgument
        );
    }
    assert_eq!(totals(&store)[0], 0);
}

#[test]
fn readers_see_every_acknowledged_add_while_the_writer_flushes() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(7));
    let store = open(folder.path());
    let video = random_video(&mut rng, 5, 100);
    let query = excerpt(&video, 0, false, &mut rng);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 0..40 {
                add(&store, &number.to_string(), &video);
                store.merge().and_then(|()| store.reclaim()).unwrap();
            }
        });
        while !writer.is_finished() {
            let acknowledged = totals(&store)[0];
            let reader = Store::open(folder.path(), Access::Read).unwrap();
            let seen = totals(&reader)[0];
            assert!(seen >= acknowledged);
            assert_eq!(ask(&reader, &query, 0..PARTITIONS).len() as u64, seen);
        }
    });
}

#[test]
fn a_store_without_thumbnails_keeps_none_whoever_sends_them() {
    let folder = tempfile::tempdir().unwrap();
    let write_lock = WriteLock::try_take(folder.path(), "").unwrap().unwrap();
    let store = Arc::new(Store::open(folder.path(), Access::Write(write_lock)).unwrap());
    let codebook =
        Codebook { recipe: "default".into(), vocabulary: vocabulary().to_bytes().into(), without_thumbnails: true };
    store.set_codebook(&codebook).unwrap();
    assert!(store.set_codebook(&Codebook { without_thumbnails: false, ..codebook }).is_err());

    let picture = reeltrace_signature::Picture::from_fn(8, 8, |x, _| x as u8);
    let chunk = thumbnails::encode(&[thumbnails::Thumbnail { time_ms: 0, picture }]);
    let video =
        add(&store, "a", &[ArchivePiece { frames: Vec::new(), thumbnail_chunks: vec![chunk.into()] }]).video.unwrap();
    assert!(!video.has_thumbnails && store.view().thumbnails("a", video.digest, 0..1).unwrap().is_empty());
}
