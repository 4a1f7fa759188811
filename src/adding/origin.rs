//! Where a file is, and whether one that is missing was deleted or is on a disk that is away.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use reeltrace_proto::{Origin, Video};

use crate::ids::id_of;
use crate::inputs::Input;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// Or it cannot be told.
    There,
    Deleted,
    /// Its disk is there, but its folder is empty, as a place for mounting another is.
    Doubtful,
    /// It was on another disk or another machine.
    Away,
}

pub fn origin_of(input: &Input, id: &str) -> Origin {
    let real = input.path.canonicalize().ok().filter(|_| input.url().is_none());
    let inode = real.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |it| it.ino());
    let path = if input.id == id { String::new() } else { input.id.clone() };
    Origin { path, volume: real.and_then(|path| volume_of(&path)).unwrap_or_default(), inode }
}

/// Device numbers change from one mount to the next, so a disk is known by where it is mounted. Another may be
/// mounted in the same place, which its id or the birth of its top folder shows.
fn volume_of(path: &Path) -> Option<String> {
    let (path, device) = (path.canonicalize().ok()?, path.metadata().ok()?.dev());
    let root = path.ancestors().take_while(|folder| folder.metadata().is_ok_and(|it| it.dev() == device)).last()?;
    let born =
        root.metadata().ok()?.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let (host, disk) = (rustix::system::uname(), rustix::fs::statvfs(root).ok()?.f_fsid);
    Some(format!("{}:{}:{disk:x}:{}", host.nodename().to_string_lossy(), id_of(root), born.as_nanos()))
}

/// A broken link is not missing, and neither is a file that cannot be looked at.
pub fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// The device and inode, which a file shares with its links.
pub fn identity(path: &Path) -> std::io::Result<(u64, u64)> {
    path.metadata().map(|it| (it.dev(), it.ino()))
}

pub fn fate_of(video: &Video) -> Fate {
    let Some(path) = &video.file().filter(|path| is_missing(path)) else { return Fate::There };
    let folder = path.ancestors().find(|folder| !is_missing(folder)).unwrap_or(path);
    if volume_of(folder).is_none_or(|volume| video.notes().origin.as_ref().is_none_or(|origin| origin.volume != volume))
    {
        return Fate::Away;
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) { Fate::Deleted } else { Fate::Doubtful }
}

/// Whether two videos were added from one file, through a link.
pub fn is_same_file(a: &Video, b: &Video) -> bool {
    let key = |video: &Video| {
        video.notes().origin.as_ref().filter(|it| it.inode != 0).map(|it| (it.volume.clone(), it.inode))
    };
    let now = |video: &Video| identity(&video.file()?).ok();
    a.content_hash() == b.content_hash()
        && match (now(a), now(b)) {
            (Some(a), Some(b)) => a == b,
            _ => key(a).is_some() && key(a) == key(b),
        }
}
