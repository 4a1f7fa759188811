//! The `reeltrace` command: arguments, output, and the wiring of the three roles.

mod adding;
mod args;
mod batch;
mod commands;
mod decoders;
mod duplicates;
mod evaluation;
mod evidence;
mod extraction;
mod ids;
mod index;
mod inputs;
mod monitor;
mod on_disk;
mod output;
mod pem;
mod servers;
mod spreadsheet;
mod stop;
mod vocabulary;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use args::Command;
use reeltrace_proto::Decision;

/// Faster than the system's on picture-sized buffers, which it also aligns for vector instructions.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command ended, as its exit code.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Done = 0,
    NoCopies = 1,
    Failed = 2,
    SomeInputsFailed = 3,
}

impl Outcome {
    fn unless_failed(self, failed_inputs: usize) -> Self {
        if failed_inputs > 0 { Self::SomeInputsFailed } else { self }
    }
}

fn main() -> ExitCode {
    let outcome = run(args::parse()).unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return Outcome::Done;
        }
        output::tell(format_args!("reeltrace: {}", output::describe(&error)));
        Outcome::Failed
    });
    ExitCode::from(outcome as u8)
}

fn run(command: Command) -> Result<Outcome> {
    match command {
        Command::Add(args) => until_stopped(commands::add::run(args)),
        Command::Find(args) => until_stopped(commands::find::run(args)),
        Command::Duplicates(args) => until_stopped(commands::duplicates::run(args)),
        Command::Monitor(args) => block_on(commands::monitor::run(args)),
        Command::Confirm(args) => until_stopped(commands::verdicts::give(args, Decision::Confirmed)),
        Command::Dismiss(args) => until_stopped(commands::verdicts::give(args, Decision::Dismissed)),
        Command::Verdicts(args) => until_stopped(commands::verdicts::list(args)),
        Command::List(args) => until_stopped(commands::list::run(args)),
        Command::Edit(args) => until_stopped(commands::edit::run(args)),
        Command::Forget(args) => until_stopped(commands::forget::run(args)),
        Command::Status(args) => until_stopped(commands::status::run(args)),
        Command::Check(args) => until_stopped(commands::check::run(args)),
        Command::Extract(args) => until_stopped(commands::signatures::extract(args)),
        Command::Export(args) => until_stopped(commands::signatures::export(args)),
        Command::Backup(args) => until_stopped(commands::backup::run(args)),
        Command::Restore(args) => until_stopped(commands::restore::run(args)),
        Command::Drain(args) => until_stopped(commands::drain::run(args)),
        Command::RemoveNode(args) => until_stopped(commands::remove_node::run(args)),
        Command::Evaluate(args) => commands::evaluate::run(args),
        Command::Train(args) => until_stopped(commands::train::run(args)),
        Command::Recipes => commands::recipes::run(),
        Command::Serve(args) => block_on(servers::serve::run(args)),
        Command::Coordinator(args) => block_on(servers::coordinator::run(args)),
        Command::ShardNode(args) => block_on(servers::shard_node::run(args)),
        Command::ExtractorWorker(args) => {
            // Before any thread is started.
            decoders::give_way();
            block_on(servers::extractor_worker::run(args))
        }
        Command::Completions { shell } => commands::manual::completions(shell),
        Command::Man { folder } => commands::manual::pages(folder),
        Command::Decoder { give_way } => {
            if give_way {
                decoders::give_way();
            }
            Ok(reeltrace_extractor_worker::decode::serve().map(|()| Outcome::Done)?)
        }
    }
}

/// Threads that wait for a silent stream or a slow decoder are not waited for longer.
const WINDING_UP: Duration = Duration::from_secs(2);

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let ended = runtime.block_on(command);
    runtime.shutdown_timeout(WINDING_UP);
    ended
}

/// At Ctrl-C, drops the command, which removes its temporary files, and then dies of the signal as shells expect.
fn until_stopped(command: impl Future<Output = Result<Outcome>>) -> Result<Outcome> {
    let ended = block_on(async {
        tokio::select! {
            biased;
            signal = stop::next_signal() => Ok(Err(signal)),
            outcome = command => outcome.map(Ok),
        }
    });
    ended?.or_else(|signal| Ok(signal_hook::low_level::emulate_default_handler(signal).map(|()| Outcome::Failed)?))
}
