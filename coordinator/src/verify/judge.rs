//! How alike the two sides of a run are.
//!
//! That rests on what moves: each side minus its mean over the run. Logos, banners, side bars and a fixed camera's
//! background do not move, so they cannot make a copy. Only where nothing moves is the picture itself judged.

use reeltrace_proto::seconds;
use reeltrace_signature::thumbnails::INTERVAL_MS;

use super::blocks::{Block, Tally, blocks, texture};
use super::comparison::Comparison;
use super::inset;
use super::line::Alignment;

/// What motion counts for where the fixed parts disagree too. It may be under an overlay.
const HIDDEN_MOTION_SHARE: f32 = 0.2;
/// With this many moving pixels in view, three quarters of the score rest on motion.
const DECIDING_PIXELS: f32 = 40.0;
/// Agreement over this many pixels counts half, because a few simple shapes agree by chance. Votes are evidence too.
const CHANCE_TEXTURED_PIXELS: f32 = 300.0;
const CHANCE_MOVING_PIXELS: f32 = 150.0;
const PIXELS_PER_VOTE: f32 = 0.2;
/// A still picture can share a banner or a template with any other, so partial agreement is worth much less.
const PICTURE_POWER: f32 = 2.2;
/// Below these, the score falls: the agreement of the pictures; that of the motion, if the speed was
/// changed, since a free speed fits other moments of a scene too easily; and the share of a picture that is in common.
const FULL_PICTURE: f32 = 0.25;
const FULL_MOTION_AT_OTHER_SPEED: f32 = 0.7;
const FULL_COVERAGE: f32 = 0.5;
/// Shorter runs score less, unless the query is as short.
const FULL_PAIRS: f64 = 4.0;
/// Motion does not agree by chance for longer than this, so longer runs need less help from their pictures.
const CHANCE_PAIRS: f32 = 12.0;
/// What agreement inside an inset's rectangle is worth, since the rectangle was chosen for it.
const INSET_SHARE: f32 = 0.7;

pub struct Judgement {
    /// The two parts of the likeness, each already weighted.
    pub by_picture: f32,
    pub by_motion: f32,
    pub picture: f32,
    pub motion: f32,
    pub motion_weight: f32,
    /// What was judged.
    pub blocks: Vec<Block>,
}

impl Judgement {
    /// From 0 to 1. It is the score, unless the run looks like another `moment` of the scene.
    pub fn likeness(&self) -> f32 {
        self.by_picture + self.by_motion
    }
}

pub fn up_to(value: f32, full: f32) -> f32 {
    (value / full).min(1.0)
}

pub fn judge(comparison: &Comparison, alignment: &Alignment, votes: u32) -> Judgement {
    let possible_pairs = (comparison.query.span().seconds() / seconds(INTERVAL_MS)).floor();
    let worth = up_to(alignment.pairs.len() as f32, possible_pairs.clamp(1.0, FULL_PAIRS) as f32).powi(2)
        * up_to(comparison.overlay.coverage, FULL_COVERAGE).powi(2);
    let whole = judge_blocks(blocks(comparison, &alignment.pairs), alignment, votes, worth);
    inset::cropped(comparison, &whole.blocks)
        .map(|inside| judge_blocks(inside, alignment, votes, INSET_SHARE * worth))
        .filter(|inside| inside.likeness() > whole.likeness())
        .unwrap_or(whole)
}

fn judge_blocks(blocks: Vec<Block>, Alignment { pairs, line, .. }: &Alignment, votes: u32, worth: f32) -> Judgement {
    let (textured, mut moving, mut in_view) = (texture(&blocks), Tally::default(), 0.0);
    for block in &blocks {
        moving.add(block.moving_pixels(), &block.moving);
        in_view += block.moving_pixels() * (HIDDEN_MOTION_SHARE + 2.0 * block.fixed().agreement()).min(1.0);
    }
    let (picture, motion) = (textured.agreement(), moving.agreement());
    let motion_weight = 1.0 - (DECIDING_PIXELS / (DECIDING_PIXELS + in_view)).powi(2);
    let certainty = |tally: &Tally, chance_pixels: f32| {
        let evidence = tally.pixels + votes as f32 * PIXELS_PER_VOTE;
        evidence / (evidence + chance_pixels)
    };

    let by_picture = picture.powf(PICTURE_POWER) * certainty(&textured, CHANCE_TEXTURED_PIXELS);
    // When the pictures prove the scene, weaker motion is enough to prove the moment.
    let by_motion = motion.powf(1.0 - picture / 4.0)
        * certainty(&moving, CHANCE_MOVING_PIXELS)
        * up_to(picture.max(motion * motion / 2.0), FULL_PICTURE * up_to(CHANCE_PAIRS, pairs.len() as f32))
        * if line.speed == 1.0 { 1.0 } else { up_to(motion, FULL_MOTION_AT_OTHER_SPEED) };
    Judgement {
        by_picture: worth * (1.0 - motion_weight) * by_picture,
        by_motion: worth * motion_weight * by_motion,
        picture,
        motion,
        motion_weight,
        blocks,
    }
}
