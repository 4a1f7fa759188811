//! The metrics that all roles have. Each role adds its own to the same default registry.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use prometheus::{HistogramVec, IntGauge, IntGaugeVec, TextEncoder, register_histogram_vec, register_int_gauge_vec};

pub(crate) static REQUESTS: LazyLock<HistogramVec> = LazyLock::new(|| {
    seconds("reeltrace_request_duration_seconds", "gRPC requests, by method and status.", &["method", "code"])
});
static STAGES: LazyLock<HistogramVec> = LazyLock::new(|| {
    seconds("reeltrace_stage_duration_seconds", "Stages of the work, by how they ended.", &["stage", "outcome"])
});
pub(crate) static QUEUE_DEPTH: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("reeltrace_queue_depth", "Work that waits for its turn.", &["queue"]));
pub(crate) static IN_HAND: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("reeltrace_work_in_hand", "Work that is being done.", &["queue"]));
pub(crate) static READY: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("reeltrace_ready", "1 if /readyz succeeds.", &["role", "version"]));

fn seconds(name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    let buckets = prometheus::exponential_buckets(0.001, 2.5, 16).expect("the bounds are valid");
    register_histogram_vec!(name, help, labels, buckets).expect("names are valid and unique")
}

pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register_int_gauge_vec!(name, help, labels).expect("names are valid and unique")
}

pub fn counter(name: &str, help: &str) -> prometheus::IntCounter {
    prometheus::register_int_counter!(name, help).expect("names are valid and unique")
}

/// Sets a gauge without labels, which its first use registers.
pub fn set_gauge(name: &'static str, help: &str, value: u64) {
    static KNOWN: Mutex<BTreeMap<&str, IntGauge>> = Mutex::new(BTreeMap::new());
    let register = || prometheus::register_int_gauge!(name, help).expect("names are valid and unique");
    crate::lock(&KNOWN).entry(name).or_insert_with(register).set(value as i64);
}

/// Times a stage until it is dropped. One that is left early, by an error or a cancellation, counts as failed.
pub struct Stage {
    name: &'static str,
    outcome: &'static str,
    started: Instant,
}

impl Stage {
    pub fn start(name: &'static str) -> Self {
        Self { name, outcome: "failed", started: Instant::now() }
    }

    pub fn done(mut self) {
        self.outcome = "ok";
    }

    pub fn end<T, E>(self, result: Result<T, E>) -> Result<T, E> {
        result.inspect(|_| self.done())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        STAGES.with_label_values(&[self.name, self.outcome]).observe(self.started.elapsed().as_secs_f64());
    }
}

pub(crate) fn text() -> String {
    let mut families = prometheus::gather();
    // The library's own metrics of the process come without the prefix.
    for family in families.iter_mut().filter(|family| family.name().starts_with("process_")) {
        family.set_name(format!("reeltrace_{}", family.name()));
    }
    TextEncoder::new().encode_to_string(&families).expect("writing to a string")
}
