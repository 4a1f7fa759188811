use std::collections::HashSet;
use std::pin::Pin;

use anyhow::{Context, Result, ensure};
use futures::{TryStreamExt, stream};
use indicatif::ProgressBar;
use reeltrace_node::cores;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::records::{BACKUP, Reader};
use reeltrace_proto::{AddRequest, Codebook, CoordinatorClient, Version, Video, VideoFacts};
use tokio::io::{AsyncRead, BufReader};

use super::backup::Tally;
use crate::index::{self, Index, Intent};
use crate::output::{counted, tell};
use crate::{Outcome, args, ids};

type Source = Reader<Pin<Box<dyn AsyncRead>>>;

/// More would bury the summary.
const MAX_LISTED_CONFLICTS: usize = 20;

/// What `restore` did with one video of the backup.
enum Action {
    Restored,
    AlreadyPresent,
    /// The index has a later write to the id, which this phrase describes.
    Skipped(&'static str),
}

pub async fn run(args::cluster::Restore { overwrite, backup: args }: args::cluster::Restore) -> Result<Outcome> {
    let name = || args.place.display().to_string();
    // The whole backup is checked first, so that a damaged one changes nothing.
    let mut ids = HashSet::new();
    let (mut reader, _) = open(&args).await.with_context(name)?;
    while let Some(parts) = next_video(&mut reader).await.with_context(name)? {
        ids.insert(get_start_and_facts(&parts).0.id.clone());
    }

    let index = Index::open(&args.common, Intent::Add).await?;
    let has_lost_nodes = index.status().await?.cluster.is_some_and(|cluster| cluster.removed_node_count > 0);
    let check = |video: Video| {
        ensure!(
            ids.contains(&video.id),
            "{} holds other videos, such as {}; restore into an empty index, or give --overwrite to add the backup to it",
            index.location,
            video.id
        );
        Ok(())
    };
    // A cluster that has lost nodes is filled in, whatever was added to it since the backup.
    if !overwrite && !has_lost_nodes {
        index.for_each_video(Default::default(), check).await?;
    }
    let overwrite = overwrite || (!has_lost_nodes && index.is_empty().await?);
    let (reader, codebook) = open(&args).await.with_context(name)?;
    index.set_codebook(&codebook).await?;
    let bar = ProgressBar::new(ids.len() as u64);
    let next =
        async |mut reader: Source| Ok(next_video(&mut reader).await.with_context(name)?.map(|parts| (parts, reader)));
    let load = async |parts: Vec<Part>| {
        let action = index.call_in_bulk(async |client| restore_video(client, &parts, overwrite).await).await?;
        anyhow::Ok((parts, action))
    };
    let mut results = Box::pin(stream::try_unfold(reader, next).map_ok(load).try_buffer_unordered(cores() + 2));
    let (mut tally, mut present_count, mut conflicts) = (Tally::default(), 0, Vec::new());
    while let Some((parts, action)) = results.try_next().await? {
        match action {
            Action::Restored => parts.iter().for_each(|part| tally.count(part)),
            Action::AlreadyPresent => present_count += 1,
            Action::Skipped(cause) => conflicts.push((get_start_and_facts(&parts).0.id.clone(), cause)),
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    let location = index.location.clone();
    drop(results);
    index.close().await?;
    tally.print(&args, "Restored", &location)?;
    if present_count > 0 {
        tell(format_args!("{} there already.", counted(present_count, "video was", "videos were")));
    }
    print_conflicts(&mut conflicts);
    Ok(Outcome::Done.unless_failed(conflicts.len()))
}

fn print_conflicts(conflicts: &mut [(String, &str)]) {
    conflicts.sort();
    for (id, cause) in conflicts.iter().take(MAX_LISTED_CONFLICTS) {
        tell(format_args!("reeltrace: {id}: not restored, because {cause}"));
    }
    if !conflicts.is_empty() {
        let count = counted(conflicts.len(), "video was", "videos were");
        tell(format_args!("{count} left as the index has it; --overwrite puts the backup's version back."));
    }
}

async fn open(args: &args::Backup) -> Result<(Source, Codebook)> {
    let input: Pin<Box<dyn AsyncRead>> = match ids::url(&args.place) {
        Some(url) => Box::pin(args.common.s3.remote().read(url).await?.1),
        None => Box::pin(BufReader::with_capacity(1 << 20, tokio::fs::File::open(&args.place).await?)),
    };
    let mut reader = Reader::start(input, BACKUP).await?;
    let codebook = reader.read().await?.context("it has no codebook")?;
    Ok((reader, codebook))
}

/// The parts of the next video, from its start to its commit.
async fn next_video(reader: &mut Source) -> Result<Option<Vec<Part>>> {
    let mut parts = Vec::new();
    while let Some(part) = reader.read::<AddRequest>().await?.and_then(|request| request.part) {
        ensure!(matches!(part, Part::Start(_)) == parts.is_empty(), "its records are out of order");
        parts.push(part);
        if let Some(Part::Commit(_)) = parts.last() {
            return Ok(Some(parts));
        }
    }
    ensure!(parts.is_empty(), "its last video is not whole");
    Ok(None)
}

fn get_start_and_facts(parts: &[Part]) -> (&Start, &VideoFacts) {
    let [Part::Start(start), .., Part::Commit(facts)] = parts else { unreachable!("the reader gives whole videos") };
    (start, facts)
}

async fn restore_video(mut client: CoordinatorClient, parts: &[Part], overwrite: bool) -> Result<Action> {
    let (start, facts) = get_start_and_facts(parts);
    let entry = index::lookup(client.clone(), std::slice::from_ref(&start.id)).await?.remove(0);
    let conflict = match &entry.video {
        None => (Version::rank(entry.version) > (0, 0)).then_some("it was forgotten"),
        Some(video) if video.facts.as_ref() != Some(facts) => Some("the index has another version of its file"),
        Some(video) if *video.notes() != start.notes.clone().unwrap_or_default() => {
            Some("the index has another title, or other labels, unmatched parts or verdicts")
        }
        Some(_) if entry.is_unsettled => None,
        Some(_) => return Ok(Action::AlreadyPresent),
    };
    if let Some(cause) = conflict.filter(|_| !overwrite) {
        return Ok(Action::Skipped(cause));
    }
    let start = Start { version: entry.version, notes: Some(start.notes.clone().unwrap_or_default()), ..start.clone() };
    let parts = [vec![Part::Start(start)], parts[1..].to_vec()].concat();
    client.add(stream::iter(parts.into_iter().map(AddRequest::from))).await?;
    Ok(Action::Restored)
}
