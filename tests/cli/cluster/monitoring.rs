//! Metrics, logs, health, reflection, and stopping.

use std::process::Stdio;

use serde_json::Value;
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use super::sandbox::*;
use super::*;

#[test]
fn every_role_has_sound_metrics_health_reflection_and_the_same_request_id() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 w1");
    cluster.finds_the_same();
    for host in ["c1", "s1", "w1"] {
        let page = cluster.get(host, "/metrics", "");
        let page = page.strip_suffix("200").unwrap();
        assert!(
            page.lines().all(|line| line.is_empty() || line.starts_with('#') || line.starts_with("reeltrace_")),
            "{page}"
        );
        studio.write("page", page);
        Ended::of(studio.command("promtool", "check metrics").stdin(std::fs::File::open(studio.path("page")).unwrap()))
            .expect(0);

        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let channel = Channel::from_shared(cluster.url(host, GRPC)).unwrap().connect().await.unwrap();
            let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await.unwrap();
            assert_eq!(health.get_ref().status(), ServingStatus::Serving);
            let request = ServerReflectionRequest {
                host: String::new(),
                message_request: Some(MessageRequest::ListServices(String::new())),
            };
            let mut answers =
                ServerReflectionClient::new(channel).server_reflection_info(tokio_stream::once(request)).await.unwrap();
            assert!(format!("{:?}", answers.get_mut().message().await.unwrap()).contains("reeltrace.v1."));
        });
    }
    assert!(
        cluster.metric("s1", "reeltrace_postings_scanned_total")
            + cluster.metric("s2", "reeltrace_postings_scanned_total")
            > 0.0
    );
    assert_eq!(cluster.metric("c1", r#"reeltrace_request_duration_seconds_count{code="Ok",method="Find"}"#), 1.0);

    let id_of = |host: &str, method: &str| {
        let lines: Vec<Value> = cluster.log(host).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        lines.into_iter().find(|line| line["method"] == method && line["code"] == "Ok").unwrap()["request_id"].clone()
    };
    let id = id_of("c1", "Coordinator/Ingest");
    assert!(id.is_string());
    assert_eq!(
        [id_of("w1", "Worker/Extract"), id_of("s1", "Shard/Add"), id_of("s2", "Shard/Add")],
        [(); 3].map(|()| id.clone())
    );

    cluster.kill("s2");
    wait_until(|| cluster.metric("c1", r#"reeltrace_partitions{state="degraded"}"#) == 256.0);
}

#[test]
fn sigterm_finishes_the_work_in_hand() {
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 w1");
    studio.ffmpeg("-stream_loop 150 -i film.mp4 -c copy", "long.mp4");
    let adding = cluster.client("add long.mp4 --patience 0").stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| cluster.metric("w1", r#"reeltrace_work_in_hand{queue="videos"}"#) > 0.0);
    ["w1", "c1"].iter().for_each(|host| cluster.signal("TERM", host));
    assert!(adding.wait_with_output().unwrap().status.success());
    cluster.signal("TERM", "s1");
    assert_eq!(["w1", "c1", "s1"].map(|host| cluster.wait_for(host)), [Some(0); 3]);
    cluster.start("c1 s1").settle().run("list").expect(0).prints("long.mp4");
}
