//! Starts decoder processes, which are this program again.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use reeltrace_extractor_worker::decode::Decoders;
use reeltrace_node::cores;

/// A healthy decoder reports several times a second, however slow it is. This allows for a disk that must spin up.
const STALL_LIMIT: Duration = Duration::from_secs(60);

/// With fewer files than cores, each file gets several.
pub fn for_files(files: usize) -> Result<Decoders> {
    with((cores() / files.max(1)).clamp(1, 16), STALL_LIMIT, |_| {})
}

/// Those of a server let its searches go first.
pub fn for_server() -> Result<Decoders> {
    with(1, STALL_LIMIT, |command| _ = command.arg("--give-way"))
}

/// For this thread, and the threads and processes that it starts.
pub fn give_way() {
    const NICENESS: i32 = 10;
    // It is refused only if the process is nicer already.
    let _ = rustix::process::setpriority_process(None, NICENESS);
}

pub fn with(threads: usize, stall_limit: Duration, adjust: fn(&mut Command)) -> Result<Decoders> {
    let program = std::env::current_exe()?;
    let command = move || {
        let mut command = Command::new(&program);
        adjust(command.arg("decoder").stdout(Stdio::null()));
        command
    };
    Ok(Decoders::new(command, threads, stall_limit))
}
