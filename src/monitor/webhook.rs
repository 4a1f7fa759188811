//! Posts events in order, and tries again for a while. A receiver that is down never holds up the channels.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::output::tell;

const WAITING_EVENTS: usize = 10_000;
/// With pauses that double from half a second, about two minutes.
const ATTEMPTS: u32 = 9;
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Webhook {
    events: mpsc::Sender<Value>,
    task: JoinHandle<()>,
}

impl Webhook {
    pub fn new(url: url::Url) -> Result<Self> {
        anyhow::ensure!(["http", "https"].contains(&url.scheme()), "--webhook must begin with https:// or http://");
        let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        let (events, mut waiting) = mpsc::channel::<Value>(WAITING_EVENTS);
        let task = tokio::spawn(async move {
            while let Some(event) = waiting.recv().await {
                for attempt in 1..=ATTEMPTS {
                    let request =
                        client.post(url.clone()).header("content-type", "application/json").body(event.to_string());
                    let cause = match request.send().await {
                        Ok(answer) if answer.status().is_success() => break,
                        Ok(answer) => answer.status().to_string(),
                        Err(error) => error.without_url().to_string(),
                    };
                    match attempt {
                        ATTEMPTS => tell(format_args!("The webhook did not take this event ({cause}): {event}")),
                        _ => tokio::time::sleep(Duration::from_millis(250 << attempt)).await,
                    }
                }
            }
        });
        Ok(Self { events, task })
    }

    pub fn post(&self, event: Value) {
        if let Err(full) = self.events.try_send(event) {
            tell(format_args!("The webhook is too far behind to take this event: {}", full.into_inner()));
        }
    }

    pub async fn finish(self) {
        drop(self.events);
        if tokio::time::timeout(TIMEOUT, self.task).await.is_err() {
            tell("The webhook has not taken the last events.");
        }
    }
}
