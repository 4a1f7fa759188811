//! The public API: routes writes to shards, and turns their votes into copies.
//!
//! `service` is the gRPC face. `cluster` knows who is there and who holds what, and `lead` changes that. `shards` and
//! `workers` call the other roles. `find` runs a search, and `verify` compares pixels.

mod cluster;
mod find;
mod lead;
mod node;
mod notes;
mod service;
mod shards;
mod verify;
mod workers;

pub use find::CHANCE_FLOOR;
pub use node::{CoordinatorNode, Settings};
