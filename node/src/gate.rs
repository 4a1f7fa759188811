//! A bounded queue in front of a bounded amount of work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use crate::metrics::{IN_HAND, QUEUE_DEPTH};

/// How long bulk work lets others pass before it queues like them, so that it never starves.
const GIVING_WAY: Duration = Duration::from_secs(2);

pub struct Gate {
    name: &'static str,
    running: Arc<Semaphore>,
    /// For those that run and those that wait.
    places: Arc<Semaphore>,
}

/// The right to work, until it is dropped.
pub struct Pass {
    _held: [OwnedSemaphorePermit; 2],
    _in_hand: Counted,
}

struct Counted(IntGauge);

impl Counted {
    fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Gate {
    /// `name` says what passes, in the plural.
    pub fn new(name: &'static str, running: usize, waiting: usize) -> Self {
        [&QUEUE_DEPTH, &IN_HAND].iter().for_each(|gauge| gauge.with_label_values(&[name]).add(0));
        Self { name, running: Semaphore::new(running).into(), places: Semaphore::new(running + waiting).into() }
    }

    /// Waits its turn, or is refused at once if the queue is full.
    pub async fn enter(&self) -> Result<Pass, Status> {
        self.enter_after(Duration::ZERO).await
    }

    /// The same, but behind all who call [`Gate::enter`].
    pub async fn enter_last(&self) -> Result<Pass, Status> {
        self.enter_after(GIVING_WAY).await
    }

    async fn enter_after(&self, giving_way: Duration) -> Result<Pass, Status> {
        let busy = |_| Status::resource_exhausted(format!("the server is busy with other {}", self.name));
        let place = self.places.clone().try_acquire_owned().map_err(busy)?;
        let _waiting = Counted::new(QUEUE_DEPTH.with_label_values(&[self.name]));
        let started = Instant::now();
        // A permit that is given back goes to the queue first, so none is free while anyone waits there.
        while self.running.available_permits() == 0 && started.elapsed() < giving_way {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let running = self.running.clone().acquire_owned().await.expect("it is never closed");
        Ok(Pass { _held: [place, running], _in_hand: Counted::new(IN_HAND.with_label_values(&[self.name])) })
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    #[tokio::test]
    async fn bulk_work_gives_way_and_a_full_queue_refuses() {
        let gate = Gate::new("jobs", 1, 2);
        let first = gate.enter().await.unwrap();
        let (mut bulk, mut urgent) = (pin!(gate.enter_last()), pin!(gate.enter()));
        let mut context = Context::from_waker(Waker::noop());
        assert!(bulk.as_mut().poll(&mut context).is_pending() && urgent.as_mut().poll(&mut context).is_pending());
        assert_eq!(gate.enter().await.err().unwrap().code(), tonic::Code::ResourceExhausted);
        drop(first);
        let second = urgent.await.unwrap();
        assert!(bulk.as_mut().poll(&mut context).is_pending());
        drop(second);
        bulk.await.unwrap();
    }
}
