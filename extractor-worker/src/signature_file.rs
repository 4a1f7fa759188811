//! One video's signature as a file, for matching without the video.

use std::io::{self, Read};
use std::path::Path;

use reeltrace_proto::records::{Reader, SIGNATURE, Writer};
use reeltrace_proto::{ArchivePiece, SignatureHeader};
use reeltrace_signature::check_fingerprint;
use tokio::fs::File;
use tokio::io::{AsyncWrite, BufReader};
use tokio::runtime::Handle;

use crate::ExtractError;

pub const EXTENSION: &str = "reelsig";

pub async fn write(out: impl AsyncWrite + Unpin, header: &SignatureHeader, pieces: &[ArchivePiece]) -> io::Result<()> {
    let mut writer = Writer::start(out, SIGNATURE).await?;
    writer.write(header).await?;
    for piece in pieces {
        writer.write(piece).await?;
    }
    writer.finish().await
}

/// By its contents, whatever its name.
pub fn is_one(path: &Path) -> bool {
    let mut first = SIGNATURE.magic();
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok()
        && first == SIGNATURE.magic()
}

pub async fn header_of(path: &Path) -> io::Result<SignatureHeader> {
    Ok(start(File::open(path).await?).await?.header)
}

async fn start(file: File) -> io::Result<SignatureFile> {
    // Each read of the file is handed to another thread, which costs more than a short signature does.
    let mut reader = Reader::start(BufReader::with_capacity(64 << 10, file), SIGNATURE).await?;
    Ok(SignatureFile { header: reader.read().await?.unwrap_or_default(), reader })
}

/// Blocks, so it must be used off the async threads.
pub struct SignatureFile {
    reader: Reader<BufReader<File>>,
    pub header: SignatureHeader,
}

fn damaged(error: io::Error) -> ExtractError {
    ExtractError::BadSignature(error.to_string())
}

impl SignatureFile {
    pub fn open(path: &Path, fingerprint: &str) -> Result<Self, ExtractError> {
        let file = Handle::current().block_on(start(std::fs::File::open(path)?.into())).map_err(damaged)?;
        check_fingerprint(fingerprint, &file.header.fingerprint)
            .map_err(|other| ExtractError::BadSignature(other.to_string()))?;
        Ok(file)
    }

    pub fn next_piece(&mut self) -> Result<Option<ArchivePiece>, ExtractError> {
        Handle::current().block_on(self.reader.read()).map_err(damaged)
    }
}
