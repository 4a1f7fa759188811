//! Files that belong to a video by their name, such as the photo of a Live Photo or a subtitle file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A photo pairs with one particular video file.
const PHOTO_EXTENSIONS: [&str; 5] = ["heic", "heif", "jpg", "jpeg", "dng"];
/// A sidecar serves any video of the same stem.
const SIDECAR_EXTENSIONS: [&str; 18] = [
    "aae", "ass", "edl", "gpx", "idx", "json", "lrv", "nfo", "scc", "srt", "ssa", "sub", "sup", "thm", "vtt", "wav",
    "xml", "xmp",
];

/// Lists each directory once.
#[derive(Default)]
pub struct CompanionIndex {
    /// For each directory, the lower-case names of its photos and sidecars in sorted order, each with its path.
    directories: HashMap<PathBuf, Vec<(Vec<u8>, PathBuf)>>,
}

impl CompanionIndex {
    /// Returns a companion of `candidate` that would be left without its video if `reference` replaced it.
    pub fn find_orphan(&mut self, candidate: &Path, reference: &Path) -> io::Result<Option<&Path>> {
        let directory = candidate.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        if !self.directories.contains_key(directory) {
            self.directories.insert(directory.to_owned(), list_companions(directory)?);
        }
        let companions = &self.directories[directory];
        let prefix = [&to_lower_case(candidate.file_stem()), &b"."[..]].concat();
        let has_same_stem = candidate.with_extension("") == reference.with_extension("");
        let start = companions.partition_point(|(name, _)| *name < prefix);
        let mut paths =
            companions[start..].iter().take_while(|(name, _)| name.starts_with(&prefix)).map(|(_, path)| &**path);
        Ok(paths.find(|path| {
            path.file_name() != candidate.file_name() && (!has_same_stem || has_extension(path, &PHOTO_EXTENSIONS))
        }))
    }
}

fn list_companions(directory: &Path) -> io::Result<Vec<(Vec<u8>, PathBuf)>> {
    let mut companions = Vec::new();
    for entry in directory.read_dir()? {
        let path = entry?.path();
        if has_extension(&path, &PHOTO_EXTENSIONS) || has_extension(&path, &SIDECAR_EXTENSIONS) {
            companions.push((to_lower_case(path.file_name()), path));
        }
    }
    companions.sort();
    Ok(companions)
}

fn to_lower_case(name: Option<&OsStr>) -> Vec<u8> {
    name.unwrap_or_default().as_bytes().to_ascii_lowercase()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| extensions.iter().any(|expected| actual.eq_ignore_ascii_case(expected)))
}
