//! Writes signature files for many recipes with one feature, describing each video once, for `make reproduce`.
//!
//! usage: recipe_signatures REELTRACE TRAINING ARCHIVE QUERIES OUT JOB...
//!
//! The three in the middle are folders of videos. A job is `RECIPE,TRAINED_AS,WORDS`, whose last two say how its
//! vocabulary is made. It gets `OUT/JOB/vocabulary`, `OUT/JOB/archive` and `OUT/JOB/queries`.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use rayon::prelude::*;
use reeltrace_extractor_worker::decode::{Decoders, Purpose, Sample};
use reeltrace_extractor_worker::papers::{self, Encoder, Features};
use reeltrace_extractor_worker::signature_file;
use reeltrace_extractor_worker::train::TrainingSet;
use reeltrace_proto::{ArchivePiece, SignatureHeader, VideoFacts};
use reeltrace_signature::recipe::{PIECE_SECONDS, Parts};
use reeltrace_signature::{FlatVocabulary, Recipe};
use reeltrace_simd::best;

struct Job {
    parts: Parts,
    trained_as: (Recipe, usize),
    folder: PathBuf,
}

/// A vocabulary, and the jobs that use it with their fingerprints.
struct Group<'a> {
    encoder: Encoder,
    jobs: Vec<(&'a Job, String)>,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [program, training, archive, queries, out, jobs @ ..] = &args[..] else { bail!("too few arguments") };
    let jobs: Vec<Job> = jobs.iter().map(|job| read_job(job, Path::new(out))).collect::<Result<_>>()?;
    let parts = jobs.first().context("there is no job")?.parts;
    ensure!(jobs.iter().all(|job| job.parts.feature == parts.feature), "the jobs have different features");
    let program = program.clone();
    let command = move || {
        let mut command = Command::new(&program);
        command.arg("decoder");
        command
    };
    let decoders = Decoders::new(command, 1, Duration::from_secs(60));

    let describe_training = |path: &PathBuf| Ok(describe(&decoders, path, parts, false)?.1);
    let samples: Vec<_> = videos(training)?.par_iter().map(describe_training).collect::<Result<_>>()?;
    let mut groups = Vec::new();
    for (at, Job { trained_as, .. }) in jobs.iter().enumerate() {
        if jobs[..at].iter().any(|earlier| earlier.trained_as == *trained_as) {
            continue;
        }
        let set = TrainingSet::new(trained_as.0);
        samples.iter().flatten().for_each(|(_, features)| set.add(&features.descriptors));
        let (file, mut users) = (set.train(Some(trained_as.1))?, Vec::new());
        for job in jobs.iter().filter(|job| job.trained_as == *trained_as) {
            ["archive", "queries"].iter().try_for_each(|side| std::fs::create_dir_all(job.folder.join(side)))?;
            std::fs::write(job.folder.join("vocabulary"), &file)?;
            users.push((job, Recipe::Paper(job.parts).fingerprint(&file)));
        }
        groups.push(Group { encoder: Encoder::new(FlatVocabulary::from_bytes(&file)?), jobs: users });
    }

    for (folder, side, is_query) in [(archive, "archive", false), (queries, "queries", true)] {
        // Saliency describes a query as the archive, and the other recipes look closer.
        for closer in [false, true] {
            let is_wanted = |job: &Job| papers::looks_closer(job.parts, is_query) == closer;
            let Some(first) = jobs.iter().find(|job| is_wanted(job)) else { continue };
            videos(folder)?.par_iter().try_for_each(|path| {
                let (facts, seconds) = describe(&decoders, path, first.parts, is_query)?;
                let name = Path::new(side).join(path.file_name().context("a video has no name")?);
                groups.iter().try_for_each(|group| write(group, &is_wanted, &name, &facts, &seconds))
            })?;
        }
    }
    Ok(())
}

fn read_job(text: &str, out: &Path) -> Result<Job> {
    let [recipe, trained_as, words] = text.split(',').collect::<Vec<_>>()[..] else { bail!("{text} is no job") };
    let Recipe::Paper(parts) = recipe.parse()? else { bail!("{recipe} is not of the papers") };
    Ok(Job { parts, trained_as: (trained_as.parse()?, words.parse()?), folder: out.join(text) })
}

fn videos(folder: &str) -> Result<Vec<PathBuf>> {
    Path::new(folder).read_dir()?.map(|entry| Ok(entry?.path())).collect()
}

fn describe(
    decoders: &Decoders,
    path: &Path,
    parts: Parts,
    is_query: bool,
) -> Result<(VideoFacts, Vec<(u32, Features)>)> {
    let (mut decoding, mut seconds) = (decoders.open(path, Purpose::of(Recipe::Paper(parts), is_query))?, Vec::new());
    for sample in &mut decoding {
        if let Sample::Large { time_ms, pictures, .. } = sample {
            seconds.push((
                time_ms,
                papers::features(best(), parts.feature, papers::looks_closer(parts, is_query), &pictures),
            ));
        }
    }
    Ok((decoding.finish().with_context(|| path.display().to_string())?.into(), seconds))
}

fn write(
    group: &Group,
    is_wanted: &dyn Fn(&Job) -> bool,
    name: &Path,
    facts: &VideoFacts,
    seconds: &[(u32, Features)],
) -> Result<()> {
    let words =
        LazyCell::new(|| Vec::from_iter(seconds.iter().map(|(_, features)| group.encoder.words(best(), features))));
    let mut known = HashMap::new();
    for (job, fingerprint) in group.jobs.iter().filter(|(job, _)| is_wanted(job)) {
        let mut pieces = vec![ArchivePiece::default(); facts.duration_ms.div_ceil(1000 * PIECE_SECONDS) as usize];
        for ((time_ms, features), words) in seconds.iter().zip(&*words) {
            let coding = job.parts.coding;
            let residuals = known
                .entry((time_ms, coding as u8))
                .or_insert_with(|| group.encoder.residuals(best(), coding, features, words));
            let frame = Encoder::postings(job.parts, features, words, residuals).at(*time_ms);
            pieces[(time_ms / 1000 / PIECE_SECONDS) as usize].frames.push(frame);
        }
        let header =
            SignatureHeader { fingerprint: fingerprint.clone(), facts: Some(facts.clone()), ..Default::default() };
        let mut bytes = Vec::new();
        signature_file::write(&mut bytes, &header, &pieces).now_or_never().expect("memory never waits")?;
        std::fs::write(job.folder.join(name), bytes)?;
    }
    Ok(())
}
