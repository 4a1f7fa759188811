//! Arithmetic on image planes.

use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{PixelType, Resizer};
use ndarray::{Array2, ArrayView2};
use reeltrace_signature::Picture;

/// Indexed by row, then column. Values are 8-bit levels, or their squares.
pub type Plane = Array2<f32>;

/// Uses a Lanczos filter, which keeps at least as much detail as the scalers of transcoders do.
pub fn resize_picture(picture: Picture, [width, height]: [usize; 2]) -> Picture {
    if (picture.width, picture.height) == (width, height) {
        return picture;
    }
    let source = ImageRef::new(picture.width as u32, picture.height as u32, &picture.pixels, PixelType::U8)
        .expect("a picture has width * height pixels");
    let mut target = Image::new(width as u32, height as u32, PixelType::U8);
    Resizer::new().resize(&source, &mut target, None).expect("both images have the same pixel type");
    Picture { width, height, pixels: target.into_vec() }
}

pub fn to_plane(picture: &Picture) -> Plane {
    let pixels = ArrayView2::from_shape((picture.height, picture.width), &picture.pixels);
    pixels.expect("a picture has width * height pixels").mapv(f32::from)
}

/// The mean of each block of `SIDE` x `SIDE` values. Blocks at the right and bottom edges may be smaller.
pub fn average_blocks<const SIDE: usize>(plane: &Plane) -> Plane {
    let (height, width) = plane.dim();
    let mut means = Vec::with_capacity(height.div_ceil(SIDE) * width.div_ceil(SIDE));
    let mut column_sums = vec![0.0; width];
    for rows in get_values(plane).chunks(SIDE * width) {
        column_sums.fill(0.0);
        for row in rows.chunks_exact(width) {
            column_sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        let row_weight = width as f32 / rows.len() as f32;
        let (blocks, rest) = column_sums.as_chunks::<SIDE>();
        means.extend(blocks.iter().map(|sums| sums.iter().sum::<f32>() * (row_weight / SIDE as f32)));
        means.extend((!rest.is_empty()).then(|| rest.iter().sum::<f32>() * row_weight / rest.len() as f32));
    }
    Plane::from_shape_vec((height.div_ceil(SIDE), width.div_ceil(SIDE)), means).expect("there is one mean a block")
}

/// The mean of every 2 x 2 neighbourhood, so the result has one row and one column less.
pub fn average_neighbours(plane: &Plane) -> Plane {
    let ((height, width), values) = (plane.dim(), get_values(plane));
    let mut means = Vec::with_capacity((height - 1) * (width - 1));
    for (upper, lower) in values.chunks_exact(width).zip(values[width..].chunks_exact(width)) {
        let (left, right) = (upper.iter().zip(lower), upper[1..].iter().zip(&lower[1..]));
        means.extend(left.zip(right).map(|(left, right)| 0.25 * (left.0 + left.1 + right.0 + right.1)));
    }
    Plane::from_shape_vec((height - 1, width - 1), means).expect("there is one mean a neighbourhood")
}

/// A 3 x 3 binomial filter. The border rows and columns are copied.
pub fn blur_plane(plane: &Plane) -> Plane {
    let (width, mut blurred) = (plane.ncols(), get_values(plane).to_vec());
    let interior = average_neighbours(&average_neighbours(plane));
    for (row, source) in blurred[width..].chunks_exact_mut(width).zip(get_values(&interior).chunks_exact(width - 2)) {
        row[1..width - 1].copy_from_slice(source);
    }
    Plane::from_shape_vec(plane.dim(), blurred).expect("the length is unchanged")
}

pub fn square_differences(first: &Plane, second: &Plane) -> Plane {
    let pairs = get_values(first).iter().zip(get_values(second));
    let squares = pairs.map(|(first, second)| (first - second) * (first - second)).collect();
    Plane::from_shape_vec(first.dim(), squares).expect("the planes have the same size")
}

/// Loops over slices are vectorised, and ndarray's `Zip` over views is not.
fn get_values(plane: &Plane) -> &[f32] {
    plane.as_slice().expect("planes are contiguous")
}

pub fn compute_mean(plane: &Plane) -> f32 {
    plane.mean().unwrap_or_default()
}

/// `values` must not be empty, and is reordered.
pub fn compute_quantile(values: &mut [f32], fraction: f32) -> f32 {
    let rank = ((values.len() - 1) as f32 * fraction) as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
