//! The one check of whether a file can be discarded in favour of another. The plan and `--apply` both call it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reeltrace_extractor_worker::decode::Decoders;
use reeltrace_extractor_worker::decode::inspection::{Comparison, InspectedFile, Inventory, compare_files};
use reeltrace_extractor_worker::{Extractor, package, signature_file};
use reeltrace_proto::Video;
use tokio::task::spawn_blocking;

use super::cache::ComparisonCache;
use super::companions::CompanionIndex;
use crate::extraction::hash_file;
use crate::output::describe;
use crate::{decoders, ids};

/// Size in bytes, and modification time in nanoseconds.
type FileStamp = (u64, i64);

/// A path, and the content that it is expected to have.
#[derive(Clone)]
pub struct ExpectedFile {
    pub path: PathBuf,
    /// In hexadecimal.
    pub content_hash: String,
    /// A stamp with which the file is known to have `content_hash`.
    pub indexed_stamp: Option<FileStamp>,
}

impl From<&Video> for ExpectedFile {
    fn from(video: &Video) -> Self {
        let facts = video.facts.clone().unwrap_or_default();
        Self {
            path: video.file().unwrap_or_else(|| video.path().into()),
            content_hash: format!("{:x}", facts.content_hash),
            indexed_stamp: Some((facts.file_bytes, facts.modified_unix_ns)),
        }
    }
}

/// Hashes each file once and compares each pair of contents once.
pub struct ReplacementChecker {
    decoders: Arc<Decoders>,
    ignore_sound: bool,
    persistent_cache: Option<ComparisonCache>,
    content_hashes: RefCell<HashMap<(PathBuf, FileStamp), String>>,
    /// By content hash.
    inventories: RefCell<HashMap<String, Arc<Inventory>>>,
    /// By the two content hashes, in ascending order.
    comparisons: RefCell<HashMap<[String; 2], Comparison>>,
    companions: RefCell<CompanionIndex>,
}

impl ReplacementChecker {
    pub fn new(ignore_sound: bool, persistent_cache: Option<ComparisonCache>) -> Result<Self> {
        Ok(Self {
            decoders: decoders::for_files(2)?.into(),
            ignore_sound,
            persistent_cache,
            content_hashes: RefCell::default(),
            inventories: RefCell::default(),
            comparisons: RefCell::default(),
            companions: RefCell::default(),
        })
    }

    /// Fails with the reason unless `reference` shows and holds everything that `candidate` does, at least as well.
    pub async fn check_replacement(&self, candidate: &ExpectedFile, reference: &ExpectedFile) -> Result<()> {
        self.verify_content(candidate).await?;
        self.verify_content(reference).await.context("the file to keep")?;
        if candidate.content_hash != reference.content_hash {
            let is_swapped = candidate.content_hash > reference.content_hash;
            let files = if is_swapped { [reference, candidate] } else { [candidate, reference] };
            if let Some(objection) = self.get_comparison(files).await.objections[usize::from(is_swapped)].take() {
                bail!(objection);
            }
        }
        match self
            .companions
            .borrow_mut()
            .find_orphan(&candidate.path, &reference.path)
            .context("its directory cannot be listed")?
        {
            Some(path) => bail!("it belongs with {}", path.file_name().unwrap_or_default().display()),
            None => Ok(()),
        }
    }

    /// The result of an earlier comparison of these videos' files, in this order.
    pub fn find_comparison(&self, videos: [&Video; 2]) -> Option<Comparison> {
        let mut key = videos.map(|video| ExpectedFile::from(video).content_hash);
        let is_swapped = !key.is_sorted();
        key.sort();
        let mut comparison = self.comparisons.borrow().get(&key)?.clone();
        if is_swapped {
            comparison.objections.reverse();
        }
        Some(comparison)
    }

    /// Fails unless the path is a self-contained video file with the expected content.
    pub async fn verify_content(&self, file: &ExpectedFile) -> Result<()> {
        ensure!(ids::url(&file.path).is_none(), "only files on this machine can be compared or moved to the trash");
        ensure!(!package::is_manifest(&file.path), "it is a playlist, whose segments are separate files");
        let stamp = Extractor::file_stamp(&file.path).context("it cannot be read")?;
        ensure!(file.path.is_file() && !signature_file::is_one(&file.path), "it is not a video file");
        if file.indexed_stamp == Some(stamp) {
            return Ok(());
        }
        let key = (file.path.clone(), stamp);
        if !self.content_hashes.borrow().contains_key(&key) {
            let content_hash = hash_file(&file.path).await.context("it cannot be read")?;
            self.content_hashes.borrow_mut().insert(key.clone(), format!("{content_hash:x}"));
        }
        let origin = if file.indexed_stamp.is_some() { "it was added" } else { "the plan was made" };
        ensure!(self.content_hashes.borrow()[&key] == file.content_hash, "it has changed since {origin}");
        Ok(())
    }

    async fn get_comparison(&self, files: [&ExpectedFile; 2]) -> Comparison {
        let key = files.map(|file| file.content_hash.clone());
        if let Some(comparison) = self.comparisons.borrow().get(&key) {
            return comparison.clone();
        }
        let comparison = self.load_or_compare(files, &key).await.unwrap_or_else(|error| {
            let objection = Some(format!("the files cannot be compared: {}", describe(&error)));
            Comparison { objections: [objection.clone(), objection], has_same_pictures: false }
        });
        self.comparisons.borrow_mut().insert(key, comparison.clone());
        comparison
    }

    async fn load_or_compare(&self, files: [&ExpectedFile; 2], key: &[String; 2]) -> Result<Comparison> {
        let cache = self.persistent_cache.as_ref();
        if let Some(comparison) = cache.and_then(|cache| cache.load(key, self.ignore_sound)) {
            return Ok(comparison);
        }
        let inventories = [self.get_inventory(files[0]).await?, self.get_inventory(files[1]).await?];
        let (decoders, paths, ignore_sound) =
            (self.decoders.clone(), files.map(|file| file.path.clone()), self.ignore_sound);
        let compare = move || {
            let files = [0, 1].map(|index| InspectedFile { path: &paths[index], inventory: &inventories[index] });
            compare_files(&decoders, files, ignore_sound)
        };
        let comparison = spawn_blocking(compare).await??;
        cache.map_or(Ok(()), |cache| cache.store(key, self.ignore_sound, &comparison))?;
        Ok(comparison)
    }

    async fn get_inventory(&self, file: &ExpectedFile) -> Result<Arc<Inventory>> {
        if let Some(inventory) = self.inventories.borrow().get(&file.content_hash) {
            return Ok(inventory.clone());
        }
        let (decoders, path) = (self.decoders.clone(), file.path.clone());
        let inventory = spawn_blocking(move || decoders.read_inventory(&path)).await?;
        let inventory = Arc::new(inventory.map_err(|error| anyhow!("{}: {error}", file.path.display()))?);
        self.inventories.borrow_mut().insert(file.content_hash.clone(), inventory.clone());
        Ok(inventory)
    }
}
