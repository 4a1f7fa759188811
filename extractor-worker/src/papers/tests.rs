use std::f32::consts::FRAC_PI_2;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_signature::{Place, Point, Track};
use reeltrace_simd::best;

use super::kdtree::{KdTree, distance};
use super::*;
use crate::scale_space::pyramid::Pyramid;
use crate::sift::tests::blotches;

/// Halving keeps the first column and row, so both ends survive only at such a size.
const SIDE: usize = 193;

fn moved(picture: &Picture, from: impl Fn(usize, usize) -> (usize, usize)) -> Picture {
    Picture::from_fn(picture.width, picture.height, |x, y| {
        let (x, y) = from(x, y);
        picture.pixels[y % picture.height * picture.width + x % picture.width]
    })
}

/// The percentage of the first's features that the second has too, with nearly their descriptor and their group.
fn percent_kept(feature: Feature, level: Level, before: &[Picture], after: &[Picture]) -> usize {
    let [first, second] = [(best(), before), (level, after)].map(|(level, it)| features(level, feature, true, it));
    let all = |it: &Features| {
        it.spots.iter().copied().zip(it.descriptors.chunks(feature.length()).map(<[u8]>::to_vec)).collect::<Vec<_>>()
    };
    let (first, second) = (all(&first), all(&second));
    let is_kept = |(spot, descriptor): &&(Spot, Vec<u8>)| {
        second
            .iter()
            .any(|(other, its)| distance(descriptor, its) < 300 && (spot.group ^ other.group).count_ones() <= 1)
    };
    assert!(first.len() > 100);
    100 * first.iter().filter(is_kept).count() / first.len()
}

#[test]
fn a_planted_blob_is_found_at_its_place_and_scale() {
    for sigma in [2.0f32, 3.1, 5.0, 9.0] {
        let blob = |x: usize, y: usize| {
            (-((x as f32 - 70.3).powi(2) + (y as f32 - 50.0).powi(2)) / (2.0 * sigma * sigma)).exp()
        };
        let mut pyramid = Pyramid::default();
        pyramid.build(best(), &Picture::from_fn(160, 120, |x, y| (20.0 + 200.0 * blob(x, y)) as u8));
        for level in reeltrace_simd::all() {
            let found =
                hessian::blobs(level, &pyramid).into_iter().max_by(|a, b| a.response.total_cmp(&b.response)).unwrap();
            let [x, y] = found.picture_position();
            assert!(
                (x - 70.3).hypot(y - 50.0) < 0.1 * sigma && (found.picture_sigma() / sigma - 1.0).abs() < 0.12,
                "{found:?}"
            );
        }
    }
}

#[test]
fn all_descriptors_survive_a_quarter_turn_at_every_level_and_only_flip_sift_a_mirror() {
    for feature in [Feature::Sift, Feature::Opponent, Feature::FlipSift, Feature::Surf] {
        let channels = if feature == Feature::Opponent { 3 } else { 1 };
        let plain: Vec<Picture> = (0..channels).map(|seed| blotches(SIDE, SIDE, seed)).collect();
        let edited =
            |from: fn(usize, usize) -> (usize, usize)| plain.iter().map(|it| moved(it, from)).collect::<Vec<_>>();
        for level in reeltrace_simd::all() {
            assert!(percent_kept(feature, level, &plain, &edited(|x, y| (y, SIDE - 1 - x))) > 85, "{feature}");
        }
        let kept = percent_kept(feature, best(), &plain, &edited(|x, y| (SIDE - 1 - x, y)));
        assert!(if feature == Feature::FlipSift { kept > 85 } else { kept < 3 }, "{feature}: {kept}");
    }
}

#[test]
fn opponent_sift_of_a_grey_picture_is_sift_in_its_last_third() {
    let grey = blotches(120, 90, 1);
    let sift = features(best(), Feature::Sift, false, std::slice::from_ref(&grey));
    let opponent = features(best(), Feature::Opponent, false, &[grey.clone(), grey.clone(), grey]);
    for (three, one) in opponent.descriptors.chunks(384).zip(sift.descriptors.chunks(128)).take(20) {
        assert!(three[..256].iter().all(|&value| value == 0) && distance(&three[256..], one) < 20);
        assert!((distance(one, &[0; 128]) as f32).sqrt() > 505.0);
    }
    assert!(sift.spots.len() >= 20);
}

#[test]
fn a_group_runs_clockwise_from_its_direction_inner_ring_first() {
    let at = |x, y| Point { x, y, angle: FRAC_PI_2, size: 0.01 };
    let points = [at(0.0, 0.0), at(-0.001, 0.02), at(0.1, -0.01), at(0.3, 0.0)];
    assert_eq!(groups::signature(points[0], false, points.into_iter()), 1 | 1 << (24 + 5));
    assert_eq!(groups::signature(points[0], true, points.into_iter()), 1 << 7 | 1 << (24 + 2));
}

#[test]
fn the_flow_is_the_planted_shift() {
    let picture = blotches(160, 120, 2);
    for level in reeltrace_simd::all() {
        let [from, to] =
            [moved(&picture, |x, y| (x + 5, y)), moved(&picture, |x, y| (x, y + 2))].map(|it| flow::layers(level, &it));
        let [dx, dy] = &flow::flows(level, &from, &to)[0];
        let inner = (20..140).flat_map(|x| (20..100).map(move |y| (x, y)));
        let error = inner.map(|(x, y)| (dx.at(x, y) - 5.0).hypot(dy.at(x, y) + 2.0)).sum::<f32>() / (120.0 * 80.0);
        assert!(error < 0.1, "{error}");
    }
}

#[test]
fn only_what_moves_has_trajectories_and_they_tell_its_speed_and_its_edges() {
    let (back, front) = (blotches(240, 140, 3), blotches(240, 140, 4));
    // The lower half moves left by two pixels a frame.
    let frame = |number: usize| {
        let front = moved(&front, |x, y| (x + 2 * number, y));
        Picture::from_fn(240, 140, |x, y| if y < 70 { &back } else { &front }.pixels[y * 240 + x])
    };
    let frames: Vec<Picture> = (0..=trajectories::LENGTH).map(frame).collect();
    assert!(features(best(), Feature::Hog, false, &vec![back.clone(); frames.len()]).spots.is_empty());
    for level in reeltrace_simd::all() {
        let [hog, mbh] = [Feature::Hog, Feature::Mbh].map(|feature| features(level, feature, false, &frames));
        let tracks: Vec<Track> = hog.spots.iter().map(|spot| Place(spot.place).into()).collect();
        let finest = || (0..tracks.len()).filter(|&at| tracks[at].level == 0 && tracks[at].position[0].abs() < 0.3);
        assert!(finest().count() > 50 && finest().all(|at| tracks[at].position[1] > -0.04));
        for at in finest().filter(|&at| (0.08..0.2).contains(&tracks[at].position[1])) {
            // Six points that are two apart, in a volume whose two halves in time show the same.
            let (first, second) = hog.descriptors[64 * at..][..64].split_at(32);
            assert!((240.0 * tracks[at].spread - 3.42).abs() < 0.2 && distance(first, second) < 300);
        }
        let on_edge: Vec<usize> = finest().filter(|&at| tracks[at].position[1] < 0.025).collect();
        // The flow in x falls from top to bottom, so its gradient points up: the seventh of eight directions.
        let entries = on_edge.iter().flat_map(|at| mbh.descriptors[128 * at..][..64].iter().enumerate());
        let total = |direction: usize| {
            entries.clone().filter(|it| it.0 % 8 == direction).map(|it| u32::from(*it.1)).sum::<u32>()
        };
        let totals: Vec<u32> = (0..8).map(total).collect();
        let (others, beside) = (totals[..5].iter().sum::<u32>(), totals[5].max(totals[7]));
        assert!(on_edge.len() > 5 && 10 * others < totals[6] && 3 * beside < 2 * totals[6], "{totals:?}");
    }
}

#[test]
fn the_median_of_nine_is_the_fifth() {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    for _ in 0..1000 {
        let mut rows = [(); 3].map(|()| [(); 3].map(|()| rng.random_range(0..12) as f32));
        let median = trajectories::median(rows);
        rows.as_flattened_mut().sort_by(f32::total_cmp);
        assert_eq!(median, rows[1][1]);
    }
}

#[test]
fn a_small_tree_is_exact_and_a_large_one_finds_planted_neighbours_at_every_level() {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    for (count, length, noise) in [(1, 16, 255), (256, 16, 255), (65, 384, 255), (5000, 64, 12), (3000, 128, 12)] {
        let centres: Vec<u8> = (0..count * length).map(|_| rng.random()).collect();
        let tree = KdTree::new(&centres, length);
        for centre in centres.chunks(length).take(60) {
            let near: Vec<u8> = centre.iter().map(|value| value.saturating_add(rng.random_range(0..=noise))).collect();
            let plain = |at: &usize| {
                (0..length).map(|it| u32::from(near[it].abs_diff(centres[at * length + it])).pow(2)).sum::<u32>()
            };
            let nearest = (0..count).min_by_key(plain).unwrap() as u32;
            assert!(reeltrace_simd::all().into_iter().all(|level| tree.nearest(level, &near) == nearest));
        }
    }
}

#[test]
fn plain_and_tiny_pictures_have_no_features() {
    for feature in [Feature::Sift, Feature::Surf, Feature::Mbh] {
        for picture in [Picture::from_fn(100, 80, |_, _| 77), blotches(400, 5, 5), blotches(1, 1, 5)] {
            let count = if feature.is_trajectory() { trajectories::LENGTH + 1 } else { 1 };
            assert!(features(best(), feature, false, &vec![picture; count]).spots.is_empty());
        }
    }
}
