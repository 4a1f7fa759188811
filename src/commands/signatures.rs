//! `extract` and `export`, which write signature files.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use reeltrace_extractor_worker::signature_file::{self, EXTENSION};
use reeltrace_extractor_worker::{WorkerNode, built_in_codebook};
use reeltrace_proto::add_request::Part;
use reeltrace_proto::*;
use reeltrace_signature::Recipe;

use crate::batch::{self, Done};
use crate::extraction::{Extraction, damage_of, report_unread_tracks};
use crate::ids::file_name;
use crate::index::{Index, Intent};
use crate::inputs::{self, Input};
use crate::output::{counted, save, tell};
use crate::{Outcome, args, vocabulary};

/// Longer names would not fit a file system's limit of 255 bytes.
const LONGEST_NAME: usize = 200;

struct Shelf<'a> {
    to: &'a args::SignatureOutput,
    is_one_file: bool,
    taken: RefCell<HashSet<PathBuf>>,
}

impl<'a> Shelf<'a> {
    fn new(to: &'a args::SignatureOutput, count: usize) -> Result<Self> {
        let is_one_file = to.output.extension().is_some_and(|it| it == EXTENSION) && !to.output.is_dir();
        ensure!(count > 0, "there are no such videos");
        ensure!(!is_one_file || count == 1, "a signature file holds one video; for several, give a folder as --output");
        if !is_one_file {
            std::fs::create_dir_all(&to.output)
                .with_context(|| format!("cannot make the folder {}", to.output.display()))?;
        }
        Ok(Self { to, is_one_file, taken: RefCell::default() })
    }

    /// Of the id, only the last part goes into the file.
    async fn put(&self, id: &str, mut header: SignatureHeader, mut pieces: Vec<ArchivePiece>) -> Result<()> {
        let name = file_name(id).rsplit('/').next().unwrap_or_default();
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        let path = if self.is_one_file { self.to.output.clone() } else { self.place_for(id, name, &header).await };
        ensure!(
            !path.exists() || signature_file::is_one(&path),
            "{} exists and is not a signature file",
            path.display()
        );
        if header.title.is_empty() {
            header.title = name.to_owned();
        }
        header.facts.get_or_insert_default().modified_unix_ns = 0;
        pieces.iter_mut().filter(|_| !self.to.thumbnails).for_each(|piece| piece.thumbnail_chunks.clear());
        let mut bytes = Vec::new();
        signature_file::write(&mut bytes, &header, &pieces).await?;
        save(&path, &bytes)
    }

    /// Videos of one name, of this run or an earlier one, each keep their file.
    async fn place_for(&self, id: &str, name: &str, header: &SignatureHeader) -> PathBuf {
        let path = self.to.output.join(format!("{name}.{EXTENSION}"));
        let hash = |header: &SignatureHeader| {
            header.facts.as_ref().map(|facts| (facts.content_hash.clone(), facts.video_track))
        };
        // Opening a pipe would wait for a writer.
        let is_of_another =
            path.is_file() && signature_file::header_of(&path).await.is_ok_and(|other| hash(&other) != hash(header));
        if !is_of_another && self.taken.borrow_mut().insert(path.clone()) {
            return path;
        }
        let own = path.with_extension(format!("{}.{EXTENSION}", &blake3::hash(id.as_bytes()).to_hex()[..12]));
        if is_of_another && !own.exists() {
            tell(format_args!(
                "{} is of another video, version or track, and stays. {id} goes to {}.",
                path.display(),
                own.display()
            ));
        }
        own
    }

    fn tell(&self, count: usize) {
        let kind = if self.to.thumbnails { "with" } else { "without" };
        tell(format_args!(
            "Wrote {} {kind} thumbnails to {}.",
            counted(count, "signature", "signatures"),
            self.to.output.display()
        ));
    }
}

pub async fn extract(args: args::Extract) -> Result<Outcome> {
    let (recipe, mut codebook) = (args.recipe, Codebook { recipe: args.recipe.to_string(), ..built_in_codebook() });
    match &args.vocabulary {
        Some(path) => codebook.vocabulary = vocabulary::read(path, recipe)?,
        None => {
            ensure!(recipe == Recipe::Default, "{recipe} has no built-in vocabulary; give the index's as --vocabulary")
        }
    }
    let remote = args.s3.remote();
    let mut inputs = inputs::collect_here(&args.paths, &remote).await?;
    inputs.retain(|input| input.is_named || Path::new(&input.id).extension().is_none_or(|it| it != EXTENSION));
    let shelf = Shelf::new(&args.to, inputs.len())?;
    let extraction = Extraction::new(&codebook, inputs.len(), remote)?.with_video_track(args.video_track);
    let job = async |input: Input, progress| {
        let (facts, pieces) = extraction.signature(input.clone(), progress).await?;
        let (problem, fingerprint) = (damage_of(&facts), extraction.fingerprint().to_owned());
        let header = SignatureHeader { fingerprint, title: String::new(), facts: Some(facts.clone()) };
        shelf.put(&input.id, header, pieces).await?;
        Ok(Done { result: facts, problem })
    };
    let mut count = 0;
    let note = |input: &Input, facts: VideoFacts| {
        report_unread_tracks(&input.path, Some(&facts));
        count += 1;
        Ok(())
    };
    let failed = batch::run("Extracting", inputs, WorkerNode::slots(), job, note).await?;
    shelf.tell(count);
    Ok(Outcome::Done.unless_failed(failed))
}

pub async fn export(args: args::Export) -> Result<Outcome> {
    let (index, filter) = (Index::open(&args.common, Intent::Read).await?, args.selection.filter());
    let (mut videos, unknown) = index.known(&args.ids).await?;
    if args.ids.is_empty() {
        videos = index.videos(ListRequest { filter: Some(filter.clone()), ..Default::default() }).await?;
    }
    videos.retain(|video| filter.admits(video));
    let shelf = Shelf::new(&args.to, videos.len())?;
    let bar = indicatif::ProgressBar::new(videos.len() as u64);
    for Video { id, .. } in bar.wrap_iter(videos.iter()) {
        let read = async |mut client: CoordinatorClient| {
            Ok(client.export(VideoIds { ids: vec![id.clone()] }).await?.into_inner().try_collect::<Vec<_>>().await?)
        };
        let (mut header, mut pieces) = (SignatureHeader::default(), Vec::new());
        for part in index.call(read).await?.into_iter().filter_map(|request| request.part) {
            match part {
                Part::Start(start) => {
                    (header.fingerprint, header.title) = (start.fingerprint, start.notes.unwrap_or_default().title)
                }
                Part::Piece(piece) => pieces.push(piece),
                Part::Commit(facts) => header.facts = Some(facts),
            }
        }
        ensure!(header.facts.is_some(), "{id} was forgotten meanwhile");
        shelf.put(id, header, pieces).await?;
    }
    bar.finish_and_clear();
    shelf.tell(videos.len());
    Ok(Outcome::Done.unless_failed(unknown))
}
