use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use reeltrace_proto::{ListRequest, Video};

use crate::adding::origin::{is_missing, is_same_file};
use crate::duplicates::apply::Plan;
use crate::duplicates::cache::ComparisonCache;
use crate::duplicates::identical::{IdenticalSets, is_identical};
use crate::duplicates::pairs::{Pair, Relation, pairs};
use crate::duplicates::replacement::ReplacementChecker;
use crate::duplicates::selection::{Group, Member, get_preference_key, is_link, select_groups};
use crate::duplicates::{self, plan};
use crate::index::{self, Index, Intent};
use crate::output::findings::{FIRST_COLUMNS, changes, decision_word, first_cells};
use crate::output::{Report, counted, describe, rounded, short_name, tell, times, titled};
use crate::{Outcome, adding, args, ids};

const MORE_COLUMNS: [&str; 8] =
    ["relation", "query_share", "ref_share", "best_id", "mirrored", "speed", "review", "comparison"];

pub async fn run(args: args::Duplicates) -> Result<Outcome> {
    if let Some(table) = &args.apply {
        return apply(table, &args).await;
    }
    args.plan.as_deref().map_or(Ok(()), plan::check_name)?;
    if args.paths.is_empty() {
        return compare(&Index::open(&args.common, Intent::Read).await?, &args).await;
    }
    let (index, _folder, failed) = adding::index_of(&args.paths, &args.common).await?;
    let outcome = compare(&index, &args).await?;
    index.close().await.map(|()| outcome.unless_failed(failed))
}

async fn compare(index: &Index, args: &args::Duplicates) -> Result<Outcome> {
    let others = args::Selection {
        labels: args.with_label.clone(),
        under: args.with.clone(),
        exclude: args.selection.exclude.clone(),
    };
    let has_sides = !others.labels.is_empty() || !others.under.is_empty();
    let sides = [args.selection.filter(), if has_sides { others.filter() } else { args.selection.filter() }];
    for side in &sides {
        index.require_any(side).await?;
    }
    let all = index.videos(ListRequest { with_reviews: true, ..Default::default() }).await?;
    let get_sides = |video: &Video| sides.each_ref().map(|side| side.admits(video));
    let selected: Vec<&Video> = all.iter().filter(|video| get_sides(video).contains(&true)).collect();
    let (sets, is_persistent) = (IdenticalSets::new(&selected, get_sides), args.paths.is_empty());
    let (findings, new) = duplicates::search_videos(index, &all, &sets.list_representatives(), is_persistent).await?;
    let new_count: usize = new.iter().map(|video| sets.count_members(video)).sum();
    let findings = sets.expand_findings(findings);

    let first = |a, b| {
        let fits = |&(a, b): &(&Video, &Video)| sides[0].admits(a) && sides[1].admits(b) && !is_same_file(a, b);
        [(a, b), (b, a)].into_iter().filter(fits).map(|(first, _)| first).min_by_key(|first| &first.id)
    };
    let mut found = pairs(&all.iter().map(|video| (&*video.id, video)).collect(), findings, first);
    for pair in &mut found {
        pair.parts.retain(|part| part.query.unwrap_or_default().seconds() >= args.limits.min_seconds);
    }
    found.retain(|pair| {
        !pair.parts.is_empty() && pair.shares().iter().any(|&share| share >= args.limits.min_share.into())
    });
    let checker = ReplacementChecker::new(args.ignore_sound, ComparisonCache::open().filter(|_| is_persistent))?;
    let groups = select_groups(&found, &checker).await?;
    let columns = [&FIRST_COLUMNS[..], &MORE_COLUMNS].concat();
    let report = Report::start_beside_work(args.common.format, &columns, args.plan.is_some())?;
    found.iter().try_for_each(|pair| print_pair(&report, pair, &checker))?;
    groups.iter().try_for_each(|group| print_group(&report, group))?;
    let [pairs, videos] = [counted(found.len(), "pair", "pairs"), counted(selected.len(), "video", "videos")];
    tell(format_args!("Found {pairs} among {videos}, of which {new_count} had not been compared before."));
    if let Some(path) = &args.plan {
        plan::write(path, &groups)?;
        let discards = || groups.iter().flat_map(|group| &group.discards).map(|member| member.video);
        let bytes = DecimalBytes(
            discards()
                .filter(|video| !is_link(video))
                .filter_map(|video| video.facts.as_ref())
                .map(|facts| facts.file_bytes)
                .sum(),
        );
        let (files, path) = (counted(discards().count(), "file", "files"), path.display());
        tell(format_args!(
            "{path} would discard {files} ({bytes}). Review it, then run `reeltrace duplicates --apply {path}`."
        ));
    }
    Ok(if found.is_empty() { Outcome::NoCopies } else { Outcome::Done })
}

fn print_pair(report: &Report, pair: &Pair, checker: &ReplacementChecker) -> Result<()> {
    let ([first, second], shares) = (pair.videos, pair.shares());
    let comparison = checker.find_comparison(pair.videos);
    let relation = pair.get_verified_relation(comparison.as_ref());
    let is_identical = relation == Relation::Same && is_identical(first, second);
    let (relation_name, phrase) = match relation {
        Relation::Same if is_identical => ("same", "is identical to"),
        Relation::Same => ("same", "is the same video as"),
        Relation::Similar => ("similar", "looks similar to"),
        Relation::Contains => ("contains", "contains"),
        Relation::Within => ("within", "is contained in"),
        Relation::Part => ("part", "shares a part with"),
    };
    let preferred = || std::cmp::min_by_key(first, second, |video| get_preference_key(video));
    let is_replaceable = comparison.as_ref().map(|comparison| comparison.objections.each_ref().map(Option::is_none));
    let (comparison_name, best) = match is_replaceable {
        _ if is_identical => (Some("identical"), Some(preferred())),
        Some([true, true]) => (Some("replaceable"), Some(preferred())),
        Some([true, false]) => (Some("replaceable"), Some(second)),
        Some([false, true]) => (Some("replaceable"), Some(first)),
        Some([false, false]) => (Some("different"), None),
        None => (None, None),
    };
    let [first_percent, second_percent] = shares.map(|share| 100.0 * share);
    report.text(format_args!(
        "{}  {phrase}  {}  ({first_percent:.0}% of the first, {second_percent:.0}% of the second)",
        titled(first),
        titled(second)
    ))?;
    for part in &pair.parts {
        let edits = part.edits.unwrap_or_default();
        let cells = [
            relation_name.into(),
            rounded(shares[0]),
            rounded(shares[1]),
            best.map(|video| video.id.as_str()).into(),
            part.edits.map(|edits| edits.mirrored).into(),
            edits.speed.map(rounded).into(),
            decision_word(part.decision()).into(),
            comparison_name.into(),
        ];
        report.row(first_cells(&first.id, part).into_iter().chain(cells))?;
        let [first_range, second_range] = [part.query, part.reference].map(|span| times(span.unwrap_or_default()));
        let changes: String = changes(&edits).iter().map(|change| format!("; {change}")).collect();
        report.text(format_args!("  {first_range}  is  {second_range}  score {:.2}{changes}", part.score))?;
    }
    Ok(())
}

fn print_group(report: &Report, group: &Group) -> Result<()> {
    let print_members = |action: &str, members: &[Member]| {
        let print_member = |Member { video, reason }: &Member| {
            report.text(format_args!("  {action} {}: {reason}", short_name(&video.id)))
        };
        members.iter().try_for_each(print_member)
    };
    if let [Member { video, .. }] = &group.keeps[..] {
        let facts = video.facts.clone().unwrap_or_default();
        let (name, size) = (short_name(&video.id), DecimalBytes(facts.file_bytes));
        report.text(format_args!("Best copy: {name} ({}x{}, {size})", facts.width, facts.height))?;
    } else {
        report.text(format_args!("No single best copy among {} files:", group.keeps.len()))?;
        print_members("keep", &group.keeps)?;
    }
    Ok(print_members("discard", &group.discards)?)
}

async fn apply(table: &Path, args: &args::Duplicates) -> Result<Outcome> {
    let mut plan = Plan::read(table)?;
    ensure!(!plan.discards.is_empty(), "{} discards nothing", table.display());
    let has_index = !args.common.server.is_empty()
        || reeltrace_shard_node::ShardNode::exists(&index::folder(args.common.index.as_deref())?)?;
    let index = if has_index { Some(Index::open(&args.common, Intent::Change).await?) } else { None };
    let checker = ReplacementChecker::new(args.ignore_sound, None)?;
    let (report, mut left) = (Report::start_beside_work(args.common.format, &["path", "result"], true)?, 0);
    for (group, file) in &std::mem::take(&mut plan.discards) {
        let name = file.path.display().to_string();
        let is_gone = ids::url(&file.path).is_none() && is_missing(&file.path);
        let result = if is_gone {
            Ok("gone already")
        } else {
            plan.discard_file(group, file, &checker).await.map(|()| "trashed")
        };
        match (&result, &index) {
            (Err(error), _) => {
                tell(format_args!("reeltrace: {name}: left in place: {}", describe(error)));
                left += 1;
            }
            (Ok("trashed"), Some(index)) => {
                let video = index.named(std::slice::from_ref(&file.path)).await?.remove(0);
                index.forget(&Vec::from_iter(video.map(|video| video.id))).await?;
            }
            _ => {}
        }
        let result = result.unwrap_or("left in place");
        report.row([name.as_str().into(), result.into()])?;
        report.text(format_args!("{result:13}  {}", short_name(&name)))?;
    }
    if let Some(index) = index {
        index.close().await?;
    }
    Ok(Outcome::Done.unless_failed(left))
}
