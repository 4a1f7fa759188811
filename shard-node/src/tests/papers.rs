//! The papers' recipes on a whole shard.

use reeltrace_signature::recipe::{Code, Feature, HAMMING_BITS, PART_CENTRES, PART_LENGTH, Parts};
use reeltrace_signature::{FlatVocabulary, Recipe};

use super::*;
use crate::search::count_words;

const WORDS: usize = 65;

pub fn parts(recipe: &str) -> Parts {
    let Ok(Recipe::Paper(parts)) = recipe.parse() else { panic!("{recipe}") };
    parts
}

pub fn flat_vocabulary(feature: Feature) -> FlatVocabulary {
    let ranks = |row: usize| std::array::from_fn(|other| other.abs_diff(row % PART_CENTRES) as u8);
    FlatVocabulary {
        feature,
        centres: vec![0; WORDS * feature.length()],
        projection: vec![0; HAMMING_BITS * feature.length()],
        medians: vec![[0; HAMMING_BITS]; WORDS],
        part_centres: vec![0; PART_CENTRES * feature.length()],
        ranks: (0..PART_CENTRES * feature.length() / PART_LENGTH).map(ranks).collect(),
    }
}

fn open_for(folder: &Path, recipe: &str) -> Arc<Store> {
    open_with(folder, recipe, flat_vocabulary(parts(recipe).feature).to_bytes())
}

fn random_pieces(rng: &mut ChaCha8Rng, parts: Parts, seconds: u32) -> Vec<ArchivePiece> {
    let frame = |second: u32| {
        let mut points = Points::default();
        for word in sample(rng, WORDS, 20) {
            let mut code: Vec<u8> = (0..parts.code_bytes()).map(|_| rng.random()).collect();
            code[1] %= 8;
            points.push(word as u32, &code, Place::new(random_point(rng)).with_angle_step(rng.random_range(0..45)).0);
        }
        points.at(1000 * second)
    };
    let frames: Vec<_> = (0..seconds).map(frame).collect();
    let piece = |frames: &[_]| ArchivePiece { frames: frames.to_vec(), ..Default::default() };
    frames.chunks(PIECE_SECONDS as usize).map(piece).collect()
}

fn rankings(store: &Store, frames: &[DescribedFrame], stretches: usize, word_weights: &[f32]) -> Vec<Ranking> {
    let request = SearchRequest {
        fingerprint: store.fingerprint().unwrap().into(),
        partitions: (0..PARTITIONS).collect(),
        frames: frames.to_vec(),
        stretches: vec![Stretch::default(); stretches],
        limit: 4,
        word_weights: word_weights.to_vec(),
        ..Default::default()
    };
    search(store, &request).unwrap().rankings
}

#[test]
fn a_planted_copy_wins_at_its_offset_and_merging_changes_no_vote_or_count() {
    for recipe in ["fsift+he+twgc+vgbs", "opponent+pq+swgc", "mbh+he+stwgc", "sift+he+wgc+nearest", "saliency+tfidf"] {
        let (folder, mut rng, parts) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1), parts(recipe));
        let store = open_for(folder.path(), recipe);
        let videos: Vec<_> = (0..10).map(|_| random_pieces(&mut rng, parts, 300)).collect();
        videos.iter().enumerate().for_each(|(number, video)| drop(add(&store, &number.to_string(), video)));
        // Two seconds of something else, then six from across the end of the first piece.
        let copied = videos[3].iter().flat_map(|piece| &piece.frames).skip(253).take(6);
        let mut query = random_pieces(&mut rng, parts, 2).remove(0).frames;
        query.extend(
            (2..).zip(copied).map(|(second, frame)| DescribedFrame { time_ms: 1000 * second, ..frame.clone() }),
        );
        let ask = || rankings(&store, &query, if parts.nearest.is_some() { query.len() } else { 1 }, &[]);
        let before = ask();
        let best = &before.last().unwrap().vectors[0];
        assert_eq!((&*best.video_id, best.peak_offset_ms), ("3", 251_000), "{recipe}");
        let voters = best.voters.unwrap();
        assert!(parts.nearest.is_some() || voters.start_ms.abs_diff(1500) < 700 && voters.end_ms.abs_diff(7500) < 700);
        store.merge().unwrap();
        assert!(store.view().segments().unwrap().len() < 5);
        assert_eq!(ask(), before, "{recipe}");

        forget(&store, "0");
        for partitions in [0..PARTITIONS, 0..128] {
            let is_counted = |number: &usize| partitions.contains(&Partition::of(&number.to_string()).0.into());
            let pieces = || (1..10).filter(is_counted).flat_map(|number| &videos[number]);
            let with = |word| pieces().flat_map(|it| &it.frames).filter(|it| it.words.contains(&word)).count() as u64;
            let frames = pieces().map(|piece| piece.frames.len() as u64).sum();
            let expected = WordCounts { frames, frames_with_word: (0..WORDS as u32).map(with).collect() };
            let request = ShardListRequest { partitions: partitions.clone().collect(), ..Default::default() };
            assert_eq!(count_words(&store, &request).unwrap(), expected);
            store.merge().unwrap();
            assert_eq!(count_words(&store, &request).unwrap(), expected);
        }
    }
}

#[test]
fn the_cosine_is_over_the_weighted_words_only() {
    let folder = tempfile::tempdir().unwrap();
    let store = open_for(folder.path(), "saliency");
    let histogram = |shares: [u16; 3]| {
        let mut points = Points::default();
        for (word, share) in (0..).zip(shares).filter(|(_, share)| *share > 0) {
            points.push(word, &parts("saliency").write_code(Code { share, group: 0, residual: &[] }), 0);
        }
        vec![points.at(0)]
    };
    add(&store, "a", &[ArchivePiece { frames: histogram([3000, 4000, 12_000]), ..Default::default() }]);
    for (weights, cosine) in [(&[][..], 3.0 / 13.0), (&[1.0, 1.0], 0.6), (&[1.0, 0.0, 1.0 / 3.0], 0.6), (&[2.0], 1.0)] {
        let votes = rankings(&store, &histogram([500, 0, 0]), 1, weights)[0].vectors[0].votes;
        assert!((votes as f32 / VOTES_PER_SCORE - cosine).abs() < 1e-4, "{weights:?}");
    }
}
