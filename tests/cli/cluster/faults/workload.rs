//! The clients. They run the real commands, and write down what they were told.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use super::checker::{During, History, Read, Write};
use super::*;

pub const FILMS: u64 = 6;
pub const NAMES: usize = 8;

pub struct Workload<'a> {
    cluster: &'a Cluster<'a>,
    started: Instant,
    /// For each reading command, the row that it prints for each id when that is there.
    expected: BTreeMap<String, BTreeMap<String, Value>>,
    history: Mutex<History>,
}

/// Of both coordinators. Some give up at once, which leaves writes half done.
pub fn client(cluster: &Cluster, words: &str, rng: &mut ChaCha8Rng) -> Command {
    let mut servers = ["c1", "c2"].map(|host| cluster.url(host, GRPC));
    servers.shuffle(rng);
    let mut command = cluster.client(words);
    command.env("REELTRACE_SERVER", servers.join(",")).env("REELTRACE_PATIENCE", ["0", "5"].choose(rng).unwrap());
    command
}

fn by_id(ended: &Ended) -> Vec<(String, Value)> {
    let id = |row: &Value| format!("archive/{}", file_name(row, if row["id"].is_null() { "ref_id" } else { "id" }));
    ended.rows().into_iter().map(|row| (id(&row), row)).collect()
}

impl<'a> Workload<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let search = |film| {
            cluster.studio.film_as(&format!("{film}.mp4"), &[Handheld(film).part(2, 5)], (256, 144, 10));
            format!("find {film}.mp4 --format jsonl")
        };
        let commands = (1..=FILMS).map(search).chain(["list --format jsonl".into()]);
        let rows = |command: &str| by_id(&cluster.studio.run(command).expect(0)).into_iter().collect();
        let expected = commands.map(|command| (command.clone(), rows(&command))).collect();
        Self { cluster, started: Instant::now(), expected, history: Mutex::default() }
    }

    fn timed(&self, command: &mut Command) -> (Ended, During) {
        let start = self.started.elapsed();
        (Ended::of(command), start..self.started.elapsed())
    }

    /// Writes the ids of one half.
    pub fn write(&self, half: usize, seed: u64, goes_on: impl Fn() -> bool) {
        let mut rng = ChaCha8Rng::seed_from_u64(100 * seed + half as u64);
        let (mut id, mut maybe_forgotten) = (String::new(), BTreeSet::new());
        while goes_on() {
            // Often the same again, which is when a write that was held up could do harm.
            if id.is_empty() || rng.random_ratio(2, 3) {
                id = format!(
                    "archive/{}-{}.mp4",
                    rng.random_range(1..=FILMS),
                    2 * rng.random_range(0..NAMES / 2) + half
                );
            }
            let is_add = rng.random_ratio(3, 5);
            // "Unchanged" writes nothing, so a forget that failed could still follow it.
            if is_add && (maybe_forgotten.remove(&id) || rng.random_ratio(1, 3)) {
                let file = std::fs::File::options().write(true).open(self.cluster.studio.path(&id)).unwrap();
                file.set_modified(SystemTime::now()).unwrap();
            }
            let command = format!(
                "{} {id}",
                if is_add { *["add", "add --extract-here"].choose(&mut rng).unwrap() } else { "forget" }
            );
            let (ended, during) = self.timed(&mut client(self.cluster, &command, &mut rng));
            let mut history = self.history.lock().unwrap();
            match ended.code {
                Some(3) if ended.stderr.contains("not in the index") => {
                    history.reads.push(Read { during, command, seen: vec![(id.clone(), false)] });
                }
                Some(code @ (0 | 2)) => {
                    maybe_forgotten.extend((!is_add && code == 2).then(|| id.clone()));
                    history.writes.entry(id.clone()).or_default().push(Write {
                        during,
                        is_add,
                        is_acknowledged: code == 0,
                    });
                }
                code => history.nonsense.push(format!("`{command}` ended with {code:?}: {}", ended.stderr)),
            }
            drop(history);
            std::thread::sleep(std::time::Duration::from_millis(rng.random_range(0..150)));
        }
    }

    pub fn read(&self, seed: u64, goes_on: impl Fn() -> bool) {
        let (mut rng, commands) = (ChaCha8Rng::seed_from_u64(seed), Vec::from_iter(self.expected.keys()));
        while goes_on() {
            let command = if rng.random() { commands.choose(&mut rng) } else { commands.last() }.unwrap();
            self.note(command, self.timed(&mut client(self.cluster, command, &mut rng)));
            std::thread::sleep(std::time::Duration::from_millis(rng.random_range(0..100)));
        }
    }

    /// These must be answered, at their first try.
    pub fn read_everything(&self, cluster: &Cluster) {
        for command in self.expected.keys() {
            let (ended, during) = self.timed(cluster.client(command).env("REELTRACE_PATIENCE", "0"));
            assert_ne!(ended.code, Some(2), "{}", ended.stderr);
            self.note(command, (ended, during));
        }
    }

    fn note(&self, command: &str, (ended, during): (Ended, During)) {
        let (mut history, expected, rows) = (self.history.lock().unwrap(), &self.expected[command], by_id(&ended));
        let is_search = command.starts_with("find");
        // An empty index is an error, and an answer too.
        if ended.code == Some(2) && (rows.is_empty() || !is_search) && !ended.stderr.contains("is empty") {
            history.failed_reads += 1;
            return;
        }
        let found: BTreeMap<String, Value> = rows.iter().cloned().collect();
        let is_sound = found.len() == rows.len() && rows.iter().all(|(id, row)| expected.get(id) == Some(row));
        if !is_sound || ![Some((is_search && rows.is_empty()).into()), Some(2)].contains(&ended.code) {
            history.nonsense.push(format!("`{command}` ended with {:?}: {}{}", ended.code, ended.stdout, ended.stderr));
        }
        let seen = expected.keys().map(|id| (id.clone(), found.contains_key(id))).collect();
        history.reads.push(Read { during, command: command.into(), seen });
    }

    pub fn has_answered(&self, count: usize) -> bool {
        let history = self.history.lock().unwrap();
        history.acknowledged().min(history.reads.len()) > count
    }

    pub fn into_history(self) -> History {
        self.history.into_inner().unwrap()
    }
}
