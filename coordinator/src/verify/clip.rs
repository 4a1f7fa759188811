//! Timed pictures of one size: a window of a query, or some of a reference's thumbnails.

use std::cell::OnceCell;
use std::ops::Range;

use bytes::Bytes;
use reeltrace_proto::{QueryPicture, Span, seconds};
use reeltrace_signature::thumbnails::Thumbnail;

use super::colour_bars::shows_colour_bars;
use super::pixels::{LANES, Size, interleave};

pub struct Clip {
    pub size: Size,
    pub times: Vec<f64>,
    /// When the window, the whole reference or its `included_range` ends.
    pub end: f64,
    /// Of a reference: the range between its excluded ranges that holds these thumbnails.
    pub included_range: Span,
    pictures: Vec<Bytes>,
    stacks: Vec<OnceCell<Vec<[u8; LANES]>>>,
}

impl Clip {
    pub fn of_query(pictures: Vec<QueryPicture>, end_ms: u32) -> Self {
        let size = Size { width: pictures[0].width as usize, height: pictures[0].height as usize };
        Self::new(size, pictures.into_iter().map(|it| (it.time_ms, it.pixels)), end_ms)
    }

    /// Colour bars become black, which is evidence of nothing.
    pub fn of_reference(mut thumbnails: Vec<Thumbnail>, duration_ms: u32, included_range: Span) -> Option<Self> {
        thumbnails.retain(|thumbnail| (included_range.start..included_range.end).contains(&seconds(thumbnail.time_ms)));
        let size_of = |it: &Thumbnail| Size { width: it.picture.width, height: it.picture.height };
        let size = size_of(thumbnails.first()?);
        thumbnails.retain(|it| size_of(it) == size);
        thumbnails.iter_mut().filter(|it| shows_colour_bars(&it.picture)).for_each(|it| it.picture.pixels.fill(0));
        thumbnails.sort_by_key(|it| it.time_ms);
        let clip = Self::new(
            size,
            thumbnails.into_iter().map(|thumbnail| (thumbnail.time_ms, thumbnail.picture.pixels.into())),
            duration_ms,
        );
        Some(Self { end: clip.end.min(included_range.end), included_range, ..clip })
    }

    fn new(size: Size, pictures: impl Iterator<Item = (u32, Bytes)>, end_ms: u32) -> Self {
        let (times, pictures): (Vec<f64>, Vec<Bytes>) =
            pictures.map(|(time_ms, pixels)| (seconds(time_ms), pixels)).unzip();
        let included_range = Span::at(0.0).widened(f64::INFINITY);
        Self {
            size,
            end: seconds(end_ms),
            included_range,
            stacks: vec![OnceCell::new(); times.len().div_ceil(LANES)],
            times,
            pictures,
        }
    }

    /// From the first picture to the last.
    pub fn span(&self) -> Span {
        Span { start: self.times[0], end: self.times[self.times.len() - 1] }
    }

    /// From the first picture until the last stops being shown.
    pub fn window(&self) -> Span {
        Span { start: self.times[0], end: self.end }
    }

    /// Width and height, in units of the long side.
    pub fn shape(&self) -> [f32; 2] {
        [self.size.width, self.size.height].map(|side| side as f32 / self.size.long_side())
    }

    pub fn area(&self) -> f32 {
        self.shape().iter().product()
    }

    /// The stacks that hold the pictures of a span.
    pub fn stacks_in(&self, span: Span) -> Range<usize> {
        let first = self.times.partition_point(|&time| time < span.start);
        first / LANES..self.times.partition_point(|&time| time <= span.end).div_ceil(LANES)
    }

    pub fn pictures_of(&self, stacks: &Range<usize>) -> Range<usize> {
        stacks.start * LANES..(stacks.end * LANES).min(self.times.len())
    }

    /// Pictures `LANES * index` and on.
    pub fn stack(&self, index: usize) -> &[[u8; LANES]] {
        self.stacks[index].get_or_init(|| self.stack_of(self.pictures_of(&(index..index + 1))))
    }

    /// Up to `LANES` pictures. The other lanes are black.
    pub fn stack_of(&self, pictures: impl Iterator<Item = usize>) -> Vec<[u8; LANES]> {
        interleave(reeltrace_simd::best(), &pictures.map(|index| &self.pictures[index][..]).collect::<Vec<_>>())
    }
}
