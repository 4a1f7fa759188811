//! What a search is made of, and the order of its answers.

use std::fmt;

use crate::{DescribedFrame, Filter, Ranking, ScoreVector};

impl Filter {
    /// The list fields, by their names as command-line options and query parameters.
    fn get_lists(&self) -> [(&'static str, &[String]); 3] {
        [("label", &self.labels), ("under", &self.under), ("exclude", &self.exclude)]
    }

    /// Rejects empty entries, which typically come from an unset variable in a script.
    pub fn validate(&self) -> Result<(), String> {
        match self.get_lists().into_iter().find(|(_, values)| values.iter().any(|value| value.trim().is_empty())) {
            Some((name, _)) => Err(format!("the filter has an empty `{name}`; give it a value or omit it")),
            None => Ok(()),
        }
    }
}

/// The conditions that are set, such as `label "news" or "sport", exclude "/tapes"`.
impl fmt::Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalars = [("text", &self.text), ("other than", &self.other_than_id)];
        let scalars = scalars.into_iter().filter(|(_, value)| !value.is_empty());
        let fields =
            self.get_lists().into_iter().chain(scalars.map(|(name, value)| (name, std::slice::from_ref(value))));
        let conditions = fields.filter(|(_, values)| !values.is_empty()).map(|(name, values)| {
            let mut quoted_values: Vec<String> = values.iter().map(|value| format!("{value:?}")).collect();
            quoted_values.dedup();
            format!("{name} {}", quoted_values.join(" or "))
        });
        formatter.write_str(&Vec::from_iter(conditions).join(", "))
    }
}

impl DescribedFrame {
    /// Each point's word, code and place.
    pub fn points(&self) -> impl Iterator<Item = (u32, &[u8], u32)> {
        let codes = self.codes.chunks_exact((self.codes.len() / self.words.len().max(1)).max(1));
        self.words.iter().zip(codes).zip(&self.places).map(|((&word, code), &place)| (word, code, place))
    }
}

/// A [`DescribedFrame`] in the making.
#[derive(Clone, Default)]
pub struct Points {
    words: Vec<u32>,
    codes: Vec<u8>,
    places: Vec<u32>,
}

impl Points {
    #[inline]
    pub fn push(&mut self, word: u32, code: &[u8], place: u32) {
        self.words.push(word);
        self.codes.extend_from_slice(code);
        self.places.push(place);
    }

    pub fn at(self, time_ms: u32) -> DescribedFrame {
        DescribedFrame { time_ms, words: self.words, codes: self.codes.into(), places: self.places }
    }
}

impl Ranking {
    /// The best `limit` vectors, in the one order that shards and coordinators agree on.
    pub fn of(mut vectors: Vec<ScoreVector>, limit: usize) -> Self {
        vectors.sort_by(|a, b| b.votes.cmp(&a.votes).then_with(|| a.video_id.cmp(&b.video_id)));
        vectors.truncate(limit);
        Self { vectors }
    }
}
