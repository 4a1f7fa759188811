//! `confirm`, `dismiss` and `verdicts`.

use anyhow::{Context, Result};
use chrono::DateTime;
use reeltrace_proto::{Annotation, Decision, ListRequest, Review, Span, Video, VideoFacts};

use crate::extraction::Extraction;
use crate::index::{Index, Intent};
use crate::on_disk::OnDisk;
use crate::output::findings::decision_word;
use crate::output::{Report, clock, rounded, short_name, tell, times, titled, utc};
use crate::spreadsheet::{VideoTime, read_video_facts};
use crate::{Outcome, args, ids};

pub async fn give(args: args::Review, decision: Decision) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Change).await?;
    let reference = index.one_named(&args.reference).await?;
    let (query_name, facts) = if args.query.is_file() || ids::url(&args.query).is_some() {
        let facts = read_query_facts(&index, &args, args.at.is_some_and(VideoTime::is_timecode)).await;
        (ids::id_of(&args.query), Some(facts.with_context(|| args.query.display().to_string())?))
    } else {
        let video = index.one_named(&args.query).await.context("there is no such file")?;
        (video.id, video.facts)
    };
    let seconds = args.at.map(|time| time.to_seconds(&facts)).transpose().with_context(|| query_name.clone())?;
    let decision = if args.undo { Decision::None } else { decision };
    let review = Review {
        query_hash: facts.unwrap_or_default().content_hash,
        query_name,
        query: seconds.map(Span::at),
        decision: decision.into(),
        ..Default::default()
    };
    index
        .annotate(&[Annotation { id: reference.id.clone(), review: Some(review.clone()), ..Default::default() }])
        .await?;
    index.close().await?;

    let report = Report::start(args.common.format, &["query_id", "ref_id", "review"])?;
    report.row([&review.query_name, &reference.id, decision_word(decision)].map(Into::into))?;
    let which = seconds.map_or("Matches".into(), |time| format!("Matches at {}", clock(time)));
    let state = if args.undo { "without a verdict" } else { decision_word(decision) };
    report.text(format_args!(
        "{which} of {} with {} are now {state}.",
        short_name(&review.query_name),
        titled(&reference)
    ))?;
    Ok(Outcome::Done)
}

/// The content hash of the query's file and, if `needs_timecodes`, the facts that take decoding it.
async fn read_query_facts(index: &Index, args: &args::Review, needs_timecodes: bool) -> Result<VideoFacts> {
    let remote = args.common.s3.remote();
    let file = OnDisk::of(&args.query, &remote).await?;
    let extraction = Extraction::new(&index.required_codebook().await?, 1, remote)?;
    if let Some(header) = extraction.signature_header(file.path()).await? {
        return Ok(header.facts.unwrap_or_default());
    }
    let content_hash = extraction.content_hash(file.path()).await?;
    let decode = move || if needs_timecodes { read_video_facts(file.path()) } else { Ok(VideoFacts::default()) };
    Ok(VideoFacts { content_hash, ..tokio::task::spawn_blocking(decode).await?? })
}

pub async fn list(args: args::List) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Read).await?;
    let columns = ["query_id", "ref_id", "query_start", "query_end", "review", "given", "query_hash"];
    let (report, mut count) = (Report::start(args.common.format, &columns)?, 0);
    let print = |video: Video| {
        let holds = |it: &&Review| it.reference_hash == video.content_hash() && it.decision() != Decision::None;
        for review in video.notes().reviews.iter().filter(holds) {
            let (word, given) = (
                decision_word(review.decision()),
                DateTime::from_timestamp(review.unix_seconds, 0).unwrap_or_default(),
            );
            let [start, end] =
                [review.query.map(|it| it.start), review.query.map(|it| it.end)].map(|it| it.map(rounded).into());
            let [query, reference] = [&review.query_name, &video.id].map(|it| it.as_str().into());
            report.row([
                query,
                reference,
                start,
                end,
                word.into(),
                utc(given).into(),
                format!("{:x}", review.query_hash).into(),
            ])?;
            let part = review.query.map(|span| format!(" {}", times(span))).unwrap_or_default();
            report.text(format_args!(
                "{}  {word:9}  {}{part}  with  {}",
                given.date_naive(),
                short_name(&review.query_name),
                titled(&video)
            ))?;
            count += 1;
        }
        Ok(())
    };
    index.for_each_video(ListRequest { with_reviews: true, limit: 50, ..args.request() }, print).await?;
    if count == 0 {
        tell("There are no verdicts.");
    }
    Ok(Outcome::Done)
}
