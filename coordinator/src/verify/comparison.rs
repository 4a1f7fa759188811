//! A part of the query laid over a reference's thumbnails.

use std::cell::OnceCell;
use std::ops::Range;

use reeltrace_proto::Span;
use reeltrace_simd::Level;

use super::pixels::{LANES, Lanes, Mask, Stack, Warp, box_sum, jumps, shifted, to_floats, variance};
use super::similarities::{PLAIN_ENERGY, Pair, Side, Similarities, products};
use super::{Clip, Transform};

/// Fewer thumbnail pixels in common say nothing.
const MIN_SHOWN_PIXELS: usize = 100;
/// An inset shows most of the reference, and a crop fills most of the query. Corners that overlap do neither.
const MIN_COVERAGE: f32 = 0.2;
/// Thumbnails are blurred to match a small inset once that takes this share of a 3×3 mean.
const NOTICEABLE_BLUR: f32 = 0.2;

/// What makes pictures of both sides comparable under one transform.
pub struct Overlay {
    warp: Warp,
    pub mask: Mask,
    /// The share of a picture that both have, of whichever side that is larger for.
    pub coverage: f32,
    level: Level,
}

impl Overlay {
    pub fn new(query: &Clip, reference: &Clip, transform: &Transform) -> Option<Self> {
        let level = reeltrace_simd::best();
        let warp = transform.is_plausible().then(|| Warp::new(transform, query.size, reference.size))?;
        let mask = Mask::new(level, reference.size, warp.shown());
        let shown = mask.count() as f32 / reference.size.long_side().powi(2);
        let coverage = (shown / reference.area()).max(shown * transform.zoom().powi(2) / query.area());
        (mask.count() >= MIN_SHOWN_PIXELS && coverage >= MIN_COVERAGE).then_some(Self { warp, mask, coverage, level })
    }

    pub fn of_query(&self, stack: &[[u8; LANES]]) -> Stack {
        self.mask.normalise(self.level, self.warp.apply(self.level, stack))
    }

    pub fn of_reference(&self, stack: &[[u8; LANES]]) -> Stack {
        let mut stack = to_floats(self.level, stack);
        // The mean of nine pixels blurs by a variance of two thirds.
        let share = (1.5 * self.warp.extra_blur).min(1.0);
        if share > NOTICEABLE_BLUR {
            let sums = box_sum(self.level, &stack, self.mask.size, 1);
            for (pixel, sum) in stack.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *pixel += share * (sum / 9.0 - *pixel);
            }
        }
        self.mask.normalise(self.level, stack)
    }

    fn plain_energy(&self) -> f32 {
        PLAIN_ENERGY * self.mask.count() as f32
    }

    fn compare<'a>(&self, thumbnails: Side<'a, '_>, frames: Side<'a, '_>) -> Similarities<'a> {
        Similarities::new(self.level, thumbnails, frames, self.plain_energy())
    }
}

/// Frames are counted from the first that is compared, which is `first_frame` of the query.
pub struct Comparison<'a> {
    pub query: &'a Clip,
    pub reference: &'a Clip,
    pub transform: Transform,
    pub overlay: Overlay,
    pub first_frame: usize,
    pub similarities: Similarities<'a>,
    /// The frames were moved one by one, to follow the thumbnails.
    pub is_steadied: bool,
    frames: Vec<Stack>,
    thumbnails: Vec<Stack>,
    thumbnail_products: OnceCell<Vec<f32>>,
    jumps: Vec<OnceCell<Lanes>>,
}

impl<'a> Comparison<'a> {
    pub fn new(query: &'a Clip, span: Span, reference: &'a Clip, transform: Transform) -> Option<Self> {
        let overlay = Overlay::new(query, reference, &transform)?;
        let stacks = Some(query.stacks_in(span)).filter(|stacks| !stacks.is_empty())?;
        let compared = query.pictures_of(&stacks);
        let frames: Vec<Stack> = stacks.map(|index| overlay.of_query(query.stack(index))).collect();
        let thumbnails: Vec<Stack> =
            reference.stacks_in(reference.span()).map(|index| overlay.of_reference(reference.stack(index))).collect();
        let similarities = overlay.compare((&thumbnails, &reference.times), (&frames, &query.times[compared.clone()]));
        let jumps = vec![OnceCell::new(); frames.len()];
        Some(Self {
            query,
            reference,
            transform,
            overlay,
            first_frame: compared.start,
            similarities,
            is_steadied: false,
            frames,
            thumbnails,
            thumbnail_products: OnceCell::new(),
            jumps,
        })
    }

    /// Moves each frame by its own shift, in thumbnail pixels.
    pub fn shift_frames(&mut self, shift_at: impl Fn(f64) -> [f32; 2]) {
        let Similarities { frame_times, thumbnail_times, .. } = self.similarities;
        for (stack, times) in self.frames.iter_mut().zip(frame_times.chunks(LANES)) {
            let shifts = std::array::from_fn(|lane| times.get(lane).map_or([0.0; 2], |&time| shift_at(time)));
            *stack = shifted(self.overlay.level, stack, &self.overlay.mask, &shifts);
        }
        self.is_steadied = true;
        self.similarities = self.overlay.compare((&self.thumbnails, thumbnail_times), (&self.frames, frame_times));
    }

    /// The normalised thumbnails and frames of up to `LANES` pairs.
    pub fn stacks_of(&self, pairs: &[Pair]) -> [Stack; 2] {
        let mut stacks = [(); 2].map(|()| vec![[0.0; LANES]; self.frames[0].len()]);
        for (lane, &pair) in pairs.iter().enumerate() {
            for (at, (thumbnail, frame)) in self.pixels_of(pair).enumerate() {
                (stacks[0][at][lane], stacks[1][at][lane]) = (thumbnail, frame);
            }
        }
        stacks
    }

    /// The dot product of each thumbnail with each.
    pub fn thumbnail_products(&self) -> &[f32] {
        let thumbnails = (&self.thumbnails[..], self.similarities.thumbnail_times);
        self.thumbnail_products.get_or_init(|| products(self.overlay.level, thumbnails, thumbnails))
    }

    /// The mean squared distance of some frames from their mean.
    pub fn frame_variance(&self, frames: Range<usize>) -> f32 {
        let stacks = self.frames.iter().enumerate().take(frames.end.div_ceil(LANES)).skip(frames.start / LANES);
        let share = |frame: usize| if frames.contains(&frame) { 1.0 / frames.len() as f32 } else { 0.0 };
        variance(
            self.overlay.level,
            stacks.map(|(index, stack)| (&stack[..], std::array::from_fn(|lane| share(index * LANES + lane)))),
        )
    }

    /// The normalised pixels of a pair's thumbnail and frame.
    pub fn pixels_of(&self, pair: Pair) -> impl Iterator<Item = (f32, f32)> {
        picture(&self.thumbnails, pair.thumbnail).zip(picture(&self.frames, pair.frame))
    }

    /// How much the compared region changes from one frame to the next: 0 if not at all, about 1 at a cut.
    pub fn jump(&self, frame: usize) -> f32 {
        let (stack, next) = (frame / LANES, (frame / LANES + 1).min(self.frames.len() - 1));
        let all = self.jumps[stack].get_or_init(|| {
            jumps(self.overlay.level, &self.frames[stack], &self.frames[next], self.overlay.plain_energy())
        });
        all[frame % LANES]
    }
}

fn picture(stacks: &[Stack], index: usize) -> impl Iterator<Item = f32> {
    stacks[index / LANES].iter().map(move |lanes| lanes[index % LANES])
}
