use anyhow::{Context, Result, ensure};
use reeltrace_extractor_worker::WorkerNode;
use reeltrace_proto::files::file_at;
use reeltrace_proto::{CoordinatorClient, FindResponse, FindStoredRequest, SearchOptions};

use crate::batch::{self, Done, Progress};
use crate::evidence::{self, Case};
use crate::extraction::{Extraction, damage_of, report_unread_tracks};
use crate::index::{Index, Intent};
use crate::inputs::{self, Input};
use crate::output::findings::{self, Extras};
use crate::output::{Report, counted, short_name, tell};
use crate::{Outcome, adding, args};

pub async fn run(args: args::Find) -> Result<Outcome> {
    if args.within.is_empty() {
        return search(&Index::open(&args.common, Intent::Read).await?, &args, 0).await;
    }
    let (index, _folder, failed) = adding::index_of(&args.within, &args.common).await?;
    let outcome = search(&index, &args, failed).await?;
    index.close().await.map(|()| outcome)
}

/// `unsearched` counts the videos of `--in` that could not be read whole.
async fn search(index: &Index, args: &args::Find, unsearched: usize) -> Result<Outcome> {
    let filter = args.selection.filter();
    index.require_any(&filter).await?;
    let options = SearchOptions {
        explain: args.explain,
        filter: Some(filter),
        min_seconds: args.limits.min_seconds as f32,
        min_share: args.limits.min_share,
        with_dismissed: args.dismissed,
        with_exhibits: args.report.is_some(),
    };
    let remote = args.common.s3.remote();
    let inputs = inputs::collect_here(&args.paths, &remote).await?;
    ensure!(args.edl.is_none() || inputs.len() + args.ids.len() == 1, "an edit list is of one query; name one video");
    let (stored, unknown) = index.known(&args.ids).await?;

    let extras = Extras { timecodes: args.timecodes, explain: args.explain };
    let writes_files = args.report.is_some() || args.edl.is_some();
    let report = Report::start_beside_work(args.common.format, &findings::columns(extras), writes_files)?;
    let (mut searched, mut copies, mut cases) = (0, 0, Vec::new());
    let mut print = |id: &str, path: &str, answer: FindResponse| {
        answer.warnings.iter().for_each(|warning| tell(format_args!("{} is {warning}.", short_name(id))));
        let count = answer.copies().count();
        (searched, copies) = (searched + 1, copies + count);
        let found = if count == 0 { "no copies".to_owned() } else { counted(count, "copy", "copies") };
        let is_partial = unsearched > 0 || answer.query.as_ref().and_then(damage_of).is_some();
        report.text(format_args!(
            "{}: {found}{}",
            short_name(id),
            if is_partial { " in what could be read" } else { "" }
        ))?;
        answer.findings.iter().try_for_each(|finding| findings::print(&report, id, &answer, finding, extras))?;
        if writes_files {
            cases.push(Case { id: id.to_owned(), path: file_at(path).unwrap_or_default(), answer });
        }
        anyhow::Ok(())
    };
    for video in &stored {
        let request = FindStoredRequest { id: video.id.clone(), options: Some(options.clone()) };
        let ask = async |mut client: CoordinatorClient| Ok(client.find_stored(request.clone()).await?.into_inner());
        print(&video.id, video.path(), index.call(ask).await.context(video.id.clone())?)?;
    }
    let codebook = index.required_codebook().await?;
    let extraction = Extraction::new(&codebook, inputs.len(), remote)?.with_video_track(args.video_track);
    let job = async |input: Input, progress: Progress| {
        let result = index
            .call(async |client| extraction.find(client, input.clone(), options.clone(), progress.clone()).await)
            .await?;
        Ok(Done { problem: result.query.as_ref().and_then(damage_of), result })
    };
    let note = |input: &Input, answer: FindResponse| {
        report_unread_tracks(&input.path, answer.query.as_ref());
        print(&input.id, &input.id, answer)
    };
    let failed = unknown + unsearched + batch::run("Searching", inputs, WorkerNode::slots(), job, note).await?;
    ensure!(searched + failed > 0, "there are no videos in the folders that you named");

    if let Some((path, case)) = args.edl.as_ref().zip(cases.first()) {
        evidence::write_edit_list(path, case)?;
    }
    if let Some(path) = &args.report {
        evidence::write_report(path, index, &cases, failed).await?;
    }
    Ok(if copies > 0 { Outcome::Done } else { Outcome::NoCopies }.unless_failed(failed))
}
