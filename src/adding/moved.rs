//! Recognises a file that was moved or renamed, so that it keeps its notes and is not decoded again.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use reeltrace_proto::{ListRequest, PAGE_VIDEOS, Video};

use super::origin::{Fate, fate_of};
use crate::extraction::hash_file;
use crate::ids::file_name;
use crate::index::Index;
use crate::inputs::Input;

/// The indexed videos whose files are gone and had the size of some new file.
pub struct Orphans(RefCell<HashMap<u64, Vec<Video>>>);

impl Orphans {
    pub async fn of(index: &Index, new: impl Iterator<Item = &Input>) -> Result<Self> {
        let sizes: BTreeSet<u64> =
            new.filter(|input| input.url().is_none()).map(Input::bytes).filter(|&it| it > 0).collect();
        let mut orphans: HashMap<u64, Vec<Video>> = HashMap::new();
        for page in Vec::from_iter(sizes).chunks(PAGE_VIDEOS) {
            for video in index.videos(ListRequest { file_bytes: page.to_vec(), ..Default::default() }).await? {
                if matches!(fate_of(&video), Fate::Deleted | Fate::Doubtful) {
                    orphans.entry(video.facts.as_ref().map_or(0, |facts| facts.file_bytes)).or_default().push(video);
                }
            }
        }
        Ok(Self(orphans.into()))
    }

    /// The video that this file was, if any. Each is given out once, and to a file of the same name if there is a choice.
    pub async fn claim(&self, input: &Input, own_id: Option<&str>) -> Option<Video> {
        if input.url().is_some() || !self.0.borrow().contains_key(&input.bytes()) {
            return None;
        }
        let hash = hash_file(&input.path).await.ok()?;
        let mut orphans = self.0.borrow_mut();
        let videos = orphans.get_mut(&input.bytes())?;
        let fits = |at: &usize| videos[*at].content_hash() == hash && own_id.is_none_or(|id| id == videos[*at].id);
        let is_namesake = |at: &usize| file_name(videos[*at].path()) == file_name(&input.id);
        let at = (0..videos.len()).filter(fits).max_by_key(is_namesake)?;
        Some(videos.swap_remove(at))
    }
}
