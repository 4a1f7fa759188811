//! Tables of titles, labels and unmatched parts, and the variables of the commands that read them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reeltrace_proto::{Notes, Object, Span, add_request, coordinator_client, ingest_request};
use serde_json::json;

use crate::support::*;

/// With `a.mp4` and `b.mp4`, each 4 seconds long and not yet indexed.
fn create_studio() -> Studio {
    let studio = Studio::new();
    studio.film("a.mp4", &[Handheld(1).part(0, 4)]);
    studio.write("b.mp4", studio.read("a.mp4"));
    studio
}

#[test]
fn a_table_with_an_unclosed_quote_or_a_misspelt_column_changes_nothing() {
    let studio = create_studio();
    studio.write("good.csv", "path,Owner,title\na.mp4,Ann,\"One,\nor two\"\nb.mp4,Bo,A 12\" disc\n");
    studio.run("add --csv good.csv").expect(0).tells("good.csv: these columns are not used: owner");
    assert_eq!(names(&studio.rows("list"), "title"), ["One,\nor two", "A 12\" disc"]);
    let listed = studio.run("list --format csv").stdout;
    for (table, expected) in [
        ("path,title\r\na.mp4,\"One\r\nb.mp4,Two\r\n", "bad.csv: line 2: a quote is not closed"),
        ("path,title\na.mp4,\"One\nb.mp4,\"Two\"\n", "bad.csv: line 2: a quote is not closed until line 3"),
        ("path,title\na.mp4,\"One\nb.mp4,Two\"\n", "bad.csv: line 2: a quote is not closed until line 3"),
        ("path,title,lables\na.mp4,One,news\n", "bad.csv: line 1: the column \"lables\" looks like a misspelling"),
    ] {
        studio.write("bad.csv", table);
        studio.run("add --csv bad.csv").expect(2).tells(expected);
        studio.run("edit --csv bad.csv").expect(2).tells(expected);
    }
    studio.write("listed.csv", &listed);
    for command in ["add", "edit"] {
        assert_eq!(studio.run(&format!("{command} --csv listed.csv")).expect(0).stderr, "");
    }
    assert_eq!(studio.run("list --format csv").stdout, listed);
}

#[test]
fn add_and_edit_refuse_an_unmatched_part_past_the_end() {
    let studio = create_studio();
    studio.write("table.csv", "path,id,unmatched\na.mp4,A,3-4.2\nb.mp4,B,0-1; 1:00-1:10\n");
    // The second run finds both files unchanged.
    for _ in 0..2 {
        studio.run("add --csv table.csv").expect(3).tells("table.csv: line 3: B: the unmatched part 60-70 s is past");
        assert_eq!(names(&studio.rows("list"), "unmatched"), ["3-4.2", ""]);
    }
    studio.run("edit --csv table.csv --label new").expect(2).tells("table.csv: line 3: B: the unmatched part");
    for range in ["4-4.5", "2-30"] {
        studio.run(&format!("edit B --unmatched {range}")).expect(2).tells("past the end of the video, at 4 s");
    }
    assert_eq!(names(&studio.rows("list"), "labels"), ["", ""]);

    // A part that a shorter file has inherited does not block later changes.
    studio.film("a.mp4", &[Handheld(1).part(0, 2)]);
    studio.run("add a.mp4").expect(0);
    studio.write("listed.csv", studio.run("list --format csv").stdout);
    studio.run("edit --csv listed.csv").expect(0);
    studio.write("table.csv", "path,unmatched\na.mp4,\nb.mp4,0-1\n");
    studio.run("add --csv table.csv").expect(0);
    assert_eq!(names(&studio.rows("list"), "unmatched"), ["", "0-1"]);
}

#[test]
fn the_api_refuses_an_unmatched_part_past_the_end() {
    let studio = create_studio();
    studio.run("add a.mp4 --id A").expect(0);
    let mut serve = studio.command(REELTRACE, "serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 --log-level error");
    let mut server = Running(serve.stderr(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(server.0.stderr.as_mut().unwrap()).lines().take(2);
    let urls: Vec<String> = lines.map(|line| line.unwrap().rsplit(' ').next().unwrap().to_owned()).collect();
    for (end, expected) in [(70, "past the end of the video"), (4, "\"videos\"")] {
        let body = json!({ "annotations": [{ "id": "A", "add_unmatched": [{ "start": 3, "end": end }] }] });
        let words = format!("-s -X PATCH -d {body} {}/v1/videos", urls[1].trim_end_matches('/'));
        Ended::of(&mut studio.command("curl", &words)).expect(0).prints(expected);
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let channel = tonic::transport::Endpoint::new(urls[0].clone()).unwrap().connect().await.unwrap();
        let mut client = coordinator_client::CoordinatorClient::new(channel);
        for (id, end, expected_code) in [("B", 70.0, Some(tonic::Code::InvalidArgument)), ("C", 4.0, None)] {
            let notes = Notes { unmatched: vec![Span { start: 3.0, end }], ..Default::default() };
            let add = add_request::Start { id: id.into(), notes: Some(notes), ..Default::default() };
            let source = Object { bytes: studio.read("b.mp4").len() as u64, ..Default::default() };
            let parts = [
                ingest_request::Part::Start(ingest_request::Start {
                    add: Some(add),
                    source: Some(source),
                    ..Default::default()
                }),
                ingest_request::Part::Chunk(studio.read("b.mp4").into()),
            ];
            let reply = client.ingest(tokio_stream::iter(parts.map(Into::into))).await;
            assert_eq!(reply.err().map(|status| status.code()), expected_code);
        }
    });
    let rows = studio.rows(&format!("list --server {}", urls[0]));
    assert_eq!([names(&rows, "id"), names(&rows, "unmatched")], [["A", "C"], ["3-4", "3-4"]]);
}

#[test]
fn variables_that_filter_do_not_change_what_add_and_edit_write() {
    let studio = create_studio();
    let run_with = |variables: &[(&str, &str)], words: &str| {
        Ended::of(studio.command(REELTRACE, words).envs(variables.iter().copied())).expect(0)
    };
    let filters = [("REELTRACE_LABEL", "news"), ("REELTRACE_ID", "B")];
    run_with(&filters, "add a.mp4");
    run_with(&filters, "edit a.mp4 --title One");
    run_with(&[("REELTRACE_ADD_LABEL", "news"), ("REELTRACE_ADD_ID", "B")], "add b.mp4");
    run_with(&[("REELTRACE_ADD_LABEL", "sport")], "edit B");
    let rows = run_with(&[("REELTRACE_ADD_LABEL", "news")], "list --format jsonl").rows();
    assert_eq!([names(&rows, "id"), names(&rows, "labels")], [["a.mp4", "B"], ["", "news; sport"]]);
    assert_eq!(names(&run_with(&filters, "list --format jsonl").rows(), "id"), ["B"]);
}
