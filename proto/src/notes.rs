//! What filters and verdicts mean, which shards, coordinators and clients must agree on.

use std::sync::LazyLock;

use crate::{Annotation, Decision, Filter, FindResponse, Finding, Notes, Review, Ruling, Span, Video};

/// One video's notes must fit in a request, and so must a page of annotations.
const MAX_TITLE_BYTES: usize = 2000;
const MAX_LABEL_BYTES: usize = 200;
const MAX_LABELS: usize = 100;
const MAX_UNMATCHED: usize = 500;
const MAX_REVIEWS: usize = 20_000;
/// Players round durations, so a range up to the end that they show may exceed the stored one by this much.
const END_TOLERANCE_SECONDS: f64 = 1.0;

impl Video {
    pub fn duration_ms(&self) -> u32 {
        self.facts.as_ref().map_or(0, |facts| facts.duration_ms)
    }

    pub fn seconds(&self) -> f64 {
        crate::seconds(self.duration_ms())
    }

    pub fn notes(&self) -> &Notes {
        static NONE: Notes = Notes {
            title: String::new(),
            labels: Vec::new(),
            unmatched: Vec::new(),
            origin: None,
            reviews: Vec::new(),
        };
        self.notes.as_ref().unwrap_or(&NONE)
    }

    /// Where its file was when it was added.
    pub fn path(&self) -> &str {
        self.notes().origin.as_ref().map(|origin| origin.path.as_str()).filter(|it| !it.is_empty()).unwrap_or(&self.id)
    }

    pub fn file(&self) -> Option<std::path::PathBuf> {
        crate::files::file_at(self.path())
    }

    /// Fails if one of `spans` is past the video's end. Those that it already has pass, so that its notes can be
    /// written back after its file was replaced by a shorter one.
    pub fn check_unmatched(&self, spans: &[Span]) -> Result<(), String> {
        let duration = self.seconds();
        let is_past_end = |span: &&Span| span.start >= duration || span.end > duration + END_TOLERANCE_SECONDS;
        match spans.iter().filter(is_past_end).find(|span| !self.notes().unmatched.contains(span)) {
            Some(Span { start, end }) => {
                Err(format!("the unmatched part {start}-{end} s is past the end of the video, at {duration} s"))
            }
            None => Ok(()),
        }
    }

    pub fn content_hash(&self) -> &[u8] {
        self.facts.as_ref().map_or(&[], |facts| &facts.content_hash)
    }
}

impl FindResponse {
    pub fn video_of(&self, finding: &Finding) -> &Video {
        static UNKNOWN: LazyLock<Video> = LazyLock::new(Video::default);
        self.videos.binary_search_by(|video| video.id.cmp(&finding.video_id)).map_or(&UNKNOWN, |at| &self.videos[at])
    }

    /// Without what was rejected or dismissed.
    pub fn copies(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|it| it.ruling() == Ruling::Copy && it.decision() != Decision::Dismissed)
    }
}

impl Filter {
    pub fn admits(&self, video: &Video) -> bool {
        let is_in = |place: &String| {
            let is_within = |rest: &str| rest.is_empty() || rest.starts_with('/') || place.ends_with('/');
            [&video.id, video.path()].iter().any(|name| name.strip_prefix(place).is_some_and(is_within))
        };
        let Notes { title, labels, .. } = video.notes();
        let has_words = || {
            let text = format!("{}\n{title}\n{}", video.id, labels.join("\n")).to_lowercase();
            self.text.to_lowercase().split_whitespace().all(|word| text.contains(word))
        };
        (self.labels.is_empty() || self.labels.iter().any(|wanted| labels.iter().any(|it| is_same_label(it, wanted))))
            && (self.under.is_empty() || self.under.iter().any(is_in))
            && video.id != self.other_than_id
            && !self.exclude.iter().any(is_in)
            && (self.text.is_empty() || has_words())
    }
}

fn is_same_label(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Notes {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_span = |span: &Span| 0.0 <= span.start && span.start <= span.end && span.end.is_finite();
        let is_review = |it: &Review| {
            it.query_hash.len() == 32
                && it.query_name.len() <= MAX_TITLE_BYTES
                && it.query.iter().chain(&it.reference).all(is_span)
        };
        let is_label = |label: &String| (1..=MAX_LABEL_BYTES).contains(&label.len()) && !label.contains([';', ',']);
        let rules = [
            (self.title.len() <= MAX_TITLE_BYTES, "a title may have at most 2,000 bytes"),
            (self.labels.len() <= MAX_LABELS, "a video may have at most 100 labels"),
            (self.labels.iter().all(is_label), "a label must have from 1 to 200 bytes, and no comma or semicolon"),
            (self.unmatched.len() <= MAX_UNMATCHED, "a video may have at most 500 unmatched parts"),
            (self.unmatched.iter().all(is_span), "an unmatched part must not end before it starts"),
            (self.origin.iter().all(|it| it.path.len() + it.volume.len() <= 16 << 10), "the path is too long"),
            (self.reviews.len() <= MAX_REVIEWS, "a video may have at most 20,000 verdicts"),
            (
                self.reviews.iter().all(is_review),
                "a verdict needs the query's BLAKE3 hash, a short name and sound spans",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, cause)| Err(cause))
    }
}

impl Annotation {
    /// All but its verdict, which needs the video and the server's clock.
    pub fn apply_to(&self, notes: &mut Notes) {
        notes.title = self.title.as_deref().unwrap_or(&notes.title).trim().to_owned();
        let is_removed = |label: &String| self.remove_labels.iter().any(|it| is_same_label(it.trim(), label));
        notes.labels.retain(|label| !self.clear_labels && !is_removed(label));
        for label in self.add_labels.iter().map(|label| label.trim()) {
            if notes.labels.len() <= MAX_LABELS && !notes.labels.iter().any(|known| is_same_label(known, label)) {
                notes.labels.push(label.to_owned());
            }
        }
        notes.unmatched.retain(|_| !self.clear_unmatched);
        notes.unmatched.extend(&self.add_unmatched);
        notes.unmatched.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
        notes.unmatched.dedup();
    }
}

impl Review {
    /// Whether it speaks of this match. An absent span stands for all of its video.
    pub fn covers(&self, query_hash: &[u8], query: Option<Span>, reference: Option<Span>) -> bool {
        let meet = |a: Option<Span>, b: Option<Span>| {
            a.zip(b).is_none_or(|(a, b)| a.overlap(&b) >= a.seconds().min(b.seconds()) / 2.0)
        };
        self.query_hash == query_hash && meet(self.query, query) && meet(self.reference, reference)
    }
}
