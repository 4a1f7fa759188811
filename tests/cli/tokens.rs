//! What each token allows, and tokens in files.

use std::net::TcpListener;

use reeltrace_proto::ingest_request::{Part, Start};
use reeltrace_proto::{IngestRequest, Object};
use serde_json::Value;
use tonic::Code;

use crate::server::Server;
use crate::support::*;

const TOKEN_FILE_OPTIONS: &str = "--metrics-token-file metrics --read-token-file read --write-token-file write";

/// The files `metrics`, `read` and `write` hold `metrics-secret` and so on.
fn create_studio_with_tokens() -> Studio {
    let studio = Studio::new();
    for name in ["metrics", "read", "write"] {
        studio.write(name, format!("{name}-secret\n"));
    }
    studio
}

#[test]
fn the_metrics_token_allows_only_metrics() {
    let studio = create_studio_with_tokens();
    let server = Server::start(&studio, TOKEN_FILE_OPTIONS);
    for (token, expected) in [("metrics", 200), ("read", 200), ("write", 200), ("unknown", 401)] {
        assert_eq!(server.send_http(&format!("--oauth2-bearer {token}-secret"), "/metrics").0, expected, "{token}");
    }
    let openapi: Value = serde_json::from_str(&server.send_http("", "/openapi.json").1).unwrap();
    for (path, operations) in openapi["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let query = if path == "/v1/media-link" { "?id=a" } else { "" };
            let options = format!("-X {} --oauth2-bearer metrics-secret", method.to_uppercase());
            assert_eq!(server.send_http(&options, &format!("{path}{query}")).0, 403, "{method} {path}");
        }
    }
    server.run_client("list --token-file metrics").expect(2).tells("token for reading, not the one for metrics");
    assert!(!server.read_log().contains("-secret"));
}

#[test]
fn a_metrics_token_alone_protects_metrics_and_leaves_the_api_to_loopback() {
    let studio = Studio::new();
    let server = Server::start(&studio, "--metrics-token secret");
    let requests = [
        ("", "/metrics"),
        ("--oauth2-bearer secret", "/metrics"),
        ("", "/v1/videos"),
        ("-H Host:a.test", "/v1/videos"),
    ];
    assert_eq!(requests.map(|(options, path)| server.send_http(options, path).0), [401, 200, 200, 403]);
}

#[test]
fn fetching_a_url_needs_the_write_token() {
    let studio = create_studio_with_tokens();
    studio.film("clip.mp4", &[Handheld(1).part(0, 3)]);
    studio.run("add clip.mp4").expect(0);
    let origin = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/clip.mp4", origin.local_addr().unwrap());
    let server = Server::start(&studio, &format!("{TOKEN_FILE_OPTIONS} --allow-url {url}"));

    for (method, route) in [("POST", "find?"), ("POST", "videos?id=a&"), ("GET", "objects?")] {
        let (status, body) = server
            .send_http(&format!("-m 60 -X {method} --oauth2-bearer read-secret"), &format!("/v1/{route}url={url}"));
        assert!(status == 403 && body.contains("needs the token for writing"), "{route}: {status} {body}");
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let start = Start { source: Some(Object { url: url.clone(), ..Default::default() }), ..Default::default() };
        let request = tokio_stream::once(IngestRequest::from(Part::Start(start)));
        let status = server.create_link(Some("read-secret")).coordinator().find_video(request).await.unwrap_err();
        assert_eq!(status.code(), Code::PermissionDenied);
    });
    origin.set_nonblocking(true).unwrap();
    assert!(origin.accept().is_err(), "the worker connected");
    assert_eq!(server.send_http("-X POST -T clip.mp4 --oauth2-bearer read-secret", "/v1/find").0, 200);

    origin.set_nonblocking(false).unwrap();
    let video = studio.read("clip.mp4");
    crate::remote::serve_http(origin, move |_| (200, video.clone()));
    let (status, body) = server.send_http("-X POST --oauth2-bearer write-secret", &format!("/v1/find?url={url}"));
    assert!(status == 200 && body.contains("RULING_COPY"), "{status} {body}");
}

#[test]
fn token_files_are_validated_and_override_the_environment() {
    let studio = create_studio_with_tokens();
    let server = Server::start(&studio, TOKEN_FILE_OPTIONS);
    let run_status = |options: &str, variables: &[(&str, &str)]| {
        let mut command = studio.command(REELTRACE, &format!("status --server {} {options}", server.grpc_url));
        Ended::of(command.envs(variables.iter().copied()))
    };
    run_status("", &[("REELTRACE_TOKEN_FILE", "read")]).expect(0);
    run_status("--token-file read", &[("REELTRACE_TOKEN", "wrong")]).expect(0);
    run_status("--token read-secret", &[("REELTRACE_TOKEN_FILE", "missing")]).expect(0);
    run_status("--token a --token-file read", &[]).expect(2).tells("only one of --token and --token-file");
    run_status("", &[("REELTRACE_TOKEN", "a"), ("REELTRACE_TOKEN_FILE", "read")]).expect(2).tells("only one of");

    studio.write("empty", "\n");
    studio.write("two-lines", "first-secret\nsecond-secret\n");
    studio.write("large", "x".repeat(5000));
    let serve = "serve --index other --grpc 127.0.0.1:0 --http 127.0.0.1:0";
    for (file, cause) in [
        ("missing", "No such file"),
        ("empty", "the file is empty"),
        ("two-lines", "the file must hold one token"),
        ("large", "the file has more than 4096 bytes"),
    ] {
        run_status(&format!("--token-file {file}"), &[]).expect(2).tells(&format!("--token-file {file}: {cause}"));
        for option in ["--metrics-token-file", "--read-token-file", "--write-token-file"] {
            let output = studio.run(&format!("{serve} {option} {file}")).expect(2);
            assert!(!output.tells(&format!("{option} {file}: {cause}")).stderr.contains("secret"));
        }
    }
    studio
        .run(&format!("{serve} --metrics-token-file write --write-token write-secret"))
        .expect(2)
        .tells("must differ");
}
