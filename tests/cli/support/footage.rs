//! Synthetic footage: any amount of it, never the same twice, and any moment of it on demand.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const CANVAS: usize = 512;
/// A film with a moving camera cuts to a new scene this often.
const SHOT_SECONDS: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Film {
    /// A moving camera, with things moving in front of it.
    Handheld(u64),
    /// One scene, in which only the things in front move.
    FixedCamera(u64),
    /// A new still picture every ten seconds.
    Slides(u64),
}

/// Some seconds of a film.
#[derive(Clone, Copy)]
pub struct Part {
    pub film: Film,
    pub start: f64,
    pub seconds: f64,
}

impl Film {
    pub fn part(self, start: impl Into<f64>, end: impl Into<f64>) -> Part {
        let start = start.into();
        Part { film: self, start, seconds: end.into() - start }
    }
}

/// Keeps the current scene between frames.
#[derive(Default)]
pub struct Camera(Option<((u64, u64), Scene)>);

impl Camera {
    pub fn frame(&mut self, film: Film, time: f64, width: usize, height: usize) -> Vec<u8> {
        let (key, camera_time, things) = match film {
            Film::Handheld(seed) => ((seed, (time / SHOT_SECONDS) as u64), time, 3),
            Film::FixedCamera(seed) => ((seed, 0), 0.0, 3),
            Film::Slides(seed) => ((seed, (time / 10.0) as u64), 0.0, 0),
        };
        self.0.take_if(|(known, _)| *known != key);
        let (_, scene) = self.0.get_or_insert_with(|| (key, Scene::new(key.0 << 32 | key.1)));
        let sway = |channel: usize, time: f64| {
            scene.waves[channel].iter().map(|(pace, phase)| (pace * time + phase).sin() as f32).sum::<f32>() / 3.0
        };
        let (sin, cos) = (0.12 * sway(0, camera_time)).sin_cos();
        let centre = [1, 2].map(|channel| CANVAS as f32 / 2.0 + 45.0 * sway(channel, camera_time));
        let things: Vec<_> =
            (0..things).map(|thing| [170.0 * sway(3 + 2 * thing, time), 90.0 * sway(4 + 2 * thing, time)]).collect();
        let scale = 320.0 / width as f32;
        let pixel = |at: usize| {
            let (x, y) = (
                ((at % width) as f32 - width as f32 / 2.0) * scale,
                ((at / width) as f32 - height as f32 / 2.0) * scale,
            );
            match things.iter().position(|[u, v]| (x - u).powi(2) + (y - v).powi(2) < 26.0 * 26.0) {
                Some(thing) => scene.at(x - things[thing][0] + 100.0 * (thing + 1) as f32, y - things[thing][1] + 30.0),
                None => scene.at(centre[0] + x * cos - y * sin, centre[1] + x * sin + y * cos),
            }
        };
        (0..width * height).map(pixel).collect()
    }
}

struct Scene {
    canvas: Vec<u8>,
    /// For the camera's turn and position, and each thing's position: three paces and phases.
    waves: [[(f64, f64); 3]; 9],
}

impl Scene {
    /// Overlapping ellipses, many small and few large, as natural pictures are.
    fn new(seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut canvas = vec![128; CANVAS * CANVAS];
        for count in 1..2500 {
            let size = 2.0 + 260.0 / (count as f32).powf(0.55);
            let [x, y] = [(); 2].map(|()| rng.random_range(0.0..CANVAS as f32));
            let (squash, slant, shade) =
                (rng.random_range(0.4..1.0), rng.random_range(-0.8..0.8), rng.random_range(20..235));
            for row in (y - size).max(0.0) as usize..((y + size) as usize).min(CANVAS) {
                let down = row as f32 - y;
                let (middle, half) = (x + slant * down, squash * (size * size - down * down).max(0.0).sqrt());
                let [left, right] = [middle - half, middle + half].map(|edge| (edge as usize).min(CANVAS));
                canvas[row * CANVAS..][left..right].fill(shade);
            }
        }
        Self {
            canvas,
            waves: [(); 9].map(|()| [(); 3].map(|()| (rng.random_range(0.3..1.6), rng.random_range(0.0..7.0)))),
        }
    }

    fn at(&self, x: f32, y: f32) -> u8 {
        let (column, row) = (x as usize, y as usize);
        let value = |row: usize, column: usize| f32::from(self.canvas[row % CANVAS * CANVAS + column % CANVAS]);
        let along = |row| value(row, column) + (value(row, column + 1) - value(row, column)) * (x - column as f32);
        (along(row) + (along(row + 1) - along(row)) * (y - row as f32)) as u8
    }
}
