//! Dense trajectories with HoG or MBH (thesis, section 2.2; Wang, Kläser, Schmid and Liu 2011).

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use reeltrace_signature::recipe::Feature;
use reeltrace_signature::{Picture, Place, Track};

use super::flow::{Flow, Layer, flows, layers};
use super::{Features, Spot, to_byte, with_length};
use crate::scale_space::blobs::from_centre;
use crate::scale_space::histograms::share_of;
use crate::scale_space::patch::{differences, polar};
use crate::scale_space::pyramid::{LANES, Plane};

/// The thesis's L, in frames. The flow of the last needs one more.
pub const LENGTH: usize = 6;
/// Half the side of the volume around a track.
const CELL: usize = 16;
const GRID: usize = 5;
const MOST_LEVELS: usize = 8;
/// Eq. 15: a point is flat unless its smaller eigenvalue has this share of the frame's largest such value.
const FLAT_SHARE: f32 = 0.001;
/// In the level's pixels: a track with a smaller spread is static, and one with a longer step has jumped.
const LEAST_SPREAD: f32 = 0.4;
const LONGEST_STEP: f32 = 20.0;
/// For each second. Those that start on the strongest corners stay.
const MOST_TRACKS: usize = 800;

struct Path {
    level: usize,
    strength: f32,
    points: [[f32; 2]; LENGTH],
}

impl Path {
    fn mean(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.points.iter().map(|point| point[axis]).sum::<f32>() / LENGTH as f32)
    }

    fn spread(&self) -> f32 {
        let [x, y] = self.mean();
        (self.points.iter().map(|[u, v]| (u - x).powi(2) + (v - y).powi(2)).sum::<f32>() / LENGTH as f32).sqrt()
    }
}

/// Of `LENGTH` + 1 frames in a row.
pub fn features(level: Level, feature: Feature, pictures: &[Picture]) -> Features {
    let frames: Vec<Vec<Layer>> = pictures.iter().map(|picture| layers(level, picture)).collect();
    let flows: Vec<Vec<Flow>> = frames.windows(2).map(|pair| flows(level, &pair[0], &pair[1])).collect();
    let has_room = |layer: &&Layer| layer.plane.width.min(layer.plane.height) >= 2 * CELL;
    let mut paths = Vec::new();
    for (number, layer) in frames[0].iter().take_while(has_room).take(MOST_LEVELS).enumerate() {
        let starts = corners(&layer.plane).into_iter();
        paths.extend(starts.filter_map(|(strength, start)| follow(&flows, number, strength, start)));
    }
    paths.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    paths.truncate(MOST_TRACKS);
    paths.sort_by_key(|path| path.level);

    let mut features = Features::default();
    for paths in paths.chunk_by(|a, b| a.level == b.level) {
        let (number, mut halves) = (paths[0].level, Vec::new());
        match feature {
            Feature::Mbh => {
                halves.extend([0, 1].map(|axis| volumes(level, paths, |frame| &flows[frame][number][axis])))
            }
            _ => halves.push(volumes(level, paths, |frame| &frames[frame][number].plane)),
        }
        let Plane { width, height, .. } = frames[0][number].plane;
        for (at, path) in paths.iter().enumerate() {
            let (position, spread) =
                (from_centre(path.mean(), [width, height]), path.spread() / width.max(height) as f32);
            let place = Place::from(Track { position, spread, level: number as u32 }).0;
            features.spots.push(Spot { place, angle: None, group: 0 });
            features.descriptors.extend(halves.iter().flat_map(|half| with_length(half[at], 255.0).map(to_byte)));
        }
    }
    features
}

/// The points of the grid that are not flat, each with the smaller eigenvalue of its autocorrelation matrix.
fn corners(plane: &Plane) -> Vec<(f32, [f32; 2])> {
    let corner = |x: usize, y: usize| {
        let (mut xx, mut yy, mut xy) = (0.0, 0.0, 0.0);
        for (x, y) in (x - 1..=x + 1).flat_map(|x| (y - 1..=y + 1).map(move |y| (x, y))) {
            let (dx, dy) = (plane.at(x + 1, y) - plane.at(x - 1, y), plane.at(x, y + 1) - plane.at(x, y - 1));
            (xx, yy, xy) = (xx + dx * dx, yy + dy * dy, xy + dx * dy);
        }
        ((xx + yy) / 2.0 - ((xx - yy).powi(2) / 4.0 + xy * xy).sqrt(), [x as f32, y as f32])
    };
    let along = |side: usize| (2..side - 2).step_by(GRID);
    let mut all: Vec<_> = along(plane.height).flat_map(|y| along(plane.width).map(move |x| corner(x, y))).collect();
    let least = FLAT_SHARE * all.iter().fold(0.0, |most, (strength, _)| strength.max(most));
    all.retain(|(strength, _)| *strength > least);
    all
}

/// Through the flow under a 3×3 median filter, unless the track leaves, jumps or stands still.
fn follow(flows: &[Vec<Flow>], level: usize, strength: f32, start: [f32; 2]) -> Option<Path> {
    let mut points = [start; LENGTH];
    for frame in 1..LENGTH {
        let flow = &flows[frame - 1][level];
        let [x, y] = points[frame - 1].map(|at| (at + 0.5) as usize);
        if !(1..flow[0].width - 1).contains(&x) || !(1..flow[0].height - 1).contains(&y) {
            return None;
        }
        let [dx, dy] =
            flow.each_ref().map(|plane| median([y - 1, y, y + 1].map(|y| [x - 1, x, x + 1].map(|x| plane.at(x, y)))));
        (dx * dx + dy * dy <= LONGEST_STEP.powi(2)).then_some(())?;
        points[frame] = [points[frame - 1][0] + dx, points[frame - 1][1] + dy];
    }
    Some(Path { level, strength, points }).filter(|path| path.spread() >= LEAST_SPREAD)
}

/// The median of nine is that of the rows' highest low, middle middle and lowest high.
pub fn median(rows: [[f32; 3]; 3]) -> f32 {
    let sorted = |[a, b, c]: [f32; 3]| [a.min(b).min(c), a.min(b).max(a.max(b).min(c)), a.max(b).max(c)];
    let rows = rows.map(sorted);
    sorted([0, 1, 2].map(|rank| sorted(rows.map(|row| row[rank]))[2 - rank]))[1]
}

/// For each path, 2×2×2 cells of 8 directions of a plane's gradients, weighted by magnitude (section 2.2.2).
fn volumes<'a>(level: Level, paths: &[Path], plane_of: impl Fn(usize) -> &'a Plane) -> Vec<[f32; 64]> {
    let (mut volumes, mut sums) = (vec![[0.0; 64]; paths.len()], Vec::new());
    for frame in 0..LENGTH {
        let plane = plane_of(frame);
        dispatch!(level, simd => integrate(simd, plane, &mut sums));
        for (path, volume) in paths.iter().zip(&mut volumes) {
            let [x, y] = path.points[frame].map(|at| (at + 0.5) as usize);
            let [left, top] =
                [(x, plane.width), (y, plane.height)].map(|(at, side)| at.clamp(CELL, side - CELL) - CELL);
            for (at, cell) in volume.as_chunks_mut::<8>().0[4 * (2 * frame / LENGTH)..][..4].iter_mut().enumerate() {
                let [a, b, c, d] = [[0, 0], [1, 0], [0, 1], [1, 1]]
                    .map(|[x, y]| sums[(top + (at / 2 + y) * CELL) * (plane.width + 1) + left + (at % 2 + x) * CELL]);
                (0..8).for_each(|bin| cell[bin] += (d[bin] - c[bin]) - (b[bin] - a[bin]));
            }
        }
    }
    volumes
}

/// The integral image of each direction's share of the gradients. The plane's edge has none.
#[inline(always)]
fn integrate<S: Simd>(simd: S, plane: &Plane, sums: &mut Vec<[f32; 8]>) {
    let (width, stride) = (plane.width, plane.stride);
    let bins = f32x16::load_array_ref(simd, &std::array::from_fn(|lane| (lane % 8) as f32));
    let (mut magnitudes, mut directions) = (vec![0.0; stride], vec![0.0; stride]);
    sums.clear();
    sums.resize((width + 1) * (plane.height + 1), [0.0; 8]);
    for y in 1..plane.height {
        for x in (0..stride).step_by(LANES).take_while(|_| y + 1 < plane.height) {
            let (magnitude, turns) = polar(differences(simd, &plane.values, y * stride + x, stride));
            magnitude.store_slice(&mut magnitudes[x..x + LANES]);
            (turns * 8.0).store_slice(&mut directions[x..x + LANES]);
        }
        let inner = if y + 1 < plane.height { 1..width - 1 } else { 0..0 };
        let (above, here) = sums[y * (width + 1)..].split_at_mut(width + 1);
        let mut along = f32x16::splat(simd, 0.0);
        for x in 0..width {
            if inner.contains(&x) {
                along = share_of((bins - directions[x]).abs()).mul_add(magnitudes[x], along);
            }
            let along = along.to_array();
            here[x + 1] = std::array::from_fn(|bin| above[x + 1][bin] + along[bin]);
        }
    }
}
