//! The renditions of a DASH manifest (ISO/IEC 23009-1).

use std::ops::Range;
use std::str::FromStr;

use roxmltree::{Document, Node};
use url::Url;

use super::directory::{Directory, Resource, Unavailable};
use super::{Rendition, Segment};
use crate::ExtractError;

/// Wider than any 64-bit number, and short enough for a file name.
const MAX_NUMBER_WIDTH: usize = 32;

/// Each video adaptation set is a track, which continues in the set at the same index of each later period.
pub fn read_tracks(text: &str, url: &Url, directory: &mut Directory) -> Result<Vec<Rendition>, ExtractError> {
    let document = Document::parse(text)
        .map_err(|error| ExtractError::Damaged(format!("its DASH manifest cannot be parsed: {error}")))?;
    let root = document.root_element();
    let periods: Vec<Node> = list_children(root, "Period").collect();
    let get_seconds = |node: Node, name| node.attribute(name).and_then(parse_duration);
    let (mut tracks, mut previous_end) = (Vec::<Rendition>::new(), 0.0);
    for (index, &period) in periods.iter().enumerate() {
        let start = get_seconds(period, "start").unwrap_or(previous_end);
        let end = match periods.get(index + 1) {
            Some(&next) => get_seconds(next, "start"),
            None => get_seconds(root, "mediaPresentationDuration"),
        };
        let period_seconds = get_seconds(period, "duration").or(end.map(|end| end - start));
        previous_end = start + period_seconds.unwrap_or(0.0);
        let mut period_tracks = Vec::new();
        for set in list_children(period, "AdaptationSet") {
            let mut renditions = Vec::new();
            for node in list_children(set, "Representation") {
                let representation = Representation { node, base: resolve_base(node, url), period_seconds };
                let rendition = representation.read_rendition(directory)?;
                renditions.extend(representation.is_video().then_some(rendition));
            }
            period_tracks.extend(renditions.into_iter().rev().max_by_key(Rendition::get_sort_key));
        }
        for (index, rendition) in period_tracks.into_iter().enumerate() {
            match tracks.get_mut(index) {
                Some(track) => track.segments.extend(rendition.segments),
                None => tracks.push(rendition),
            }
        }
    }
    Ok(tracks)
}

struct Representation<'a> {
    node: Node<'a, 'a>,
    base: Url,
    period_seconds: Option<f64>,
}

impl<'a> Representation<'a> {
    /// An attribute of the representation, or of its adaptation set.
    fn get_attribute(&self, name: &str) -> Option<&'a str> {
        self.node.ancestors().take(2).find_map(|node| node.attribute(name))
    }

    /// The children called `name` of the representation and of its ancestors, innermost first.
    fn list_inherited(&self, name: &'static str) -> Vec<Node<'a, 'a>> {
        self.node.ancestors().flat_map(|node| list_children(node, name)).collect()
    }

    fn is_video(&self) -> bool {
        let kind = self.get_attribute("contentType").or(self.get_attribute("mimeType"));
        let is_trick_mode = |node: &Node| node.attribute("schemeIdUri").is_some_and(|uri| uri.ends_with("trickmode"));
        kind.map_or(self.get_attribute("width").is_some(), |kind| kind.starts_with("video"))
            && !self.list_inherited("EssentialProperty").iter().any(is_trick_mode)
    }

    fn read_rendition(&self, directory: &mut Directory) -> Result<Rendition, ExtractError> {
        let (templates, lists) = (self.list_inherited("SegmentTemplate"), self.list_inherited("SegmentList"));
        let mut segments = match (&templates[..], &lists[..]) {
            ([], []) => vec![new_segment(self.resolve(None, None, directory), None, 0.0)],
            ([], lists) => self.read_segment_list(lists, directory)?,
            (templates, _) => self.expand_template(templates, directory)?,
        };
        if let Some(first) = segments.first_mut() {
            first.is_discontinuity = true;
            if !self.list_inherited("ContentProtection").is_empty() {
                let error = ExtractError::Refused("its segments are encrypted (ContentProtection)".into());
                first.media.path = Err(Unavailable::Refused(error));
            }
        }
        let [width, height, bandwidth] = ["width", "height", "bandwidth"]
            .map(|name| self.get_attribute(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0));
        Ok(Rendition { segments, pixel_count: width.saturating_mul(height), bandwidth })
    }

    /// Without `reference`, the file is the base URL.
    fn resolve(&self, reference: Option<&str>, range: Option<&str>, directory: &mut Directory) -> Resource {
        let path = directory.resolve(&self.base, reference.unwrap_or(self.base.as_str()));
        Resource { path, byte_range: range.and_then(parse_byte_range) }
    }

    fn resolve_initialization(&self, parents: &[Node], directory: &mut Directory) -> Option<Resource> {
        let node = parents.iter().find_map(|&parent| list_children(parent, "Initialization").next())?;
        Some(self.resolve(node.attribute("sourceURL"), node.attribute("range"), directory))
    }

    fn read_segment_list(&self, lists: &[Node], directory: &mut Directory) -> Result<Vec<Segment>, ExtractError> {
        let initialization = self.resolve_initialization(lists, directory);
        let seconds = parse_attribute(lists, "duration").unwrap_or(0.0) / get_timescale(lists);
        directory.count_segments(list_children(lists[0], "SegmentURL").count())?;
        let segments = list_children(lists[0], "SegmentURL").map(|node| {
            let media = self.resolve(node.attribute("media"), node.attribute("mediaRange"), directory);
            new_segment(media, initialization.clone(), seconds)
        });
        Ok(segments.collect())
    }

    fn expand_template(&self, templates: &[Node], directory: &mut Directory) -> Result<Vec<Segment>, ExtractError> {
        let resolve = |template: &str, number, time, directory: &mut Directory| {
            self.resolve(Some(&self.substitute(template, number, time)), None, directory)
        };
        let initialization = match parse_attribute::<String>(templates, "initialization") {
            Some(template) => Some(resolve(&template, 0, 0, directory)),
            None => self.resolve_initialization(templates, directory),
        };
        let media: String = parse_attribute(templates, "media").unwrap_or_default();
        let (timescale, mut number) =
            (get_timescale(templates), parse_attribute(templates, "startNumber").unwrap_or(1));
        let offset: u64 = parse_attribute(templates, "presentationTimeOffset").unwrap_or(0);
        let period_end = self.period_seconds.map(|seconds| offset.saturating_add((seconds * timescale) as u64));
        // Start time, duration and repeat count. A negative count repeats until the next entry or the period's end.
        let timeline = templates.iter().find_map(|&template| list_children(template, "SegmentTimeline").next());
        let entries: Vec<(Option<u64>, u64, i64)> = match timeline {
            Some(timeline) => list_children(timeline, "S")
                .map(|node| {
                    let duration = parse_attribute(&[node], "d").unwrap_or(0);
                    (parse_attribute(&[node], "t"), duration, parse_attribute(&[node], "r").unwrap_or(0))
                })
                .collect(),
            None => vec![(Some(offset), parse_attribute(templates, "duration").unwrap_or(0), -1)],
        };
        let (mut segments, mut time) = (Vec::new(), 0);
        for (index, &(start, duration, repeat_count)) in entries.iter().enumerate() {
            time = start.unwrap_or(time);
            let end = entries.get(index + 1).map_or(period_end, |next| next.0);
            // A last segment that is only implied by a rounded duration need not exist.
            let (min_count, max_count) = match (u64::try_from(repeat_count), end.map(|end| end.saturating_sub(time))) {
                (Ok(count), _) => (count + 1, count + 1),
                _ if duration == 0 => (1, 1),
                (_, Some(length)) => (length / duration, length.div_ceil(duration)),
                (_, None) => (0, u64::MAX),
            };
            directory.count_segments(min_count as usize)?;
            for count in 0..max_count {
                let media = resolve(&media, number, time, directory);
                if count >= min_count {
                    if media.path.is_err() {
                        break;
                    }
                    directory.count_segments(1)?;
                }
                segments.push(new_segment(media, initialization.clone(), duration as f64 / timescale));
                (number, time) = (number.saturating_add(1), time.saturating_add(duration));
            }
        }
        // Encoders may write one short segment past the stated duration. Resolving it makes it a file of the package.
        resolve(&media, number, time, directory);
        Ok(segments)
    }

    /// Replaces identifiers such as `$Number%05d$`.
    fn substitute(&self, template: &str, number: u64, time: u64) -> String {
        let replace = |identifier: &str| {
            let (name, format) = identifier.split_once('%').unwrap_or((identifier, ""));
            let width = format.trim_end_matches('d').parse().unwrap_or(0).min(MAX_NUMBER_WIDTH);
            let value = match name {
                "" => "$".to_owned(),
                "Number" => number.to_string(),
                "Time" => time.to_string(),
                "RepresentationID" => self.node.attribute("id").unwrap_or_default().to_owned(),
                "Bandwidth" => self.node.attribute("bandwidth").unwrap_or_default().to_owned(),
                _ => format!("${identifier}$"),
            };
            format!("{value:0>width$}")
        };
        let parts = template.split('$').enumerate();
        parts.map(|(index, part)| if index % 2 == 0 { part.to_owned() } else { replace(part) }).collect()
    }
}

fn new_segment(media: Resource, initialization: Option<Resource>, duration_seconds: f64) -> Segment {
    Segment { media, initialization, duration_seconds, is_discontinuity: false }
}

fn list_children<'a, 'b>(node: Node<'a, 'b>, name: &'static str) -> impl Iterator<Item = Node<'a, 'b>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

/// From the first of `nodes` that has the attribute.
fn parse_attribute<T: FromStr>(nodes: &[Node], name: &str) -> Option<T> {
    nodes.iter().find_map(|node| node.attribute(name))?.trim().parse().ok()
}

fn get_timescale(nodes: &[Node]) -> f64 {
    parse_attribute(nodes, "timescale").unwrap_or(1u64).max(1) as f64
}

/// Joins the first `BaseURL` of each level, from the root down to `node`.
fn resolve_base(node: Node, manifest_url: &Url) -> Url {
    let parent = node.parent().map_or_else(|| manifest_url.clone(), |parent| resolve_base(parent, manifest_url));
    let own = list_children(node, "BaseURL").next().and_then(|base| base.text());
    own.and_then(|text| parent.join(text.trim()).ok()).unwrap_or(parent)
}

/// `first-last`, where the last byte is included.
fn parse_byte_range(text: &str) -> Option<Range<u64>> {
    let (first, last) = text.split_once('-')?;
    Some(first.parse().ok()?..last.parse().map_or(u64::MAX, |last: u64| last.saturating_add(1)))
}

/// The seconds of an ISO 8601 duration such as `P0Y0M1DT2H3M4.5S`. Years and months are ignored.
fn parse_duration(text: &str) -> Option<f64> {
    let (date, time) = text.strip_prefix('P').map(|text| text.split_once('T').unwrap_or((text, "")))?;
    let sum = |text: &str, units: [(char, f64); 3]| {
        let to_seconds = |term: &str| {
            units.iter().find_map(|&(unit, seconds)| Some(term.strip_suffix(unit)?.parse::<f64>().ok()? * seconds))
        };
        text.split_inclusive(char::is_alphabetic).map(to_seconds).sum::<Option<f64>>()
    };
    Some(sum(date, [('Y', 0.0), ('M', 0.0), ('D', 86400.0)])? + sum(time, [('H', 3600.0), ('M', 60.0), ('S', 1.0)])?)
}

#[cfg(test)]
mod tests {
    use crate::ExtractError;
    use crate::package::Package;

    /// The file names of each section of the first track.
    fn list_sections(periods: &str, files: &[&str]) -> Result<Vec<Vec<String>>, ExtractError> {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("v")).unwrap();
        files.iter().for_each(|name| std::fs::write(directory.path().join(name), "x").unwrap());
        let manifest = directory.path().join("a.mpd");
        let text = format!(
            r#"<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT0H0M9.1S">{periods}</MPD>"#
        );
        std::fs::write(&manifest, text).unwrap();
        let track = Package::read(&manifest)?.unwrap().resolve_track(1)?;
        assert_eq!(track.damage, None);
        let get_name = |index: usize| track.paths[index].file_name().unwrap().to_str().unwrap().to_owned();
        Ok(track
            .sections
            .iter()
            .map(|section| section.extents.iter().map(|extent| get_name(extent.file_index)).collect())
            .collect())
    }

    #[test]
    fn templates_are_inherited_and_expanded_for_each_period() {
        let periods = r#"
            <Period duration="PT5S"><BaseURL>v/</BaseURL><AdaptationSet mimeType="video/mp4">
              <SegmentTemplate initialization="$RepresentationID$.mp4" media="$Time$.m4s" timescale="10"/>
              <Representation id="hd" width="8" height="8"><SegmentTemplate>
                <SegmentTimeline><S t="0" d="10"/><S d="20" r="-1"/></SegmentTimeline>
              </SegmentTemplate></Representation>
              <Representation id="absent" width="16" height="16"><SegmentTemplate duration="10"/></Representation>
            </AdaptationSet></Period>
            <Period><AdaptationSet contentType="video"><Representation id="b">
              <SegmentTemplate initialization="i.mp4" media="$Number%03d$.m4s" duration="2" startNumber="7"/>
            </Representation></AdaptationSet></Period>"#;
        let files = ["v/hd.mp4", "v/0.m4s", "v/10.m4s", "v/30.m4s", "v/50.m4s", "i.mp4", "007.m4s", "008.m4s"];
        let expected = [vec!["hd.mp4", "0.m4s", "10.m4s", "30.m4s"], vec!["i.mp4", "007.m4s", "008.m4s"]];
        assert_eq!(list_sections(periods, &files).unwrap(), expected);
    }

    #[test]
    fn a_repeat_count_above_the_limit_is_refused() {
        let periods = r#"<Period><AdaptationSet contentType="video"><Representation><SegmentTemplate media="a">
            <SegmentTimeline><S d="1" r="9000000000000"/></SegmentTimeline>
            </SegmentTemplate></Representation></AdaptationSet></Period>"#;
        assert!(matches!(list_sections(periods, &["a"]), Err(ExtractError::TooLarge(_))));
    }
}
