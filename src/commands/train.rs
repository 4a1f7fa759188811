use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use reeltrace_extractor_worker::train::TrainingSet;
use reeltrace_signature::{Method, Recipe};

use crate::output::{Draft, FOR_ALL, tell};
use crate::{Outcome, args, inputs, vocabulary};

pub async fn run(args: args::Train) -> Result<Outcome> {
    let (output, recipe, set) = (&args.output, args.recipe, Arc::new(TrainingSet::new(args.recipe)));
    let (fewest, most) = set.possible_words().into_inner();
    ensure!(
        args.words.is_none_or(|it| (fewest..=most).contains(&it)),
        "--words must be from {fewest} to {most} for {recipe}"
    );
    let cannot_write = || format!("cannot write {}", output.display());
    let beginning = || vocabulary::beginning(&std::fs::File::open(output)?);
    let may_replace = !output.exists() || beginning().with_context(cannot_write)?.is_some();
    ensure!(may_replace, "{} exists and is not a vocabulary; choose another --output", output.display());
    // Made first, so that a wrong folder is noticed before the work.
    let draft = Draft::new(output, FOR_ALL).with_context(cannot_write)?;

    let remote = args.s3.remote();
    let inputs = inputs::collect_here(&args.paths, &remote).await?;
    let failed = vocabulary::gather(&set, inputs, &remote, u32::MAX, |read| read).await?;
    let vocabulary = tokio::task::spawn_blocking(move || set.train(args.words)).await??;
    draft.finish(&vocabulary).with_context(cannot_write)?;
    tell(format_args!(
        "Wrote {} words. Start an index with `reeltrace add {}--vocabulary {} VIDEOS`.",
        Method::new(recipe, &vocabulary)?.words(),
        if recipe == Recipe::Default { String::new() } else { format!("--recipe {recipe} ") },
        output.display()
    ));
    Ok(Outcome::Done.unless_failed(failed))
}
