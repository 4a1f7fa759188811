//! TLS on every link, tokens for users and certificates for nodes.

use std::time::Duration;

use reeltrace_proto::{Dialer, StatusRequest};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::sandbox::*;
use super::*;

#[test]
fn users_need_the_right_token_and_nodes_the_right_certificate() {
    let studio = studio_with_twins(1, 2);
    let cluster = Cluster::new(&studio).secured();
    for host in ["c1", "s1", "w1"] {
        cluster.configure(host, "", "--metrics-token-file secrets/metrics-token");
    }
    cluster.start("etcd c1 s1 s2 w1").settle().run("add archive").expect(0);
    cluster.finds_the_same();

    let with_token = |words: &str, token: &str| Ended::of(cluster.client(words).env("REELTRACE_TOKEN", token));
    let read = cluster.token("read");
    for words in ["find query.mp4", "list", "status"] {
        with_token(words, &format!("{read}\n")).expect(0);
        with_token(words, "").expect(2).tells("needs a token");
        with_token(words, "guess").expect(2).tells("does not know this token");
    }
    for words in ["add query.mp4", "add query.mp4 --extract-here", "forget archive/1-0.mp4", "backup copy", "drain any"]
    {
        with_token(words, &read).expect(2).tells("needs the token for writing");
    }
    for (path, token, status) in
        [("/", "", "200"), ("/v1/videos", "", "401"), ("/v1/videos", &read, "200"), ("/v1/backup", &read, "403")]
    {
        assert!(cluster.get("c1", path, token).ends_with(status), "{path}");
    }
    // The file is there and is indexed, but no --media allows it.
    let link = format!("/v1/media-link?id={}", studio.path("archive/1-0.mp4").display());
    assert!(cluster.get("c1", &link, &read).ends_with("404"));
    Ended::of(cluster.client("list").env_remove("REELTRACE_TLS_CA")).expect(2).tells("certificate");
    for host in ["c1", "s1", "w1"] {
        assert!(
            cluster.get(host, "/metrics", "guess").ends_with("401")
                && cluster.get(host, "/metrics", &read).ends_with("200")
        );
        assert!(cluster.get(host, "/metrics", &cluster.token("metrics")).ends_with("200"));
        assert!(cluster.get(host, "/healthz", "").ends_with("200") && !cluster.log(host).contains(&read));
        let expiry = cluster.metric(host, "reeltrace_certificate_expiry_timestamp_seconds");
        assert_eq!(((expiry - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()) / 86_400.0).round(), 825.0);
    }

    Ended::of(&mut studio.command(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/make-secrets.sh"), "foreign node"))
        .expect(0);
    let answers = |identity: Option<&str>, host: &str| {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(studio.read("secrets/ca.pem")));
        if let Some(folder) = identity {
            tls = tls.identity(Identity::from_pem(
                studio.read(&format!("{folder}/node.pem")),
                studio.read(&format!("{folder}/node.key")),
            ));
        }
        let dialer = Dialer { tls, token: Some(cluster.token("write")), silence: Duration::from_secs(30) };
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let link = dialer.connect_lazily(&cluster.url(host, GRPC)).unwrap();
            link.clone().shard().status(StatusRequest {}).await.is_ok()
                || link.worker().get_fingerprint(StatusRequest {}).await.is_ok()
        })
    };
    for host in ["s1", "w1"] {
        assert_eq!(
            [None, Some("foreign"), Some("secrets")].map(|identity| answers(identity, host)),
            [false, false, true]
        );
    }
    cluster.finds_the_same();
}

#[test]
fn no_role_listens_beyond_loopback_without_all_of_its_protection() {
    let studio = Studio::new();
    let cluster = Cluster::new(&studio).secured();
    let (etcd, tls) =
        (cluster.url("etcd", GRPC), "--tls-cert secrets/node.pem --tls-key secrets/node.key --tls-ca secrets/ca.pem");
    // Each is refused before any socket exists.
    for (role, expected) in [
        ("coordinator --metrics-token m", "without --read-token, --write-token,"),
        ("shard-node --data data", "without --metrics-token,"),
        ("extractor-worker", "without --metrics-token,"),
    ] {
        for port in ["--grpc", "--http"] {
            studio
                .run(&format!("{role} --etcd {etcd} {port} 0.0.0.0:0"))
                .expect(2)
                .tells("without --tls-cert, --tls-key");
            studio.run(&format!("{role} --etcd {etcd} {port} 0.0.0.0:0 {tls}")).expect(2).tells(expected);
        }
    }
    studio
        .run(&format!("coordinator --etcd {etcd} --grpc 0.0.0.0:0 {tls} --read-token a"))
        .expect(2)
        .tells("without --write-token");
    // These pass the check of the tokens, and fail at the next one, which also comes before any socket.
    for role in ["shard-node --data data", "extractor-worker"] {
        for token in ["--metrics-token-file secrets/metrics-token", "--read-token r"] {
            studio.run(&format!("{role} --etcd {etcd} --grpc 0.0.0.0:0 {tls} {token}")).expect(2).tells("--advertise");
        }
    }
    assert!(!studio.path("data").exists());
}
