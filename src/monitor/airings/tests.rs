//! Simulated searches. Footage is a list of numbered seconds, and a finding is a run of equal numbers.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_proto::{Edits, Ruling, Video, VideoFacts};

use super::*;

type Footage = Vec<u32>;

fn splice(parts: impl IntoIterator<Item = Range<u32>>) -> Footage {
    parts.into_iter().flatten().collect()
}

/// In order of id. The two language versions differ in the middle and at the end.
fn create_archive() -> Vec<(&'static str, Footage)> {
    vec![
        ("bumper", (300..303).collect()),
        ("cut-down", splice([0..4, 12..16, 22..30])),
        ("english", (0..30).collect()),
        ("french", splice([0..8, 100..103, 11..27, 103..106])),
        ("opening", (0..10).collect()),
        ("other", (200..220).collect()),
        ("straddler", splice([214..220, 300..303, 400..410])),
    ]
}

fn search(channel: &[u32], window: Span, rng: &mut ChaCha8Rng) -> FindResponse {
    let mut answer = FindResponse::default();
    for (id, footage) in create_archive() {
        let get_offset =
            |second: usize| Some(footage.iter().position(|&own| own == channel[second])? as f64 - second as f64);
        for run in Vec::from_iter(0..channel.len()).chunk_by(|&a, &b| get_offset(a) == get_offset(b)) {
            let (start, end) = (window.start.max(run[0] as f64), window.end.min((run[0] + run.len()) as f64));
            if let Some(offset) = get_offset(run[0]).filter(|_| end - start >= 1.5) {
                let query = Span { start: start + rng.random_range(-0.1..0.1), end: end + rng.random_range(-0.1..0.1) };
                answer.findings.push(Finding {
                    video_id: id.into(),
                    query: Some(query),
                    reference: Some(Span { start: query.start + offset, end: query.end + offset }),
                    score: rng.random_range(0.9..0.93),
                    ruling: Ruling::Copy.into(),
                    edits: Some(Edits { speed: Some(1.0), ..Default::default() }),
                    ..Default::default()
                });
            }
        }
        let facts = VideoFacts { duration_ms: 1000 * footage.len() as u32, ..Default::default() };
        answer.videos.push(Video { id: id.into(), facts: Some(facts), ..Default::default() });
    }
    answer.findings.sort_by(|a, b| a.query.unwrap().start.total_cmp(&b.query.unwrap().start));
    answer
}

/// The id, the start, the length and the wholeness of an airing.
type Summary = (String, u32, u32, bool);

/// Searches `channel` in steps of up to `max_step` seconds, but for `gap`. Also returns each airing's alternatives.
fn watch(channel: &[u32], gap: Option<Span>, max_step: f64, rng: &mut ChaCha8Rng) -> (Vec<Summary>, Vec<Vec<String>>) {
    let (mut airings, mut events, length) = (Airings::default(), Vec::new(), channel.len() as f64);
    let sections = gap.map_or(vec![(0.0, length)], |gap| vec![(0.0, gap.start), (gap.end, length)]);
    for (start, end) in sections {
        airings.end_gap(start);
        let mut position = start;
        while position < end {
            let next = end.min(position + rng.random_range(1.2..=max_step));
            airings.add_findings(&search(channel, Span { start: start.max(position - 3.3), end: next }, rng), 0.0);
            events.extend(airings.advance(next, |_| Utc::now()));
            position = next;
        }
        airings.start_gap(end);
    }
    events.extend(airings.advance(f64::INFINITY, |_| Utc::now()));
    assert!(airings.matches.is_empty());
    let summarize = |pair: &[Event]| {
        let [start, end] = pair else { panic!("an airing has no end") };
        assert!(start.id == end.id && start.start_utc == end.start_utc && start.duration_seconds.is_none());
        let Subject::Airing { video, is_whole, alternatives, .. } = &end.subject else { panic!("not an airing") };
        let [position, seconds] = [end.start_position, end.duration_seconds.unwrap()].map(|time| time.round() as u32);
        ((video.id.clone(), position, seconds, *is_whole), alternatives.clone())
    };
    events.chunks(2).map(summarize).unzip()
}

#[test]
fn any_schedule_gives_one_airing_for_each_entry_live_and_from_a_backlog() {
    let (mut rng, archive) = (ChaCha8Rng::seed_from_u64(1), create_archive());
    for round in 0..300 {
        let (mut channel, mut expected) = (Footage::new(), Vec::new());
        for _ in 0..5 {
            channel.extend(std::iter::repeat_n(999, *[0, 0, 1, 7].choose(&mut rng).unwrap()));
            let (id, footage) = archive.choose(&mut rng).unwrap();
            expected.push((id.to_string(), channel.len() as u32, footage.len() as u32, true));
            channel.extend(footage);
        }
        assert_eq!(
            watch(&channel, None, if round % 2 == 0 { 1.3 } else { 24.0 }, &mut rng).0,
            expected,
            "round {round}"
        );
    }
}

#[test]
fn the_other_versions_are_alternatives_in_order_of_weight() {
    let channel = splice([0..30, 200..220]);
    let (airings, alternatives) = watch(&channel, None, 1.3, &mut ChaCha8Rng::seed_from_u64(1));
    assert_eq!(airings, [("english".into(), 0, 30, true), ("other".into(), 30, 20, true)]);
    assert_eq!(alternatives, [vec!["french", "cut-down", "opening"], vec!["straddler"]]);
}

#[test]
fn an_airing_continues_after_a_gap_only_if_its_reference_lasts_that_long() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let channel = splice([200..220, 200..220]);
    let mut watch_without = |start, end| watch(&channel, Some(Span { start, end }), 1.3, &mut rng).0;
    assert_eq!(watch_without(4.0, 16.0), [("other".into(), 0, 20, true), ("other".into(), 20, 20, true)]);
    assert_eq!(watch_without(8.0, 28.0), [("other".into(), 0, 8, false), ("other".into(), 28, 12, false)]);
}
