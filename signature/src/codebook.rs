//! What an index is for life: its recipe, its vocabulary, and whether it keeps thumbnails.

use reeltrace_proto::Codebook;

use crate::{FormatError, Method, Recipe};

/// A codebook that was read and found sound.
pub struct OpenCodebook {
    pub fingerprint: String,
    pub method: Method,
    pub without_thumbnails: bool,
}

impl OpenCodebook {
    pub fn new(codebook: &Codebook) -> Result<Self, FormatError> {
        let recipe: Recipe = codebook.recipe.parse()?;
        Ok(Self {
            fingerprint: recipe.fingerprint(&codebook.vocabulary),
            method: Method::new(recipe, &codebook.vocabulary)?,
            without_thumbnails: codebook.without_thumbnails,
        })
    }

    pub fn check_same(&self, theirs: &Self) -> Result<(), FormatError> {
        check_fingerprint(&self.fingerprint, &theirs.fingerprint)?;
        let other = FormatError::OtherThumbnails { ours: if self.without_thumbnails { "without" } else { "with" } };
        (self.without_thumbnails == theirs.without_thumbnails).then_some(()).ok_or(other)
    }
}

pub fn check_fingerprint(ours: &str, theirs: &str) -> Result<(), FormatError> {
    (ours == theirs)
        .then_some(())
        .ok_or_else(|| FormatError::OtherCodebook { ours: ours.into(), theirs: theirs.into() })
}
