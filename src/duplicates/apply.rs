//! Executes a plan. The plan may be old or edited, so every discard is checked again.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reeltrace_extractor_worker::Extractor;
use reeltrace_proto::files::file_at;
use reeltrace_remote::is_url;
use rustix::fs::Mode;
use rustix::process::umask;

use super::replacement::{ExpectedFile, ReplacementChecker};
use crate::adding::origin::identity;
use crate::output::describe;
use crate::spreadsheet::{self, Cells};

pub struct Plan {
    /// Each with the name of its group.
    pub discards: Vec<(String, ExpectedFile)>,
    keeps: BTreeMap<String, Vec<ExpectedFile>>,
    /// The device and inode of every file that any group keeps.
    kept_inodes: HashSet<(u64, u64)>,
}

impl Plan {
    pub fn read(table: &Path) -> Result<Self> {
        let parse_row = |cells: Cells| {
            let is_kept = match &*cells.text("action").to_lowercase() {
                "keep" => true,
                "discard" => false,
                other => bail!("the action is {other:?}; write keep or discard"),
            };
            let name = cells.text("path");
            ensure!(!name.is_empty(), "the path is empty");
            // The name is not normalised, because another Unicode form may be a file that the plan does not name.
            let path =
                if is_url(name) { name.into() } else { file_at(name).unwrap_or_else(|| table.with_file_name(name)) };
            let file =
                ExpectedFile { path, content_hash: cells.text("content_hash").to_lowercase(), indexed_stamp: None };
            Ok(Some((cells.text("group").to_owned(), is_kept, file)))
        };
        let rows = spreadsheet::read(table, &[&["group", "action", "path", "content_hash"]], parse_row)?;
        let (mut discards, mut keeps) = (Vec::new(), BTreeMap::<_, Vec<ExpectedFile>>::new());
        for (group, is_kept, file) in rows {
            if is_kept { keeps.entry(group).or_default().push(file) } else { discards.push((group, file)) }
        }
        let kept_inodes = keeps.values().flatten().filter_map(|file| identity(&file.path).ok()).collect();
        Ok(Self { discards, keeps, kept_inodes })
    }

    /// Moves `file` to the trash if a kept file of `group` can replace it, and fails with the reason otherwise.
    pub async fn discard_file(&mut self, group: &str, file: &ExpectedFile, checker: &ReplacementChecker) -> Result<()> {
        let stamp = Extractor::file_stamp(&file.path).ok();
        checker.verify_content(file).await?;
        ensure!(
            !self.kept_inodes.contains(&identity(&file.path)?),
            "it is a file that the plan keeps, or a link to one"
        );
        let keeps = self.keeps.get_mut(group).context("its group keeps no file")?;
        let reference = match find_replacement(file, keeps, checker).await {
            Ok(reference) => reference,
            Err(objection) => {
                // The file stays, so it can replace its own copies.
                keeps.extend((!file.path.is_symlink()).then(|| file.clone()));
                return Err(objection);
            }
        };
        checker.verify_content(reference).await.context("the file to keep")?;
        ensure!(Extractor::file_stamp(&file.path).ok() == stamp, "it changed while it was checked");
        ensure!(is_distinct_file(&file.path, &reference.path)?, "it is the kept file, reached by another way");
        move_to_trash(&file.path)
    }
}

/// Fails with the first objection if none of `keeps`, which is not empty, can replace `file`.
async fn find_replacement<'a>(
    file: &ExpectedFile,
    keeps: &'a [ExpectedFile],
    checker: &ReplacementChecker,
) -> Result<&'a ExpectedFile> {
    let (identical, others): (Vec<_>, Vec<_>) = keeps.iter().partition(|keep| keep.content_hash == file.content_hash);
    let mut objections = Vec::new();
    for keep in identical.into_iter().chain(others) {
        match checker.check_replacement(file, keep).await {
            Ok(()) => return Ok(keep),
            Err(error) => objections.push(anyhow!("{} (compared with {})", describe(&error), keep.path.display())),
        }
    }
    Err(objections.swap_remove(0))
}

/// Whether `kept_path` can still be opened while `path` is renamed. Through a second mount, as of a disk pool or a
/// network share, one file can have two device numbers.
fn is_distinct_file(path: &Path, kept_path: &Path) -> Result<bool> {
    let temporary_path = path.with_file_name(format!("reeltrace-is-checking-{}", reeltrace_node::random_id()));
    std::fs::rename(path, &temporary_path)?;
    let is_distinct = std::fs::File::open(kept_path).is_ok();
    std::fs::rename(&temporary_path, path).with_context(|| format!("it is called {} now", temporary_path.display()))?;
    Ok(is_distinct)
}

/// The `trash` crate creates its directories and records with the process's umask.
fn move_to_trash(path: &Path) -> Result<()> {
    let previous_mask = umask(Mode::RWXG | Mode::RWXO);
    let result = trash::delete(path);
    umask(previous_mask);
    result.context("it cannot be moved to the trash")
}
