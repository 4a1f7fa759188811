use anyhow::{Context, Result};
use indicatif::ProgressBar;
use reeltrace_shard_node::{Access, ShardNode};

use crate::output::{Report, counted};
use crate::{Outcome, args, index};

pub async fn run(args: args::Check) -> Result<Outcome> {
    let (folder, bar) = (index::folder(args.index.as_deref())?, ProgressBar::new_spinner());
    let check = async {
        let bar = bar.clone();
        anyhow::Ok(ShardNode::open(&folder, Access::Read)?.check(move || bar.inc(1)).await?)
    };
    check.await.with_context(|| folder.display().to_string())?;
    let videos = counted(bar.position() as usize, "video", "videos");
    bar.finish_and_clear();
    Report::start(args::Format::Text, &[])?
        .text(format_args!("No damage in {}, which holds {videos}.", folder.display()))?;
    Ok(Outcome::Done)
}
