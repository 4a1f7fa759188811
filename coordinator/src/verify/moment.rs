//! Tells a copy from another moment of the same scene.
//!
//! Damage harms what moves about as much as what stands still. At another moment, what stands still agrees as well as
//! ever, and what moves agrees only as far as the search could make it.

use super::blocks::{Block, Tally};
use super::comparison::Comparison;
use super::judge::{Judgement, up_to};
use super::line::Alignment;

/// In a clean picture, the best of many moments follows the motion of about this many thumbnails by luck.
const LUCKY_PAIRS: f32 = 4.5;
/// Each freedom that the search took leaves this share of a run's thumbnails as evidence: ending where the query has
/// no cut, choosing the speed, and shifting each frame, which lends the query the reference's camera motion.
const LOOSE_END_SHARE: f32 = 0.55;
const OTHER_SPEED_SHARE: f32 = 0.4;
const STEADIED_SHARE: f32 = 0.55;
/// With less evidence, luck can follow all of the motion. It takes more as less of the pictures agrees.
const LEAST_EVIDENCE: f32 = 1.6;
const EVIDENCE_WITHOUT_PICTURE: f32 = 5.0;
/// How steeply the score falls when less is followed than luck would follow.
const SHORTFALL_POWER: i32 = 6;

/// Where both sides move with this normalised energy for each pixel, damage has not hidden the motion.
const CLEAR_MOTION: f32 = 0.1;
/// The score is halved if this share of clear motion goes its own way. Damaged copies stay well below it.
const STRAY_SHARE: f32 = 0.2;
/// Luck does not last longer, so in longer runs stray motion is more likely damage.
const LONGEST_LUCK_PAIRS: f32 = 16.0;
/// Fewer pixels of clear motion are too few to take a share of.
const FEWEST_CLEAR_PIXELS: f32 = 20.0;

/// Motion on both sides is real at this normalised energy for each pixel, and this many times the query's noise.
const FAINT_MOTION: f32 = 0.01;
const TIMES_NOISE: f32 = 3.0;
/// Even a badly damaged copy repeats this much of it.
const LEAST_AGREEMENT: f32 = 0.25;
/// This many pixels that move otherwise halve what equal pictures are worth.
const CONTRADICTING_PIXELS: f32 = 7.0;
/// They count fully where the pictures agree as well as the second, and not below the first: in a damaged copy of calm
/// footage, faint motion is too weak to have led the run to the right moment and speed.
const CLEAN_PICTURE: (f32, f32) = (0.7, 0.97);

/// The run's likeness, less what another moment would reach too.
pub fn score(judgement: &Judgement, comparison: &Comparison, alignment: &Alignment, loose_ends: usize) -> f32 {
    let Judgement { by_picture, by_motion, picture, motion_weight, ref blocks, .. } = *judgement;
    let pairs = alignment.pairs.len() as f32;
    let evidence = pairs
        * LOOSE_END_SHARE.powi(loose_ends as i32)
        * if alignment.line.speed == 1.0 { 1.0 } else { OTHER_SPEED_SHARE }
        * if comparison.is_steadied { STEADIED_SHARE } else { 1.0 };
    let lucky = up_to(picture * LUCKY_PAIRS, evidence);
    let stray = stray_share(blocks) * up_to(LONGEST_LUCK_PAIRS, pairs);
    let beyond_luck = up_to(followed(blocks), lucky.max(1e-6)).powi(SHORTFALL_POWER)
        * up_to(evidence, LEAST_EVIDENCE.max(EVIDENCE_WITHOUT_PICTURE * (1.0 - picture))).powi(2)
        / (1.0 + (stray / STRAY_SHARE).powi(SHORTFALL_POWER));
    let clean = ((picture - CLEAN_PICTURE.0) / (CLEAN_PICTURE.1 - CLEAN_PICTURE.0)).clamp(0.0, 1.0);
    let uncontradicted = 1.0 / (1.0 + (clean * contradicting_pixels(blocks) / CONTRADICTING_PIXELS).powi(2));
    by_motion * beyond_luck + by_picture * uncontradicted * (1.0 - motion_weight * (1.0 - beyond_luck))
}

/// From 0 to 1. Under an overlay the fixed parts disagree, and the motion there tells nothing.
fn visibility(block: &Block) -> f32 {
    block.fixed().agreement().powi(2)
}

/// How well the motion agrees, as a share of how well the fixed parts do in the same places.
fn followed(blocks: &[Block]) -> f32 {
    let (mut moving, mut fixed) = (Tally::default(), Tally::default());
    for block in blocks {
        let pixels = block.moving_pixels() * visibility(block);
        moving.add(pixels, &block.moving);
        fixed.add(pixels, &block.fixed());
    }
    moving.agreeing / fixed.agreeing.max(1e-6)
}

/// Damage is even. By luck one thing moves as before, a head or the camera, while the rest goes its own way.
fn stray_share(blocks: &[Block]) -> f32 {
    let (mut clear, mut stray) = (0.0, 0.0);
    for block in blocks {
        let pixels = block.presence(block.moving.rr.min(block.moving.qq), CLEAR_MOTION) * visibility(block);
        let least = LEAST_AGREEMENT * block.fixed().agreement();
        clear += pixels;
        stray += pixels * (1.0 - up_to(block.moving.agreement(), least.max(1e-6)));
    }
    stray / FEWEST_CLEAR_PIXELS.max(clear)
}

/// Water, leaves or a distant face move too little to carry a score, but enough to refute one.
fn contradicting_pixels(blocks: &[Block]) -> f32 {
    let faintest = FAINT_MOTION.max(TIMES_NOISE * query_noise(blocks));
    let mut moving = Tally::default();
    for block in blocks {
        let shared = block.presence(block.moving.rr.min(block.moving.qq), faintest);
        moving.add(shared.max(block.moving_pixels()) * visibility(block), &block.moving);
    }
    moving.pixels * (1.0 - up_to(moving.agreement(), LEAST_AGREEMENT))
}

/// The median, over the textured pixels, of how much the query changes.
fn query_noise(blocks: &[Block]) -> f32 {
    let mut changes: Vec<_> = blocks.iter().map(|it| (it.moving.qq / it.pixels, it.textured_pixels())).collect();
    changes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut below = changes.iter().map(|(_, pixels)| pixels).sum::<f32>() / 2.0;
    for (change, pixels) in changes {
        below -= pixels;
        if below <= 0.0 {
            return change;
        }
    }
    0.0
}
