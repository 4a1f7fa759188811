//! Copies within the archive. One video of each `identical` set is searched for, unless the `cache` has the result,
//! and the matches become `pairs`. The `selection` of files to keep rests on the `replacement` check, which compares the
//! files themselves and looks for their `companions`. It is written as a `plan` that the user can `apply`.

pub mod apply;
pub mod cache;
mod companions;
pub mod identical;
pub mod pairs;
pub mod plan;
pub mod replacement;
pub mod selection;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use cache::Cache;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish};
use reeltrace_node::cores;
use reeltrace_proto::{CoordinatorClient, FindStoredRequest, Finding, Video};

use crate::index::Index;

/// Returns what each of the `selected` videos copies from any of `all`, and the videos that were not in the cache.
pub async fn search_videos<'a>(
    index: &Index,
    all: &[Video],
    selected: &[&'a Video],
    is_persistent: bool,
) -> Result<(BTreeMap<&'a str, Vec<Finding>>, Vec<&'a Video>)> {
    let mut cache = Cache::open(is_persistent.then_some(&index.location), all)?;
    let new: Vec<&Video> = selected.iter().copied().filter(|video| !cache.has(video)).collect();
    let bar = ProgressBar::new(new.iter().map(|video| u64::from(video.duration_ms())).sum())
        .with_finish(ProgressFinish::AndClear);
    bar.set_style(indicatif::ProgressStyle::with_template("Comparing {wide_bar} {percent:>3}%, {eta} left")?);
    let search = async |video: &'a Video| {
        let request = FindStoredRequest { id: video.id.clone(), options: None };
        let ask = async |mut client: CoordinatorClient| match client.find_stored(request.clone()).await {
            Err(status) if status.code() == tonic::Code::NotFound => Ok(None),
            answer => Ok(Some(answer?.into_inner())),
        };
        anyhow::Ok((video, index.call_in_bulk(ask).await.context(video.id.clone())?))
    };
    let mut answers = stream::iter(new.iter().copied()).map(search).buffer_unordered(cores() + 1);
    while let Some((video, answer)) = answers.next().await.transpose()? {
        answer.map_or(Ok(()), |answer| cache.put(video, answer))?;
        bar.inc(video.duration_ms().into());
    }
    drop(answers);
    Ok((selected.iter().map(|video| (video.id.as_str(), cache.take(video))).collect(), new))
}
