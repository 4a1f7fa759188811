//! What every server role shares: listening ([`Listeners`]), who may call ([`Security`]), bounded queues ([`Gate`]),
//! the progress timeout, metrics and logs.

mod connection;
mod gate;
mod logs;
pub mod metrics;
mod progress;
mod security;
mod server;

use std::num::NonZero;
use std::sync::{Mutex, MutexGuard};

pub use gate::{Gate, Pass};
pub use logs::start_logging;
pub use security::{Callers, Permission, Security, Tls, is_loopback};
pub use server::{Listeners, Readiness, ServerError};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// A new name for a node, a cluster or a request.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic under the lock")
}

/// For work that would hold up an async thread.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, tonic::Status> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| tonic::Status::internal(panic.to_string()))
}
