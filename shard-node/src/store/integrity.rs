//! Noticing damage, beyond the checksums that RocksDB verifies on every read.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reeltrace_proto::Video;
use reeltrace_proto::add_request::Part;
use rocksdb::ReadOptions;
use rustix::io::Errno;

use super::open::DATABASE;
use super::quarantine::QUARANTINE_PREFIX;
use super::schema::Family;
use super::{Partitions, Store, WriteLock, digest};
use crate::error::{Result, damaged};

/// RocksDB takes damage in its log for the torn end that a power cut leaves, and drops all after it without a word.
/// This file counts the commits, and so shows whether any were dropped. It is not synced: it may lag, but never leads.
const WITNESS: &str = "COMMITS";
const ASIDE: &str = "damaged-";
const SCRUB_STEP_BYTES: usize = 16 << 20;

/// Where a reading of the whole store goes on.
pub enum Scrub {
    /// The table files after this name. Through the mapping, a bad sector would be a signal and not an error.
    Files(String),
    /// The records of a family, from a key on. Reading them verifies their checksums.
    Records(usize, Vec<u8>),
}

impl Default for Scrub {
    fn default() -> Self {
        Self::Files(String::new())
    }
}

pub fn witnessed_commits(database: &Path) -> io::Result<u64> {
    match fs::read(database.join(WITNESS)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        read => Ok(read?.first_chunk().map_or(0, |count| u64::from_le_bytes(*count))),
    }
}

/// Moves a damaged store out of the way of a new one, and tells where to. Nothing is deleted.
pub fn set_aside(folder: &Path, _: &WriteLock) -> io::Result<PathBuf> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let aside = folder.join(format!("{ASIDE}{}", now.as_millis()));
    fs::rename(folder.join(DATABASE), &aside).map(|()| aside)
}

impl Store {
    pub fn count_set_aside(&self) -> Result<usize> {
        let names = self.get_directory().read_dir()?.flatten().map(|entry| entry.file_name());
        Ok(names
            .filter(|name| {
                [ASIDE, QUARANTINE_PREFIX].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            })
            .count())
    }

    pub(super) fn note_commits(&self, commits: u64) -> Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(self.database_folder.join(WITNESS))?;
        Ok(file.write_all_at(&commits.to_le_bytes(), 0)?)
    }

    /// Reads everything, and each video back out of the lists, to see that it is still what was added. `checked` is
    /// told of each video.
    pub fn check(&self, mut checked: impl FnMut()) -> Result<()> {
        let mut next = Some(Default::default());
        while let Some(from) = next {
            next = self.scrub(from)?;
        }
        let (view, mut count) = (self.view(), 0);
        let (mut id, mut pieces, mut sum) = (String::new(), 0, 0u64);
        view.export_all("", &Partitions::all(), |part| {
            match part {
                Part::Start(start) => (id, pieces, sum) = (start.id, 0, 0),
                Part::Piece(piece) => (pieces, sum) = (pieces + 1, sum.wrapping_add(digest::of_piece(&piece, pieces))),
                Part::Commit(facts) => {
                    let entry = view.entry(&id)?;
                    let is_sound = |video: &Video| {
                        video.digest == digest::of_signature(sum, &facts) && entry.digest == digest::of_video(video)
                    };
                    entry
                        .video
                        .as_ref()
                        .filter(|it| is_sound(it))
                        .ok_or_else(|| damaged(&format!("{id} is not what was added")))?;
                    count += 1;
                    checked();
                }
            }
            Ok(())
        })?;
        let listed: u64 = view.partitions()?.iter().map(|partition| partition.videos).sum();
        if count == listed { Ok(()) } else { Err(damaged(&format!("it should have {listed} videos, and has {count}"))) }
    }

    /// Takes one step, and returns the next unless all was read.
    pub fn scrub(&self, from: Scrub) -> Result<Option<Scrub>> {
        match from {
            Scrub::Files(after) => self.scrub_file(&after).map(Some),
            Scrub::Records(family, key) => self.scrub_records(family, key),
        }
    }

    fn scrub_file(&self, after: &str) -> Result<Scrub> {
        let names = self.db.live_files()?.into_iter().map(|file| file.name);
        let Some(name) = names.filter(|name| **name > *after).min() else { return Ok(Scrub::Records(0, Vec::new())) };
        let file = File::open(self.database_folder.join(name.trim_start_matches('/')));
        match file.and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut io::sink())) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => Err(damaged(&format!("{name}: {error}"))),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(Scrub::Files(name)),
        }
    }

    fn scrub_records(&self, family: usize, from: Vec<u8>) -> Result<Option<Scrub>> {
        let Some(&name) = Family::ALL.get(family) else { return Ok(None) };
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        let mut records = self.db.raw_iterator_cf_opt(self.family(name), options);
        let mut bytes = 0;
        records.seek(from);
        while let Some((key, value)) = records.item() {
            if bytes > SCRUB_STEP_BYTES {
                return Ok(Some(Scrub::Records(family, key.to_vec())));
            }
            bytes += key.len() + value.len();
            records.next();
        }
        records.status()?;
        Ok(Some(Scrub::Records(family + 1, Vec::new())))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use crate::store::schema::{FORMAT, Key};
    use crate::store::{Access, Batch, Store};
    use crate::tests::{add, open, random_video};

    #[test]
    fn an_index_of_a_newer_format_is_refused_by_its_number() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(folder.path());
        let mut batch = Batch::new(&store).unwrap();
        batch.put(Key::Format, &(FORMAT + 1));
        batch.commit().unwrap();
        let refusal = Store::open(folder.path(), Access::Read).err().unwrap().to_string();
        assert!(refusal.starts_with(&format!("the index has format {}", FORMAT + 1)), "{refusal}");
    }

    #[test]
    fn a_check_finds_a_changed_posting_whose_checksum_is_right() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
        let store = open(folder.path());
        add(&store, "a", &random_video(&mut rng, 300, 5));
        store.check(|| {}).unwrap();
        let key = Key::Block { segment: store.view().segments().unwrap()[1].state.number, block: 0 };
        let (mut bytes, mut batch) = (store.view().bytes(key).unwrap().unwrap().to_vec(), Batch::new(&store).unwrap());
        *bytes.last_mut().unwrap() ^= 1;
        batch.put_bytes(key, &bytes);
        batch.stage().unwrap();
        assert_eq!(store.check(|| {}).unwrap_err().to_string(), "the index is damaged: a is not what was added");
    }
}
