//! The visual words: `mirrored` for the default recipe, and `flat` for the papers'.

mod file;
mod flat;
mod mirrored;

pub use flat::FlatVocabulary;
pub use mirrored::{CELLS, DESCRIPTOR_LENGTH, DIMENSIONS, Projection, Vector, Vocabulary, mirrored_word};

use crate::recipe::Parts;
use crate::{FormatError, Recipe};

/// A recipe with a vocabulary that fits it.
pub enum Method {
    Default(Vocabulary),
    Paper(Parts, FlatVocabulary),
}

impl Method {
    pub fn new(recipe: Recipe, vocabulary: &[u8]) -> Result<Self, FormatError> {
        let misfit = |made_for: String| Err(FormatError::OtherRecipe { made_for, recipe });
        if !FlatVocabulary::is_one(vocabulary) {
            let vocabulary = Vocabulary::from_bytes(vocabulary)?;
            return if recipe == Recipe::Default { Ok(Self::Default(vocabulary)) } else { misfit("default".into()) };
        }
        match (recipe, FlatVocabulary::from_bytes(vocabulary)?) {
            (Recipe::Paper(parts), flat) if parts.feature == flat.feature => Ok(Self::Paper(parts, flat)),
            (_, flat) => misfit(flat.feature.to_string()),
        }
    }

    pub fn recipe(&self) -> Recipe {
        match self {
            Self::Default(_) => Recipe::Default,
            Self::Paper(parts, _) => Recipe::Paper(*parts),
        }
    }

    pub fn words(&self) -> u32 {
        match self {
            Self::Default(vocabulary) => vocabulary.words(),
            Self::Paper(_, vocabulary) => vocabulary.words(),
        }
    }
}
