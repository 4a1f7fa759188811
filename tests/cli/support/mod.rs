//! A scratch folder to make videos in and run reeltrace in.

mod footage;
#[cfg(target_os = "linux")]
pub mod linux;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use footage::Camera;
pub use footage::Film::{FixedCamera, Handheld, Slides};
pub use footage::Part;
use serde_json::Value;

pub const REELTRACE: &str = env!("CARGO_BIN_EXE_reeltrace");

pub struct Studio(tempfile::TempDir);

impl Studio {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With films 1, 2 and so on, each 20 seconds long, indexed as `archive/1.mp4` and so on.
    pub fn with_archive(films: u64) -> Self {
        let studio = Self::new();
        (1..=films).for_each(|film| studio.film(&format!("archive/{film}.mp4"), &[Handheld(film).part(0, 20)]));
        studio.run("add archive").expect(0);
        studio
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.0.path().canonicalize().unwrap().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn rename(&self, from: &str, to: &str) {
        std::fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }.unwrap();
    }

    pub fn list_files_with(&self, directory: &str, text: &str) -> Vec<String> {
        let ended = Ended::of(self.command("grep", "-rlaF").args([text, directory]));
        ended.stdout.lines().map(str::to_owned).collect()
    }

    /// The rows of a command that must succeed.
    pub fn rows(&self, words: &str) -> Vec<Value> {
        self.run(&format!("{words} --format jsonl")).expect(0).rows()
    }

    pub fn film(&self, name: &str, parts: &[Part]) {
        self.film_as(name, parts, (320, 180, 25));
    }

    pub fn film_as(&self, name: &str, parts: &[Part], (width, height, rate): (usize, usize, u32)) {
        let options =
            format!("-f rawvideo -pix_fmt gray -s {width}x{height} -r {rate} -i - -pix_fmt yuv420p -preset superfast");
        let mut ffmpeg = self.ffmpeg_command(&options, name).stdin(Stdio::piped()).spawn().unwrap();
        let (mut pipe, mut camera) = (ffmpeg.stdin.take().unwrap(), Camera::default());
        for part in parts {
            for frame in 0..(part.seconds * f64::from(rate)).round() as u32 {
                pipe.write_all(&camera.frame(
                    part.film,
                    part.start + f64::from(frame) / f64::from(rate),
                    width,
                    height,
                ))
                .unwrap();
            }
        }
        drop(pipe);
        assert!(ffmpeg.wait().unwrap().success());
    }

    /// The options are split at spaces.
    pub fn ffmpeg(&self, options: &str, output: &str) {
        assert!(
            self.ffmpeg_command(options, output).stdin(Stdio::null()).status().unwrap().success(),
            "ffmpeg {options}"
        );
    }

    fn ffmpeg_command(&self, options: &str, output: &str) -> Command {
        let mut command = Command::new("ffmpeg");
        command.current_dir(self.path(".")).args(["-v", "error", "-y"]).args(options.split_whitespace());
        // One thread, so that the files are the same on every machine.
        command.args(["-threads", "1"]).arg(self.path(output));
        command
    }

    /// The program, in this folder and with its data folder inside, and nothing else from the environment.
    pub fn command(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path(".")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path("home")).args(words.split_whitespace());
        command
    }

    pub fn signal(&self, name: &str, process: impl std::fmt::Display) -> bool {
        self.command("sh", "-c").arg(format!("kill -{name} {process}")).status().unwrap().success()
    }

    pub fn run(&self, words: &str) -> Ended {
        Ended::of(&mut self.command(REELTRACE, words))
    }

    /// The copies that `find` reports. Its exit code must agree.
    pub fn find(&self, words: &str) -> Vec<Value> {
        let ended = self.run(&format!("find {words} --format jsonl"));
        let code = i32::from(ended.stdout.is_empty());
        ended.expect(code).rows()
    }
}

/// A child process that ends with the test.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn tells(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn number(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap_or_else(|| panic!("no {column} in {row}"))
}

pub fn file_name<'a>(row: &'a Value, column: &str) -> &'a str {
    row[column].as_str().unwrap().rsplit('/').next().unwrap()
}

/// One column's texts, each without its folders.
pub fn names<'a>(rows: &'a [Value], column: &str) -> Vec<&'a str> {
    rows.iter().map(|row| file_name(row, column)).collect()
}

/// Asserts that the rows are exactly these copies: a file's name, then query start and end, reference start and end.
#[track_caller]
pub fn assert_copies(rows: &[Value], expected: &[(&str, [f64; 4])], tolerance: f64) {
    let spans = |row: &Value| ["query_start", "query_end", "ref_start", "ref_end"].map(|column| number(row, column));
    let found: Vec<_> = rows.iter().map(|row| (file_name(row, "ref_id"), spans(row), number(row, "score"))).collect();
    let is_found = |(name, times): &(&str, [f64; 4])| {
        found.iter().any(|row| row.0 == *name && row.1.iter().zip(times).all(|(a, b)| (a - b).abs() <= tolerance))
    };
    let query = rows.first().map_or("", |row| file_name(row, "query_id"));
    assert!(
        found.len() == expected.len() && expected.iter().all(is_found),
        "{query}: expected {expected:?}\nfound {found:?}"
    );
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}
