use std::path::PathBuf;

use anyhow::{Result, ensure};
use reeltrace_proto::{Annotation, Video};

use crate::adding::manifest::{self, Row};
use crate::index::{Index, Intent, NOT_THERE};
use crate::output::{Report, counted, tell};
use crate::spreadsheet::spellings;
use crate::{Outcome, args};

pub async fn run(args: args::Edit) -> Result<Outcome> {
    let mut rows = match &args.csv {
        Some(table) => manifest::read(table, &[&["id"], &["path"]])?,
        None => {
            let annotation = Annotation { title: args.title, ..Default::default() };
            args.ids
                .into_iter()
                .map(|path| Row { path, annotation: annotation.clone(), ..Default::default() })
                .collect()
        }
    };
    for Row { annotation, unmatched, .. } in &mut rows {
        annotation.add_labels.extend(args.labels.iter().cloned());
        annotation.remove_labels.extend(args.unlabel.iter().cloned());
        unmatched.replaces_existing |= args.clear_unmatched;
        unmatched.ranges.extend(&args.unmatched);
    }
    let is_change = |row: &Row| {
        row.unmatched.is_change() || Annotation { id: String::new(), ..row.annotation.clone() } != Annotation::default()
    };
    ensure!(rows.iter().any(is_change), "there is nothing to change; give a title, labels or unmatched parts");

    let index = Index::open(&args.common, Intent::Change).await?;
    let get_name =
        |row: &Row| if row.annotation.id.is_empty() { row.path.clone() } else { (&row.annotation.id).into() };
    let names: Vec<PathBuf> = rows.iter().map(get_name).collect();
    let (mut annotations, mut unknown_count) = (Vec::new(), 0);
    for ((row, name), video) in rows.into_iter().zip(&names).zip(find_videos(&index, &names).await?) {
        match video {
            Some(video) => annotations.push(row.unmatched.add_to(row.annotation, &video)?),
            None => {
                tell(format_args!("reeltrace: {}: {NOT_THERE}", name.display()));
                unknown_count += 1;
            }
        }
    }
    annotations.sort_by(|a, b| a.id.cmp(&b.id));
    annotations.dedup();
    let videos = index.annotate(&annotations).await?;
    index.close().await?;
    let report = Report::start(args.common.format, &["id", "title", "labels"])?;
    for video in &videos {
        report.row([video.id.as_str(), &video.notes().title, &video.notes().labels.join("; ")].map(Into::into))?;
    }
    report.text(format_args!("Edited {}.", counted(videos.len(), "video", "videos")))?;
    Ok(Outcome::Done.unless_failed(unknown_count))
}

/// Like [`Index::named`]. A name that means no video is tried again in the other Unicode normalization forms.
async fn find_videos(index: &Index, names: &[PathBuf]) -> Result<Vec<Option<Video>>> {
    let mut videos = index.named(names).await?;
    for (video, name) in videos.iter_mut().zip(names) {
        if let Some(name) = name.to_str().filter(|name| video.is_none() && !name.is_ascii()) {
            *video =
                index.named(&spellings(name).map(|name| PathBuf::from(&*name))).await?.into_iter().flatten().next();
        }
    }
    Ok(videos)
}
