//! Video in, signature out: [`decode`] in a child process, describe with [`sift`], [`quantize`] to words and codes.
//! The [`papers`]' recipes have other features and quantizers.
//!
//! An [`Extractor`] does that for a file, and a [`WorkerNode`] for whoever asks over gRPC.

pub mod decode;
mod error;
mod extract;
mod fetch;
pub mod package;
pub mod papers;
mod quantize;
mod scale_space;
mod service;
pub mod sift;
pub mod signature_file;
pub mod train;

pub use error::ExtractError;
pub use extract::{Extractor, Sink};
pub use fetch::download;
pub use service::WorkerNode;

/// What an index gets unless the user brings another. `vocabulary/README.md` tells how the vocabulary is made.
pub fn built_in_codebook() -> reeltrace_proto::Codebook {
    let (recipe, vocabulary) =
        (reeltrace_signature::Recipe::default(), include_bytes!("../vocabulary/default.vocabulary"));
    reeltrace_proto::Codebook {
        recipe: recipe.to_string(),
        vocabulary: vocabulary[..].into(),
        without_thumbnails: false,
    }
}
