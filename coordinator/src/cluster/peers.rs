//! The connections to other nodes, and which of them have lately failed or lagged.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reeltrace_proto::{Dialer, Link};
use tonic::Status;

use super::lock;

const SUSPICION: Duration = Duration::from_secs(5);

pub struct Peers {
    dialer: Option<Dialer>,
    /// By address.
    links: Mutex<HashMap<String, Link>>,
    /// By id.
    suspects: Mutex<HashMap<String, Instant>>,
}

impl Peers {
    pub fn new(dialer: Option<Dialer>, links: impl IntoIterator<Item = (String, Link)>) -> Self {
        Self { dialer, links: Mutex::new(links.into_iter().collect()), suspects: Mutex::default() }
    }

    pub fn link(&self, address: &str) -> Result<Link, Status> {
        let mut links = lock(&self.links);
        if let (Some(dialer), false) = (&self.dialer, links.contains_key(address)) {
            let link =
                dialer.connect_lazily(address).map_err(|error| Status::unavailable(format!("{address}: {error}")))?;
            links.insert(address.to_owned(), link);
        }
        links.get(address).cloned().ok_or_else(|| Status::internal(format!("there is no way to {address}")))
    }

    pub fn keep_only(&self, is_in_use: impl Fn(&str) -> bool) {
        lock(&self.links).retain(|address, _| is_in_use(address));
        lock(&self.suspects).retain(|_, since| since.elapsed() < SUSPICION);
    }

    /// For a while, others are asked first.
    pub fn suspect(&self, node: &str) {
        lock(&self.suspects).insert(node.to_owned(), Instant::now());
    }

    pub fn is_suspect(&self, node: &str) -> bool {
        lock(&self.suspects).get(node).is_some_and(|since| since.elapsed() < SUSPICION)
    }
}
