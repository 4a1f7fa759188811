//! The plan as a CSV file.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::selection::{Group, Member};
use crate::output::{csv_line, rounded, save};
use crate::spreadsheet::{self, Cells};

const COLUMNS: [&str; 10] =
    ["group", "action", "path", "seconds", "width", "height", "bytes", "content_hash", "advice", "reason"];

/// A new plan only replaces one whose actions nobody changed.
pub fn check_name(path: &Path) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let is_changed = |cells: Cells| Ok(Some(!cells.text("action").eq_ignore_ascii_case(cells.text("advice"))));
    let rows = spreadsheet::read(path, &[&COLUMNS[..3]], is_changed)
        .map_err(|_| anyhow!("{} exists and is not a plan; choose another name", path.display()))?;
    ensure!(!rows.contains(&true), "{} has actions that you changed; delete it or choose another name", path.display());
    Ok(())
}

pub fn write(path: &Path, groups: &[Group]) -> Result<()> {
    let mut bytes = [b"\xef\xbb\xbf".to_vec(), csv_line(COLUMNS.map(Into::into))?].concat();
    for (number, group) in (1..).zip(groups) {
        let keeps = group.keeps.iter().map(|member| ("keep", member));
        for (action, Member { video, reason }) in keeps.chain(group.discards.iter().map(|member| ("discard", member))) {
            let facts = video.facts.clone().unwrap_or_default();
            let sizes = [facts.width.into(), facts.height.into(), facts.file_bytes].map(Into::into);
            let row = [number.into(), action.into(), video.path().into(), rounded(video.seconds())];
            let last = [format!("{:x}", facts.content_hash).into(), action.into(), reason.as_str().into()];
            bytes.extend(csv_line(row.into_iter().chain(sizes).chain(last))?);
        }
    }
    save(path, &bytes)
}
