use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use reeltrace_extractor_worker::built_in_codebook;
use reeltrace_proto::{Annotation, Codebook, ListRequest, PAGE_VIDEOS, Video};
use reeltrace_signature::{FormatError, Recipe};
use tokio::sync::mpsc;

use crate::adding::manifest::{self, Row};
use crate::adding::origin::{Fate, fate_of};
use crate::adding::{Adder, Change};
use crate::ids::id_of;
use crate::index::{Index, Intent};
use crate::inputs::Input;
use crate::output::{Report, counted, describe, length, rounded, tell};
use crate::{Outcome, args, vocabulary};

pub async fn run(args: args::Add) -> Result<Outcome> {
    let (paths, rows) = read_manifest(&args)?;
    let index = Index::open(&args.common, Intent::Add).await?;
    let mut adder = Adder::new(&index, args.common.s3.remote(), args.extract_here).await?;
    adder.video_track = args.video_track;
    let inputs = adder.collect(&paths).await?;
    let is_one_video = matches!(&inputs[..], [input] if input.is_named);
    ensure!(
        is_one_video || args.id.is_none() && args.title.is_none(),
        "--id and --title are for one video; for many, use --csv"
    );
    let codebook = fix_codebook(&index, &args, &inputs).await?;
    let get_annotation = |input: &Input| {
        let typed =
            || Annotation { id: args.id.clone().unwrap_or_default(), title: args.title.clone(), ..Default::default() };
        let mut annotation = rows.get(&input.id).map_or_else(typed, |row| row.annotation.clone());
        annotation.add_labels.extend(args.labels.iter().cloned());
        annotation
    };

    let report = Report::start_beside_work(args.common.format, &["id", "seconds", "result"], true)?;
    let row = |video: &Video, result: &str| {
        anyhow::Ok(report.row([video.id.as_str().into(), rounded(video.seconds()), result.into()])?)
    };
    let (mut counts, mut added_ms) = (HashMap::<Change, usize>::new(), 0);
    let (sender, stored_videos) = mpsc::unbounded_channel();
    let add_videos = async {
        // `add_all` annotates the unchanged videos at its end, and a concurrent write to one would abort that.
        let (sender, mut unchanged_videos) = (sender, Vec::new());
        let on_stored = |video: Video, change: Change| {
            *counts.entry(change).or_default() += 1;
            added_ms += if change == Change::Added { u64::from(video.duration_ms()) } else { 0 };
            row(&video, change.name())?;
            match change {
                _ if !rows.get(video.path()).is_some_and(|row| row.unmatched.is_change()) => {}
                Change::Unchanged => unchanged_videos.push(video),
                _ => sender.send(video)?,
            }
            Ok(())
        };
        let failed_count = adder.add_all(&codebook, inputs, get_annotation, on_stored).await?;
        for video in unchanged_videos {
            sender.send(video)?;
        }
        Ok(failed_count)
    };
    let (failed, refused_count) = tokio::try_join!(add_videos, set_unmatched_parts(&index, &rows, stored_videos))?;
    let pruned = if args.prune { prune(&index, &args.paths).await? } else { Vec::new() };
    pruned.iter().try_for_each(|video| row(video, "pruned"))?;
    let location = index.location.clone();
    index.close().await?;
    if counts.is_empty() && failed + pruned.len() == 0 {
        bail!("there are no videos in the folders that you named");
    }
    let count = |change| counts.get(&change).copied().unwrap_or(0);
    let rest = [(count(Change::Moved), "moved"), (count(Change::Unchanged), "unchanged"), (pruned.len(), "pruned")];
    let rest: String = rest
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, word)| format!("; {} {word}", counted(*count, "was", "were")))
        .collect();
    let added = counted(count(Change::Added), "video", "videos");
    report.text(format_args!("Added {added} ({}) to {location}{rest}.", length(added_ms)))?;
    Ok(Outcome::Done.unless_failed(failed + refused_count))
}

/// All paths to add, and the table's rows by the ids of their paths.
fn read_manifest(args: &args::Add) -> Result<(Vec<PathBuf>, HashMap<String, Row>)> {
    manifest::check(&Annotation { title: args.title.clone(), add_labels: args.labels.clone(), ..Default::default() })?;
    let (mut paths, mut rows) = (args.paths.clone(), HashMap::new());
    for row in args.csv.as_ref().map_or(Ok(Vec::new()), |table| manifest::read(table, &[&["path"]]))? {
        let id = id_of(&row.path);
        ensure!(!row.path.is_dir(), "the table names the folder {id}; it needs a row for each video");
        paths.push(row.path.clone());
        ensure!(rows.insert(id.clone(), row).is_none(), "the table names {id} twice");
    }
    Ok((paths, rows))
}

/// Sets each video's unmatched parts as soon as it is stored, which is when its duration and timecodes are known.
/// Returns the number of rows that were refused.
async fn set_unmatched_parts(
    index: &Index,
    rows: &HashMap<String, Row>,
    mut stored_videos: mpsc::UnboundedReceiver<Video>,
) -> Result<usize> {
    let (mut videos, mut refused_count) = (Vec::new(), 0);
    while stored_videos.recv_many(&mut videos, PAGE_VIDEOS).await > 0 {
        let mut annotations = Vec::new();
        for video in videos.drain(..) {
            match rows[video.path()].unmatched.add_to(Annotation::default(), &video) {
                Ok(annotation) if annotation.add_unmatched == video.notes().unmatched => {}
                Ok(annotation) => annotations.push(annotation),
                Err(error) => {
                    tell(format_args!("reeltrace: {}; it is indexed without this row's ranges", describe(&error)));
                    refused_count += 1;
                }
            }
        }
        index.annotate(&annotations).await?;
    }
    Ok(refused_count)
}

/// The index's codebook. What the user asks for must match it, unless this is the first add.
async fn fix_codebook(index: &Index, args: &args::Add, inputs: &[Input]) -> Result<Codebook> {
    let known = index.codebook().await?;
    let has_thumbnails = known.as_ref().is_some_and(|known| !known.without_thumbnails);
    ensure!(!(args.no_thumbnails && has_thumbnails), "this index keeps thumbnails; --no-thumbnails is for a new one");
    let usual = known.clone().unwrap_or_else(built_in_codebook);
    let recipe = args.recipe.map_or_else(|| usual.recipe.parse::<Recipe>(), Ok)?;
    let vocabulary = match &args.vocabulary {
        Some(path) => vocabulary::read(path, recipe)?,
        None if recipe.to_string() == usual.recipe => usual.vocabulary,
        None if known.is_some() => bail!(FormatError::OtherCodebook { ours: usual.recipe, theirs: recipe.to_string() }),
        None => vocabulary::train_on_sample(recipe, inputs, &args.common.s3.remote()).await?,
    };
    let without_thumbnails = usual.without_thumbnails || args.no_thumbnails;
    let codebook = Codebook { recipe: recipe.to_string(), vocabulary, without_thumbnails };
    // A mistyped path must not settle what the index will be.
    if known.as_ref() != Some(&codebook) && (known.is_some() || inputs.iter().any(|input| input.stamp.is_ok())) {
        index.set_codebook(&codebook).await?;
    }
    Ok(codebook)
}

/// Forgets the videos that were deleted from these folders.
async fn prune(index: &Index, paths: &[PathBuf]) -> Result<Vec<Video>> {
    let folders = args::Selection {
        under: paths.iter().filter(|path| path.is_dir()).cloned().collect(),
        labels: Vec::new(),
        exclude: Vec::new(),
    };
    let (mut deleted, mut kept) = (Vec::new(), Vec::new());
    let sort = |video: Video| {
        match fate_of(&video) {
            Fate::There => {}
            Fate::Deleted => deleted.push(video),
            Fate::Doubtful | Fate::Away => kept.push(video),
        }
        Ok(())
    };
    if !folders.under.is_empty() {
        index.for_each_video(ListRequest { filter: Some(folders.filter()), ..Default::default() }, sort).await?;
    }
    if let Some(example) = kept.first() {
        tell(format_args!(
            "Kept {} whose folder is empty or was on another disk or machine, such as {}. That disk may only be \
             unmounted. If they are gone for good, remove the empty folder or use `reeltrace forget`.",
            counted(kept.len(), "missing video", "missing videos"),
            example.path()
        ));
    }
    index.forget(&Vec::from_iter(deleted.iter().map(|video| video.id.clone()))).await?;
    Ok(deleted)
}
