//! The Hessian-Laplace detector (thesis, section 2.1.1).

use fearless_simd::{Level, dispatch};

use crate::scale_space::blobs::Blob;
use crate::scale_space::pyramid::{LEVELS, Octave, Plane, Pyramid, sigma};
use crate::scale_space::summit;

/// In grey levels, squared. It is low so that dark footage has points too; ranking drops them where there are better.
const THRESHOLD: f32 = 0.1;
const BORDER: usize = 3;

pub fn blobs(level: Level, pyramid: &Pyramid) -> Vec<Blob> {
    let (mut blobs, mut determinants) = (Vec::new(), <[Plane; LEVELS + 2]>::default());
    for (number, octave) in pyramid.octaves.iter().enumerate() {
        for (at, (plane, out)) in octave.iter().zip(&mut determinants).enumerate() {
            dispatch!(level, _ => take_determinants(plane, sigma(at as f32), out));
        }
        for (at, three) in (1..).zip(determinants.windows(3)) {
            for [x, y] in maxima(three) {
                let between = |[before, after]: [f32; 2]| summit([before, three[1].at(x, y), after]);
                blobs.extend(scale(octave, at, x, y).map(|level| Blob {
                    octave: number,
                    level,
                    x: x as f32 + between([x - 1, x + 1].map(|x| three[1].at(x, y))),
                    y: y as f32 + between([y - 1, y + 1].map(|y| three[1].at(x, y))),
                    response: three[1].at(x, y).sqrt(),
                }));
            }
        }
    }
    blobs
}

/// Eq. 3, times σ⁴ so that levels compare. The edge of `out` is left as it is.
#[inline(always)]
fn take_determinants(plane: &Plane, sigma: f32, out: &mut Plane) {
    let (inner, scale) = (plane.width - 2, sigma.powi(4));
    out.reshape(plane.width, plane.height);
    for (y, out) in out.rows_mut().enumerate().take(plane.height - 1).skip(1) {
        let row = |y: usize| [0, 1, 2].map(|x| &plane.values[y * plane.stride + x..][..inner]);
        let ([a, b, c], [d, e, f], [g, h, i], out) = (row(y - 1), row(y), row(y + 1), &mut out[1..][..inner]);
        for x in 0..inner {
            let xy = (i[x] - g[x] - c[x] + a[x]) / 4.0;
            out[x] = scale * ((d[x] + f[x] - 2.0 * e[x]) * (b[x] + h[x] - 2.0 * e[x]) - xy * xy);
        }
    }
}

/// Where the middle plane is above the threshold and its 26 neighbours.
fn maxima(three: &[Plane]) -> Vec<[usize; 2]> {
    let (mut found, middle) = (Vec::new(), &three[1]);
    for y in BORDER..middle.height - BORDER {
        let row = &middle.values[y * middle.stride..][BORDER - 1..=middle.width - BORDER];
        for (x, near) in (BORDER..).zip(row.windows(3)) {
            let is_highest =
                |plane: &Plane| (y - 1..=y + 1).all(|y| (x - 1..=x + 1).all(|x| plane.at(x, y) <= near[1]));
            if near[1] > near[0].max(near[2]).max(THRESHOLD) && [1, 0, 2].iter().all(|&at| is_highest(&three[at])) {
                found.push([x, y]);
            }
        }
    }
    found
}

/// Eq. 4: the level at or beside this one where the normalised Laplacian peaks.
fn scale(octave: &Octave, level: usize, x: usize, y: usize) -> Option<f32> {
    let laplacian = |level: usize| {
        let around: f32 =
            [[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]].iter().map(|&[x, y]| octave[level].at(x, y)).sum();
        sigma(level as f32).powi(2) * (around - 4.0 * octave[level].at(x, y)).abs()
    };
    [level, level - 1, level + 1].into_iter().filter(|&level| level > 0).find_map(|level| {
        let near = [level - 1, level, level + 1].map(laplacian);
        (near[1] > near[0] && near[1] >= near[2]).then(|| level as f32 + summit(near))
    })
}
