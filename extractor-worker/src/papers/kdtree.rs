//! Approximate search for the nearest centre (thesis, section 3.1.1): a tree split at the median of the dimension
//! that varies most, and searched best bin first. It is all integers, so every processor finds the same centre.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::{Level, dispatch};

use crate::quantize::group::{GROUP, Group};

/// Leaves that one search looks into. With no more than this, it is exact.
const CHECKS: usize = 24;

/// Ranges are of leaves, so a median is rounded to whole ones.
pub struct KdTree {
    leaves: Vec<Group>,
    /// Where each centre stood before, in the order of the leaves.
    numbers: Vec<u32>,
    /// Each split's dimension and value, at the leaf where its upper half begins.
    splits: Vec<(usize, i32)>,
}

/// Squared.
pub fn distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).fold(0, |sum, (&a, &b)| u32::wrapping_add(sum, u32::from(a.abs_diff(b)).pow(2)))
}

fn signed(vector: &[u8]) -> impl Iterator<Item = i8> {
    vector.iter().map(|value| (value ^ 128).cast_signed())
}

impl KdTree {
    pub fn new(centres: &[u8], length: usize) -> Self {
        let mut numbers = Vec::from_iter(0..(centres.len() / length) as u32);
        let count = numbers.len().div_ceil(GROUP);
        let (mut splits, mut ranges) = (vec![(0, 0); count], vec![(0, count)]);
        let centre = |number: u32| &centres[number as usize * length..][..length];
        while let Some((start, end)) = ranges.pop() {
            if end - start < 2 {
                continue;
            }
            let (last, middle) = (numbers.len().min(end * GROUP), start.midpoint(end));
            let (some, mut moments) = (&mut numbers[start * GROUP..last], vec![(0u64, 0u64); length]);
            for &number in &*some {
                for ((sum, squares), value) in moments.iter_mut().zip(centre(number).iter().map(|&it| u64::from(it))) {
                    (*sum, *squares) = (*sum + value, *squares + value * value);
                }
            }
            let variance = |&at: &usize| moments[at].1 * some.len() as u64 - moments[at].0.pow(2);
            let dimension = (0..length).max_by_key(variance).expect("there are dimensions");
            some.sort_unstable_by_key(|&number| (centre(number)[dimension], number));
            splits[middle] = (dimension, centre(numbers[middle * GROUP])[dimension].into());
            ranges.extend([(start, middle), (middle, end)]);
        }
        let leaf = |some: &[u32]| Group::new(&Vec::from_iter(some.iter().flat_map(|&it| signed(centre(it)))), length);
        Self { leaves: numbers.chunks(GROUP).map(leaf).collect(), numbers, splits }
    }

    pub fn nearest(&self, level: Level, vector: &[u8]) -> u32 {
        let (mut bins, values) = (BinaryHeap::with_capacity(4 * CHECKS), Vec::from_iter(signed(vector)));
        bins.push(Reverse((0, 0, self.leaves.len())));
        // The squared distance less the vector's own square, and the centre.
        let mut best = (i32::MAX, 0);
        dispatch!(level, _ => for _ in 0..CHECKS {
            let Some(Reverse((bound, mut start, mut end))) = bins.pop() else { break };
            while end - start > 1 {
                let middle = start.midpoint(end);
                let (dimension, value) = self.splits[middle];
                let (beyond, lower, upper) = (i32::from(vector[dimension]) - value, (start, middle), (middle, end));
                let (near, far) = if beyond < 0 { (lower, upper) } else { (upper, lower) };
                bins.push(Reverse((bound + beyond * beyond, far.0, far.1)));
                (start, end) = near;
            }
            let (leaf, numbers) = (&self.leaves[start], &self.numbers[start * GROUP..]);
            let mut distances = leaf.dots(level, &values);
            distances.iter_mut().zip(&leaf.squares).for_each(|(it, square)| *it = square - 2 * *it);
            let distances = &distances[..numbers.len().min(GROUP)];
            let least = distances.iter().fold(i32::MAX, |least, &it| least.min(it));
            if least < best.0 {
                best = (least, numbers[distances.iter().position(|&it| it == least).expect("it is one of them")]);
            }
        });
        best.1
    }
}
