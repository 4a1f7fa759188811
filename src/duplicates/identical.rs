//! Sets of byte-identical videos. One member represents each set in the search, so cost and output are linear in its
//! size.

use std::collections::{BTreeMap, HashMap};

use reeltrace_proto::{Edits, Finding, Region, Span, Video};

use super::selection::get_preference_key;

pub fn is_identical(first: &Video, second: &Video) -> bool {
    !first.content_hash().is_empty() && first.content_hash() == second.content_hash()
}

pub struct IdenticalSets<'a> {
    /// The first member of each set is its representative.
    sets: Vec<Vec<&'a Video>>,
    set_indices: HashMap<&'a str, usize>,
}

impl<'a> IdenticalSets<'a> {
    /// `get_sides` says which of the two selections admit a video. The members of a set agree in that too.
    pub fn new(videos: &[&'a Video], get_sides: impl Fn(&Video) -> [bool; 2]) -> Self {
        let mut sets_by_key = BTreeMap::<_, Vec<&Video>>::new();
        for &video in videos {
            // Excluded ranges and reviews change what a search finds, so a video that has them is searched for itself.
            let is_unique = video.content_hash().is_empty()
                || !video.notes().unmatched.is_empty()
                || !video.notes().reviews.is_empty();
            let key = (video.content_hash(), video.postings, get_sides(video), is_unique.then_some(&video.id));
            sets_by_key.entry(key).or_default().push(video);
        }
        let mut sets = Vec::from_iter(sets_by_key.into_values());
        sets.iter_mut().for_each(|set| set.sort_by_cached_key(|video| get_preference_key(video)));
        let set_indices = sets
            .iter()
            .enumerate()
            .flat_map(|(index, set)| set.iter().map(move |video| (video.id.as_str(), index)))
            .collect();
        Self { sets, set_indices }
    }

    pub fn list_representatives(&self) -> Vec<&'a Video> {
        self.sets.iter().map(|set| set[0]).collect()
    }

    pub fn count_members(&self, representative: &Video) -> usize {
        self.sets[self.set_indices[&*representative.id]].len()
    }

    /// Extends the representatives' findings to the other members. Each member matches its own representative and the
    /// representative of every set that its set matches.
    pub fn expand_findings(&self, findings: BTreeMap<&str, Vec<Finding>>) -> BTreeMap<&'a str, Vec<Finding>> {
        let mut expanded = BTreeMap::<&str, Vec<Finding>>::new();
        let mut add_finding = |query: &'a Video, reference: &Video, finding: &Finding| {
            expanded.entry(&query.id).or_default().push(Finding { video_id: reference.id.clone(), ..finding.clone() });
        };
        for (query_index, queries) in self.sets.iter().enumerate() {
            let whole_match = create_whole_match(queries[0]);
            queries[1..].iter().for_each(|member| add_finding(queries[0], member, &whole_match));
            // The search reports each member of another set. The first that it reports stands for all.
            let mut reported_ids = HashMap::new();
            for finding in findings.get(&*queries[0].id).into_iter().flatten() {
                let Some(&index) = self.set_indices.get(&*finding.video_id) else { continue };
                if index != query_index && *reported_ids.entry(index).or_insert(&finding.video_id) == &finding.video_id
                {
                    let references = &self.sets[index];
                    references.iter().for_each(|reference| add_finding(queries[0], reference, finding));
                    queries[1..].iter().for_each(|query| add_finding(query, references[0], finding));
                }
            }
        }
        expanded
    }
}

fn create_whole_match(video: &Video) -> Finding {
    let span = Some(Span { start: 0.0, end: video.seconds() });
    let region = Some(Region { left: 0.0, top: 0.0, right: 1.0, bottom: 1.0 });
    let edits = Edits { speed: Some(1.0), query_region: region, reference_region: region, ..Default::default() };
    Finding { query: span, reference: span, score: 1.0, edits: Some(edits), ..Default::default() }
}
