//! Numbers and names as people read them.

use std::path::Path;

use chrono::{DateTime, SecondsFormat, Utc};
use reeltrace_proto::{Span, Video};

/// A moment, as a player shows it: `1:02.5` or `1:00:02.5`.
pub fn clock(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    let (hours, minutes, rest) =
        (tenths / 36_000, tenths / 600 % 60, format!("{:02}.{}", tenths / 10 % 60, tenths % 10));
    if hours > 0 { format!("{hours}:{minutes:02}:{rest}") } else { format!("{minutes}:{rest}") }
}

pub fn times(span: Span) -> String {
    if span.seconds() == 0.0 { clock(span.start) } else { format!("{}-{}", clock(span.start), clock(span.end)) }
}

/// An amount of video: `42 s`, `3 min 20 s` or `12 h 5 min`.
pub fn length(milliseconds: u64) -> String {
    match (milliseconds + 500) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn utc(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// An id without the current folder, if it is in there.
pub fn short_name(id: &str) -> &str {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    here.and_then(|here| Path::new(id).strip_prefix(here).ok()?.to_str()).unwrap_or(id)
}

/// A video's short name, with its title if it has one.
pub fn titled(video: &Video) -> String {
    let (name, title) = (short_name(&video.id), &video.notes().title);
    if title.is_empty() { name.to_owned() } else { format!("{title} ({name})") }
}

/// Spells out control characters, so that a file's name cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_over() {
        assert_eq!([0.0, 59.96, 62.54, 3599.99].map(clock), ["0:00.0", "1:00.0", "1:02.5", "1:00:00.0"]);
        assert_eq!([400, 59_600, 7_500_000].map(length), ["0 s", "1 min 0 s", "2 h 5 min"]);
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("é\n\x1b[2J"), "é\\n\\u{1b}[2J");
    }
}
