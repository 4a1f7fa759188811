//! All three roles in one process, with no etcd.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::FutureExt;
use reeltrace_node::{Callers, Listeners};
use reeltrace_shard_node::ShardError;

use crate::args::servers as args;
use crate::index::{self, Embedded, Intent};
use crate::output::tell;
use crate::stop::stop_signal;
use crate::{Outcome, decoders};

pub async fn run(args: args::Serve) -> Result<Outcome> {
    // Only extraction runs there.
    rayon::ThreadPoolBuilder::new().start_handler(|_| decoders::give_way()).build_global()?;
    let security = args.listening.security(None, Some(&args.api))?;
    let mut listeners = Listeners::bind([args.listening.grpc, args.listening.http], security.clone(), Callers::Users)?;
    let (addresses, [url, http_url]) = (listeners.addresses()?, listeners.urls()?);
    let folder = index::folder(args.index.as_deref())?;
    let mut embedded = Embedded::open(&folder, Intent::Serve(&url)).await?;
    let stop = stop_signal().shared();
    tell(format_args!("Serving {}. Use it with --server {url}", folder.display()));
    tell(format_args!("The web page is at {http_url}/"));
    let _logging = reeltrace_node::start_logging(args.listening.log_level);
    loop {
        let routes = embedded.routes(args.sources.remote(), args.api.most_searches())?;
        let (shard, mut trouble) = (embedded.shard.clone(), None);
        let readiness = move || shard.problem().map_or(Ok(()), |problem| Err(problem.to_owned()));
        let until = async {
            tokio::select! {
                () = stop.clone() => {}
                found = embedded.shard.keep_up() => trouble = Some(found),
            }
        };
        args.api.with_web(listeners, routes.clone())?.serve("serve", routes, Arc::new(readiness), until).await?;
        match trouble {
            None => return embedded.close().await.map(|()| Outcome::Done),
            Some(error @ ShardError::Damaged(_)) => bail!("{}: {error}; restore a backup", folder.display()),
            Some(error) => tracing::error!(%error, "a write failed, and there is room again; starting over"),
        }
        embedded = embedded.reopen(&url).await?;
        listeners = Listeners::bind(addresses, security.clone(), Callers::Users)?;
    }
}
