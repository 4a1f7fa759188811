//! Sums over a run's pixels, block by block, so that an overlay costs only its area.

use super::comparison::Comparison;
use super::similarities::Pair;

const BLOCK_SIDE: usize = 6;
/// Normalised energies for each pixel at which a block counts half: as texture, as motion in the reference alone, and
/// as motion on both sides. Fainter motion in the reference alone is what re-encoding removes.
const TEXTURE: f32 = 0.04;
const STRONG_MOTION: f32 = 0.15;
const SHARED_MOTION: f32 = 0.06;
/// What texture counts for that only the query has. It may be an overlay on a plain background.
const QUERY_TEXTURE_SHARE: f32 = 0.6;

/// Sums of products of the reference's values (r) and the query's (q).
#[derive(Clone, Copy, Default)]
pub struct Products {
    pub rr: f32,
    pub qq: f32,
    rq: f32,
}

impl Products {
    fn add(&mut self, r: f32, q: f32, weight: f32) {
        self.rr += weight * r * r;
        self.qq += weight * q * q;
        self.rq += weight * r * q;
    }

    /// For products of gradients: their energy in the weaker direction. A straight edge or a bar has none.
    fn cornerness(&self) -> f32 {
        self.rr.midpoint(self.qq) - ((self.rr - self.qq) / 2.0).hypot(self.rq)
    }

    /// The share of one side's variance that the other explains.
    pub fn agreement(&self) -> f32 {
        self.rq.max(0.0).powi(2) / (self.rr * self.qq).max(self.rq.powi(2)).max(1e-12)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Block {
    /// Column and row.
    pub place: [usize; 2],
    pub pixels: f32,
    pub whole: Products,
    /// Of each side minus its mean over the run.
    pub moving: Products,
    /// For the reference and the query, products of the mean picture's gradients along x (r) and y (q).
    gradients: [Products; 2],
}

impl Block {
    /// Of the two sides' means over the run.
    pub fn fixed(&self) -> Products {
        let Self { whole, moving, .. } = self;
        Products { rr: whole.rr - moving.rr, qq: whole.qq - moving.qq, rq: whole.rq - moving.rq }
    }

    /// How many of its pixels count, if half of them do at an energy of `half` for each.
    pub fn presence(&self, energy: f32, half: f32) -> f32 {
        self.pixels / (1.0 + (half * self.pixels / energy.max(1e-6)).powi(3))
    }

    pub fn textured_pixels(&self) -> f32 {
        let [reference, query] = self.gradients.map(|it| self.presence(it.cornerness(), TEXTURE));
        reference.max(QUERY_TEXTURE_SHARE * query)
    }

    pub fn moving_pixels(&self) -> f32 {
        let Products { rr, qq, .. } = self.moving;
        self.presence(rr, STRONG_MOTION).max(self.presence(rr.min(qq), SHARED_MOTION))
    }
}

/// Pixels that count, and those of them that agree.
#[derive(Default)]
pub struct Tally {
    pub pixels: f32,
    pub agreeing: f32,
}

impl Tally {
    pub fn add(&mut self, pixels: f32, products: &Products) {
        self.pixels += pixels;
        self.agreeing += pixels * products.agreement();
    }

    pub fn agreement(&self) -> f32 {
        self.agreeing / self.pixels.max(1.0)
    }
}

/// How well the whole pictures agree, where they have texture.
pub fn texture(blocks: &[Block]) -> Tally {
    let mut tally = Tally::default();
    blocks.iter().for_each(|block| tally.add(block.textured_pixels(), &block.whole));
    tally
}

/// Those that the query shows.
pub fn blocks(comparison: &Comparison, pairs: &[Pair]) -> Vec<Block> {
    let mask = &comparison.overlay.mask;
    let share = 1.0 / pairs.len() as f32;
    let mut pixels = vec![(0.0, 0.0, Products::default()); mask.size.width * mask.size.height];
    for &pair in pairs {
        for ((mean_r, mean_q, products), (r, q)) in pixels.iter_mut().zip(comparison.pixels_of(pair)) {
            *mean_r += share * r;
            *mean_q += share * q;
            products.add(r, q, share);
        }
    }
    let columns = mask.size.width.div_ceil(BLOCK_SIDE);
    let mut blocks = vec![Block::default(); columns * mask.size.height.div_ceil(BLOCK_SIDE)];
    let width = mask.size.width;
    for at in mask.inner_pixels() {
        let [left, right, above, below] = [at - 1, at + 1, at - width, at + width].map(|at| pixels[at]);
        let [reference, query] = &mut blocks[at / width / BLOCK_SIDE * columns + at % width / BLOCK_SIDE].gradients;
        reference.add(right.0 - left.0, below.0 - above.0, 0.5);
        query.add(right.1 - left.1, below.1 - above.1, 0.5);
    }
    for (at, ((x, y), (mean_r, mean_q, own))) in mask.size.pixels().zip(pixels).enumerate() {
        if mask.is_shown(at) {
            let block = &mut blocks[y / BLOCK_SIDE * columns + x / BLOCK_SIDE];
            block.place = [x / BLOCK_SIDE, y / BLOCK_SIDE];
            block.pixels += 1.0;
            for sums in [&mut block.whole, &mut block.moving] {
                *sums = Products { rr: sums.rr + own.rr, qq: sums.qq + own.qq, rq: sums.rq + own.rq };
            }
            block.moving.add(mean_r, mean_q, -1.0);
        }
    }
    blocks.retain(|block| block.pixels > 0.0);
    blocks
}
