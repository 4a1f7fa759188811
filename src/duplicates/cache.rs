//! What earlier runs found, so that a run resumes and compares only what is new.
//!
//! Of any two videos, the one that was searched with later found the other. So a video is searched with once for as
//! long as it stays the same, and what it found in a video that has changed since is dropped. Nothing in the cache
//! names a video: ids are stored as hashes, because the cache outlives a video that is deleted from the index.

use std::collections::HashMap;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prost::Message;
use reeltrace_extractor_worker::decode::inspection::Comparison;
use reeltrace_proto::{FindResponse, Finding, Notes, Video};

use crate::output::{Draft, FOR_OWNER};

const CHECKSUM_BYTES: usize = 8;

#[derive(Message)]
struct Record {
    #[prost(fixed64, tag = "1")]
    key: u64,
    #[prost(message, repeated, tag = "2")]
    findings: Vec<Finding>,
    /// For each finding, its video's.
    #[prost(fixed64, repeated, tag = "3")]
    keys: Vec<u64>,
}

pub struct Cache {
    file: Option<File>,
    /// For each id: its digest, and its key.
    current: HashMap<String, (u64, u64)>,
    ids_by_key: HashMap<u64, String>,
    records: HashMap<u64, Record>,
}

fn get_cache_directory() -> Option<PathBuf> {
    Some(directories::BaseDirs::new()?.cache_dir().join("reeltrace"))
}

fn write_private_file(path: &Path, bytes: &[u8]) -> Result<File> {
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        Draft::new(path, FOR_OWNER)?.finish(bytes)
    };
    write().with_context(|| format!("cannot write {}; XDG_CACHE_HOME chooses another directory", path.display()))
}

/// Comparisons of files, one cache file for each pair of contents.
pub struct ComparisonCache {
    directory: PathBuf,
}

impl ComparisonCache {
    /// Returns `None` if the user has no cache directory.
    pub fn open() -> Option<Self> {
        Some(Self { directory: get_cache_directory()?.join("comparisons") })
    }

    fn get_path(&self, content_hashes: &[String; 2], ignore_sound: bool) -> PathBuf {
        let key = format!("{} {content_hashes:?} {ignore_sound}", env!("CARGO_PKG_VERSION"));
        self.directory.join(blake3::hash(key.as_bytes()).to_string())
    }

    pub fn load(&self, content_hashes: &[String; 2], ignore_sound: bool) -> Option<Comparison> {
        let bytes = std::fs::read(self.get_path(content_hashes, ignore_sound)).ok()?;
        let (objections, has_same_pictures) = serde_json::from_slice(&bytes).ok()?;
        Some(Comparison { objections, has_same_pictures })
    }

    pub fn store(&self, content_hashes: &[String; 2], ignore_sound: bool, comparison: &Comparison) -> Result<()> {
        let bytes = serde_json::to_vec(&(&comparison.objections, comparison.has_same_pictures))?;
        write_private_file(&self.get_path(content_hashes, ignore_sound), &bytes).map(drop)
    }
}

/// Of all that an answer depends on.
fn key_of(video: &Video) -> u64 {
    let notes = Notes {
        unmatched: video.notes().unmatched.clone(),
        reviews: video.notes().reviews.clone(),
        ..Default::default()
    };
    let essence = Video { id: video.id.clone(), digest: video.digest, notes: Some(notes), ..Default::default() };
    u64::from_le_bytes(checksum(&[env!("CARGO_PKG_VERSION").as_bytes(), &essence.encode_to_vec()].concat()))
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash is longer")
}

fn sealed(record: &Record) -> Vec<u8> {
    let remove_ids = |finding: &Finding| Finding {
        video_id: String::new(),
        runner_up_id: String::new(),
        curve: None,
        rival_curve: None,
        ..finding.clone()
    };
    let findings = record.findings.iter().map(remove_ids).collect();
    let bytes = Record { key: record.key, findings, keys: record.keys.clone() }.encode_length_delimited_to_vec();
    [&bytes[..], &checksum(&bytes)].concat()
}

/// Up to the first that an interruption cut off.
fn unsealed(mut bytes: &[u8]) -> impl Iterator<Item = Record> {
    std::iter::from_fn(move || {
        let start = bytes;
        let record = Record::decode_length_delimited(&mut bytes).ok()?;
        let expected = checksum(&start[..start.len() - bytes.len()]);
        (bytes.split_off(..CHECKSUM_BYTES)? == expected).then_some(record)
    })
}

impl Cache {
    /// Without a location, nothing is kept.
    pub fn open(location: Option<&String>, videos: &[Video]) -> Result<Self> {
        let current: HashMap<_, _> =
            videos.iter().map(|video| (video.id.clone(), (video.digest, key_of(video)))).collect();
        let ids_by_key = current.iter().map(|(id, (_, key))| (*key, id.clone())).collect();
        let Some((location, directory)) = location.zip(get_cache_directory()) else {
            return Ok(Self { file: None, current, ids_by_key, records: HashMap::new() });
        };
        let location = std::fs::canonicalize(location).map_or(location.clone(), |path| path.display().to_string());
        let path = directory.join(format!("duplicates-{}", &blake3::hash(location.as_bytes()).to_hex()[..16]));
        let mut known: HashMap<u64, Record> =
            unsealed(&std::fs::read(&path).unwrap_or_default()).map(|it| (it.key, it)).collect();
        let records: HashMap<u64, Record> = current.values().filter_map(|(_, key)| known.remove_entry(key)).collect();
        let file = write_private_file(&path, &records.values().flat_map(sealed).collect::<Vec<u8>>())?;
        Ok(Self { file: Some(file), current, ids_by_key, records })
    }

    pub fn has(&self, video: &Video) -> bool {
        self.records.contains_key(&key_of(video))
    }

    pub fn put(&mut self, video: &Video, answer: FindResponse) -> Result<()> {
        let key = |finding: &Finding| {
            self.current
                .get(&finding.video_id)
                .filter(|it| it.0 == answer.video_of(finding).digest)
                .map_or(0, |it| it.1)
        };
        let record =
            Record { key: key_of(video), keys: answer.findings.iter().map(key).collect(), findings: answer.findings };
        self.file.iter().try_for_each(|mut file| file.write_all(&sealed(&record))).context("cannot write the cache")?;
        self.records.insert(record.key, record);
        Ok(())
    }

    pub fn take(&mut self, video: &Video) -> Vec<Finding> {
        let Record { findings, keys, .. } = self.records.remove(&key_of(video)).unwrap_or_default();
        let restore_id = |(finding, key)| Some(Finding { video_id: self.ids_by_key.get(&key)?.clone(), ..finding });
        findings.into_iter().zip(keys).filter_map(restore_id).collect()
    }
}
