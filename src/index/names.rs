//! From what users type to the videos that they mean.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reeltrace_proto::{Filter, ListRequest, PAGE_VIDEOS, Video};

use super::Index;
use crate::args::Selection;
use crate::ids::id_of;
use crate::output::tell;

pub const NOT_THERE: &str = "not in the index; `reeltrace list` shows the ids";

impl Index {
    /// What is an id as typed is that video. Anything else is taken as the path that a video was added from.
    pub async fn named(&self, names: &[PathBuf]) -> Result<Vec<Option<Video>>> {
        let typed = self.lookup(names.iter().map(|name| name.to_string_lossy().into_owned())).await?;
        let mut videos: Vec<Option<Video>> = typed.into_iter().map(|entry| entry.video).collect();
        let (open, paths): (Vec<_>, Vec<String>) = videos
            .iter_mut()
            .zip(names)
            .filter(|(video, _)| video.is_none())
            .map(|(it, name)| (it, id_of(name)))
            .unzip();
        let by_path = self.by_path(&paths).await?;
        for (video, as_id) in open.into_iter().zip(self.lookup(paths).await?) {
            *video = as_id.video.or_else(|| by_path.get(&as_id.id).cloned());
        }
        Ok(videos)
    }

    /// Tells the user of each name that means no video, and returns how many those were.
    pub async fn known(&self, names: &[PathBuf]) -> Result<(Vec<Video>, usize)> {
        let videos = self.named(names).await?;
        let unknown = names.iter().zip(&videos).filter(|(_, video)| video.is_none());
        let unknown =
            unknown.inspect(|(name, _)| tell(format_args!("reeltrace: {}: {NOT_THERE}", name.display()))).count();
        Ok((videos.into_iter().flatten().collect(), unknown))
    }

    pub async fn one_named(&self, name: &Path) -> Result<Video> {
        self.named(&[name.to_owned()]).await?.remove(0).with_context(|| format!("{}: {NOT_THERE}", name.display()))
    }

    /// The videos that were added from these paths.
    pub async fn by_path(&self, paths: &[String]) -> Result<HashMap<String, Video>> {
        let mut found = HashMap::new();
        for page in paths.chunks(PAGE_VIDEOS) {
            let videos = self.videos(ListRequest { paths: page.to_vec(), ..Default::default() }).await?;
            found.extend(videos.into_iter().map(|video| (video.path().to_owned(), video)));
        }
        Ok(found)
    }

    /// Fails if `filter` matches no video. The coordinator checks each search too, but only after its query is decoded.
    pub async fn require_any(&self, filter: &Filter) -> Result<()> {
        filter.validate().map_err(anyhow::Error::msg)?;
        if !self.page(&ListRequest { limit: 1, filter: Some(filter.clone()), ..Default::default() }).await?.is_empty() {
            return Ok(());
        }
        ensure!(!self.is_empty().await?, self.empty_message());
        bail!("no video in the index has these labels and paths ({filter}); `reeltrace list` shows them")
    }
}

impl Selection {
    pub fn filter(&self) -> Filter {
        // Each may be an id, a folder that exists here, or one that does not any more.
        let meanings = |name: &PathBuf| {
            let folder = name.canonicalize().ok().filter(|path| path.is_dir());
            [Some(name.to_string_lossy().into_owned()), Some(id_of(name)), folder.map(|it| id_of(&it))]
                .into_iter()
                .flatten()
        };
        let [under, exclude] = [&self.under, &self.exclude].map(|names| names.iter().flat_map(meanings).collect());
        Filter {
            labels: self.labels.iter().map(|it| it.trim().to_owned()).collect(),
            under,
            exclude,
            ..Default::default()
        }
    }
}
