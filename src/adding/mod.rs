//! Gets files into an index: skips what is unchanged, follows what has `moved`, and has the rest extracted, here or
//! by the server's workers (`upload`).

pub mod manifest;
mod moved;
pub mod origin;
mod upload;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use moved::Orphans;
use origin::origin_of;
use reeltrace_extractor_worker::{WorkerNode, built_in_codebook, package};
use reeltrace_proto::add_request::Start;
use reeltrace_proto::{Annotation, Codebook, CoordinatorClient, CopyRequest, Entry, Notes, Video};
use reeltrace_remote::Remote;
use reeltrace_signature::recipe::{MIN_FRAME_WORDS, MIN_RELIABLE_DURATION_MS};
use tonic::{Code, Status};

use crate::args::Common;
use crate::batch::{self, Done, Progress};
use crate::extraction::{Extraction, damage_of, report_unread_tracks};
use crate::index::{self, Index};
use crate::inputs::{self, Input};
use crate::output::tell;

/// More uploads than this at a time would not fill a line any better.
const MOST_UPLOADS: usize = 64;
/// Of single videos that may not be found. More would bury the errors.
const MOST_NOTICES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Change {
    Added,
    Moved,
    Unchanged,
}

impl Change {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Moved => "moved",
            Self::Unchanged => "unchanged",
        }
    }
}

/// A temporary index of some videos, its folder, and how many inputs failed.
pub async fn index_of(paths: &[PathBuf], common: &Common) -> Result<(Index, tempfile::TempDir, usize)> {
    let (index, folder) = Index::temporary(common).await?;
    index.set_codebook(&built_in_codebook()).await?;
    let adder = Adder::new(&index, common.s3.remote(), true).await?;
    let failed = adder
        .add_all(&built_in_codebook(), adder.collect(paths).await?, |_| Annotation::default(), |_, _| Ok(()))
        .await?;
    ensure!(!index.is_empty().await?, "none of the videos to compare with can be read");
    Ok((index, folder, failed))
}

pub struct Adder<'a> {
    index: &'a Index,
    remote: Remote,
    /// How many videos the server's workers take at a time. With none, videos are extracted here.
    worker_slots: usize,
    /// Counted from 1. By default, the track that a player shows.
    pub video_track: Option<u32>,
}

impl<'a> Adder<'a> {
    pub async fn new(index: &'a Index, remote: Remote, extract_here: bool) -> Result<Self> {
        let uses_workers = !extract_here && !index.is_embedded();
        let worker_slots = if uses_workers { index.status().await?.worker_slots as usize } else { 0 };
        if uses_workers && worker_slots == 0 {
            tell("No extractor worker is running, so videos are decoded on this machine.");
        }
        Ok(Self { index, remote, worker_slots, video_track: None })
    }

    /// Addresses are listed by whoever will read them.
    pub async fn collect(&self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        let list = async |url: &str| match self.worker_slots {
            0 => inputs::list_here(&self.remote, url).await,
            _ => self.index.call(async |client| upload::list(client, url).await).await,
        };
        inputs::collect(paths, list).await
    }

    /// `wish` gives an input's notes, and its id unless that is empty. Returns how many inputs failed.
    pub async fn add_all(
        &self,
        codebook: &Codebook,
        inputs: Vec<Input>,
        wish: impl Fn(&Input) -> Annotation,
        mut report: impl FnMut(Video, Change) -> Result<()>,
    ) -> Result<usize> {
        let entries = self.entries(&inputs, &wish).await?;
        let changed = || inputs.iter().filter(|input| self.get_unchanged(input, &entries[&input.id]).is_none());
        let (extraction, orphans) = (
            Extraction::new(codebook, changed().count(), self.remote.clone())?.with_video_track(self.video_track),
            Orphans::of(self.index, changed()).await?,
        );
        let job = async |input: Input, progress| {
            let result =
                self.update(&extraction, &orphans, &input, &entries[&input.id], wish(&input), progress).await?;
            Ok(Done { problem: result.0.facts.as_ref().and_then(damage_of), result })
        };
        let at_once = Some(self.worker_slots.min(MOST_UPLOADS)).filter(|&it| it > 0).unwrap_or(WorkerNode::slots());
        let (mut weak, mut annotations) = (Vec::new(), Vec::new());
        let failed = batch::run("Adding", inputs.clone(), at_once, job, |input, (video, change)| {
            if change == Change::Added {
                report_unread_tracks(&input.path, video.facts.as_ref());
            }
            weak.extend(weakness(&video).filter(|_| change == Change::Added).map(|it| (input.path.clone(), it)));
            let (wish, mut notes) = (Annotation { id: video.id.clone(), ..wish(input) }, video.notes().clone());
            wish.apply_to(&mut notes);
            annotations.extend((notes != *video.notes()).then_some(wish));
            report(video, change)
        })
        .await?;
        self.index.annotate(&annotations).await?;
        weak.iter()
            .take(MOST_NOTICES)
            .for_each(|(path, weakness)| tell(format_args!("{} is {weakness}.", path.display())));
        if weak.len() > MOST_NOTICES {
            tell(format_args!("In all, {} videos are too short or too plain.", weak.len()));
        }
        Ok(failed)
    }

    /// For each input, the entry of its id: the one wished for, else the one that its path was added under, else its path.
    async fn entries(&self, inputs: &[Input], wish: impl Fn(&Input) -> Annotation) -> Result<HashMap<String, Entry>> {
        let id = |input: &Input| Some(wish(input).id).filter(|id| !id.is_empty()).unwrap_or_else(|| input.id.clone());
        let paths = inputs.iter().map(|input| input.id.clone());
        let mut entries: HashMap<String, Entry> = paths.zip(self.index.lookup(inputs.iter().map(id)).await?).collect();
        let is_open = |input: &&Input| {
            wish(input).id.is_empty() && entries[&input.id].video.as_ref().is_none_or(|video| video.path() != input.id)
        };
        let open: Vec<String> = inputs.iter().filter(is_open).map(|input| input.id.clone()).collect();
        let (paths, ids): (Vec<_>, Vec<_>) =
            self.index.by_path(&open).await?.into_iter().map(|(path, video)| (path, video.id)).unzip();
        entries.extend(paths.into_iter().zip(self.index.lookup(ids).await?));
        Ok(entries)
    }

    async fn update(
        &self,
        extraction: &Extraction,
        orphans: &Orphans,
        input: &Input,
        entry: &Entry,
        mut wish: Annotation,
        progress: Progress,
    ) -> Result<(Video, Change)> {
        if let Some(video) = self.get_unchanged(input, entry) {
            return Ok((video, Change::Unchanged));
        }
        let own_id = (entry.id != input.id).then_some(&*entry.id);
        let former = match own_id {
            // A file that was indexed under its path, and now gets an id.
            Some(_) if entry.video.is_none() => {
                let as_path = self.index.lookup([input.id.clone()]).await?.remove(0);
                as_path.video.filter(|video| has_stamp(input, video))
            }
            _ => orphans.claim(input, own_id).await,
        };
        let Some(former) = former.filter(|video| self.has_requested_track(video)) else {
            if entry.video.is_none() && wish.title.is_none() && input.url().is_none() {
                wish.title = extraction.signature_header(&input.path).await?.map(|header| header.title);
            }
            let store = async |client, start| self.extract(extraction, client, start, input, progress.clone()).await;
            return Ok((self.store(input, entry.clone(), None, &wish, store).await?, Change::Added));
        };
        let id = if own_id.is_none() && former.id != former.path() { &former.id } else { &entry.id };
        let [entry, mut old] =
            self.index.lookup([id.clone(), former.id.clone()]).await?.try_into().expect("one for each id");
        let inherited = old.video.take().filter(|_| old.id != entry.id).and_then(|video| video.notes);
        let modified_unix_ns = input.stamp.clone()?.1;
        let copy = async |mut client: CoordinatorClient, start| {
            Ok(client
                .copy(CopyRequest { from_id: former.id.clone(), to: Some(start), modified_unix_ns })
                .await?
                .into_inner())
        };
        let video = self.store(input, entry, inherited, &wish, copy).await?;
        if video.id != former.id {
            self.index.forget_as_seen(old).await?;
        }
        Ok((video, Change::Moved))
    }

    /// Writes the entry's id, with the notes that it inherits or has.
    async fn store(
        &self,
        input: &Input,
        entry: Entry,
        inherited: Option<Notes>,
        wish: &Annotation,
        write: impl AsyncFn(CoordinatorClient, Start) -> Result<Video>,
    ) -> Result<Video> {
        let (ids, first) = ([entry.id.clone()], Cell::new(Some(entry)));
        let attempt = async |client: CoordinatorClient| {
            // An attempt that failed may have taken effect all the same.
            let entry = match first.take() {
                Some(entry) => entry,
                None => index::lookup(client.clone(), &ids).await?.remove(0),
            };
            if let Some(video) = self.get_unchanged(input, &entry) {
                return Ok(video);
            }
            let mut notes = inherited.clone().or(entry.video.and_then(|video| video.notes)).unwrap_or_default();
            wish.apply_to(&mut notes);
            notes.origin = Some(origin_of(input, &entry.id));
            write(client, Start { id: entry.id, version: entry.version, notes: Some(notes), ..Default::default() })
                .await
        };
        self.index.call_in_bulk(attempt).await
    }

    async fn extract(
        &self,
        extraction: &Extraction,
        client: CoordinatorClient,
        start: Start,
        input: &Input,
        progress: Progress,
    ) -> Result<Video> {
        let start = Start { fingerprint: extraction.fingerprint().to_owned(), ..start };
        // A worker takes one file, and never follows a manifest to others.
        let is_package = input.url().is_none() && package::is_manifest(&input.path);
        if self.worker_slots > 0 && !is_package {
            match upload::add(client.clone(), start.clone(), input.clone(), self.video_track, progress.clone()).await {
                // The last worker has left.
                Err(error) if error.downcast_ref().is_some_and(|it: &Status| it.code() == Code::Unimplemented) => {}
                ended => return ended,
            }
        }
        extraction.add(client, start, input.clone(), progress).await
    }

    /// Without a requested track, any track counts, so that adding a directory again keeps earlier choices.
    fn has_requested_track(&self, video: &Video) -> bool {
        let stored_track = video.facts.as_ref().map_or(0, |facts| facts.video_track).max(1);
        self.video_track.is_none_or(|requested| requested == stored_track)
    }

    /// The video, if every replica has it as it is now.
    fn get_unchanged(&self, input: &Input, entry: &Entry) -> Option<Video> {
        let video = entry.video.as_ref().filter(|_| !entry.is_unsettled)?;
        (video.path() == input.id && has_stamp(input, video) && self.has_requested_track(video)).then(|| video.clone())
    }
}

fn weakness(video: &Video) -> Option<&'static str> {
    if video.postings < MIN_FRAME_WORDS as u64 {
        return Some("too plain for copies of it to be found");
    }
    (video.duration_ms() < MIN_RELIABLE_DURATION_MS).then_some("so short that copies of it can be missed")
}

/// A server that gives no time of change leaves that open.
fn has_stamp(input: &Input, video: &Video) -> bool {
    let stored = video.facts.as_ref().map_or((0, 0), |facts| (facts.file_bytes, facts.modified_unix_ns));
    input.stamp == Ok(stored) && (input.url().is_none() || stored.1 != 0)
}
