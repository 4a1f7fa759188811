//! Dense optical flow (Farnebäck 2003), for every level of a pyramid whose step is the root of 2.
//!
//! Fitting a quadratic under a Gaussian window gives the gradient and the Hessian of the blurred picture, so that is
//! how the polynomial expansion is taken. The levels are so close that one step on each is enough.

use std::f32::consts::SQRT_2;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};
use reeltrace_signature::Picture;

use crate::scale_space::pyramid::{LANES, Plane, blur, load, vector_at};

const SMALLEST_SIDE: usize = 12;
const EXPANSION_SIGMA: f32 = 1.3;
/// A displacement is fitted under this Gaussian.
const WINDOW_SIGMA: f32 = 3.2;
/// In grey levels for each square pixel, squared. Where the picture bends less, the coarser level's flow stands.
const INERTIA: f32 = 0.01;

pub struct Layer {
    pub plane: Plane,
    /// The derivatives x, y, xx, yy and xy. Those at the edge are of no use.
    expansion: [Plane; 5],
}

/// The displacements in x and in y.
pub type Flow = [Plane; 2];

/// Finest first.
pub fn layers(level: Level, picture: &Picture) -> Vec<Layer> {
    let (mut layers, mut plane, mut blurred) = (Vec::new(), Plane::default(), Plane::default());
    load(picture, &mut plane);
    while plane.width.min(plane.height) >= SMALLEST_SIDE {
        blur(level, &plane, &mut blurred, EXPANSION_SIGMA);
        let expansion = dispatch!(level, simd => expand(simd, &blurred));
        blur(level, &plane, &mut blurred, 0.5);
        let smaller =
            resized(&blurred, [plane.width, plane.height].map(|side| (side as f32 / SQRT_2).round() as usize), 1.0);
        layers.push(Layer { plane: std::mem::replace(&mut plane, smaller), expansion });
    }
    layers
}

fn zeros<const N: usize>(like: &Plane) -> [Plane; N] {
    std::array::from_fn(|_| Plane::zeros(like.width, like.height))
}

#[inline(always)]
fn store<S: Simd, const N: usize>(planes: &mut [Plane; N], at: usize, values: [f32x16<S>; N]) {
    for (plane, value) in planes.iter_mut().zip(values) {
        value.store_slice(&mut plane.values[at..at + LANES]);
    }
}

#[inline(always)]
fn fetch<S: Simd, const N: usize>(simd: S, planes: &[Plane; N], at: usize) -> [f32x16<S>; N] {
    let mut values = [f32x16::splat(simd, 0.0); N];
    for (value, plane) in values.iter_mut().zip(planes) {
        *value = vector_at(simd, &plane.values, at);
    }
    values
}

#[inline(always)]
fn expand<S: Simd>(simd: S, plane: &Plane) -> [Plane; 5] {
    let (mut expansion, stride) = (zeros(plane), plane.stride);
    for at in (stride + 1..(plane.height - 1) * stride).step_by(LANES) {
        let mut near = [f32x16::splat(simd, 0.0); 9];
        for (index, near) in near.iter_mut().enumerate() {
            *near = vector_at(simd, &plane.values, at + index / 3 * stride + index % 3 - stride - 1);
        }
        let [a, b, c, d, e, f, g, h, i] = near;
        store(&mut expansion, at, [(f - d) * 0.5, (h - b) * 0.5, d + f - e - e, b + h - e - e, (i - g - c + a) * 0.25]);
    }
    expansion
}

/// Bilinear, with the values times `gain`.
fn resized(source: &Plane, [width, height]: [usize; 2], gain: f32) -> Plane {
    let taps = |from: usize, to: usize| {
        let at =
            move |index: usize| ((index as f32 + 0.5) * from as f32 / to as f32 - 0.5).clamp(0.0, from as f32 - 1.001);
        (0..to).map(at).map(|at| (at as usize, at - at as usize as f32))
    };
    let (columns, mut between) = (Vec::from_iter(taps(source.width, width)), vec![0.0; source.width]);
    let mut target = Plane::zeros(width, height);
    for (out, (y, down)) in target.rows_mut().zip(taps(source.height, height)) {
        let (upper, lower) = source.values[y * source.stride..].split_at(source.stride);
        between.iter_mut().zip(upper).zip(lower).for_each(|((it, a), b)| *it = gain * (a + down * (b - a)));
        out.iter_mut()
            .zip(&columns)
            .for_each(|(it, &(x, right))| *it = between[x] + right * (between[x + 1] - between[x]));
    }
    target
}

/// From one picture to the next, for each layer. Each starts from the coarser one.
pub fn flows(level: Level, from: &[Layer], to: &[Layer]) -> Vec<Flow> {
    let (mut flows, mut sums) = (Vec::<Flow>::new(), <[Plane; 5]>::default());
    for (from, to) in from.iter().zip(to).rev() {
        let (width, height) = (from.plane.width, from.plane.height);
        let enlarged = |it: &Plane| resized(it, [width, height], width as f32 / it.width as f32);
        let mut flow = flows.last().map_or_else(|| zeros(&from.plane), |coarser| coarser.each_ref().map(enlarged));
        let equations = dispatch!(level, simd => set_up(simd, from, to, &flow));
        equations.iter().zip(&mut sums).for_each(|(plane, sum)| blur(level, plane, sum, WINDOW_SIGMA));
        dispatch!(level, simd => solve(simd, &sums, &mut flow));
        flows.push(flow);
    }
    flows.reverse();
    flows
}

/// Each pixel's share of the normal equations: AᵀA as xx, yy and xy, then AᵀΔb. As in Farnebäck's section 5, the
/// second picture is read at the nearest whole displacement.
#[inline(always)]
fn set_up<S: Simd>(simd: S, from: &Layer, to: &Layer, flow: &Flow) -> [Plane; 5] {
    let Plane { width, height, stride, .. } = from.plane;
    let mut equations = zeros(&from.plane);
    let (right, bottom, lanes) = ((width - 2) as f32, (height - 2) as f32, f32x16::from_fn(simd, |lane| lane as f32));
    for y in 1..height - 1 {
        for x in (0..stride).step_by(LANES) {
            let ([dx, dy], own) = (fetch(simd, flow, y * stride + x), lanes + x as f32);
            let (dx, dy) = ((dx + 0.5).floor(), (dy + 0.5).floor());
            let (u, v) = (own + dx, dy + y as f32);
            let (column, row) = (u.max(1.0).min(right), v.max(1.0).min(bottom));
            let is_inside = column.simd_eq(u) & row.simd_eq(v) & own.max(1.0).min(right).simd_eq(own);
            let indices = row.mul_add(stride as f32, column).to_int::<i32x16<S>>().to_array();
            let mut there = [[0.0; LANES]; 5];
            for (values, plane) in there.iter_mut().zip(&to.expansion) {
                for (value, &index) in values.iter_mut().zip(&indices) {
                    *value = plane.values[index as usize];
                }
            }
            let (here, there) = (fetch(simd, &from.expansion, y * stride + x), there.as_flattened());
            let half = is_inside.select(f32x16::splat(simd, 0.5), f32x16::splat(simd, 0.0));
            let xx = (here[2] + vector_at(simd, there, 2 * LANES)) * half;
            let yy = (here[3] + vector_at(simd, there, 3 * LANES)) * half;
            let xy = (here[4] + vector_at(simd, there, 4 * LANES)) * half;
            let bx = xx * dx + xy * dy + here[0] - vector_at(simd, there, 0);
            let by = xy * dx + yy * dy + here[1] - vector_at(simd, there, LANES);
            let shares = [xx * xx + xy * xy, yy * yy + xy * xy, xy * (xx + yy), xx * bx + xy * by, xy * bx + yy * by];
            store(&mut equations, y * stride + x, shares);
        }
    }
    equations
}

#[inline(always)]
fn solve<S: Simd>(simd: S, sums: &[Plane; 5], flow: &mut Flow) {
    for at in (0..flow[0].stride * flow[0].height).step_by(LANES) {
        let ([xx, yy, xy, bx, by], [dx, dy]) = (fetch(simd, sums, at), fetch(simd, flow, at));
        let (xx, yy, bx, by) = (xx + INERTIA, yy + INERTIA, dx.mul_add(INERTIA, bx), dy.mul_add(INERTIA, by));
        let determinant = (xx * yy - xy * xy).max(INERTIA * INERTIA);
        store(flow, at, [(yy * bx - xy * by) / determinant, (xx * by - xy * bx) / determinant]);
    }
}
