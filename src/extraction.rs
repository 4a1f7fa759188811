//! Extracts on this machine, and streams the signature to the coordinator as it is made.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use reeltrace_extractor_worker::signature_file::{self, SignatureFile};
use reeltrace_extractor_worker::{ExtractError, Extractor, Sink, package};
use reeltrace_proto::*;
use reeltrace_remote::Remote;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};

use crate::batch::Progress;
use crate::decoders;
use crate::inputs::Input;
use crate::on_disk::OnDisk;
use crate::output::{clock, tell};

pub async fn hash_file(path: &Path) -> std::io::Result<bytes::Bytes> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || package::hash_files(&path)).await?
}

/// What to tell the user if only a part of a file could be read.
pub fn damage_of(facts: &VideoFacts) -> Option<String> {
    let read = clock(seconds(facts.duration_ms));
    (!facts.damage.is_empty())
        .then(|| format!("{}; used the {read} that could be read", ExtractError::Damaged(facts.damage.clone())))
}

/// Tells the user if the video at `path` has video tracks that were not read.
pub fn report_unread_tracks(path: &Path, facts: Option<&VideoFacts>) {
    if let Some(&VideoFacts { video_track, video_track_count: count @ 2.., .. }) = facts {
        let path = path.display();
        tell(format_args!(
            "{path} has {count} video tracks; only track {video_track} was read. --video-track chooses another."
        ));
    }
}

pub struct Extraction {
    extractor: Arc<Extractor>,
    remote: Remote,
}

impl Extraction {
    pub fn new(codebook: &Codebook, files: usize, remote: Remote) -> Result<Self> {
        Ok(Self { extractor: Extractor::new(decoders::for_files(files)?.into(), codebook)?.into(), remote })
    }

    /// `video_track` is counted from 1.
    pub fn with_video_track(self, video_track: Option<u32>) -> Self {
        Self { extractor: Arc::unwrap_or_clone(self.extractor).with_video_track(video_track).into(), ..self }
    }

    pub fn fingerprint(&self) -> &str {
        &self.extractor.fingerprint
    }

    /// The header, if the file is a signature.
    pub async fn signature_header(&self, path: &Path) -> Result<Option<SignatureHeader>> {
        let (path, fingerprint) = (path.to_owned(), self.fingerprint().to_owned());
        let read = move || signature_file::is_one(&path).then(|| SignatureFile::open(&path, &fingerprint)).transpose();
        Ok(tokio::task::spawn_blocking(read).await??.map(|file| file.header))
    }

    /// Of the video itself, also where a signature file stands for it.
    pub async fn content_hash(&self, path: &Path) -> Result<bytes::Bytes> {
        let file = OnDisk::of(path, &self.remote).await?;
        match self.signature_header(file.path()).await? {
            Some(header) => Ok(header.facts.unwrap_or_default().content_hash),
            None => Ok(hash_file(file.path()).await.map_err(ExtractError::from)?),
        }
    }

    /// The whole signature, in memory.
    pub async fn signature(&self, input: Input, progress: Progress) -> Result<(VideoFacts, Vec<ArchivePiece>)> {
        let file = OnDisk::of(&input.path, &self.remote).await?;
        let extract =
            move |extractor: &Extractor, sender: &mut Sender<AddRequest>| extractor.archive(file.path(), sender);
        let piece = |request: AddRequest| {
            if let Some(add_request::Part::Piece(piece)) = request.part { Some(piece) } else { None }
        };
        self.stream(progress, extract, async |parts| Ok(Response::new(parts.filter_map(piece).collect().await))).await
    }

    pub async fn add(
        &self,
        mut client: CoordinatorClient,
        start: add_request::Start,
        input: Input,
        progress: Progress,
    ) -> Result<Video> {
        use add_request::Part;
        let file = OnDisk::of(&input.path, &self.remote).await?;
        let extract = move |extractor: &Extractor, sender: &mut Sender<AddRequest>| {
            sender.send(Part::Start(start).into())?;
            let mut facts = extractor.archive(file.path(), sender)?;
            if let OnDisk::Download(_, modified_unix_ns) = &file {
                facts.modified_unix_ns = *modified_unix_ns;
            }
            sender.send(Part::Commit(facts).into())
        };
        Ok(self.stream(progress, extract, |parts| client.add(parts)).await?.1)
    }

    pub async fn find(
        &self,
        mut client: CoordinatorClient,
        input: Input,
        options: SearchOptions,
        progress: Progress,
    ) -> Result<FindResponse> {
        use find_request::{Part, Start};
        let file = OnDisk::of(&input.path, &self.remote).await?;
        let start = Part::Start(Start { fingerprint: self.extractor.fingerprint.clone(), options: Some(options) });
        let extract = move |extractor: &Extractor, sender: &mut Sender<FindRequest>| {
            sender.send(FindRequest { part: Some(start) })?;
            let facts = extractor.query(file.path(), sender)?;
            if facts.duration_ms == 0 && !input.is_named {
                return Err(ExtractError::StillPicture);
            }
            sender.send(Part::End(facts).into())
        };
        Ok(self.stream(progress, extract, |parts| client.find(parts)).await?.1)
    }

    /// Runs the extraction and the call side by side. When one fails, the other stops, and the first cause is returned.
    async fn stream<Request: Send + 'static, Made: Send + 'static, Answer, F>(
        &self,
        progress: Progress,
        extract: impl FnOnce(&Extractor, &mut Sender<Request>) -> Result<Made, ExtractError> + Send + 'static,
        call: impl FnOnce(ReceiverStream<Request>) -> F,
    ) -> Result<(Made, Answer)>
    where
        F: Future<Output = Result<Response<Answer>, Status>>,
    {
        let (channel, parts) = mpsc::channel(2);
        let extractor = self.extractor.clone();
        let extracting = tokio::task::spawn_blocking(move || extract(&extractor, &mut Sender { channel, progress }));
        let answer = call(parts.into()).await;
        match (extracting.await?, answer) {
            (Ok(made), Ok(answer)) => Ok((made, answer.into_inner())),
            (Ok(_) | Err(ExtractError::Cancelled), Err(status)) => Err(status.into()),
            (Err(error), _) => Err(error.into()),
        }
    }
}

struct Sender<Request> {
    channel: mpsc::Sender<Request>,
    progress: Progress,
}

impl<Request> Sender<Request> {
    fn send(&self, request: Request) -> Result<(), ExtractError> {
        self.channel.blocking_send(request).map_err(|_| ExtractError::Cancelled)
    }
}

impl Sink<ArchivePiece> for Sender<AddRequest> {
    fn piece(&mut self, piece: ArchivePiece) -> Result<(), ExtractError> {
        self.send(add_request::Part::Piece(piece).into())
    }

    fn progress(&mut self, bytes: u64) {
        self.progress.reach(bytes);
    }
}

impl Sink<find_request::Part> for Sender<FindRequest> {
    fn piece(&mut self, part: find_request::Part) -> Result<(), ExtractError> {
        self.send(part.into())
    }

    fn progress(&mut self, bytes: u64) {
        self.progress.reach(bytes);
    }
}
