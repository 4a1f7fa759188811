//! Where a vocabulary comes from: a file, or footage.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use reeltrace_extractor_worker::train::TrainingSet;
use reeltrace_extractor_worker::{ExtractError, WorkerNode, signature_file};
use reeltrace_remote::Remote;
use reeltrace_signature::{FlatVocabulary, FormatError, Method, Recipe, Vocabulary};

use crate::batch::{self, Done, Progress};
use crate::decoders;
use crate::inputs::{Input, fault_of_input};
use crate::on_disk::OnDisk;
use crate::output::{counted, tell};

/// `add` trains on at most this many videos, and on this much of them in all.
const SAMPLED_VIDEOS: usize = 200;
const SAMPLED_SECONDS: usize = 1800;

/// Its first bytes, if they are a vocabulary's. The name of a film may have been given by mistake.
pub fn beginning(file: &File) -> std::io::Result<Option<Vec<u8>>> {
    let mut first = Vec::new();
    file.take(64).read_to_end(&mut first)?;
    Ok(Some(first).filter(|first| FlatVocabulary::is_one(first) || Vocabulary::is_one(first)))
}

pub fn read(path: &Path, recipe: Recipe) -> Result<Bytes> {
    let read = || {
        let mut file = File::open(path)?;
        let mut bytes = beginning(&file)?.ok_or(FormatError::NotAVocabulary)?;
        file.read_to_end(&mut bytes)?;
        anyhow::Ok(Method::new(recipe, &bytes).map(|_| bytes.into())?)
    };
    read().with_context(|| path.display().to_string())
}

/// Reads up to `most_seconds` of each input into the set. `outcome` says what to report of one.
pub async fn gather(
    set: &Arc<TrainingSet>,
    inputs: Vec<Input>,
    remote: &Remote,
    most_seconds: u32,
    outcome: fn(Result<Option<String>>) -> Result<Option<String>>,
) -> Result<usize> {
    let decoders = Arc::new(decoders::for_files(inputs.len())?);
    let read = async |input: Input, progress: Progress| {
        let (set, decoders, file) = (set.clone(), decoders.clone(), OnDisk::of(&input.path, remote).await?);
        let read = move || set.add_video(&decoders, file.path(), most_seconds, |bytes| progress.reach(bytes));
        Ok(tokio::task::spawn_blocking(read).await??.map(|damage| ExtractError::Damaged(damage).to_string()))
    };
    let job = async |input, progress| Ok(Done { result: (), problem: outcome(read(input, progress).await)? });
    batch::run("Reading", inputs, WorkerNode::slots(), job, |_, ()| Ok(())).await
}

/// For a recipe that has none built in, from a sample of the videos that are about to be added.
pub async fn train_on_sample(recipe: Recipe, inputs: &[Input], remote: &Remote) -> Result<Bytes> {
    let videos: Vec<&Input> =
        inputs.iter().filter(|it| it.stamp.is_ok() && !signature_file::is_one(&it.path)).collect();
    ensure!(
        !videos.is_empty(),
        "{recipe} has no built-in vocabulary, and there is no video to train one on; give --vocabulary"
    );
    let sample: Vec<Input> =
        videos.iter().step_by(videos.len().div_ceil(SAMPLED_VIDEOS)).map(|&it| it.clone()).collect();
    tell(format_args!(
        "{recipe} has no built-in vocabulary. Training one on {}.",
        counted(sample.len(), "file", "files")
    ));
    let (set, seconds) = (Arc::new(TrainingSet::new(recipe)), SAMPLED_SECONDS / sample.len());
    // The add will name each bad file.
    let quietly =
        |read: Result<_>| read.map(|_| None).or_else(|error| fault_of_input(&error).map(|_| None).ok_or(error));
    gather(&set, sample, remote, seconds as u32, quietly).await?;
    let vocabulary = tokio::task::spawn_blocking(move || set.train(None)).await??;
    let words = Method::new(recipe, &vocabulary)?.words();
    tell(format_args!(
        "It has {words} words, and stays with the index. `reeltrace train` makes one from other footage."
    ));
    Ok(vocabulary.into())
}
