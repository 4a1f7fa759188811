//! Searches a server with the same queries again and again, for `make bench-cluster` and `make bench-scale`.
//! usage: load REELTRACE SERVER CLIENTS RATE SECONDS QUERY...
//!
//! With rate 0, each client starts a search when its last has ended. Otherwise the clients together start that many a
//! second, whatever the server does. Each query is extracted only once, so the load costs little to make.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use reeltrace_extractor_worker::decode::Decoders;
use reeltrace_extractor_worker::{ExtractError, Extractor, Sink};
use reeltrace_proto::find_request::{Part, Start};
use reeltrace_proto::*;
use tonic::Code;

struct Parts(Vec<Part>);

impl Sink<Part> for Parts {
    fn piece(&mut self, part: Part) -> Result<(), ExtractError> {
        self.0.push(part);
        Ok(())
    }
}

async fn search(mut client: CoordinatorClient, parts: Arc<Vec<Part>>) -> (Code, Duration) {
    let started = Instant::now();
    let requests = (0..parts.len()).map(move |at| FindRequest { part: Some(parts[at].clone()) });
    (
        client.find(tokio_stream::iter(requests)).await.map_or_else(|status| status.code(), |_| Code::Ok),
        started.elapsed(),
    )
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, program, server, count, rate, seconds, queries @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("expected REELTRACE SERVER CLIENTS RATE SECONDS QUERY...")
    };
    let (count, rate, seconds): (usize, f64, f64) = (count.parse()?, rate.parse()?, seconds.parse()?);
    let dialer = Dialer { tls: Default::default(), token: None, silence: Duration::from_secs(60) };
    let clients = (0..count).map(|_| Ok(dialer.connect_lazily(server).map_err(|error| anyhow!(error))?.coordinator()));
    let clients = clients.collect::<Result<Vec<_>>>()?;
    let codebook = clients[0].clone().get_codebook(GetCodebookRequest {}).await?.into_inner().codebook;
    let program = program.clone();
    let decoder = move || {
        let mut command = Command::new(&program);
        command.arg("decoder");
        command
    };
    let decoders = Decoders::new(decoder, 1, Duration::from_secs(60));
    let extractor = Extractor::new(decoders.into(), &codebook.context("the index is empty")?)?;
    let extract = |query: &String| {
        let mut parts = Parts(vec![Part::Start(Start { fingerprint: extractor.fingerprint.clone(), options: None })]);
        let facts = extractor.query(Path::new(query), &mut parts)?;
        parts.0.push(Part::End(facts));
        Ok(Arc::new(parts.0))
    };
    let (queries, asked) = (queries.iter().map(extract).collect::<Result<Vec<_>>>()?, Cell::new(0));
    let (next, started) = (|| queries[asked.replace(asked.get() + 1) % queries.len()].clone(), Instant::now());

    let endings: Vec<(Code, Duration)> = if rate == 0.0 {
        let keep_busy = async |client: &CoordinatorClient| {
            let mut endings = Vec::new();
            while started.elapsed().as_secs_f64() < seconds {
                endings.push(search(client.clone(), next()).await);
            }
            endings
        };
        join_all(clients.iter().map(keep_busy)).await.concat()
    } else {
        let at_its_time = async |number: usize| {
            tokio::time::sleep(Duration::from_secs_f64(number as f64 / rate)).await;
            search(clients[number % count].clone(), next()).await
        };
        join_all((0..(rate * seconds) as usize).map(at_its_time)).await
    };
    let of_kind = |is_such: &dyn Fn(Code) -> bool| {
        let mut times: Vec<f64> = endings.iter().filter(|it| is_such(it.0)).map(|it| it.1.as_secs_f64()).collect();
        times.sort_by(f64::total_cmp);
        let [median, p99] = [50, 99].map(|share| times.get(times.len() * share / 100).copied());
        let per_second = times.len() as f64 / started.elapsed().as_secs_f64();
        serde_json::json!({ "count": times.len(), "per_second": per_second, "median": median, "p99": p99 })
    };
    let (answered, refused) = (of_kind(&|code| code == Code::Ok), of_kind(&|code| code == Code::ResourceExhausted));
    let failed = of_kind(&|code| !matches!(code, Code::Ok | Code::ResourceExhausted));
    println!("{}", serde_json::json!({ "answered": answered, "refused": refused, "failed": failed }));
    Ok(())
}
