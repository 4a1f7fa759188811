//! Runs one job for each input, several at a time, with a progress bar. A bad input is reported and costs only itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::sync::Semaphore;

use crate::inputs::{Input, fault_of_input};
use crate::output::{counted, tell};

/// How many finished jobs may wait for a slow one before them, since results come in the order of the inputs.
const LOOK_AHEAD: usize = 4096;

/// One input's share of the progress bar.
#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    total: u64,
    done: Arc<AtomicU64>,
}

impl Progress {
    pub fn reach(&self, bytes: u64) {
        let bytes = bytes.min(self.total);
        self.bar.inc(bytes.saturating_sub(self.done.fetch_max(bytes, Ordering::Relaxed)));
    }
}

/// What a job made of an input.
pub struct Done<T> {
    pub result: T,
    /// What was wrong with the input, if it could be used only in part.
    pub problem: Option<String>,
}

/// Returns how many inputs failed. An `ExtractError` from `job` fails its input; any other error ends the batch.
/// `report` may print.
pub async fn run<T, F>(
    verb: &str,
    inputs: Vec<Input>,
    at_once: usize,
    job: impl Fn(Input, Progress) -> F,
    mut report: impl FnMut(&Input, T) -> Result<()>,
) -> Result<usize>
where
    F: Future<Output = Result<Done<T>>>,
{
    let style = ProgressStyle::with_template("{prefix} {msg} {wide_bar} {percent:>3}%, {eta} left")?;
    let bar =
        ProgressBar::new(inputs.iter().map(Input::bytes).sum()).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_prefix(verb.to_owned());
    bar.set_message(format!("1/{}", inputs.len()));
    bar.enable_steady_tick(Duration::from_millis(200));
    let permits = Semaphore::new(at_once);
    let start = async |input: &Input| {
        let _permit = permits.acquire().await;
        input.stamp.clone()?;
        let progress = Progress { bar: bar.clone(), total: input.bytes(), done: Arc::default() };
        let done = job(input.clone(), progress.clone()).await;
        progress.reach(u64::MAX);
        done
    };
    let mut results = stream::iter(&inputs).map(start).buffered(LOOK_AHEAD);
    let (mut failed, mut passed_over) = (0, 0);
    for (number, input) in (1..).zip(&inputs) {
        bar.set_message(format!("{number}/{}", inputs.len()));
        let problem = match results.next().await.expect("one for each input") {
            Ok(Done { result, problem }) => bar.suspend(|| report(input, result)).map(|()| problem)?,
            Err(error) => match fault_of_input(&error) {
                Some(cause) if input.is_bystander(&cause) => {
                    passed_over += 1;
                    None
                }
                Some(cause) => Some(cause.to_string()),
                None => return Err(error).with_context(|| input.path.display().to_string()),
            },
        };
        if let Some(problem) = problem {
            failed += 1;
            bar.suspend(|| tell(format_args!("reeltrace: {}: {problem}", input.path.display())));
        }
    }
    bar.finish_and_clear();
    if passed_over > 0 {
        tell(format_args!(
            "Passed over {}.",
            counted(passed_over, "file that is not a video", "files that are not videos")
        ));
    }
    Ok(failed)
}
