//! Descriptors to words and 64-bit codes: Hamming embedding (Jégou, Douze and Schmid 2008) in a two-level vocabulary.
//!
//! The matrix products are of whole numbers whose sums stay below 2²⁴, so they are exact in any order of addition.

pub mod group;
#[cfg(test)]
mod tests;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x64};
use group::{GROUP, Group};
use ndarray::{Array1, Array2};
use reeltrace_signature::{CELLS, DESCRIPTOR_LENGTH, DIMENSIONS, Projection, Vector, Vocabulary};

use crate::sift::Descriptor;

/// A further word is used only if its squared distance is within this many times the nearest word's.
const FURTHEST_WORD: f32 = 1.15;

pub fn mirrored(mut vector: Vector) -> Vector {
    vector[DIMENSIONS / 2..].iter_mut().for_each(|value| *value = value.saturating_neg());
    vector
}

fn to_matrix<T: Copy + Into<f32>, const N: usize>(rows: &[[T; N]]) -> Array2<f32> {
    let values = rows.as_flattened().iter().map(|&value| value.into()).collect();
    Array2::from_shape_vec((rows.len(), N), values).expect("the shape is that of the rows")
}

pub struct Projector {
    matrix: Array2<f32>,
    offset: Array1<f32>,
}

impl Projector {
    pub fn new(projection: &Projection) -> Self {
        Self {
            matrix: to_matrix(&projection.matrix[..]),
            offset: projection.offset.iter().map(|&it| it as f32).collect(),
        }
    }

    pub fn project(&self, level: Level, descriptors: &[Descriptor]) -> Vec<Vector> {
        let projected = to_matrix::<_, DESCRIPTOR_LENGTH>(descriptors).dot(&self.matrix) - &self.offset;
        let rows = projected.as_slice().expect("products are contiguous").as_chunks::<DIMENSIONS>().0;
        let mut vectors = vec![[0; DIMENSIONS]; rows.len()];
        dispatch!(level, _ => for (value, &exact) in vectors.as_flattened_mut().iter_mut().zip(rows.as_flattened()) {
            *value = whole((exact / Projection::DIVISOR).clamp(-127.0, 127.0)) as i8;
        });
        vectors
    }
}

/// Centres laid out for comparing many vectors with all of them at once.
pub struct Centres {
    columns: Array2<f32>,
    squares: Array1<f32>,
}

impl Centres {
    pub fn new(centres: &[Vector]) -> Self {
        let rows = to_matrix(centres);
        Self {
            squares: rows.rows().into_iter().map(|row| row.dot(&row)).collect(),
            columns: -2.0 * rows.reversed_axes(),
        }
    }

    /// Each of `centres`, followed by its mirror image.
    pub fn with_mirrors(centres: &[Vector]) -> Self {
        Self::new(&centres.iter().flat_map(|&centre| [centre, mirrored(centre)]).collect::<Vec<_>>())
    }

    /// For each vector, the indices of its `N` nearest centres, nearest first.
    pub fn nearest<const N: usize>(&self, level: Level, vectors: &[Vector]) -> Vec<[usize; N]> {
        let distances = to_matrix(vectors).dot(&self.columns) + &self.squares;
        let mut keys = vec![0; self.squares.len()];
        let mut nearest = Vec::with_capacity(vectors.len());
        dispatch!(level, _ => for row in distances.rows() {
            for (index, (key, &distance)) in keys.iter_mut().zip(row.to_slice().expect("rows are contiguous")).enumerate() {
                *key = to_key(whole(distance), index);
            }
            let (mut indices, mut key) = ([0; N], i32::MIN);
            for index in &mut indices {
                key = next_smallest(&keys, key);
                *index = index_of(key);
            }
            nearest.push(indices);
        });
        nearest
    }
}

/// Rounds a number below 2²² to the nearest, ties to even. Unlike `as`, this becomes a vector instruction.
#[inline(always)]
fn whole(value: f32) -> i32 {
    const UNITS_IN_LAST_PLACE: f32 = (3 << 22) as f32;
    (value + UNITS_IN_LAST_PLACE).to_bits() as i32 - UNITS_IN_LAST_PLACE.to_bits() as i32
}

/// A distance with an index below 256 in its low bits, so that a plain minimum finds both and breaks ties.
#[inline(always)]
fn to_key(distance: i32, index: usize) -> i32 {
    distance << 8 | index as i32
}

fn index_of(key: i32) -> usize {
    key as usize & 255
}

#[inline(always)]
fn next_smallest(keys: &[i32], after: i32) -> i32 {
    // Keys up to `after` wrap around to the largest values.
    let floor = after.wrapping_add(1);
    keys.iter()
        .fold(u32::MAX, |least, &key| least.min(key.wrapping_sub(floor) as u32))
        .cast_signed()
        .wrapping_add(floor)
}

pub struct Quantizer {
    projector: Projector,
    cells: Centres,
    centres: Vec<Vector>,
    /// For each cell.
    groups: Vec<Vec<Group>>,
}

impl Quantizer {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let centres: Vec<Vector> =
            vocabulary.centres.as_chunks().0.iter().map(|bytes| bytes.map(u8::cast_signed)).collect();
        Self {
            projector: Projector::new(&vocabulary.projection),
            cells: Centres::with_mirrors(&vocabulary.cells[..]),
            groups: centres
                .chunks(centres.len() / CELLS)
                .map(|cell| cell.chunks(GROUP).map(|some| Group::new(some.as_flattened(), DIMENSIONS)).collect())
                .collect(),
            centres,
        }
    }

    /// Calls `found` with each descriptor's index and up to `WORDS` words and codes for it, from as many cells.
    pub fn quantize<const WORDS: usize>(
        &self,
        level: Level,
        descriptors: &[Descriptor],
        mut found: impl FnMut(usize, u32, u64),
    ) {
        let vectors = self.projector.project(level, descriptors);
        let sides: Vec<[Vector; 2]> = vectors.iter().map(|&vector| [vector, mirrored(vector)]).collect();
        let nearest_cells = self.cells.nearest::<WORDS>(level, &vectors).into_iter().enumerate();
        let mut visits: Vec<(usize, usize)> =
            nearest_cells.flat_map(|(index, cells)| cells.map(|cell| (cell, index))).collect();
        // Cell by cell, so that each is fetched into the cache once.
        visits.sort_unstable();

        // For each vector, its nearest words: the squared distance less the vector's own square, and the word.
        let mut nearest = vec![[(i32::MAX, 0); WORDS]; vectors.len()];
        let per_cell = self.centres.len() / CELLS;
        let mut keys = vec![[0; GROUP]; self.groups[0].len()];
        dispatch!(level, _ => for (cell, index) in visits {
            for (number, (group, keys)) in self.groups[cell / 2].iter().zip(&mut keys).enumerate() {
                let dots = group.dots(level, &sides[index][cell % 2]);
                for (at, key) in keys.iter_mut().enumerate() {
                    *key = to_key(group.squares[at] - 2 * dots[at], number * GROUP + at);
                }
            }
            let mut key = i32::MIN;
            for _ in 0..WORDS {
                key = next_smallest(keys.as_flattened(), key);
                let mut entry = (key >> 8, 2 * (cell / 2 * per_cell + index_of(key)) + cell % 2);
                if entry > nearest[index][WORDS - 1] {
                    break;
                }
                for kept in &mut nearest[index] {
                    (*kept, entry) = (entry.min(*kept), entry.max(*kept));
                }
            }
        });
        for (index, (sides, nearest)) in sides.iter().zip(nearest).enumerate() {
            let square = dot(&sides[0], &sides[0]);
            let limit = FURTHEST_WORD * (nearest[0].0 + square) as f32;
            for (_, word) in nearest.into_iter().filter(|(distance, _)| (distance + square) as f32 <= limit) {
                found(index, word as u32, code(level, &sides[word % 2], &self.centres[word / 2]));
            }
        }
    }
}

#[inline(always)]
fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// The signs of the residual.
fn code(level: Level, vector: &Vector, centre: &Vector) -> u64 {
    dispatch!(level, simd => i8x64::load_array_ref(simd, vector).simd_gt(i8x64::load_array_ref(simd, centre)).to_bitmask())
}
