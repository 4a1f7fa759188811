//! Signs of life, by which the parent tells a slow decoder from a hung one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Pulse {
    beats: AtomicU64,
    bytes: AtomicU64,
}

impl Pulse {
    /// A packet was read, or a frame decoded.
    pub fn beat(&self) {
        self.beats.fetch_add(1, Relaxed);
    }

    pub fn reach(&self, position: i64) {
        self.bytes.fetch_max(position.max(0) as u64, Relaxed);
    }

    /// While `work` gets on, another thread tells how far into the file it is.
    pub fn watch<T>(&self, tell: impl Fn(u64) + Send, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut told = [0; 2];
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    let now = [&self.beats, &self.bytes].map(|it| it.load(Relaxed));
                    if std::mem::replace(&mut told, now) != now {
                        tell(now[1]);
                    }
                }
            });
            work()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_gets_on_is_told_of_and_work_that_hangs_is_not() {
        let (pulse, (sender, told)) = (Pulse::default(), mpsc::channel());
        pulse.watch(
            |bytes| sender.send(bytes).unwrap(),
            || {
                pulse.reach(7);
                assert_eq!(told.recv(), Ok(7));
                assert!(told.recv_timeout(3 * INTERVAL).is_err());
                pulse.beat();
                assert_eq!(told.recv(), Ok(7));
            },
        );
    }
}
