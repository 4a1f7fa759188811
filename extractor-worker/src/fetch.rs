//! A worker's copy of a video. Most containers cannot be decoded without seeking, so it goes to disk first.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use reeltrace_remote::Remote;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::ExtractError;
use crate::package::is_manifest;

const PREFIX: &str = "reeltrace-upload-";
/// Four hours of ProRes in 4K.
const MOST_BYTES: u64 = 2_000_000_000_000;

/// Deletes the copies of workers that were killed. Those in use are locked.
pub fn sweep() {
    let entries = std::env::temp_dir().read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        // One that was just made may not be locked yet.
        let is_old = entry
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|it| it.elapsed().is_ok_and(|age| age > Duration::from_secs(5)));
        if is_old && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Also returns the object's time of change.
pub async fn download(remote: &Remote, url: &str) -> Result<(NamedTempFile, i64), ExtractError> {
    let (object, reader) = remote.read(url).await?;
    let chunks = ReaderStream::with_capacity(reader, 1 << 20).map_err(ExtractError::from);
    Ok((receive(url, object.bytes, chunks).await?, object.modified_unix_ns))
}

/// `name` lends its extension, by which FFmpeg knows some formats. A manifest's extension is dropped: the copy would be
/// read as a package, and could name the other files of the temporary directory.
pub async fn receive<E: From<ExtractError>>(
    name: &str,
    bytes: u64,
    chunks: impl Stream<Item = Result<bytes::Bytes, E>>,
) -> Result<NamedTempFile, E> {
    if bytes > MOST_BYTES {
        return Err(ExtractError::TooLarge("a worker takes at most 2 TB".into()).into());
    }
    let no_room = |error: std::io::Error| ExtractError::NoRoom(error.to_string());
    let extension = Path::new(name).extension().filter(|_| !is_manifest(name.as_ref())).and_then(|text| text.to_str());
    let extension = extension.filter(|it| it.len() <= 8 && it.bytes().all(|letter| letter.is_ascii_alphanumeric()));
    let suffix = format!(".{}", extension.unwrap_or_default());
    let copy = tempfile::Builder::new().prefix(PREFIX).suffix(&suffix).tempfile().map_err(no_room)?;
    copy.as_file().lock().map_err(no_room)?;
    let (mut file, mut chunks, mut received) =
        (tokio::fs::File::from(copy.reopen().map_err(no_room)?), std::pin::pin!(chunks), 0);
    while let Some(chunk) = chunks.try_next().await? {
        received += chunk.len() as u64;
        if received > bytes {
            break;
        }
        file.write_all(&chunk).await.map_err(no_room)?;
    }
    if received != bytes {
        return Err(ExtractError::Unreadable(format!(
            "it should have {bytes} bytes, but changed or broke off on its way"
        ))
        .into());
    }
    file.flush().await.map_err(no_room)?;
    Ok(copy)
}
