//! Where a reference's picture lies in a query's, in the units of `reeltrace_signature::Place`.

use nalgebra::{Matrix2, Matrix3, Vector3};
use reeltrace_proto::Region;

/// How much more one axis may be stretched than the other. 16:9 squeezed into 9:16 needs 3.2.
const MAX_STRETCH: f32 = 3.3;
const ZOOMS: std::ops::Range<f32> = 0.1..8.0;
/// Transforms within this [`Transform::distance`] put a copy in the same place.
pub const SAME_PLACEMENT: f32 = 0.05;
/// Transforms within this [`Transform::distance`] are the same edit. A centred crop to 93% of each side exceeds it.
pub const SAME_EDIT_DISTANCE: f32 = 0.025;

/// A homography, which also covers a screen filmed at an angle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform(pub Matrix3<f32>);

impl Transform {
    pub fn scaling(x: f32, y: f32) -> Self {
        Self(Matrix3::from_diagonal(&Vector3::new(x, y, 1.0)))
    }

    /// First `inner`, then this.
    pub fn after(&self, inner: &Self) -> Self {
        let product = self.0 * inner.0;
        Self(product / product.m33)
    }

    pub fn inverse(&self) -> Self {
        Self(self.0.try_inverse().unwrap_or_else(Matrix3::identity))
    }

    #[inline(always)]
    pub fn apply(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let m = &self.0;
        let depth = m.m31 * x + m.m32 * y + m.m33;
        [(m.m11 * x + m.m12 * y + m.m13) / depth, (m.m21 * x + m.m22 * y + m.m23) / depth]
    }

    /// The derivative at the reference's centre.
    pub fn linear(&self) -> Matrix2<f32> {
        let m = self.0 / self.0.m33;
        m.fixed_view::<2, 2>(0, 0) - m.fixed_view::<2, 1>(0, 2) * m.fixed_view::<1, 2>(2, 0)
    }

    pub fn is_mirrored(&self) -> bool {
        self.linear().determinant() < 0.0
    }

    pub fn zoom(&self) -> f32 {
        self.linear().determinant().abs().sqrt()
    }

    /// Radians clockwise, after any mirroring.
    pub fn turn(&self) -> f32 {
        let (m, sign) = (self.linear(), if self.is_mirrored() { -1.0 } else { 1.0 });
        (sign * m.m21 - m.m12).atan2(sign * m.m11 + m.m22)
    }

    /// Whether an edit could have done this.
    pub fn is_plausible(&self) -> bool {
        let stretch_plus_inverse = self.linear().norm_squared() / self.zoom().powi(2);
        let tilt = (self.0.m31.abs() + self.0.m32.abs()) / self.0.m33.abs();
        ZOOMS.contains(&self.zoom()) && stretch_plus_inverse < MAX_STRETCH + 1.0 / MAX_STRETCH && tilt < 1.0
    }

    /// The box around where a picture of one shape (width and height) lands in another.
    pub fn region(&self, from: [f32; 2], into: [f32; 2]) -> Region {
        let corners =
            [[-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5], [0.5, 0.5]].map(|[x, y]| self.apply([x * from[0], y * from[1]]));
        let along = |axis: usize| corners.map(|corner| (corner[axis] / into[axis] + 0.5).clamp(0.0, 1.0)).into_iter();
        Region {
            left: along(0).fold(1.0, f32::min),
            top: along(1).fold(1.0, f32::min),
            right: along(0).fold(0.0, f32::max),
            bottom: along(1).fold(0.0, f32::max),
        }
    }

    /// The furthest apart that the two put a point from the reference's middle half, as a share of its long side.
    pub fn distance(&self, other: &Self) -> f32 {
        let apart = |point| {
            let (a, b) = (self.apply(point), other.apply(point));
            (a[0] - b[0]).hypot(a[1] - b[1])
        };
        [[-0.25, -0.25], [0.25, -0.25], [-0.25, 0.25], [0.25, 0.25]].map(apart).into_iter().fold(0.0, f32::max)
            / self.zoom()
    }
}
