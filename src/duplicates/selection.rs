//! Selects which files to keep and which to discard, among videos that match over their whole length.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reeltrace_proto::Video;

use super::identical::is_identical;
use super::pairs::{Pair, Relation};
use super::replacement::ReplacementChecker;
use crate::output::{describe, short_name};

pub fn is_link(video: &Video) -> bool {
    video.file().is_some_and(|path| path.is_symlink())
}

/// Of two files that can replace each other, the one with the lower key is kept: a file before a link, then the older.
/// The pixel count comes first only because starting with the likely survivor saves comparisons.
pub fn get_preference_key(video: &Video) -> impl Ord + use<> {
    let facts = video.facts.clone().unwrap_or_default();
    (
        Reverse(u64::from(facts.width) * u64::from(facts.height)),
        is_link(video),
        facts.modified_unix_ns,
        video.id.clone(),
    )
}

pub struct Member<'a> {
    pub video: &'a Video,
    /// Why it is kept or discarded. Empty for the only kept file of a group.
    pub reason: String,
}

/// Each discarded file was compared directly with a kept file of its group. No video is in two groups.
#[derive(Default)]
pub struct Group<'a> {
    pub keeps: Vec<Member<'a>>,
    pub discards: Vec<Member<'a>>,
}

/// Videos are identified by their index in order of preference.
struct MatchGraph<'a, 'b> {
    videos: Vec<&'a Video>,
    /// For each video, its partners in ascending order, each with their pair.
    partners: Vec<Vec<(usize, &'b Pair<'a>)>>,
    checker: &'b ReplacementChecker,
}

impl<'a, 'b> MatchGraph<'a, 'b> {
    fn new(pairs: &'b [Pair<'a>], checker: &'b ReplacementChecker) -> Self {
        let pairs = pairs.iter().filter(|pair| matches!(pair.relation(), Relation::Same | Relation::Similar));
        let videos_by_id: HashMap<_, _> =
            pairs.clone().flat_map(|pair| pair.videos).map(|video| (&video.id, video)).collect();
        let mut videos = Vec::from_iter(videos_by_id.into_values());
        videos.sort_by_cached_key(|video| get_preference_key(video));
        let indices: HashMap<_, _> = videos.iter().enumerate().map(|(index, video)| (&video.id, index)).collect();
        let mut partners = vec![Vec::new(); videos.len()];
        for pair in pairs {
            let [first, second] = pair.videos.map(|video| indices[&video.id]);
            partners[first].push((second, pair));
            partners[second].push((first, pair));
        }
        partners.iter_mut().for_each(|list| list.sort_by_key(|(index, _)| *index));
        Self { videos, partners, checker }
    }

    fn list_kept_partners(&self, index: usize, kept: &BTreeSet<usize>) -> Vec<(usize, &'b Pair<'a>)> {
        self.partners[index].iter().copied().filter(|(partner, _)| kept.contains(partner)).collect()
    }

    async fn check_replacement(&self, candidate: usize, reference: usize) -> Result<()> {
        self.checker.check_replacement(&self.videos[candidate].into(), &self.videos[reference].into()).await
    }

    async fn find_replacement(&self, candidate: usize, kept: &BTreeSet<usize>) -> Option<usize> {
        for (reference, _) in self.list_kept_partners(candidate, kept) {
            if self.check_replacement(candidate, reference).await.is_ok() {
                return Some(reference);
            }
        }
        None
    }

    /// Returns the kept videos, and each discarded video with the kept one that replaces it.
    async fn partition_videos(&self) -> Result<(BTreeSet<usize>, Vec<[usize; 2]>)> {
        let bar = ProgressBar::new(2 * self.videos.len() as u64).with_finish(ProgressFinish::AndClear);
        bar.set_style(ProgressStyle::with_template("Comparing files {wide_bar} {percent:>3}%")?);
        let mut kept = BTreeSet::new();
        for index in 0..self.videos.len() {
            if self.find_replacement(index, &kept).await.is_none() {
                for (partner, _) in self.list_kept_partners(index, &kept) {
                    // Identical files are paired only with their representative, so it stays for their sake.
                    let is_representative =
                        is_identical(self.videos[partner], self.videos[index]) && self.partners[partner].len() > 1;
                    if !is_representative && self.check_replacement(partner, index).await.is_ok() {
                        kept.remove(&partner);
                    }
                }
                kept.insert(index);
            }
            bar.inc(1);
        }
        // Tolerances are not transitive, so a video whose replacement was itself replaced is compared again.
        let mut discards = Vec::new();
        for index in 0..self.videos.len() {
            if !kept.contains(&index) {
                match self.find_replacement(index, &kept).await {
                    Some(reference) => discards.push([index, reference]),
                    None => _ = kept.insert(index),
                }
            }
            bar.inc(1);
        }
        Ok((kept, discards))
    }

    async fn explain_keeping(&self, index: usize, partner: usize) -> String {
        let partner_name = short_name(&self.videos[partner].id);
        match self.check_replacement(index, partner).await {
            Err(objection) => format!("{} (compared with {partner_name})", describe(&objection)),
            Ok(()) => format!("its other copies are compared with it, although {partner_name} could replace it"),
        }
    }
}

pub async fn select_groups<'a>(pairs: &[Pair<'a>], checker: &ReplacementChecker) -> Result<Vec<Group<'a>>> {
    let graph = MatchGraph::new(pairs, checker);
    let (kept, discards) = graph.partition_videos().await?;
    let (mut groups, mut positions) = (Vec::<Group>::new(), HashMap::<usize, [usize; 2]>::new());
    for &index in &kept {
        let earlier_partner = graph.list_kept_partners(index, &kept).into_iter().find(|(partner, pair)| {
            *partner < index
                && pair.get_verified_relation(checker.find_comparison(pair.videos).as_ref()) == Relation::Same
        });
        let (mut group_index, mut reason) = (groups.len(), String::new());
        if let Some((partner, _)) = earlier_partner {
            let [partner_group_index, member_index] = positions[&partner];
            (group_index, reason) = (partner_group_index, graph.explain_keeping(index, partner).await);
            let partner_reason = &mut groups[group_index].keeps[member_index].reason;
            if partner_reason.is_empty() {
                *partner_reason = graph.explain_keeping(partner, index).await;
            }
        } else {
            groups.push(Group::default());
        }
        positions.insert(index, [group_index, groups[group_index].keeps.len()]);
        groups[group_index].keeps.push(Member { video: graph.videos[index], reason });
    }
    for [index, reference_index] in discards {
        let (video, reference) = (graph.videos[index], graph.videos[reference_index]);
        let relation = if is_identical(video, reference) { "identical to" } else { "a re-encoded or remuxed copy of" };
        let reason = format!("it is {relation} {}", short_name(&reference.id));
        groups[positions[&reference_index][0]].discards.push(Member { video, reason });
    }
    groups.retain(|group| group.keeps.len() + group.discards.len() > 1);
    // A link can be checked only while its target exists, so links are discarded first.
    groups.iter_mut().for_each(|group| group.discards.sort_by_cached_key(|member| !is_link(member.video)));
    Ok(groups)
}
