//! Ctrl-C and SIGTERM.

use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};

/// Gives the signal's number when one comes, from the moment of the call.
pub fn next_signal() -> impl Future<Output = i32> {
    let [mut interrupt, mut terminate] =
        [SIGINT, SIGTERM].map(|number| signal(SignalKind::from_raw(number)).expect("these can be caught"));
    async move {
        tokio::select! {
            _ = interrupt.recv() => SIGINT,
            _ = terminate.recv() => SIGTERM,
        }
    }
}

pub fn stop_signal() -> impl Future<Output = ()> {
    futures::FutureExt::map(next_signal(), drop)
}
