//! What programs get for requests that are malformed, oversized, mismatched or too many.

use std::time::Duration;

use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::forget_request::Removal;
use reeltrace_proto::*;
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;
use tonic::Code;

use super::sandbox::*;
use super::*;
use crate::stalled_clients::{build_stalled_search, create_unbuffered_client};

async fn client(cluster: &Cluster<'_>) -> CoordinatorClient {
    let dialer = Dialer { tls: Default::default(), token: None, silence: Duration::from_secs(60) };
    dialer.connect(&cluster.url("c1", GRPC)).await.unwrap().coordinator()
}

#[test]
fn a_bad_request_gets_a_precise_status_and_changes_nothing() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 w1");
    Runtime::new().unwrap().block_on(async {
        let mut client = client(&cluster).await;
        let parts = client.backup(BackupRequest {}).await.unwrap().into_inner().map(|it| it.unwrap().part.unwrap());
        let parts: Vec<Part> = parts.collect().await;
        let [Part::Start(start), Part::Piece(piece), _] = &parts[..] else { panic!("{parts:?}") };
        let commit = Part::Commit(VideoFacts::default());
        let with_start = |start: Start| vec![Part::Start(start), parts[1].clone(), commit.clone()];
        let with_piece = |change: fn(&mut ArchivePiece)| {
            let mut piece = piece.clone();
            change(&mut piece);
            vec![parts[0].clone(), Part::Piece(piece), commit.clone()]
        };
        for (parts, code) in [
            (Vec::new(), Code::InvalidArgument),
            (parts[1..].to_vec(), Code::InvalidArgument),
            (parts[..2].to_vec(), Code::InvalidArgument),
            (vec![parts[0].clone(), commit.clone()], Code::InvalidArgument),
            (with_start(Start { id: String::new(), ..start.clone() }), Code::InvalidArgument),
            (with_start(Start { id: "x".repeat(20_000), ..start.clone() }), Code::InvalidArgument),
            (with_start(Start { fingerprint: "default/other".into(), ..start.clone() }), Code::FailedPrecondition),
            (with_start(Start { version: Some(Version::default()), ..start.clone() }), Code::Aborted),
            (with_piece(|piece| piece.frames[0].words[0] = u32::MAX), Code::InvalidArgument),
            (with_piece(|piece| piece.thumbnail_chunks[0] = "nonsense".into()), Code::InvalidArgument),
            (with_piece(|piece| piece.thumbnail_chunks[0] = vec![0; MAX_MESSAGE_BYTES].into()), Code::OutOfRange),
        ] {
            let refusal = client.add(tokio_stream::iter(parts.into_iter().map(AddRequest::from))).await.unwrap_err();
            assert_eq!(refusal.code(), code, "{refusal}");
        }

        for (bytes, sent) in [(100, 99), (100, 101), (u64::MAX, 0)] {
            let (add, source) = (Some(start.clone()), Some(Object { bytes, ..Default::default() }));
            let parts = [
                ingest_request::Part::Start(ingest_request::Start { add, source, ..Default::default() }),
                ingest_request::Part::Chunk(vec![1; sent].into()),
            ];
            let refusal = client
                .ingest(tokio_stream::iter(parts.map(|part| IngestRequest { part: Some(part) })))
                .await
                .unwrap_err();
            assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
        }
        let removal = |id: &str| Removal { id: id.into(), version: None };
        let codes = [
            client.find(tokio_stream::once(FindRequest::default())).await.unwrap_err(),
            client.lookup(VideoIds { ids: vec!["a".into(); 1001] }).await.unwrap_err(),
            client.forget(ForgetRequest { removals: vec![removal(&start.id); 1001] }).await.unwrap_err(),
            client.forget(ForgetRequest { removals: vec![removal(&start.id), removal("")] }).await.unwrap_err(),
            client
                .set_codebook(Codebook {
                    recipe: "default".into(),
                    vocabulary: "nonsense".into(),
                    without_thumbnails: false,
                })
                .await
                .unwrap_err(),
            client
                .list_objects(ListObjectsRequest { url: studio.path("film.mp4").display().to_string() })
                .await
                .unwrap_err(),
        ];
        assert_eq!(codes.map(|status| status.code()), [Code::InvalidArgument; 6]);
    });
    cluster.finds_the_same();
}

#[test]
fn videos_whose_verdicts_together_exceed_a_request_are_still_found_edited_and_replicated() {
    let studio = studio_with_twins(1, 2);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1");
    let review = Review { query_hash: vec![7; 32].into(), query_name: "n".repeat(2000), ..Default::default() };
    let (runtime, ids) = (Runtime::new().unwrap(), ["archive/1-0.mp4", "archive/1-1.mp4"]);
    let ids = Vec::from(ids.map(|name| studio.path(name).display().to_string()));
    let mut client = runtime.block_on(client(&cluster));
    for id in &ids {
        let notes = Some(Notes { reviews: vec![review.clone(); 20_000], ..Default::default() });
        let to = Some(Start { id: id.clone(), notes, ..Default::default() });
        runtime.block_on(client.copy(CopyRequest { from_id: id.clone(), to, modified_unix_ns: 0 })).unwrap();
    }
    cluster.finds_the_same().agrees("edit archive/1-0.mp4 archive/1-1.mp4 --label best");
    cluster.start("s2").settle().kill("s1").agrees("find query.mp4 --label best");
    let request = ListRequest { ids, with_reviews: true, ..Default::default() };
    let videos = runtime.block_on(client.list(request)).unwrap().into_inner().videos;
    assert_eq!(Vec::from_iter(videos.iter().map(|video| video.notes().reviews.len())), [20_000; 2]);
}

#[test]
fn searches_beyond_the_limit_are_refused_until_there_is_room() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::new(&studio);
    cluster
        .configure("c1", "", "--max-searches 2 --progress-timeout 600")
        .start("etcd c1 s1")
        .settle()
        .run("add archive")
        .expect(0);
    let runtime = Runtime::new().unwrap();
    let client = runtime.block_on(client(&cluster));
    let unfinished = [client.clone(), client]
        .map(|mut client| runtime.spawn(async move { client.find(build_stalled_search()).await }));
    wait_until(|| cluster.metric("c1", r#"reeltrace_work_in_hand{queue="searches"}"#) == 2.0);
    assert_eq!(cluster.run("find query.mp4 --patience 0").expect(2).tells("busy with other searches").stdout, "");
    std::thread::scope(|scope| {
        let patient = scope.spawn(|| cluster.run("find query.mp4 --patience 100"));
        wait_until(|| {
            cluster.metric("c1", r#"reeltrace_request_duration_seconds_count{code="ResourceExhausted""#) >= 3.0
        });
        unfinished.iter().for_each(|search| search.abort());
        patient.join().unwrap().expect(0).prints("1 copy");
    });
}

#[test]
fn a_paused_backup_releases_the_snapshot_of_a_shard_node_and_does_not_block_its_shutdown() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::new(&studio);
    cluster.configure("c1", "", "--progress-timeout 3600").configure("c2", "", "--progress-timeout 2");
    cluster.start("etcd c1 c2 s1").settle().run("add archive").expect(0);
    Runtime::new().unwrap().block_on(async {
        // 12 MB of verdicts make the backup larger than the buffers between the shard node and the client.
        let review = Review { query_hash: vec![7; 32].into(), query_name: "n".repeat(2000), ..Default::default() };
        let notes = Some(Notes { reviews: vec![review; 500], ..Default::default() });
        let (mut client, from_id) = (client(&cluster).await, studio.path("archive/1-0.mp4").display().to_string());
        for number in 0..12 {
            let to = Some(Start { id: format!("copy-{number}"), notes: notes.clone(), ..Default::default() });
            client.copy(CopyRequest { from_id: from_id.clone(), to, modified_unix_ns: 0 }).await.unwrap();
        }
        let start_backup =
            async |host| create_unbuffered_client(&cluster.url(host, GRPC)).backup(BackupRequest {}).await;
        let _paused_backups = [start_backup("c1").await.unwrap(), start_backup("c2").await.unwrap()];
        let cancelled_snapshots = r#"reeltrace_request_duration_seconds_count{code="Cancelled",method="Snapshot"}"#;
        wait_until(|| cluster.metric("s1", cancelled_snapshots) == 1.0);
        cluster.signal("TERM", "s1");
        wait_until(|| cluster.log("s1").contains("the server is shutting down"));
        assert_eq!(cluster.wait_for("s1"), Some(0));
    });
}
