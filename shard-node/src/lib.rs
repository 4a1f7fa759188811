//! Stores signatures, and turns a query's signature into temporal score vectors.
//!
//! `node` runs the work and its `upkeep`, `service` is its gRPC face, `store` keeps everything in RocksDB, `segment`
//! defines the packed postings, and `search` scans and votes.

mod error;
mod frames;
mod metrics;
mod node;
mod search;
mod segment;
mod service;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;

pub use error::ShardError;
pub use node::ShardNode;
pub use search::hamming;
pub use segment::{Block, BlockWriter, FrameNumber, Posting};
pub use store::{Access, WriteLock, set_aside};
