//! The parts that the papers' methods are made of, and the one string that names a combination of them.
//!
//! "The thesis" is Özkan 2014, and "Ren" is Ren, Moeslund, Tang and Ramampiaro 2013. `docs/recipes.md` tells how
//! each part reads its paper.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Feature {
    Sift,
    Opponent,
    FlipSift,
    Surf,
    Hog,
    Mbh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// The word alone.
    Word,
    Hamming,
    Product,
    /// Ren: no points, only each word's share of the frame.
    Histogram,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    Classic,
    Scale,
    Translation,
    Trajectory,
}

/// A further part, or another reading of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Groups,
    Hard,
    Tight,
    NoIdf,
    RawTf,
    CoarseAngles,
    Veto,
    Printed,
    TfIdf,
    Unfiltered,
    Strict,
}

const FEATURES: [(&str, Feature); 6] = [
    ("sift", Feature::Sift),
    ("opponent", Feature::Opponent),
    ("fsift", Feature::FlipSift),
    ("surf", Feature::Surf),
    ("hog", Feature::Hog),
    ("mbh", Feature::Mbh),
];
const CODINGS: [(&str, Coding); 4] =
    [("bow", Coding::Word), ("he", Coding::Hamming), ("pq", Coding::Product), ("saliency", Coding::Histogram)];
const GEOMETRIES: [(&str, Geometry); 4] = [
    ("swgc", Geometry::Scale),
    ("twgc", Geometry::Translation),
    ("wgc", Geometry::Classic),
    ("stwgc", Geometry::Trajectory),
];
const SWITCHES: [(&str, Switch); 11] = [
    ("vgbs", Switch::Groups),
    ("hard", Switch::Hard),
    ("tight", Switch::Tight),
    ("noidf", Switch::NoIdf),
    ("rawtf", Switch::RawTf),
    ("angles8", Switch::CoarseAngles),
    ("veto", Switch::Veto),
    ("printed", Switch::Printed),
    ("tfidf", Switch::TfIdf),
    ("unfiltered", Switch::Unfiltered),
    ("strict", Switch::Strict),
];

/// Ren's L.
const USUAL_NEAREST: u32 = 4;
/// The end of Ren's sweep.
const MOST_NEAREST: u32 = 2000;
/// Bits of a Hamming code (thesis, section 3.1.2).
pub const HAMMING_BITS: usize = 32;
/// Values in each part of a product code.
pub const PART_LENGTH: usize = 16;
pub const PART_CENTRES: usize = 256;
/// A word's share of its frame is stored in these units.
pub const WHOLE_SHARE: f32 = u16::MAX as f32;
/// The papers count in the pixels of TRECVID's frames, whose long side has this many.
pub const PAPER_PIXELS: f32 = 352.0;

impl Feature {
    pub fn length(self) -> usize {
        match self {
            Self::Surf | Self::Hog => 64,
            Self::Sift | Self::FlipSift | Self::Mbh => 128,
            Self::Opponent => 384,
        }
    }

    pub fn is_trajectory(self) -> bool {
        matches!(self, Self::Hog | Self::Mbh)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub feature: Feature,
    pub coding: Coding,
    pub geometry: Option<Geometry>,
    /// Decide by this many nearest frames, as Ren does, and not by the temporal score vector.
    pub nearest: Option<u32>,
    switches: u16,
}

/// What a posting holds beside its frame and its place. It is stored in this order, without what the recipe lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code<'a> {
    /// The term frequency, in units of [`WHOLE_SHARE`].
    pub share: u16,
    pub group: u32,
    /// The Hamming or product code.
    pub residual: &'a [u8],
}

impl Parts {
    #[inline(always)]
    pub fn has(self, switch: Switch) -> bool {
        self.switches >> switch as u16 & 1 == 1
    }

    /// Whether words are weighted by how rare they are in the whole archive.
    pub fn uses_idf(self) -> bool {
        if self.coding == Coding::Histogram { self.has(Switch::TfIdf) } else { !self.has(Switch::NoIdf) }
    }

    /// The steps of a turn in which directions are stored: 8 degrees each, or 8 in all (thesis, eq. 28).
    #[inline(always)]
    pub fn angle_steps(self) -> u32 {
        if self.has(Switch::CoarseAngles) { 8 } else { 45 }
    }

    pub fn code_bytes(self) -> usize {
        let residual = match self.coding {
            Coding::Word | Coding::Histogram => 0,
            Coding::Hamming => HAMMING_BITS / 8,
            Coding::Product => self.feature.length() / PART_LENGTH,
        };
        2 + 4 * usize::from(self.has(Switch::Groups)) + residual
    }

    pub fn write_code(self, Code { share, group, residual }: Code) -> Vec<u8> {
        let group = &group.to_le_bytes()[..4 * usize::from(self.has(Switch::Groups))];
        [&share.to_le_bytes(), group, residual].concat()
    }

    /// `bytes` has [`Self::code_bytes`].
    #[inline(always)]
    pub fn read_code(self, bytes: &[u8]) -> Code<'_> {
        let (share, rest) = bytes.split_first_chunk().expect("as long as the recipe says");
        let with_group = rest.split_first_chunk().filter(|_| self.has(Switch::Groups));
        let (group, residual) = with_group.unwrap_or((&[0; 4], rest));
        Code { share: u16::from_le_bytes(*share), group: u32::from_le_bytes(*group), residual }
    }

    /// The thesis's 60 combinations, in the order of its tables.
    pub fn of_thesis() -> impl Iterator<Item = Self> {
        let endings = ["+swgc", "+twgc", "+swgc+vgbs", "+twgc+vgbs", "", "+stwgc"];
        let starts = FEATURES.iter().flat_map(|(feature, _)| CODINGS.map(|(coding, _)| format!("{feature}+{coding}")));
        starts.flat_map(move |start| endings.map(|ending| Self::parse(&format!("{start}{ending}")))).flatten()
    }

    /// The terms may come in any order. An error is the reason.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        fn once<T>(slot: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
            slot.replace(value).map_or(Ok(()), |_| Err(format!("it names more than one {what}")))
        }
        let (mut feature, mut coding, mut geometry, mut nearest, mut switches) = (None, None, None, None, 0);
        for term in text.split('+').map(str::trim) {
            if let Some(it) = named(&FEATURES, term) {
                once(&mut feature, it, "feature")?;
            } else if let Some(it) = named(&CODINGS, term) {
                once(&mut coding, it, "quantizer")?;
            } else if let Some(it) = named(&GEOMETRIES, term) {
                once(&mut geometry, it, "geometry")?;
            } else if let Some(it) = named(&SWITCHES, term) {
                switches |= 1 << it as u16;
            } else if let Some(count) = term.strip_prefix("nearest") {
                let count = if count.is_empty() { Some(USUAL_NEAREST) } else { count.parse().ok() };
                let count = count.filter(|count| (1..=MOST_NEAREST).contains(count));
                once(&mut nearest, count.ok_or("nearest takes a number from 1 to 2000")?, "nearest")?;
            } else {
                return Err(format!("there is no part {term:?}"));
            }
        }
        if coding == Some(Coding::Histogram) {
            once(&mut feature, Feature::Sift, "feature, since saliency has its own")?;
            nearest.get_or_insert(USUAL_NEAREST);
        }
        let (feature, coding) = (feature.ok_or("it has no feature")?, coding.ok_or("it has no quantizer")?);
        let parts = Self { feature, coding, geometry, nearest, switches };
        parts.check().map(|()| parts)
    }

    fn check(self) -> Result<(), String> {
        let is_saliency = self.coding == Coding::Histogram;
        let has_points = !is_saliency && !self.feature.is_trajectory();
        let misfit = |name: &str| Err(format!("{name} does not go with its other parts"));
        match self.geometry {
            None if has_points => return Err("it has no geometry".into()),
            Some(it) if is_saliency || has_points == (it == Geometry::Trajectory) => {
                return misfit(name_of(&GEOMETRIES, it));
            }
            _ => {}
        }
        let fits = |switch| match switch {
            Switch::Groups | Switch::CoarseAngles => has_points,
            Switch::Hard => matches!(self.coding, Coding::Hamming | Coding::Product),
            Switch::Tight => self.coding == Coding::Hamming,
            Switch::NoIdf => !is_saliency,
            Switch::RawTf => !is_saliency && !self.has(Switch::NoIdf),
            Switch::Veto => self.coding == Coding::Product,
            Switch::Printed => self.geometry == Some(Geometry::Trajectory),
            Switch::TfIdf => is_saliency,
            Switch::Unfiltered => is_saliency && !self.has(Switch::TfIdf),
            Switch::Strict => is_saliency && !self.has(Switch::TfIdf) && !self.has(Switch::Unfiltered),
        };
        SWITCHES.iter().find(|(_, it)| self.has(*it) && !fits(*it)).map_or(Ok(()), |(name, _)| misfit(name))
    }
}

fn named<T: Copy>(table: &[(&str, T)], term: &str) -> Option<T> {
    table.iter().find(|(name, _)| *name == term).map(|(_, part)| *part)
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], part: T) -> &'static str {
    table.iter().find(|(_, it)| *it == part).expect("every part has a name").0
}

impl fmt::Display for Feature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(name_of(&FEATURES, *self))
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_saliency = self.coding == Coding::Histogram;
        if !is_saliency {
            write!(out, "{}+", self.feature)?;
        }
        out.write_str(name_of(&CODINGS, self.coding))?;
        let switches = SWITCHES.iter().filter(|(_, it)| self.has(*it)).map(|(name, _)| *name);
        let mut names = self.geometry.map(|it| name_of(&GEOMETRIES, it)).into_iter().chain(switches);
        names.try_for_each(|name| write!(out, "+{name}"))?;
        match self.nearest {
            Some(USUAL_NEAREST) if !is_saliency => out.write_str("+nearest"),
            None | Some(USUAL_NEAREST) => Ok(()),
            Some(count) => write!(out, "+nearest{count}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::Recipe;

    #[test]
    fn the_thesis_has_sixty_combinations_with_the_widths_that_it_implies() {
        let all: Vec<_> = Parts::of_thesis().map(|parts| (parts.to_string(), parts.code_bytes())).collect();
        assert_eq!(all.len(), 60);
        for (name, bytes) in
            [("fsift+he+twgc+vgbs", 10), ("opponent+pq+swgc", 26), ("hog+bow", 2), ("mbh+pq+stwgc", 10)]
        {
            assert!(all.contains(&(name.to_owned(), bytes)), "{name}");
        }
    }

    #[test]
    fn a_recipe_is_read_as_people_type_it_and_a_wrong_one_says_why() {
        let read = |text: &str| text.parse::<Recipe>().map_or_else(|error| error.to_string(), |it| it.to_string());
        assert_eq!(read(" FSIFT + HE + vgbs + TWGC\n"), "fsift+he+twgc+vgbs");
        assert_eq!(read("saliency+nearest4"), "saliency");
        for (text, reason) in [
            ("sift+he", "no geometry"),
            ("hog+he+twgc", "twgc does not go"),
            ("surf+bow+stwgc", "stwgc does not go"),
            ("mbh+pq+vgbs", "vgbs does not go"),
            ("sift+surf+he+swgc", "more than one feature"),
            ("orb+he+swgc", "no part \"orb\""),
            ("saliency+nearest0", "from 1 to 2000"),
        ] {
            assert!(read(text).contains(reason) && read(text).contains("sift|opponent|fsift|surf"), "{}", read(text));
        }
    }

    #[test]
    fn any_string_is_refused_or_comes_back_from_its_own_name_and_codes_round_trip() {
        let names = [&FEATURES.map(|it| it.0)[..], &CODINGS.map(|it| it.0), &GEOMETRIES.map(|it| it.0)].concat();
        let terms = [&names[..], &SWITCHES.map(|it| it.0), &["nearest", "nearest40", "nearest-1", "", "é"]].concat();
        let (mut rng, mut accepted) = (ChaCha8Rng::seed_from_u64(1), 0);
        for _ in 0..50_000 {
            let text: Vec<&str> = (0..rng.random_range(1..6)).map(|_| *terms.choose(&mut rng).unwrap()).collect();
            let Ok(parts) = Parts::parse(&text.join("+")) else { continue };
            assert_eq!(Parts::parse(&parts.to_string()), Ok(parts));
            let bytes: Vec<u8> = (0..parts.code_bytes()).map(|_| rng.random()).collect();
            assert_eq!(parts.write_code(parts.read_code(&bytes)), bytes);
            accepted += 1;
        }
        assert!(accepted > 500, "{accepted}");
    }
}
