//! What all roles agree on: the recipe, the vocabulary, where a point is, thumbnails, and their bytes.

mod codebook;
mod partition;
mod picture;
mod place;
pub mod recipe;
pub mod thumbnails;
mod vocabulary;

pub use codebook::{OpenCodebook, check_fingerprint};
pub use partition::{PARTITIONS, Partition};
pub use picture::Picture;
pub use place::{Place, Point, Pose, Track, nearest_step};
pub use recipe::Recipe;
pub use vocabulary::*;

/// Bytes that are not what they should be.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum FormatError {
    #[error("not a reeltrace vocabulary; `reeltrace train` makes one")]
    NotAVocabulary,
    #[error("{what} has format {found}, but this reeltrace reads format {known}; use the release that made it")]
    OtherVersion { what: &'static str, found: u32, known: u32 },
    #[error("the index was made with {ours}, but this was made with {theirs}; use the index's, or start a new index")]
    OtherCodebook { ours: String, theirs: String },
    #[error("the index was made {ours} thumbnails, but this was not; start a new index")]
    OtherThumbnails { ours: &'static str },
    #[error("{0} is damaged")]
    Damaged(&'static str),
    #[error("the vocabulary was made for {made_for}, and not for the recipe {recipe}")]
    OtherRecipe { made_for: String, recipe: Recipe },
    #[error(
        "that is no recipe: {0}. The choices are default; sift|opponent|fsift|surf + bow|he|pq + swgc|twgc, with or \
         without +vgbs; hog|mbh + bow|he|pq, with or without +stwgc; and saliency. `reeltrace recipes` explains them"
    )]
    UnknownRecipe(String),
}
