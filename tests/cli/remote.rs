//! WebDAV listings and S3 credentials, against mock servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::*;

const MODIFIED: &str = "Tue, 05 Jan 2027 10:00:00 GMT";

/// Answers requests without a body until the test process ends. `respond` maps the head to a status and a body.
pub fn serve_http(listener: TcpListener, respond: impl Fn(&str) -> (u16, Vec<u8>) + Send + 'static) -> String {
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = Vec::from_iter(lines).join("\n");
            let (status, body) = respond(&head);
            let headers = format!("Content-Length: {}\r\nLast-Modified: {MODIFIED}\r\nETag: \"1\"", body.len());
            let response_head = format!("HTTP/1.1 {status} Status\r\n{headers}\r\nConnection: close\r\n\r\n");
            let body = if head.starts_with("HEAD") { &[][..] } else { &body };
            // A client that needs only the head closes the connection early.
            let _ = socket.write_all(&[response_head.as_bytes(), body].concat());
        }
    });
    url
}

fn bind_loopback() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn generate_video(studio: &Studio) -> Vec<u8> {
    studio.film_as("clip.mp4", &[Handheld(1).part(0, 2)], (256, 144, 10));
    studio.read("clip.mp4")
}

#[test]
fn webdav_subdirectories_are_found_on_a_server_that_caps_the_depth() {
    let studio = Studio::new();
    let video = generate_video(&studio);
    let url = serve_http(bind_loopback(), move |head| {
        let path = head.split(' ').nth(1).unwrap();
        let children: &[&str] = match path {
            _ if head.starts_with("GET") => return (200, video.clone()),
            "/dav/" => &["a.mp4", "season%201/", "empty/"],
            "/dav/season%201/" => &["b.mp4", "extras/"],
            "/dav/season%201/extras/" => &["c%25.mp4"],
            "/dav/empty/" => &[],
            "/mixed/" => &["private/"],
            _ if path.starts_with("/loop/") => &["link/"],
            _ => return (403, Vec::new()),
        };
        let describe = |name: &&str| {
            let kind = if name.ends_with(".mp4") { "" } else { "<collection/>" };
            format!(
                "<response><href>{path}{name}</href><propstat><prop><getlastmodified>{MODIFIED}</getlastmodified>\
                 <getcontentlength>{}</getcontentlength><resourcetype>{kind}</resourcetype></prop>\
                 <status>HTTP/1.1 200 OK</status></propstat></response>",
                video.len()
            )
        };
        let responses: String = [""].iter().chain(children).map(describe).collect();
        (207, format!(r#"<multistatus xmlns="DAV:">{responses}</multistatus>"#).into())
    });
    studio.run(&format!("add {url}/dav/")).expect(0);
    let ids = Vec::from_iter(studio.rows("list").iter().map(|row| row["id"].as_str().unwrap().replace(&url, "")));
    assert_eq!(ids, ["/dav/a.mp4", "/dav/season%201/b.mp4", "/dav/season%201/extras/c%25.mp4"]);
    studio.run(&format!("add {url}/mixed/")).expect(3).tells("cannot list /mixed/private");
    studio.run(&format!("add {url}/loop/")).expect(3).tells("more than 100 directories deep");
}

#[test]
fn s3_requests_are_signed_with_the_credentials_of_a_profile_or_a_web_identity() {
    let studio = Studio::new();
    let (video, heads) = (generate_video(&studio), Arc::new(Mutex::new(Vec::<String>::new())));
    let recorded_heads = heads.clone();
    // It is both S3 and STS.
    let endpoint = serve_http(bind_loopback(), move |head| {
        recorded_heads.lock().unwrap().push(head.to_owned());
        match (head.contains("AssumeRoleWithWebIdentity"), head.contains("WebIdentityToken=valid")) {
            (false, _) => (200, video.clone()),
            (true, false) => (400, "InvalidIdentityToken".into()),
            (true, true) => (
                200,
                "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
                 <AccessKeyId>FROM-STS</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                 <Expiration>2100-01-01T00:00:00Z</Expiration>\
                 </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
                    .into(),
            ),
        }
    });
    studio.write("valid-token", "valid");
    studio.write("expired-token", "expired");
    let keys = |id: &str| format!("aws_access_key_id = {id}\naws_secret_access_key = s");
    studio.write("home/.aws/credentials", format!("[default]\n{}\n[media]\n{}\n", keys("DEFAULT"), keys("MEDIA")));
    let profiles =
        "[profile media]\nregion = eu-west-3\n[profile pod]\nrole_arn = r\nweb_identity_token_file = valid-token";
    studio.write("home/.aws/config", profiles);
    // Returns the output, and the heads of the requests to STS and to S3.
    let add_objects = |assignments: &str| {
        let index = tempfile::tempdir().unwrap();
        let mut command = studio.command("env", assignments);
        command.args([REELTRACE, "add", "s3://media/a.mp4", "s3://media/b.mp4", "--index"]).arg(index.path());
        command.envs(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"].map(|name| (name, &endpoint)));
        let output = Ended::of(&mut command);
        let heads = std::mem::take(&mut *heads.lock().unwrap());
        let (sts_heads, s3_heads): (Vec<_>, Vec<_>) = heads.into_iter().partition(|head| head.starts_with("POST"));
        (output, sts_heads, s3_heads)
    };
    for (assignments, access_key, region, sts_request_count) in [
        ("", "DEFAULT", "us-east-1", 0),
        ("AWS_PROFILE=media", "MEDIA", "eu-west-3", 0),
        ("AWS_PROFILE=pod", "FROM-STS", "us-east-1", 1),
        ("AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=valid-token", "FROM-STS", "us-east-1", 1),
    ] {
        let (output, sts_heads, s3_heads) = add_objects(assignments);
        output.expect(0).prints("Added 2 videos");
        let is_signed = |head: &String| head.contains(&format!("Credential={access_key}/")) && head.contains(region);
        assert!(s3_heads.iter().all(is_signed), "{assignments}: {s3_heads:?}");
        assert_eq!(sts_heads.len(), sts_request_count, "{assignments}");
    }
    for (assignments, cause) in [
        ("AWS_PROFILE=typo", "AWS_PROFILE is typo"),
        ("AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=expired-token", "InvalidIdentityToken"),
        ("AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=missing-token", "missing-token"),
    ] {
        let (output, _, s3_heads) = add_objects(assignments);
        output.expect(3).tells("cannot get S3 credentials").tells(cause);
        assert!(s3_heads.is_empty(), "{s3_heads:?}");
    }
}
