use anyhow::Result;
use reeltrace_proto::{Filter, ListRequest, Video};

use crate::index::{Index, Intent};
use crate::output::{Report, clock, rounded, tell, times};
use crate::{Outcome, args};

pub const COLUMNS: &str =
    "id seconds width height frame_rate bytes start_timecode content_hash damage title labels unmatched path";

impl args::List {
    pub fn request(&self) -> ListRequest {
        let filter = Filter { text: self.search.clone().unwrap_or_default(), ..self.selection.filter() };
        ListRequest { filter: Some(filter), ..Default::default() }
    }
}

pub async fn run(args: args::List) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Read).await?;
    let report = Report::start(args.common.format, &Vec::from_iter(COLUMNS.split(' ')))?;
    let mut count = 0;
    index.for_each_video(args.request(), |video| print(&report, &video).map(|()| count += 1)).await?;
    if count == 0 {
        tell(if index.is_empty().await? { index.empty_message() } else { "No video fits.".into() });
    }
    Ok(Outcome::Done)
}

fn print(report: &Report, video: &Video) -> Result<()> {
    let (facts, notes) = (video.facts.clone().unwrap_or_default(), video.notes());
    let size = format!("{}x{}", facts.width, facts.height);
    let remarks = [
        (!notes.title.is_empty()).then(|| format!("  {}", notes.title)),
        (!notes.labels.is_empty()).then(|| format!("  [{}]", notes.labels.join(", "))),
        (!notes.unmatched.is_empty()).then(|| {
            format!("  (unmatched: {})", Vec::from_iter(notes.unmatched.iter().map(|&it| times(it))).join(", "))
        }),
        (!facts.damage.is_empty()).then(|| "  (damaged: only a part is indexed)".to_owned()),
    ];
    report.text(format_args!(
        "{:>9}  {size:>9}  {}{}",
        clock(video.seconds()),
        video.id,
        String::from_iter(remarks.into_iter().flatten())
    ))?;
    Ok(report.row([
        video.id.as_str().into(),
        rounded(video.seconds()),
        facts.width.into(),
        facts.height.into(),
        rounded(facts.frame_rate),
        facts.file_bytes.into(),
        facts.start_timecode.into(),
        format!("{:x}", facts.content_hash).into(),
        facts.damage.into(),
        notes.title.as_str().into(),
        notes.labels.join("; ").into(),
        Vec::from_iter(notes.unmatched.iter().map(|it| format!("{}-{}", it.start, it.end))).join("; ").into(),
        video.path().into(),
    ])?)
}
