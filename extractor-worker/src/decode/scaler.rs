//! Makes a decoded frame grey, small and upright, with square pixels.

use std::rc::Rc;

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling;
use ffmpeg_next::{ffi, frame, frame::side_data};
use reeltrace_signature::Picture;

use super::container::{Declared, positive};
use super::memory::classify_error;
use super::plane::Plane;
use super::sampler::Shown;
use crate::ExtractError;

/// The first frame fixes the shape, so all pictures of a video have one size even when its frames do not.
pub struct Scaler {
    /// Before turning.
    width: f64,
    height: f64,
    turn: Turn,
    buffers: Vec<Vec<u8>>,
    resizer: Resizer,
    converter: Option<scaling::Context>,
    converted: Rc<frame::Video>,
}

impl Scaler {
    pub fn new(first: &frame::Video, declared: &Declared) -> Self {
        let aspect = declared.pixel_aspect.or(positive(first.aspect_ratio())).unwrap_or(1.0);
        let own_matrix = first.side_data(side_data::Type::DisplayMatrix);
        let matrix = declared.display_matrix.as_deref().or(own_matrix.as_ref().map(|data| data.data()));
        Self {
            width: f64::from(first.width()) * aspect,
            height: f64::from(first.height()),
            turn: matrix.map(Turn::from_display_matrix).unwrap_or_default(),
            buffers: Vec::new(),
            resizer: Resizer::new(),
            converter: None,
            converted: frame::Video::empty().into(),
        }
    }

    pub fn shown_size(&self) -> (u32, u32) {
        let (width, height) = (self.width.round() as u32, self.height as u32);
        if self.turn.transposed { (height, width) } else { (width, height) }
    }

    /// Applies the display matrix to a plane of any size.
    pub fn orient_plane(&self, plane: Picture) -> Picture {
        self.turn.apply(plane)
    }

    fn scale(&mut self, frame: &frame::Video, long_side: usize) -> Result<Picture, ExtractError> {
        if let Some(bits) = luma_bits(frame.format()) {
            return self.scale_plane(Plane::of(frame, 0, bits), long_side);
        }
        let grey = self.convert(frame, Pixel::GRAY8).map_err(|error| classify_conversion_error(error, frame))?;
        self.scale_plane(Plane::of(&grey, 0, 8), long_side)
    }

    /// Red, green and blue.
    pub fn scale_colours(&mut self, frame: &frame::Video, long_side: usize) -> Result<[Picture; 3], ExtractError> {
        let planes = self.convert(frame, Pixel::GBRP).map_err(|error| classify_conversion_error(error, frame))?;
        let [red, green, blue] = [2, 0, 1].map(|plane| self.scale_plane(Plane::of(&planes, plane, 8), long_side));
        Ok([red?, green?, blue?])
    }

    fn scale_plane(&mut self, plane: Plane, long_side: usize) -> Result<Picture, ExtractError> {
        let zoom = long_side as f64 / self.width.max(self.height);
        let [width, height] = [self.width, self.height].map(|side| (side * zoom).round().max(1.0) as usize);
        let plane = plane.reduced(reeltrace_simd::best(), [width, height], &mut self.buffers);
        let padded = TypedImageRef::<U8>::from_buffer(plane.stride as u32, plane.height as u32, plane.bytes)
            .map_err(unusable)?;
        let source =
            TypedCroppedImage::from_ref(&padded, 0, 0, plane.width as u32, plane.height as u32).map_err(unusable)?;
        let mut pixels = vec![0; width * height];
        let mut target = TypedImage::<U8>::from_buffer(width as u32, height as u32, &mut pixels).map_err(unusable)?;
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        self.resizer.resize_typed(&source, &mut target, &options).map_err(unusable)?;
        Ok(self.turn.apply(Picture { width, height, pixels }))
    }

    /// The buffer is used again once the last result is dropped.
    fn convert(&mut self, frame: &frame::Video, into: Pixel) -> Result<Rc<frame::Video>, ffmpeg_next::Error> {
        let (format, width, height) = (frame.format(), frame.width(), frame.height());
        let fits = |it: &scaling::Context| {
            (it.input().format, it.input().width, it.input().height, it.output().format)
                == (format, width, height, into)
        };
        let converter = match self.converter.take().filter(fits) {
            Some(converter) => converter,
            None => {
                self.converted = frame::Video::empty().into();
                scaling::Context::get(format, width, height, into, width, height, scaling::Flags::POINT)?
            }
        };
        self.converter.insert(converter).run(frame, Rc::make_mut(&mut self.converted))?;
        Ok(self.converted.clone())
    }
}

impl Shown for (&mut Scaler, &frame::Video) {
    fn grey(&mut self, long_side: usize) -> Result<Picture, ExtractError> {
        self.0.scale(self.1, long_side)
    }

    fn colours(&mut self, long_side: usize) -> Result<[Picture; 3], ExtractError> {
        self.0.scale_colours(self.1, long_side)
    }
}

fn classify_conversion_error(error: ffmpeg_next::Error, frame: &frame::Video) -> ExtractError {
    classify_error(error, frame.width() as usize * frame.height() as usize)
}

fn unusable(error: impl ToString) -> ExtractError {
    ExtractError::Damaged(error.to_string())
}

/// If the first plane already is the grey picture, the bits that its values have.
fn luma_bits(format: Pixel) -> Option<u32> {
    // SAFETY: descriptors are static.
    let layout = unsafe { ffi::av_pix_fmt_desc_get(format.into()).as_ref() }?;
    let (luma, allowed) = (layout.comp[0], (ffi::AV_PIX_FMT_FLAG_PLANAR | ffi::AV_PIX_FMT_FLAG_ALPHA) as u64);
    let is_alone = layout.flags & ffi::AV_PIX_FMT_FLAG_PLANAR as u64 != 0 || layout.nb_components == 1;
    let bits = (luma.depth + luma.shift) as u32;
    (is_alone && layout.flags & !allowed == 0 && (8..=16).contains(&bits) && luma.step as u32 == bits.div_ceil(8))
        .then_some(bits)
}

/// Quarter turns and flips. The flips come after the transposition.
#[derive(Clone, Copy, Default, PartialEq)]
struct Turn {
    transposed: bool,
    flip_x: bool,
    flip_y: bool,
}

impl Turn {
    /// The matrix takes the stored pixel (p, q) to (a p + c q, b p + d q); see libavutil's `display.h`.
    fn from_display_matrix(bytes: &[u8]) -> Self {
        let entries: Vec<i32> = bytes.as_chunks().0.iter().map(|&entry| i32::from_ne_bytes(entry)).collect();
        match entries[..] {
            [a, b, _, c, ..] if b.unsigned_abs() > a.unsigned_abs() => {
                Self { transposed: true, flip_x: c < 0, flip_y: b < 0 }
            }
            [a, _, _, _, d, ..] => Self { transposed: false, flip_x: a < 0, flip_y: d < 0 },
            _ => Self::default(),
        }
    }

    fn apply(self, stored: Picture) -> Picture {
        if self == Self::default() {
            return stored;
        }
        let (width, height) =
            if self.transposed { (stored.height, stored.width) } else { (stored.width, stored.height) };
        Picture::from_fn(width, height, |x, y| {
            let x = if self.flip_x { width - 1 - x } else { x };
            let y = if self.flip_y { height - 1 - y } else { y };
            stored.pixels[if self.transposed { x * stored.width + y } else { y * stored.width + x }]
        })
    }
}
