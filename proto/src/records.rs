//! Messages in a file, as backups and signature files hold them. `docs/formats.md` describes the bytes.

use std::io::{Error, ErrorKind, Result};

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::MAX_MESSAGE_BYTES;

#[derive(Clone, Copy)]
pub struct Kind {
    name: &'static str,
    format: u32,
}

pub const BACKUP: Kind = Kind { name: "backup", format: 1 };
pub const SIGNATURE: Kind = Kind { name: "signature", format: 1 };

impl Kind {
    pub fn magic(self) -> Vec<u8> {
        format!("reeltrace {}\n", self.name).into_bytes()
    }

    /// Whether the input begins as such a file does.
    pub async fn begins(self, input: &mut (impl AsyncRead + Unpin)) -> Result<bool> {
        let mut first = Vec::new();
        input.take(self.magic().len() as u64).read_to_end(&mut first).await?;
        Ok(first == self.magic())
    }
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidData, otherwise.into())) }
}

pub struct Writer<W> {
    out: W,
    /// Of all records so far, so that none can be lost or moved unseen.
    hasher: blake3::Hasher,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub async fn start(mut out: W, kind: Kind) -> Result<Self> {
        out.write_all(&[kind.magic(), kind.format.to_le_bytes().into()].concat()).await?;
        Ok(Self { out, hasher: blake3::Hasher::new() })
    }

    pub async fn write(&mut self, record: &impl Message) -> Result<()> {
        self.seal(record.encoded_len() as u32, &record.encode_to_vec()).await
    }

    pub async fn finish(mut self) -> Result<()> {
        self.seal(u32::MAX, &[]).await
    }

    async fn seal(&mut self, length: u32, record: &[u8]) -> Result<()> {
        let checksum = self.hasher.update(&length.to_le_bytes()).update(record).finalize();
        self.out.write_all(&[&length.to_le_bytes(), record, checksum.as_bytes()].concat()).await
    }
}

pub struct Reader<R> {
    input: R,
    hasher: blake3::Hasher,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub async fn start(mut input: R, kind: Kind) -> Result<Self> {
        require(kind.begins(&mut input).await?, format!("it is not a {} that reeltrace made", kind.name))?;
        let mut reader = Self { input, hasher: blake3::Hasher::new() };
        let (found, known) = (reader.number().await?, kind.format);
        require(
            found == known,
            format!("it has format {found}, but this reeltrace reads format {known}; upgrade reeltrace"),
        )?;
        Ok(reader)
    }

    /// Nothing at the end.
    pub async fn read<T: Message + Default>(&mut self) -> Result<Option<T>> {
        const WRONG: &str = "it is damaged: a checksum is wrong";
        let header = self.number().await?;
        let length = if header == u32::MAX { 0 } else { header as usize };
        require(length <= MAX_MESSAGE_BYTES, WRONG)?;
        let (record, checksum) = (self.take(length).await?, self.take(blake3::OUT_LEN).await?);
        require(self.hasher.update(&header.to_le_bytes()).update(&record).finalize() == checksum[..], WRONG)?;
        if header == u32::MAX {
            return require(self.input.read(&mut [0]).await? == 0, "it goes on after its end").map(|()| None);
        }
        Ok(Some(T::decode(bytes::Bytes::from(record))?))
    }

    async fn number(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4).await?.try_into().expect("as long as asked for")))
    }

    async fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        (&mut self.input).take(length as u64).read_to_end(&mut bytes).await?;
        require(bytes.len() == length, "it is cut off").map(|()| bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_all(bytes: &[u8]) -> Result<Vec<String>> {
        let (mut reader, mut records) = (Reader::start(bytes, BACKUP).await?, Vec::new());
        while let Some(record) = reader.read().await? {
            records.push(record);
        }
        Ok(records)
    }

    #[tokio::test]
    async fn records_come_back_and_any_cut_change_or_addition_is_refused() {
        let (records, mut bytes) = (["first", "", "third"].map(String::from), Vec::new());
        let mut writer = Writer::start(&mut bytes, BACKUP).await.unwrap();
        for record in &records {
            writer.write(record).await.unwrap();
        }
        writer.finish().await.unwrap();
        assert_eq!(read_all(&bytes).await.unwrap(), records);
        for (at, bit) in (0..bytes.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            let mut changed = bytes.clone();
            changed[at] ^= 1 << bit;
            assert!(read_all(&bytes[..at]).await.is_err() && read_all(&changed).await.is_err());
        }
        assert!(
            read_all(&[&bytes[..], &[0]].concat()).await.is_err()
                && Reader::start(&bytes[..], SIGNATURE).await.is_err()
        );
    }
}
