//! The gRPC contract, `reeltrace.v1`, and the links that carry it.

mod cluster;
mod codec;
pub mod files;
mod link;
mod notes;
pub mod records;
mod search;
mod spans;
mod spool;

pub use codec::COORDINATOR_SERVICE;
pub use link::{CONNECTION_WINDOW, Dialer, Link, REQUEST_ID, STREAM_WINDOW, is_transient};
pub use search::Points;
pub use spans::{covered_seconds, seconds};

tonic::include_proto!("reeltrace.v1");

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
/// The largest request that any role accepts. Videos and signatures travel in pieces far below it.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// A reply is as large as what was asked for: one video's verdicts alone can nearly fill a request.
pub const MAX_REPLY_BYTES: usize = u32::MAX as usize;
/// The most ids in one request, and the most videos on one page of a list.
pub const PAGE_VIDEOS: usize = 1000;

/// In the papers' recipes, the votes of a score of 1.
pub const VOTES_PER_SCORE: f32 = 65536.0;

pub type Reply<T> = Result<tonic::Response<T>, tonic::Status>;
pub type CoordinatorClient = coordinator_client::CoordinatorClient<Link>;
pub type ShardClient = shard_client::ShardClient<Link>;
pub type WorkerClient = worker_client::WorkerClient<Link>;

pub fn check_id(id: &str) -> Result<(), &'static str> {
    (1..=16 << 10).contains(&id.len()).then_some(()).ok_or("an id must have from 1 to 16,384 bytes")
}

pub fn check_count(videos: usize) -> Result<(), tonic::Status> {
    let refusal = || tonic::Status::invalid_argument(format!("a request may name at most {PAGE_VIDEOS} videos"));
    (videos <= PAGE_VIDEOS).then_some(()).ok_or_else(refusal)
}

impl Version {
    /// What versions are ordered by. No version comes before all.
    pub fn rank(version: Option<Self>) -> (u64, u64) {
        version.map_or((0, 0), |it| (it.epoch, it.sequence))
    }
}

impl ListRequest {
    /// The length of its longest list of ids, sizes or paths.
    pub fn most_named(&self) -> usize {
        self.ids.len().max(self.file_bytes.len()).max(self.paths.len())
    }

    pub fn page_size(&self) -> usize {
        if self.limit == 0 { PAGE_VIDEOS } else { PAGE_VIDEOS.min(self.limit as usize) }
    }
}

impl From<add_request::Part> for AddRequest {
    fn from(part: add_request::Part) -> Self {
        Self { part: Some(part) }
    }
}

impl From<find_request::Part> for FindRequest {
    fn from(part: find_request::Part) -> Self {
        Self { part: Some(part) }
    }
}

impl From<ingest_request::Part> for IngestRequest {
    fn from(part: ingest_request::Part) -> Self {
        Self { part: Some(part) }
    }
}
