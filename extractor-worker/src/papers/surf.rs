//! SURF (thesis, section 2.1.2.4; Bay, Ess, Tuytelaars and Van Gool 2008), from Haar responses on the patch.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use super::points::{Patch, SIDE};
use super::{to_byte, with_length};
use crate::scale_space::histograms::offset;

const RIMMED: usize = SIDE + 2;
/// Responses along each side, two samples apart.
const GRID: usize = 20;
/// The sliding window has 60 degrees, and moves by 5.
const SECTORS: usize = 72;
const WINDOW_SECTORS: usize = 12;

/// Gaussians of 2.5 and 3.3 responses, as Bay has them.
static WINDOWS: LazyLock<[[f32; GRID]; 2]> = LazyLock::new(|| {
    [2.5, 3.3].map(|sigma: f32| std::array::from_fn(|at| (-0.5 * (offset(at, GRID) / sigma).powi(2)).exp()))
});

/// The column, row and weighted responses in x and y of wavelets of 5×5 samples, from an integral image.
fn responses(patch: &Patch, window: &[f32; GRID]) -> impl Iterator<Item = (usize, usize, [f32; 2])> {
    let mut sums = [[0.0f32; RIMMED + 1]; RIMMED + 1];
    // Less the first value, so that the sums stay small and exact enough.
    let base = patch.rows().next().map_or(0.0, |row| row[0]);
    for (y, row) in patch.rows().enumerate() {
        let mut along = 0.0;
        for (x, value) in row.iter().enumerate() {
            along += value - base;
            sums[y + 1][x + 1] = sums[y][x + 1] + along;
        }
    }
    (0..GRID * GRID).map(move |at| {
        let (column, row) = (at % GRID, at / GRID);
        let area = |[left, right]: [usize; 2], [top, bottom]: [usize; 2]| {
            let corner = |x: usize, y: usize| sums[2 * row + y][2 * column + x];
            corner(right, bottom) - corner(left, bottom) - corner(right, top) + corner(left, top)
        };
        let both = [area([3, 5], [0, 5]) - area([0, 2], [0, 5]), area([0, 5], [3, 5]) - area([0, 5], [0, 2])];
        (column, row, both.map(|response| response * window[column] * window[row]))
    })
}

/// That of the longest sum of the responses within a window of directions.
pub fn direction(upright: &Patch) -> f32 {
    let mut sectors = [[0.0f32; 2]; SECTORS];
    let is_near =
        |(column, row, _): &(usize, usize, _)| offset(*column, GRID).powi(2) + offset(*row, GRID).powi(2) < 36.0;
    for (_, _, [x, y]) in responses(upright, &WINDOWS[0]).filter(is_near) {
        let sector = &mut sectors[((y.atan2(x) / TAU + 1.0) * SECTORS as f32) as usize % SECTORS];
        *sector = [sector[0] + x, sector[1] + y];
    }
    let sum = |first: usize| {
        [0, 1].map(|axis| (first..first + WINDOW_SECTORS).map(|at| sectors[at % SECTORS][axis]).sum::<f32>())
    };
    let square = |[x, y]: &[f32; 2]| x * x + y * y;
    let [x, y] = (0..SECTORS).map(sum).max_by(|a, b| square(a).total_cmp(&square(b))).expect("there are sectors");
    y.atan2(x)
}

/// 4×4 cells of Σdx, Σdy, Σ|dx| and Σ|dy|, around 128.
pub fn descriptor(patch: &Patch) -> [u8; 64] {
    let mut cells = [0.0; 64];
    for (column, row, [x, y]) in responses(patch, &WINDOWS[1]) {
        let cell = &mut cells[4 * (row / (GRID / 4) * 4 + column / (GRID / 4))..][..4];
        cell.iter_mut().zip([x, y, x.abs(), y.abs()]).for_each(|(sum, value)| *sum += value);
    }
    with_length(cells, 200.0).map(|value| to_byte(128.0 + value))
}
