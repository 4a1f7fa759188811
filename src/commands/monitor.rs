use std::cell::Cell;
use std::collections::HashSet;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use futures::future::try_join_all;
use reeltrace_proto::{Codebook, Filter, SearchOptions, Span};
use reeltrace_signature::Recipe;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::monitor::archive::Archive;
use crate::monitor::channel::Channel;
use crate::monitor::source::Source;
use crate::monitor::webhook::Webhook;
use crate::monitor::{Event, Subject};
use crate::output::{Report, clock, counted, rounded, short_name, tell, times, titled, utc};
use crate::stop::stop_signal;
use crate::{Outcome, args};

const COLUMNS: &str = "event channel start_utc end_utc seconds ref_id ref_title ref_start ref_end whole score cause \
                       id position end_position alternatives";

pub async fn run(args: args::Monitor) -> Result<Outcome> {
    let (stop, format, filter) = (stop_signal(), args.common.format, args.selection.filter());
    let archive = Archive::open(args.common).await?;
    let codebook = get_codebook(&archive, &filter).await?;
    let parse_source = |text: &String| Source::parse(text, &codebook, args.video_track);
    let sources = args.sources.iter().map(parse_source).collect::<Result<Vec<_>>>()?;
    let names: HashSet<&String> = sources.iter().map(|source| &source.name).collect();
    ensure!(names.len() == sources.len(), "two channels have the same name");
    let webhook = args.webhook.map(Webhook::new).transpose()?;
    let report = Report::start(format, &Vec::from_iter(COLUMNS.split(' ')))?;
    tell(format_args!("Watching {}. Ctrl-C stops.", counted(sources.len(), "channel", "channels")));

    let (stdout_closed, printing_error) = (Notify::new(), Cell::new(None));
    let publish = &|source: &Source, event: Event| {
        let (fields, line) = format_event(source, &event);
        let row = || COLUMNS.split(' ').map(|column| (column, fields[column].clone()));
        webhook.iter().for_each(|webhook| webhook.post(row().collect()));
        if let Err(error) = report.row(row().map(|(_, value)| value)).and_then(|()| report.text(line)) {
            printing_error.set(Some(error));
            stdout_closed.notify_one();
        }
    };
    let options = SearchOptions { filter: Some(filter), ..Default::default() };
    let mut channels: Vec<Channel> = sources
        .iter()
        .map(|source| Channel::new(source, &archive, &options, move |event| publish(source, event)))
        .collect();
    let has_ended = tokio::select! {
        ended = try_join_all(channels.iter_mut().map(Channel::follow)) => ended.map(|_| true)?,
        () = stop => false,
        () = stdout_closed.notified() => false,
    };
    channels.iter_mut().for_each(Channel::finish);
    let incomplete_count = channels.into_iter().filter(|channel| has_ended && channel.has_gaps()).count();
    if let Some(webhook) = webhook {
        webhook.finish().await;
    }
    printing_error.take().map_or(Ok(()), Err)?;
    Ok(Outcome::Done.unless_failed(incomplete_count))
}

/// Fails if the archive cannot be monitored with `filter`.
async fn get_codebook(archive: &Archive, filter: &Filter) -> Result<Codebook> {
    let index = archive.get_index().await?;
    index.require_any(filter).await?;
    let codebook = index.required_codebook().await?;
    ensure!(
        codebook.recipe.parse() == Ok(Recipe::Default),
        "monitor needs the default recipe, not {}",
        codebook.recipe
    );
    Ok(codebook)
}

/// Its fields for programs, and its line for people.
fn format_event(source: &Source, event: &Event) -> (Value, String) {
    let (mut fields, mut words) = format_subject(event);
    let seconds = event.duration_seconds.unwrap_or(0.0);
    let time = utc(event.start_utc + TimeDelta::milliseconds((seconds * 1000.0).round() as i64));
    (fields["id"], fields["channel"]) = (event.id.as_str().into(), source.name.as_str().into());
    fields["start_utc"] = utc(event.start_utc).into();
    if event.duration_seconds.is_some() {
        (fields["end_utc"], fields["seconds"]) = (time.as_str().into(), rounded(seconds));
    }
    if !source.kind.is_live() {
        let span = Span { start: event.start_position, end: event.start_position + seconds };
        fields["position"] = rounded(span.start);
        fields["end_position"] = event.duration_seconds.map(|_| rounded(span.end)).into();
        words = format!("{:>9}  {words}", clock(span.end));
    }
    (fields, format!("{time}  {}  {words}", source.name))
}

fn format_subject(event: &Event) -> (Value, String) {
    match (&event.subject, event.duration_seconds) {
        (Subject::Airing { video, reference, score, is_whole, alternatives }, duration_seconds) => {
            let mut fields = json!({
                "event": "start",
                "ref_id": video.id,
                "ref_title": video.notes().title,
                "ref_start": rounded(reference.start),
                "score": rounded(*score),
                "alternatives": alternatives,
            });
            let Some(seconds) = duration_seconds else { return (fields, format!("start  {}", titled(video))) };
            (fields["event"], fields["ref_end"], fields["whole"]) =
                ("end".into(), rounded(reference.end), (*is_whole).into());
            let extent = if *is_whole { "whole".to_owned() } else { format!("cut short: {}", times(*reference)) };
            let names = Vec::from_iter(alternatives.iter().map(|id| short_name(id))).join(", ");
            let others = if names.is_empty() { names } else { format!("; also matches {names}") };
            (fields, format!("end    {}  after {seconds:.1} s, {extent}{others}", titled(video)))
        }
        (Subject::Gap { cause }, None) => (json!({ "event": "lost", "cause": cause }), format!("lost   {cause}")),
        (Subject::Gap { cause }, Some(seconds)) => {
            (json!({ "event": "gap", "cause": cause }), format!("gap    not watched for {seconds:.1} s: {cause}"))
        }
    }
}
