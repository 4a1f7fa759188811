//! Opening a store: one writer, and any number of readers in other processes.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use prost::Message;
use reeltrace_signature::{FormatError, OpenCodebook};
use rocksdb::{BlockBasedOptions, Cache, DB, DBCompressionType, LogLevel, Options};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::fence::Standing;
use super::integrity::witnessed_commits;
use super::schema::{FORMAT, Family, Key, OLDEST_FORMAT};
use super::{Store, lock};
use crate::error::{Result, ShardError, damaged};

pub(super) const DATABASE: &str = "rocksdb";
/// An index holds titles, paths and recognisable thumbnails, so only its owner may enter it.
pub(super) const DIRECTORY_MODE: u32 = 0o700;
const BLOCK_CACHE_BYTES: usize = 32 << 20;
const WRITE_BUFFER_BYTES: usize = 32 << 20;
/// How long a reader keeps trying to open between a busy writer's flushes.
const READER_PATIENCE: Duration = Duration::from_secs(60);

pub enum Access {
    /// Sees the store as it was when it was opened.
    Read,
    /// Makes the store if there is none.
    Write(WriteLock),
}

/// The right to write to the store in a folder. The system takes it back when its process ends, in whatever way.
pub struct WriteLock(File);

impl WriteLock {
    /// Takes the lock and leaves a note on it, or returns the note of the process that has it.
    pub fn try_take(folder: &Path, note: &str) -> io::Result<std::result::Result<Self, String>> {
        DirBuilder::new().recursive(true).mode(DIRECTORY_MODE).create(folder)?;
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(folder.join("write.lock"))?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                // On a full disk, others wait for the lock without knowing why.
                let _ = file.write_all(note.as_bytes());
                Ok(Ok(Self(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(Err(io::read_to_string(file)?)),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        // The next holder's waiters must not read this one's note. Failing to clear it costs nothing else.
        let _ = self.0.set_len(0);
    }
}

impl Store {
    pub fn exists(folder: &Path) -> io::Result<bool> {
        folder.join(DATABASE).try_exists()
    }

    pub fn open(folder: &Path, access: Access) -> Result<Self> {
        allow_many_open_files();
        let path = folder.join(DATABASE);
        let witnessed = witnessed_commits(&path)?;
        let write_failure = OnceLock::new();
        let (db, write_lock) = match (access, Self::exists(folder)?) {
            (Access::Read, false) => return Err(ShardError::NoIndex),
            (Access::Read, true) => (open_for_reading(&path)?, None),
            (Access::Write(lock), exists) => {
                if !exists {
                    create(folder)?;
                } else if !has_manifest(&path)? {
                    return Err(damaged("its list of files is missing"));
                }
                match DB::open_cf_with_opts(&options(), &path, families()) {
                    // Opening writes. On a full disk the store can still be searched, as after any write that failed.
                    Err(error) if is_lack_of_room(&error) => {
                        write_failure.get_or_init(|| error.into_string());
                        (open_for_reading(&path)?, Some(lock))
                    }
                    opened => (opened?, Some(lock)),
                }
            }
        };
        let (order, merging, deleted, tables, codebook, standing, is_closing) = Default::default();
        let mut store = Self {
            db,
            format: FORMAT,
            database_folder: path,
            write_lock,
            order,
            merging,
            deleted,
            tables,
            codebook,
            standing,
            write_failure,
            is_closing,
        };
        store.format = store.start(witnessed)?;
        Ok(store)
    }

    /// Returns the format that the store has afterwards.
    fn start(&self, witnessed_commits: u64) -> Result<u32> {
        let view = self.view();
        let found = view.get::<u32>(Key::Format)?.ok_or_else(|| damaged("it has no format number"))?;
        if !(OLDEST_FORMAT..=FORMAT).contains(&found) {
            return Err(FormatError::OtherVersion { what: "the index", found, known: FORMAT }.into());
        }
        if view.get::<u64>(Key::Commits)?.unwrap_or(0) < witnessed_commits {
            return Err(damaged("its latest writes are gone"));
        }
        *lock(&self.standing) = Arc::new(Standing {
            node: view.get(Key::Node)?.unwrap_or_default(),
            incarnation: reeltrace_node::random_id(),
            placement: view.get(Key::Placement)?.unwrap_or_default(),
            verified: view.get(Key::VerifiedEpochs)?.unwrap_or_default(),
        });
        if let Some(codebook) = view.codebook()? {
            let codebook = OpenCodebook::new(&codebook)?;
            self.codebook.get_or_init(|| codebook);
        }
        if self.write_lock.is_none() || self.write_failure.get().is_some() {
            return Ok(found);
        }
        self.abandon(&view.records_from(Key::Unfinished(0)).collect::<Result<Vec<u64>>>()?)?;
        if found < FORMAT {
            self.migrate_from_format_3()?;
        }
        Ok(FORMAT)
    }
}

/// RocksDB's C interface gives no more than the message.
fn is_lack_of_room(error: &rocksdb::Error) -> bool {
    ["No space left on device", "Disk quota exceeded"].iter().any(|cause| error.as_ref().contains(cause))
}

/// The usual limit of 1,024 is that of some 2,000 hours. Any process may raise its own, up to a far higher one.
fn allow_many_open_files() {
    // macOS has no higher limit, and refuses more than this.
    const WITHOUT_MAXIMUM: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let current = limit.maximum.or(limit.current.map(|current| current.max(WITHOUT_MAXIMUM)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// Makes the database under another name first, so that a crash leaves a whole one or none.
fn create(folder: &Path) -> Result<()> {
    let draft = folder.join(format!("{DATABASE}.new"));
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    DirBuilder::new().mode(DIRECTORY_MODE).create(&draft)?;
    let mut options = options();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    let db = DB::open_cf_with_opts(&options, &draft, families())?;
    db.put(Key::Format.bytes(), FORMAT.encode_to_vec())?;
    db.flush_wal(true)?;
    drop(db);
    fs::rename(draft, folder.join(DATABASE))?;
    Ok(File::open(folder)?.sync_all()?)
}

/// RocksDB reads its manifest and then the files that it names, and a writer may replace those in between, which can
/// go unnoticed. The writer deletes nothing before changing the manifest, so an unchanged one proves a clean open.
/// From then on the reader holds every file open.
fn open_for_reading(path: &Path) -> Result<DB> {
    let started = Instant::now();
    loop {
        let before = manifests(path)?;
        let opened = DB::open_cf_with_opts_for_read_only(&options(), path, families(), false);
        if manifests(path)? == before {
            return Ok(opened?);
        }
        if started.elapsed() > READER_PATIENCE {
            return Err(io::Error::other("another command keeps changing it; try again when that has ended").into());
        }
    }
}

/// RocksDB reports a lost manifest as it reports a failing disk.
fn has_manifest(path: &Path) -> io::Result<bool> {
    let current = path.join("CURRENT");
    Ok(current.try_exists()? && path.join(String::from_utf8_lossy(&fs::read(current)?).trim_end()).is_file())
}

/// The name of the current manifest, and the sizes of all.
fn manifests(path: &Path) -> io::Result<impl PartialEq> {
    let entries =
        path.read_dir()?.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"MANIFEST"));
    let mut sizes: Vec<_> =
        entries.filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?.len()))).collect();
    sizes.sort();
    Ok((fs::read(path.join("CURRENT"))?, sizes))
}

fn options() -> Options {
    let mut options = Options::default();
    options.set_max_open_files(-1);
    // A search touches most blocks. Mapped, they are scanned in the system's page cache, which all readers share.
    options.set_allow_mmap_reads(true);
    // Otherwise an index that does not fit in memory is read from disk a page at a time.
    options.set_advise_random_on_open(false);
    options.set_max_file_opening_threads(1);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(1);
    options.set_manifest_preallocation_size(64 << 10);
    options.set_max_total_wal_size(4 * WRITE_BUFFER_BYTES as u64);
    // A new manifest at each change, since an old one would keep the ids that were a deleted file's first or last key.
    options.set_max_manifest_file_size(1);
    options.get_options_from_string("max_manifest_space_amp_pct=0").expect("RocksDB knows this option")
}

fn families() -> [(&'static str, Options); 3] {
    let mut tables = BlockBasedOptions::default();
    tables.set_block_cache(&Cache::new_lru_cache(BLOCK_CACHE_BYTES));
    Family::ALL.map(|family| {
        let mut options = Options::default();
        options.set_block_based_table_factory(&tables);
        // Codes are random bits, and thumbnails are compressed already.
        options.set_compression_type(DBCompressionType::None);
        options.set_write_buffer_size(WRITE_BUFFER_BYTES);
        // Each read verifies a whole block, so a small record must not share one with a video's many verdicts.
        let options = options.get_options_from_string("block_based_table_factory={block_size_deviation=99}");
        (family.name(), options.expect("RocksDB knows this option"))
    })
}
