//! Judges what was seen by what was written. Each id has one writer, so its writes follow each other.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// When a command ran.
pub type During = Range<Duration>;

pub struct Write {
    pub during: During,
    pub is_add: bool,
    /// One that failed may take effect, at any time until a later one is acknowledged.
    pub is_acknowledged: bool,
}

pub struct Read {
    pub during: During,
    pub command: String,
    /// Whether each id that it asked about was there.
    pub seen: Vec<(String, bool)>,
}

#[derive(Default)]
pub struct History {
    pub writes: BTreeMap<String, Vec<Write>>,
    pub reads: Vec<Read>,
    pub failed_reads: usize,
    /// Answers that are wrong whatever was written.
    pub nonsense: Vec<String>,
}

impl History {
    fn may_be_seen(&self, id: &str, is_there: bool, during: &During) -> bool {
        let writes = self.writes.get(id).map_or(&[][..], |writes| writes);
        let settled = writes.iter().rposition(|write| write.is_acknowledged && write.during.end < during.start);
        let mut possible = writes[settled.unwrap_or(0)..].iter().filter(|write| write.during.start <= during.end);
        (settled.is_none() && !is_there) || possible.any(|write| write.is_add == is_there)
    }

    pub fn violations(&self) -> Vec<String> {
        let mut violations = self.nonsense.clone();
        for Read { during, command, seen } in &self.reads {
            for (id, is_there) in seen.iter().filter(|(id, is_there)| !self.may_be_seen(id, *is_there, during)) {
                let fault = if *is_there { "is back from the dead" } else { "is lost" };
                violations.push(format!("{id} {fault} in `{command}` at {during:.2?}"));
            }
        }
        violations
    }

    pub fn acknowledged(&self) -> usize {
        self.writes.values().flatten().filter(|write| write.is_acknowledged).count()
    }

    pub fn summary(&self) -> String {
        let failed = self.writes.values().flatten().count() - self.acknowledged();
        format!(
            "{} writes were acknowledged and {failed} failed; {} reads were answered and {} failed; {} violations",
            self.acknowledged(),
            self.reads.len(),
            self.failed_reads,
            self.violations().len()
        )
    }
}

#[test]
fn the_checker_tells_what_may_be_seen_from_what_may_not() {
    let during = |start: u64, end: u64| Duration::from_secs(start)..Duration::from_secs(end);
    let writes = [(10, true, true), (20, false, false), (30, false, true), (40, true, false)];
    // For a read between two seconds: whether the video may be missing, and whether it may be there.
    let reads = [
        (1, 2, true, false),
        (9, 13, true, true),
        (13, 19, false, true),
        (25, 26, true, true),
        (33, 39, true, false),
        (90, 91, true, true),
    ];
    for (start, end, may_be_missing, may_be_there) in reads {
        for (is_there, is_allowed) in [(false, may_be_missing), (true, may_be_there)] {
            let writes = writes.map(|(at, is_add, is_acknowledged)| Write {
                during: during(at, at + 2),
                is_add,
                is_acknowledged,
            });
            let read = Read { during: during(start, end), command: "list".into(), seen: vec![("a".into(), is_there)] };
            let history =
                History { writes: [("a".into(), writes.into())].into(), reads: vec![read], ..Default::default() };
            assert_eq!(history.violations().is_empty(), is_allowed, "{start} to {end}, {is_there}");
        }
    }
}
