//! Videos reach the workers as uploads and by address.

use std::process::Stdio;

use super::sandbox::*;
use super::*;

const EXTRACTING: &str = r#"reeltrace_work_in_hand{queue="videos"}"#;
const EXTRACTED: &str = r#"reeltrace_stage_duration_seconds_count{outcome="ok",stage="extract"}"#;

#[test]
fn uploads_fail_as_files_do_and_work_on_a_dead_worker_is_redone() {
    let studio = studio_with_twins(1, 2);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 w1");
    studio.write("mixed/notes.txt", "not a video");
    studio.write("mixed/empty.mp4", "");
    studio.write("mixed/cut.mp4", &studio.read("film.mp4")[..3000]);
    let [there, here] = [cluster.run("add mixed"), studio.run("add mixed")].map(|ended| ended.expect(3).stderr);
    assert_eq!(there, here);
    studio.write("here.mp4", studio.read("query.mp4"));
    cluster.agrees("add here.mp4 --extract-here --format csv");
    assert_eq!(cluster.metric("w1", EXTRACTED), 2.0);

    studio.ffmpeg("-stream_loop 60 -i film.mp4 -c copy", "long.mp4");
    let adding = cluster.client("add long.mp4").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| cluster.metric("w1", EXTRACTING) > 0.0);
    cluster.signal("STOP", "w1");
    cluster.start("w2");
    wait_until(|| !cluster.node("w2").is_null());
    cluster.kill("w1");
    assert!(adding.wait_with_output().unwrap().status.success());
    assert_eq!(cluster.metric("w2", EXTRACTED), 1.0);
    studio.run("add long.mp4").expect(0);
    cluster.agrees("list --format csv");

    cluster.run("forget long.mp4").expect(0);
    let adding = cluster.client("add long.mp4").stdout(Stdio::null()).spawn().unwrap();
    let length = studio.read("long.mp4").len() as u64;
    studio.kill_decoder(cluster.pid("w2"), |file| file.metadata().is_ok_and(|it| it.len() == length));
    assert!(adding.wait_with_output().unwrap().status.success());
}

/// Serves its folder over HTTPS, with one redirect.
const WEB_SERVER: &str = "
import http.server, ssl, sys
class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.path != '/open/away.mp4':
            return super().send_head()
        self.send_response(302)
        self.send_header('Location', '/archive/1-1.mp4')
        self.end_headers()
    def do_HEAD(self):
        self.send_error(403, 'The signature is for GET')
server = http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('secrets/node.pem', 'secrets/node.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
";

#[test]
fn workers_read_the_addresses_that_their_operator_allows_and_no_others() {
    let studio = studio_with_twins(1, 2);
    studio.write("open/a film.mp4", studio.read("film.mp4"));
    let cluster = Cluster::new(&studio).secured();
    let site = cluster.url("store", HTTP);
    cluster
        .start_as("store", studio.command("python3", "-c").args([WEB_SERVER, &cluster.ip("store"), &HTTP.to_string()]));
    cluster
        .configure("w1", "SSL_CERT_FILE=secrets/ca.pem", &format!("--allow-url {site}/open"))
        .start("etcd c1 s1 w1")
        .settle();
    wait_until(|| cluster.get("store", "/open/", "").ends_with("200"));

    let film = format!("{site}/open/a%20film.mp4");
    cluster.run(&format!("add {film}?Expires=1&Signature=secret")).expect(0).prints("Added 1 video");
    cluster.run(&format!("add {film}?Expires=2&Signature=another")).expect(0).prints("1 was unchanged");
    cluster.run("find query.mp4").expect(0).prints(&film);
    assert!(!cluster.run("list --format csv").expect(0).stdout.contains("secret"));
    cluster.run(&format!("add {film} --id AD-17")).expect(0);
    cluster
        .run(&format!("add {site}/open/lost.mp4"))
        .expect(3)
        .tells("lost.mp4: cannot be read: there is nothing at this address");
    for closed in ["archive/1-1.mp4", "open/../archive/1-1.mp4", "open/away.mp4"] {
        cluster.run(&format!("add {site}/{closed}")).expect(3).tells("--allow-url");
    }
    assert!(!cluster.log("store").contains("/archive/"));
    // A command reads for its user, wherever that leads.
    let mut find = studio.command(REELTRACE, &format!("find {site}/open/away.mp4"));
    Ended::of(find.env("SSL_CERT_FILE", "secrets/ca.pem")).expect(0).prints("2 copies");
    let mut extract = studio.command(REELTRACE, &format!("extract {film} --output theirs"));
    Ended::of(extract.env("SSL_CERT_FILE", "secrets/ca.pem")).expect(0).tells("Wrote 1 signature");
    cluster.run(&format!("forget {film}")).expect(0);
}

#[test]
fn whole_prefixes_and_backups_go_through_a_real_s3_server() {
    let weed = concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/seaweedfs/bin/weed");
    if !std::path::Path::new(weed).exists() {
        return eprintln!("SKIPPED: SeaweedFS is missing; `make test` installs it where micromamba exists");
    }
    let studio = studio_with_twins(1, 1);
    let cluster = Cluster::new(&studio);
    let (ip, endpoint, webdav) = (cluster.ip("store"), cluster.url("store", HTTP), cluster.url("store", GRPC));
    let keys = "AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=testing-only";
    let options =
        format!("-dir=. -ip={ip} -ip.bind={ip} -master.telemetry=false -master.volumeSizeLimitMB=16 -volume.max=40");
    let services = format!("-s3 -s3.port={HTTP} -s3.port.iceberg=0 -webdav -webdav.port={GRPC}");
    let mut server = studio.command("env", &format!("{keys} {weed} server {options} {services}"));
    cluster.start_as("store", server.current_dir(studio.path("weed/data").parent().unwrap()));
    let environment = format!("{keys} AWS_ENDPOINT={endpoint}");
    cluster
        .configure("w1", &environment, &format!("--allow-url s3://media/shows,{webdav}"))
        .start("etcd c1 s1 s2 w1")
        .settle();

    let put = |file: &str, key: &str| {
        let mut curl = studio.command("curl", "-sf --aws-sigv4 aws:amz:us-east-1:s3 -u tester:testing-only -X PUT");
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "--data-binary",
            &format!("@{file}"),
            &format!("{endpoint}/{key}"),
        ]);
        wait_until(|| curl.output().unwrap().status.success());
    };
    studio.write("notes.txt", "not a video");
    put("/dev/null", "media");
    for key in ["shows/a.mp4", "shows/season%201/b%25.mp4", "shows/.trash/c.mp4", "shows2/d.mp4"] {
        put("film.mp4", &format!("media/{key}"));
    }
    put("notes.txt", "media/shows/notes.txt");
    put("/dev/null", "media/shows/a-folder/");
    put("/dev/null", "media/shows/");
    cluster.run("add s3://media/shows").expect(0).prints("Added 2 videos").tells("Passed over 2 files that");
    put("query.mp4", "media/shows/a.mp4");
    cluster.run("add s3://media/shows/").expect(0).prints("Added 1 video").prints("1 was unchanged");
    cluster.run("find query.mp4").expect(0).prints("s3://media/shows/season 1/b%.mp4");
    cluster.run("add s3://media/shows2").expect(3).tells("--allow-url");
    cluster.run(&format!("add {webdav}/buckets/media/shows/")).expect(0).prints("Added 2 videos");

    let with_keys = |mut command: std::process::Command| {
        Ended::of(command.envs(environment.split(' ').map(|it| it.split_once('=').unwrap())))
    };
    with_keys(cluster.client("add s3://media/shows2 --extract-here")).expect(0).prints("Added 1 video");
    with_keys(cluster.client("backup s3://media/shows/a.mp4")).expect(2).tells("is not a backup");
    with_keys(cluster.client("backup s3://media/archive.backup")).expect(0);
    with_keys(studio.command(REELTRACE, "restore s3://media/archive.backup --index laptop"))
        .expect(0)
        .prints("Restored 5 videos");
    assert_eq!(studio.run("find query.mp4 --index laptop").expect(0).stdout, cluster.run("find query.mp4").stdout);
}
