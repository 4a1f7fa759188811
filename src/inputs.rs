//! From the paths that the user names to the files to work on.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::TryStreamExt;
use reeltrace_extractor_worker::{ExtractError, Extractor, package};
use reeltrace_proto::Object;
use reeltrace_proto::files::escaped;
use reeltrace_remote::{Remote, RemoteError};
use walkdir::{DirEntry, WalkDir};

use crate::ids::{id_of, url};
use crate::output::{counted, tell};

/// Contents decide what a video is. A name only decides whether it is an error when a file in a folder is not one.
const VIDEO_EXTENSIONS: [&str; 20] = [
    "3gp", "asf", "avi", "dv", "flv", "m2ts", "m2v", "m4s", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "mxf",
    "ogv", "vob", "webm", "wmv",
];

/// Where storage boxes and Windows keep previews, deleted files and old versions, all of which would be copies.
const SYSTEM_FOLDERS: [&str; 10] = [
    "@eaDir",
    "#recycle",
    "#snapshot",
    "@Recycle",
    "@Recently-Snapshot",
    "@Transcode",
    "$RECYCLE.BIN",
    "RECYCLER",
    "System Volume Information",
    "lost+found",
];

#[derive(Clone)]
pub struct Input {
    /// Or a URL.
    pub path: PathBuf,
    /// The path in its one form, which is the video's id unless the user gives another.
    pub id: String,
    /// Whether the user named this file, rather than a folder that it is in.
    pub is_named: bool,
    /// Its size and time of change, or why it cannot be used.
    pub stamp: Result<(u64, i64), ExtractError>,
}

impl Input {
    fn new(path: PathBuf, id: String, is_named: bool) -> Self {
        let stamp = Extractor::file_stamp(&path).map_err(|error| match path.to_str() {
            Some(text) if text.contains("://") => {
                ExtractError::Unreadable("this kind of address is not supported here".into())
            }
            _ => error.into(),
        });
        Self { id, path, is_named, stamp }
    }

    pub fn url(&self) -> Option<&str> {
        url(&self.path)
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.as_ref().map_or(0, |stamp| stamp.0)
    }

    /// Whether this is just one of the other things that people keep beside their videos.
    pub fn is_bystander(&self, error: &ExtractError) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        let is_other = matches!(error, ExtractError::NotVideo(_) | ExtractError::StillPicture | ExtractError::Empty);
        is_other && !self.is_named && !VIDEO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }
}

/// Whether it was found here or by a worker.
pub fn fault_of_input(error: &anyhow::Error) -> Option<ExtractError> {
    error.downcast_ref().cloned().or_else(|| ExtractError::of(error.downcast_ref()?))
}

/// The named file, or all files in the named folder in a fixed order. Hidden entries and system folders are left out.
fn collect_files(path: &Path) -> Vec<Input> {
    if !path.is_dir() {
        return vec![Input::new(path.to_owned(), id_of(path), true)];
    }
    let (mut inputs, mut hidden) = (Vec::new(), 0);
    let walk = WalkDir::new(path).follow_links(true).sort_by(|a, b| a.file_name().cmp(b.file_name())).into_iter();
    let is_wanted = |entry: &DirEntry| {
        let is_left_out = entry.depth() > 0 && is_hidden(entry.file_name().as_bytes());
        hidden += usize::from(is_left_out);
        !is_left_out
    };
    // Resolving a folder takes a call to the system for each of its parts, so it is done once for all its files.
    let mut folder = (PathBuf::new(), String::new());
    for entry in walk.filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => {
                if let Some(parent) = entry.path().parent().filter(|&parent| parent != folder.0) {
                    let mut id = id_of(entry.path());
                    id.truncate(id.rfind('/').map_or(0, |slash| slash + 1));
                    folder = (parent.to_owned(), id);
                }
                let id = folder.1.clone() + &escaped(entry.file_name());
                inputs.push(Input::new(entry.into_path(), id, false));
            }
            Err(error) => {
                // The only other kind of error is a link back to a folder that is being read already.
                let Some(cause) = error.io_error() else { continue };
                // A folder is opened, and a link followed, before its name is looked at.
                if error.depth() > 0
                    && error.path().and_then(Path::file_name).is_some_and(|it| is_hidden(it.as_bytes()))
                {
                    continue;
                }
                let stamp = Err(ExtractError::Unreadable(cause.to_string()));
                let path = error.path().unwrap_or(path).to_owned();
                inputs.push(Input { id: id_of(&path), path, is_named: false, stamp });
            }
        }
    }
    tell_of_hidden(hidden);
    inputs
}

fn is_hidden(name: &[u8]) -> bool {
    name.starts_with(b".") || SYSTEM_FOLDERS.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
}

fn tell_of_hidden(count: usize) {
    if count > 0 {
        tell(format_args!(
            "Passed over {}.",
            counted(count, "hidden or system file or folder", "hidden or system files and folders")
        ));
    }
}

/// The files of all paths, each once. `list` turns an address into objects.
pub async fn collect(paths: &[PathBuf], list: impl AsyncFn(&str) -> Result<Vec<Object>>) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        let Some(address) = url(path) else {
            inputs.extend(collect_files(path));
            continue;
        };
        let input =
            |url: String, stamp| Input { id: id_of(url.as_ref()), is_named: url == address, path: url.into(), stamp };
        let mut objects = match list(address).await {
            Ok(objects) if objects.is_empty() => Err(RemoteError::NotFound.into()),
            Ok(objects) => Ok(objects),
            Err(error) => Err(fault_of_input(&error).ok_or(error)?),
        };
        match &mut objects {
            Ok(objects) => {
                let below = |url: &str| url.get(address.trim_end_matches('/').len()..).unwrap_or_default().to_owned();
                let hidden = objects
                    .extract_if(.., |it| below(&it.url).split('/').skip(1).any(|name| is_hidden(name.as_bytes())));
                tell_of_hidden(hidden.count());
                objects.sort_by(|a, b| a.url.cmp(&b.url));
                for Object { url, bytes, modified_unix_ns } in objects.drain(..) {
                    // It may be a folder's marker, which cannot be fetched.
                    let is_empty = bytes == 0 && url != address;
                    inputs.push(input(
                        url,
                        if is_empty { Err(ExtractError::Empty) } else { Ok((bytes, modified_unix_ns)) },
                    ));
                }
            }
            Err(cause) => inputs.push(input(address.to_owned(), Err(cause.clone()))),
        }
    }
    Ok(merge_packages(each_once(inputs)))
}

pub async fn collect_here(paths: &[PathBuf], remote: &Remote) -> Result<Vec<Input>> {
    collect(paths, async |url| list_here(remote, url).await).await
}

/// What this machine sees at an address.
pub async fn list_here(remote: &Remote, address: &str) -> Result<Vec<Object>> {
    Ok(async { remote.list(address).await?.try_collect().await }.await.map_err(ExtractError::from)?)
}

fn each_once(mut inputs: Vec<Input>) -> Vec<Input> {
    let mut seen = HashSet::new();
    let named: HashSet<String> = inputs.iter().filter(|input| input.is_named).map(|input| input.id.clone()).collect();
    inputs.retain(|input| input.is_named == named.contains(&input.id) && seen.insert(input.id.clone()));
    inputs
}

/// Makes each HLS or DASH package one input, its top-level manifest, by removing the playlists and segments that it
/// lists. Of two manifests for the same segments, the one that lists more files stays.
fn merge_packages(mut inputs: Vec<Input>) -> Vec<Input> {
    let is_local_manifest = |input: &&Input| input.url().is_none() && package::is_manifest(&input.path);
    let manifests = inputs.iter().filter(is_local_manifest);
    let mut packages = Vec::from_iter(manifests.map(|input| (&input.id, package::list_files(&input.path))));
    packages.sort_by_key(|(_, files)| Reverse(files.len()));
    let mut member_ids = HashSet::new();
    for (manifest_id, files) in packages {
        if member_ids.contains(manifest_id) {
            continue;
        }
        let segments = || files.iter().filter(|file| !package::is_manifest(file));
        if segments().next().is_some() && segments().all(|file| member_ids.contains(&id_of(file))) {
            member_ids.insert(manifest_id.clone());
        }
        member_ids.extend(files[1..].iter().map(|file| id_of(file)));
    }
    let named_count =
        inputs.extract_if(.., |input| member_ids.contains(&input.id)).filter(|input| input.is_named).count();
    if named_count > 0 {
        let files = counted(named_count, "named file is", "named files are");
        tell(format_args!("{files} part of an HLS or DASH package, which is read as one video."));
    }
    // The directory of one package names that video, as `--id` and `--title` require.
    if let [input] = &mut inputs[..] {
        input.is_named |= !member_ids.is_empty();
    }
    inputs
}
