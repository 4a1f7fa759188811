//! Holds a whole signature, so that it can be sent to each replica, and again after a change of placement, without
//! decoding the video twice.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use futures::{Stream, StreamExt};
use prost::Message;
use reeltrace_node::lock;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::{AddRequest, ArchivePiece, VideoFacts};
use tempfile::SpooledTempFile;
use tonic::Status;

/// Ten minutes of video. More goes to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;
/// Four times what the longest video needs.
const MOST_BYTES: u64 = 16 << 30;
const MOST_PIECES: usize = 10_000;

#[derive(Clone)]
pub struct Spool {
    file: Arc<Mutex<SpooledTempFile>>,
    /// Where each piece begins, and its length.
    pieces: Arc<[(u64, usize)]>,
    facts: VideoFacts,
}

pub fn out_of_order() -> Status {
    Status::invalid_argument("an add is a start, then pieces, then a commit")
}

impl Spool {
    /// Reads the pieces and the commit.
    pub async fn fill(mut parts: impl Stream<Item = Result<AddRequest, Status>> + Unpin) -> Result<Self, Status> {
        let (mut file, mut pieces, mut end) = (SpooledTempFile::new(MEMORY_BYTES), Vec::new(), 0);
        while end <= MOST_BYTES && pieces.len() <= MOST_PIECES {
            let bytes = match parts.next().await.transpose()?.and_then(|request| request.part) {
                Some(Part::Piece(piece)) => piece.encode_to_vec(),
                Some(Part::Commit(facts)) => {
                    return Ok(Self { file: Mutex::new(file).into(), pieces: pieces.into(), facts });
                }
                _ => return Err(out_of_order()),
            };
            let full =
                |error| Status::unavailable(format!("cannot write to the coordinator's temporary folder: {error}"));
            file.write_all(&bytes).map_err(full)?;
            pieces.push((end, bytes.len()));
            end += bytes.len() as u64;
        }
        Err(Status::invalid_argument("the signature is too large"))
    }

    /// If the file cannot be read, they end before the commit, which changes nothing.
    pub fn parts(&self) -> impl Iterator<Item = Part> + Send + use<> {
        let spool = self.clone();
        (0..=self.pieces.len()).map_while(move |at| match spool.pieces.get(at) {
            Some(&(start, length)) => spool.piece(start, length).ok().map(Part::Piece),
            None => Some(Part::Commit(spool.facts.clone())),
        })
    }

    fn piece(&self, start: u64, length: usize) -> io::Result<ArchivePiece> {
        let (mut file, mut bytes) = (lock(&self.file), vec![0; length]);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(ArchivePiece::decode(bytes::Bytes::from(bytes))?)
    }
}
