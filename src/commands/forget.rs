use anyhow::Result;

use crate::index::{Index, Intent};
use crate::output::{Report, rounded};
use crate::{Outcome, args};

pub async fn run(args: args::Forget) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Change).await?;
    let (mut videos, unknown) = index.known(&args.ids).await?;
    videos.sort_by(|a, b| a.id.cmp(&b.id));
    videos.dedup_by(|a, b| a.id == b.id);
    index.forget(&Vec::from_iter(videos.iter().map(|video| video.id.clone()))).await?;
    index.close().await?;
    let report = Report::start(args.common.format, &["id", "seconds"])?;
    for video in videos {
        report.text(format_args!("Forgot {}", video.id))?;
        report.row([video.id.as_str().into(), rounded(video.seconds())])?;
    }
    Ok(Outcome::Done.unless_failed(unknown))
}
