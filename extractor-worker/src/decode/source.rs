//! What a decoder process reads: byte ranges of files that the parent opens for it, or a live source.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::socket::ParentSocket;

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Source {
    /// `extension` identifies the formats that have no signature. There is at least one section.
    Files { extension: String, sections: Vec<Section> },
    /// An address, a path, or `pipe:1`.
    Live(String),
}

/// Extents whose concatenation is one stream in a container format. An ordinary file is one section of one extent.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Section {
    pub extents: Vec<Extent>,
    /// The duration of the missing segments between the previous section and this one.
    pub gap_seconds: f64,
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Extent {
    /// Identifies the file to the parent.
    pub file_index: usize,
    pub offset: u64,
    pub length: u64,
}

/// Whether a live source is on the network.
pub fn is_address(source: &str) -> bool {
    source.contains("://")
}

pub fn is_pipe(source: &str) -> bool {
    source.starts_with("pipe:")
}

/// Reads a section. It holds one descriptor at a time.
#[derive(Clone)]
pub struct SectionReader {
    /// Each with its end within the section.
    extents: Arc<[(Extent, u64)]>,
    /// The offset in the section that is position 0.
    origin: u64,
    position: u64,
    open_file: Option<(usize, Arc<File>)>,
    socket: Arc<ParentSocket>,
}

impl SectionReader {
    pub fn new(section: &Section, socket: Arc<ParentSocket>) -> Self {
        let extents = section.extents.iter().scan(0, |end, &extent| {
            *end += extent.length;
            Some((extent, *end))
        });
        Self { extents: extents.collect(), origin: 0, position: 0, open_file: None, socket }
    }

    pub fn get_length(&self) -> u64 {
        self.extents.last().map_or(0, |(_, end)| *end) - self.origin
    }

    /// A reader of the bytes from `offset` on, which must be within the section.
    pub fn slice_from(&self, offset: u64) -> Self {
        Self { origin: self.origin + offset, position: 0, ..self.clone() }
    }

    /// Reads up to `length` bytes from the start, and rewinds.
    pub fn read_prefix(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(self.get_length()) as usize);
        self.rewind()?;
        self.take(length).read_to_end(&mut bytes)?;
        self.rewind().map(|()| bytes)
    }
}

impl Read for SectionReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.origin.saturating_add(self.position);
        let index = self.extents.partition_point(|&(_, end)| end <= position);
        let Some(&(extent, end)) = self.extents.get(index) else { return Ok(0) };
        let file = match self.open_file.take().filter(|(file_index, _)| *file_index == extent.file_index) {
            Some((_, file)) => file,
            None => self.socket.request_file(extent.file_index)?.into(),
        };
        let (_, file) = self.open_file.insert((extent.file_index, file));
        let length = (end - position).min(buffer.len() as u64) as usize;
        let count = file.read_at(&mut buffer[..length], extent.offset + extent.length - (end - position))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SectionReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.get_length().checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
