use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::records::{BACKUP, Writer};
use reeltrace_proto::{BackupRequest, Codebook, CoordinatorClient};
use reeltrace_remote::{Remote, RemoteError};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::index::{Index, Intent};
use crate::output::{Draft, FOR_OWNER, Report, counted, length, rounded};
use crate::{Outcome, args, ids};

const NOT_A_BACKUP: &str = "it exists and is not a backup; choose another name";

/// How many videos there are, and their length.
#[derive(Default)]
pub struct Tally(usize, u64);

impl Tally {
    pub fn count(&mut self, part: &Part) {
        if let Part::Commit(facts) = part {
            *self = Self(self.0 + 1, self.1 + u64::from(facts.duration_ms));
        }
    }

    pub fn print(&self, args: &args::Backup, verb: &str, place: &str) -> Result<Outcome> {
        let report = Report::start(args.common.format, &["backup", "videos", "seconds"])?;
        report.row([args.place.to_string_lossy().into(), self.0.into(), rounded(self.1 as f64 / 1000.0)])?;
        report.text(format_args!("{verb} {} ({}) to {place}.", counted(self.0, "video", "videos"), length(self.1)))?;
        Ok(Outcome::Done)
    }
}

pub async fn run(args: args::Backup) -> Result<Outcome> {
    let index = Index::open(&args.common, Intent::Read).await?;
    // An empty backup in the place of a good one would be a loss.
    ensure!(!index.is_empty().await?, index.empty_message());
    let codebook = index.required_codebook().await?;
    let (place, remote) = (args.place.display().to_string(), args.common.s3.remote());
    let bar = ProgressBar::new(index.status().await?.videos);
    let attempt = async |client| match ids::url(&args.place) {
        Some(url) => to_object(client, &codebook, &bar, &remote, url).await,
        None => to_file(client, &codebook, &bar, &args.place).await,
    };
    let tally = index.call(attempt).await.with_context(|| format!("cannot back up to {place}"))?;
    bar.finish_and_clear();
    tally.print(&args, "Backed up", &place)
}

/// An earlier backup stays until the new one is whole and on disk.
async fn to_file(client: CoordinatorClient, codebook: &Codebook, bar: &ProgressBar, path: &Path) -> Result<Tally> {
    ensure!(!path.is_dir(), "it is a folder; name a file, such as {}", path.join("archive.backup").display());
    if path.metadata().is_ok_and(|it| it.len() > 0 || !it.is_file()) {
        ensure!(path.is_file() && BACKUP.begins(&mut tokio::fs::File::open(path).await?).await?, NOT_A_BACKUP);
    }
    let draft = Draft::new(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), FOR_OWNER)?;
    let mut out = tokio::fs::File::from(draft.file.reopen()?);
    let tally = copy(client, codebook, bar, &mut out).await?;
    out.shutdown().await?;
    draft.finish(&[])?;
    Ok(tally)
}

async fn to_object(
    client: CoordinatorClient,
    codebook: &Codebook,
    bar: &ProgressBar,
    remote: &Remote,
    url: &str,
) -> Result<Tally> {
    ensure!(
        url.starts_with("s3://") && !url.ends_with('/') && url.matches('/').count() > 2,
        "name an object, such as s3://bucket/archive.backup"
    );
    match remote.read(url).await {
        Ok((_, mut existing)) => ensure!(BACKUP.begins(&mut existing).await?, NOT_A_BACKUP),
        Err(RemoteError::NotFound) => {}
        // Without that right, S3 refuses to say that an object is missing.
        Err(error) => return Err(error).context("cannot see whether it exists, which takes s3:ListBucket"),
    }
    let mut out = remote.write(url)?;
    let copied = copy(client, codebook, bar, &mut out).await;
    match copied {
        Ok(_) => out.shutdown().await?,
        // The parts of an unfinished upload are invisible, but are paid for.
        Err(_) => drop(out.abort().await),
    }
    copied
}

async fn copy(
    mut client: CoordinatorClient,
    codebook: &Codebook,
    bar: &ProgressBar,
    out: impl AsyncWrite + Unpin,
) -> Result<Tally> {
    let mut parts = client.backup(BackupRequest {}).await?.into_inner();
    let (mut writer, mut tally) = (Writer::start(out, BACKUP).await?, Tally::default());
    writer.write(codebook).await?;
    while let Some(request) = parts.message().await? {
        tally.count(request.part.as_ref().context("the server sent an empty record")?);
        writer.write(&request).await?;
        bar.set_position(tally.0 as u64);
    }
    writer.finish().await?;
    Ok(tally)
}
