//! What a pair of points with the same word is worth, apart from the word's rarity (thesis, chapter 3 and 4.2).

use reeltrace_signature::FlatVocabulary;
use reeltrace_signature::recipe::{Code, Coding, PART_CENTRES, Parts, Switch, WHOLE_SHARE};

/// The thesis's h_t and τ_pq.
const HAMMING_LIMIT: f32 = 22.0;
const RANK_LIMIT: f32 = 50.0;
/// That h_t lets 97% of chance pairs through. This lets 1%, as 22 does for the 64 bits of Jégou, Douze and Schmid 2008.
const TIGHT_LIMIT: f32 = 10.0;
/// Without tf-idf every posting has this share, which keeps scores in their usual range.
const EVEN_SHARE: f32 = WHOLE_SHARE / 64.0;

pub struct Similarity<'a> {
    parts: Parts,
    ranks: &'a [[u8; PART_CENTRES]],
    /// For each Hamming distance or rank.
    worths: [f32; 256],
}

impl<'a> Similarity<'a> {
    pub fn new(parts: Parts, vocabulary: &'a FlatVocabulary) -> Self {
        let limit = match parts.coding {
            Coding::Hamming if parts.has(Switch::Tight) => TIGHT_LIMIT,
            Coding::Hamming => HAMMING_LIMIT,
            _ => RANK_LIMIT,
        };
        // Eq. 21 is the hard form, and eq. 22 and 26 are the soft ones.
        let worth = |distance: usize| (1.0 - distance as f32 / limit).max(0.0);
        let worths = std::array::from_fn(|at| if parts.has(Switch::Hard) { worth(at).ceil() } else { worth(at) });
        Self { parts, ranks: &vocabulary.ranks, worths }
    }

    /// The quantizer's similarity, times that of the visual groups, times the reference's term frequency.
    #[inline(always)]
    pub fn weight(&self, query: Code, reference: Code) -> f32 {
        let similarity = self.of_residuals(query.residual, reference.residual);
        if similarity == 0.0 {
            return 0.0;
        }
        let share = if self.parts.has(Switch::NoIdf) { EVEN_SHARE } else { reference.share.into() };
        let groups = if self.parts.has(Switch::Groups) { of_groups(query.group, reference.group) } else { 1.0 };
        share * groups * similarity
    }

    #[inline(always)]
    fn of_residuals(&self, query: &[u8], reference: &[u8]) -> f32 {
        match self.parts.coding {
            // Eq. 18.
            Coding::Word | Coding::Histogram => 1.0,
            Coding::Hamming => {
                let bits = |code: &[u8]| u32::from_le_bytes(*code.first_chunk().expect("as long as the recipe says"));
                self.worths[(bits(query) ^ bits(reference)).count_ones() as usize]
            }
            Coding::Product => {
                let (mut sum, mut has_miss) = (0.0, false);
                for ((ranks, &ours), &theirs) in
                    self.ranks.as_chunks::<PART_CENTRES>().0.iter().zip(query).zip(reference)
                {
                    let worth = self.worths[usize::from(ranks[usize::from(ours)][usize::from(theirs)])];
                    (sum, has_miss) = (sum + worth, has_miss | (worth == 0.0));
                }
                if has_miss && self.parts.has(Switch::Veto) { 0.0 } else { sum / query.len() as f32 }
            }
        }
    }
}

/// Eq. 58. Two empty signatures score 0.
#[inline(always)]
fn of_groups(a: u32, b: u32) -> f32 {
    (a & b).count_ones() as f32 / a.count_ones().max(b.count_ones()).max(1) as f32
}

#[cfg(test)]
mod tests {
    use reeltrace_signature::recipe::Feature;

    use super::*;
    use crate::tests::papers::{flat_vocabulary, parts};

    fn weight(recipe: &str, query: (u32, [u8; 4]), reference: (u32, [u8; 4])) -> f32 {
        let mut vocabulary = flat_vocabulary(Feature::Surf);
        // Not symmetric: the rank is the query's centre, whatever the reference's.
        (0..).zip(&mut vocabulary.ranks).for_each(|(at, ranks): (usize, _)| ranks.fill(at as u8));
        let query = Code { share: 999, group: query.0, residual: &query.1 };
        let reference = Code { share: 2, group: reference.0, residual: &reference.1 };
        Similarity::new(parts(recipe), &vocabulary).weight(query, reference)
    }

    #[test]
    fn each_equation_gives_its_planted_value() {
        let (zero, eleven_bits, all_bits) = ((0, [0; 4]), (0, [0xff, 7, 0, 0]), (0, [0xff, 0xff, 0x3f, 0]));
        let ranks = (0, [0, 25, 50, 200]);
        for (recipe, query, reference, similarity) in [
            ("surf+bow+swgc", all_bits, zero, 1.0),
            ("surf+he+swgc", eleven_bits, zero, 0.5),
            ("surf+he+swgc+hard", eleven_bits, zero, 1.0),
            ("surf+he+swgc+hard", all_bits, zero, 0.0),
            ("surf+he+swgc+hard+tight", eleven_bits, zero, 0.0),
            ("surf+pq+swgc", ranks, zero, 1.5 / 4.0),
            ("surf+pq+swgc", zero, ranks, 1.0),
            ("surf+pq+swgc+hard", ranks, zero, 0.5),
            ("surf+pq+swgc+veto", ranks, zero, 0.0),
            ("surf+bow+swgc+vgbs", (0b0111, [0; 4]), (0b11100100, [0; 4]), 0.25),
            ("surf+bow+swgc+vgbs", zero, zero, 0.0),
            ("surf+bow+swgc+noidf", zero, zero, EVEN_SHARE / 2.0),
        ] {
            assert_eq!(weight(recipe, query, reference), 2.0 * similarity, "{recipe}");
        }
    }
}
