//! What a signature file or a backup holds goes through a real index: added, read back, searched with, and forgotten.

use std::sync::LazyLock;

use prost::Message;
use prost::bytes::Bytes;
use reeltrace_coordinator::CoordinatorNode;
use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::records::{BACKUP, Reader};
use reeltrace_proto::*;
use reeltrace_shard_node::{Access, ShardNode, WriteLock};
use reeltrace_signature::Recipe;
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;
use tonic::{Code, Status};

const BACKUPS: [&[u8]; 2] = [
    include_bytes!("../../tests/stored/format-3/default/index.backup"),
    include_bytes!("../../tests/stored/format-3/surf+he+twgc+vgbs/index.backup"),
];
const ID: &str = "fuzzed";
const SEED_POINTS: usize = 40;
/// An input with a longer video is sound, but slow.
const LONGEST_MS: u32 = 60_000;
/// How a Zstandard frame begins.
const PIXELS: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("there are threads"));
pub static INDEXES: LazyLock<[Index; 2]> = LazyLock::new(|| BACKUPS.map(|backup| RUNTIME.block_on(Index::of(backup))));

/// A chunk of thumbnails is only its header here, so that changes fall on what matters.
#[derive(Clone, Message)]
struct Input {
    #[prost(message, optional, tag = "1")]
    facts: Option<VideoFacts>,
    #[prost(message, optional, tag = "2")]
    notes: Option<Notes>,
    #[prost(message, repeated, tag = "3")]
    pieces: Vec<ArchivePiece>,
}

pub struct Index {
    pub recipe: Recipe,
    pub vocabulary: Bytes,
    /// The first thumbnails of its one video, and their pixels alone.
    pub chunk: Bytes,
    pixels: Bytes,
    /// An input that copies that video.
    pub seed: Vec<u8>,
    fingerprint: String,
    client: CoordinatorClient,
}

impl Index {
    async fn of(backup: &[u8]) -> Self {
        let mut reader = Reader::start(backup, BACKUP).await.unwrap();
        let (codebook, mut parts): (Codebook, Vec<AddRequest>) = (reader.read().await.unwrap().unwrap(), Vec::new());
        while let Some(part) = reader.read().await.unwrap() {
            parts.push(part);
        }
        let [Some(Part::Start(start)), Some(Part::Piece(mut piece)), Some(Part::Commit(facts))] =
            [0, 1, 2].map(|at| parts[at].part.clone())
        else {
            panic!("the backup holds one short video")
        };
        // It lives as long as the process, so it is kept where builds are.
        let folder = std::env::current_exe().unwrap().with_extension(&codebook.recipe);
        let _ = std::fs::remove_dir_all(&folder);
        let shard =
            ShardNode::open(&folder, Access::Write(WriteLock::try_take(&folder, "").unwrap().unwrap())).unwrap();
        let [shard, worker] = [shard.routes(), Default::default()].map(Link::in_process);
        let mut client = Link::in_process(CoordinatorNode::alone(shard, worker, 1, 4).routes()).coordinator();
        client.set_codebook(codebook.clone()).await.unwrap();
        parts[0] = Part::Start(Start { version: None, ..start.clone() }).into();
        client.add(tokio_stream::iter(parts)).await.unwrap();

        let chunk = piece.thumbnail_chunks[0].clone();
        let pixels = piece.thumbnail_chunks[0].split_off(chunk.windows(4).position(|it| it == PIXELS).unwrap());
        for frame in &mut piece.frames {
            let mut some = Points::default();
            frame.points().take(SEED_POINTS).for_each(|(word, code, place)| some.push(word, code, place));
            *frame = some.at(frame.time_ms);
        }
        let seed = Input { facts: Some(facts), notes: start.notes, pieces: vec![piece] }.encode_to_vec();
        let (recipe, vocabulary) = (codebook.recipe.parse().unwrap(), codebook.vocabulary);
        Self { recipe, vocabulary, chunk, pixels, seed, fingerprint: start.fingerprint, client }
    }

    pub fn try_video(&self, bytes: &[u8]) {
        let Ok(mut input) = Input::decode(bytes) else { return };
        for chunk in input.pieces.iter_mut().flat_map(|piece| &mut piece.thumbnail_chunks) {
            *chunk = [&chunk[..], &self.pixels].concat().into();
        }
        input.facts.iter_mut().for_each(|facts| facts.duration_ms %= LONGEST_MS);
        RUNTIME.block_on(self.use_in_every_way(input));
    }

    async fn use_in_every_way(&self, Input { facts, notes, pieces }: Input) {
        use find_request::Part::{End, SignatureFacts, SignaturePiece};
        let (mut client, facts, fingerprint) =
            (self.client.clone(), facts.unwrap_or_default(), self.fingerprint.clone());
        let options = Some(SearchOptions { explain: true, with_exhibits: true, ..Default::default() });
        let start = find_request::Part::Start(find_request::Start {
            fingerprint: fingerprint.clone(),
            options: options.clone(),
        });
        let query =
            [start, SignatureFacts(facts.clone())].into_iter().chain(pieces.clone().into_iter().map(SignaturePiece));
        is_accepted(client.find(tokio_stream::iter(query.chain([End(facts.clone())]).map(FindRequest::from))).await);

        let start = Part::Start(Start { id: ID.into(), fingerprint, notes, version: None });
        let add = [start].into_iter().chain(pieces.into_iter().map(Part::Piece)).chain([Part::Commit(facts)]);
        if !is_accepted(client.add(tokio_stream::iter(add.map(AddRequest::from))).await) {
            return;
        }
        // Whatever was let in, the videos beside it can still be searched with.
        client.find_stored(FindStoredRequest { id: "kept".into(), options: options.clone() }).await.unwrap();
        is_accepted(client.find_stored(FindStoredRequest { id: ID.into(), options }).await);
        client.get_stills(StillsRequest { id: ID.into(), start: 0.0, end: 5.0 }).await.unwrap();
        let parts = client.export(VideoIds { ids: vec![ID.into()] }).await.unwrap().into_inner();
        parts.collect::<Result<Vec<_>, _>>().await.unwrap();
        client
            .forget(ForgetRequest { removals: vec![forget_request::Removal { id: ID.into(), version: None }] })
            .await
            .unwrap();
    }
}

/// A panic on another thread comes back as another error than a refusal.
#[track_caller]
fn is_accepted<T>(answer: Result<T, Status>) -> bool {
    answer.inspect_err(|status| assert_eq!(status.code(), Code::InvalidArgument, "{status}")).is_ok()
}
