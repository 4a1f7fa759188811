//! The pool of decoder processes.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use borsh::BorshDeserialize;
use reeltrace_node::lock;

use super::socket::{send_file, send_request};
use super::source::{Extent, Section, Source, is_address};
use super::{Job, Purpose, Reply, Request, Sample, Summary, inspection};
use crate::ExtractError;
use crate::package::{Package, PackageTrack};

/// The only variables that a decoder process inherits.
const LOADER_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];
/// One that follows a network address also inherits these.
const NETWORK_VARIABLES: [&str; 4] = ["http_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Clones share their processes.
#[derive(Clone)]
pub struct Decoders {
    command: Arc<dyn Fn() -> Command + Send + Sync>,
    threads: usize,
    stall_limit: Duration,
    video_track: Option<u32>,
    idle: Arc<Mutex<Vec<Process>>>,
}

impl Decoders {
    /// `command` starts a program that calls [`super::serve`]. Each process decodes with `threads` threads, and is
    /// ended when it says nothing for `stall_limit`.
    pub fn new(command: impl Fn() -> Command + Send + Sync + 'static, threads: usize, stall_limit: Duration) -> Self {
        Self { command: Arc::new(command), threads, stall_limit, video_track: None, idle: Arc::default() }
    }

    /// Selects a video track or programme, counted from 1, in place of the one that a player shows.
    pub fn with_video_track(self, video_track: Option<u32>) -> Self {
        Self { video_track, ..self }
    }

    pub fn open(&self, path: &Path, purpose: Purpose) -> Result<Decoding<'_>, ExtractError> {
        self.on_file(path, Job::Sample(purpose))
    }

    /// `source` is the address of a stream, or a path. `pipe:1` is what `command` gives as standard output.
    pub fn follow(&self, source: &str) -> Result<Decoding<'_>, ExtractError> {
        self.begin(Source::Live(source.into()), Job::Sample(Purpose::Live), self.video_track)
    }

    /// Colour pictures as JPEG, for times that rise.
    pub fn stills(&self, path: &Path, times_ms: Vec<u32>) -> Result<Vec<Vec<u8>>, ExtractError> {
        self.on_file(path, Job::Stills(times_ms))?.into_bytes()
    }

    /// The results come from [`Decoding::next_record`].
    pub fn inspect(&self, path: &Path, job: inspection::Job) -> Result<Decoding<'_>, ExtractError> {
        self.on_file(path, Job::Inspect(job))
    }

    fn on_file(&self, path: &Path, job: Job) -> Result<Decoding<'_>, ExtractError> {
        let file = path.metadata()?;
        if !file.is_file() {
            return Err(ExtractError::NotVideo("not an ordinary file".into()));
        }
        if file.len() == 0 {
            return Err(ExtractError::Empty);
        }
        let Some(package) = Package::read(path)? else {
            let extents = vec![Extent { file_index: 0, offset: 0, length: file.len() }];
            let (paths, sections) = (vec![path.to_owned()], vec![Section { extents, gap_seconds: 0.0 }]);
            return self.begin_files(paths, sections, job, self.video_track);
        };
        // If the manifest lists one track, the segments may still hold several programmes.
        let count = package.get_track_count();
        let (selected, inner_track) = match count {
            ..=1 => (1, self.video_track),
            _ => (self.video_track.unwrap_or_else(|| package.get_default_track()), None),
        };
        let PackageTrack { paths, sections, damage } = package.resolve_track(selected)?;
        let decoding = self.begin_files(paths, sections, job, inner_track)?;
        Ok(Decoding { package_damage: damage, package_track: (count > 1).then_some((selected, count)), ..decoding })
    }

    fn begin_files(
        &self,
        paths: Vec<PathBuf>,
        sections: Vec<Section>,
        job: Job,
        video_track: Option<u32>,
    ) -> Result<Decoding<'_>, ExtractError> {
        let extension = paths[0].extension().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Decoding { paths, ..self.begin(Source::Files { extension, sections }, job, video_track)? })
    }

    fn begin(&self, source: Source, job: Job, video_track: Option<u32>) -> Result<Decoding<'_>, ExtractError> {
        let purpose = if let Job::Sample(purpose) = job { purpose } else { Purpose::Query };
        let no_child = |error: io::Error| ExtractError::NoChild(error.to_string());
        // A live source has a sandbox of its own, so it shares no process with other jobs.
        let process = match &source {
            Source::Live(source) => self.start(if is_address(source) { &NETWORK_VARIABLES } else { &[] }),
            Source::Files { .. } => self.take_idle().map_or_else(|| self.start(&[]), Ok),
        };
        let process = process.map_err(no_child)?;
        let request = Request { source, job, threads: self.threads, video_track };
        send_request(process.socket.get_ref(), &request).map_err(no_child)?;
        Ok(Decoding {
            pool: self,
            process,
            purpose,
            paths: Vec::new(),
            package_damage: None,
            package_track: None,
            bytes: Vec::new(),
            summary: None,
            is_reusable: false,
        })
    }

    fn take_idle(&self) -> Option<Process> {
        let mut idle = lock(&self.idle);
        idle.retain_mut(|process| matches!(process.child.try_wait(), Ok(None)));
        idle.pop()
    }

    fn start(&self, extra_variables: &[&str]) -> io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(self.stall_limit))?;
        // In a group of its own, so that Ctrl-C is the parent's to handle. It ends when its socket closes.
        let mut command = (self.command)();
        command.process_group(0).stdin(OwnedFd::from(theirs)).stderr(Stdio::null());
        let variables = LOADER_VARIABLES.iter().chain(extra_variables);
        let child =
            command.env_clear().envs(variables.filter_map(|name| Some((name, std::env::var_os(name)?)))).spawn()?;
        Ok(Process { child, socket: BufReader::with_capacity(1 << 18, ours) })
    }
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the child has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One video being decoded. Dropping it before [`Decoding::finish`] ends its process.
pub struct Decoding<'a> {
    pool: &'a Decoders,
    process: Process,
    pub purpose: Purpose,
    /// The files that the process may ask for.
    paths: Vec<PathBuf>,
    package_damage: Option<String>,
    /// The selected track and the number of tracks, if the manifest lists several.
    package_track: Option<(u32, u32)>,
    bytes: Vec<Vec<u8>>,
    summary: Option<Result<Summary, ExtractError>>,
    is_reusable: bool,
}

impl Iterator for Decoding<'_> {
    type Item = Sample;

    fn next(&mut self) -> Option<Sample> {
        loop {
            match self.next_reply()? {
                Reply::Sample(sample) => return Some(sample),
                Reply::Bytes(bytes) => self.bytes.push(bytes),
                _ => {}
            }
        }
    }
}

impl Decoding<'_> {
    /// Returns `None` once the job has ended.
    fn next_reply(&mut self) -> Option<Reply> {
        while self.summary.is_none() {
            match Reply::deserialize_reader(&mut self.process.socket) {
                Ok(Reply::End(summary)) => {
                    self.is_reusable =
                        self.purpose != Purpose::Live && !matches!(summary, Err(ExtractError::OutOfMemory));
                    self.summary = Some(summary);
                }
                Ok(Reply::OpenFile(file_index)) => self.summary = self.open_file(file_index).err().map(Err),
                Ok(reply) => return Some(reply),
                Err(error) => self.summary = Some(Err(self.diagnose(&error))),
            }
        }
        None
    }

    fn open_file(&mut self, file_index: usize) -> Result<(), ExtractError> {
        let sent = match self.paths.get(file_index) {
            Some(path) => send_file(self.process.socket.get_ref(), &File::open(path)?),
            None => Err(ErrorKind::InvalidData.into()),
        };
        sent.map_err(|error| self.diagnose(&error))
    }

    /// The next result of [`Decoders::inspect`].
    pub fn next_record(&mut self) -> Option<inspection::Record> {
        loop {
            if let Reply::Inspection(record) = self.next_reply()? {
                return Some(record);
            }
        }
    }

    /// Says how the video ended, once its samples have run out.
    pub fn finish(self) -> Result<Summary, ExtractError> {
        if self.is_reusable {
            lock(&self.pool.idle).push(self.process);
        }
        let mut summary = self.summary.unwrap_or(Err(ExtractError::Cancelled))?;
        summary.damage = self.package_damage.or(summary.damage);
        if let Some(selection) = self.package_track {
            (summary.video_track, summary.video_track_count) = selection;
        }
        Ok(summary)
    }

    fn into_bytes(mut self) -> Result<Vec<Vec<u8>>, ExtractError> {
        self.by_ref().for_each(drop);
        let bytes = std::mem::take(&mut self.bytes);
        self.finish().map(|_| bytes)
    }

    fn diagnose(&mut self, error: &io::Error) -> ExtractError {
        if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
            return ExtractError::Stalled(self.pool.stall_limit.as_secs());
        }
        // A child that closed its socket is ending with its own status; this is for one that sent nonsense.
        let _ = self.process.child.kill();
        ExtractError::Crashed(self.process.child.wait().map_or_else(|error| error.to_string(), |end| end.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_with(script: &'static str) -> Result<Summary, ExtractError> {
        let command = move || {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            command
        };
        let decoders = Decoders::new(command, 1, Duration::from_secs(1));
        let mut decoding = decoders.open(Path::new("Cargo.toml"), Purpose::Archive)?;
        assert_eq!(decoding.by_ref().count(), 0);
        decoding.finish()
    }

    #[test]
    fn a_crash_is_that_videos_error() {
        let error = decode_with("head -c 1 >/dev/null; kill -SEGV $$").unwrap_err();
        assert!(error.to_string().contains("crashed on it (signal: 11"), "{error}");
    }

    #[test]
    fn a_hang_is_that_videos_error() {
        assert_eq!(decode_with("exec sleep 600").unwrap_err(), ExtractError::Stalled(1));
    }
}
