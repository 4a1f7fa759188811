//! Scoring a report against a user's ground truth.

use crate::support::*;

const HEADER: &str = "query_id,ref_id,query_start,query_end,ref_start,ref_end";

fn studio() -> Studio {
    let studio = Studio::new();
    let found = ["/in/a.mp4,/archive/x.mp4,0,10,60.5,70.5,0.9", "/in/b.mp4,/archive/z.mp4,0,10,0,10,0.5"].join("\n");
    studio.write("found.csv", format!("{HEADER},score\n{found}\n"));
    studio
}

#[test]
fn the_figures_are_right_however_the_truth_was_saved() {
    let studio = studio();
    let clean = format!("{HEADER}\na,x,0,10,60.5,70.5\nb,y,0,10,0,10\n");
    let utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let files = [
        clean.clone().into_bytes(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("sep=;\n{}", clean.replace(',', ";").replace('.', ",")).into_bytes(),
        utf16(clean.replace(',', "\t")),
        "Our copies,,\n\nRef ID, Query ID,Note,Query Start,Query End,Ref Start,Ref End\n\
         archive/x.mp4,C:\\in\\a.mp4,\"yes, it is\",0:00,0:10,1:00.5,0:01:10.5\n,,,,,,\ny,b,,0,10,0,10\nc,,,,,,\n"
            .replace("c,,", ",c,")
            .into_bytes(),
    ];
    for file in files {
        studio.write("truth.csv", file);
        let row = &studio.run("evaluate truth.csv found.csv --format jsonl").expect(0).rows()[0];
        let figures = ["copies", "found", "false_alarms", "recall", "precision", "f1", "segment_ap", "edge_error"]
            .map(|name| number(row, name));
        assert_eq!(figures, [2.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.5, 0.0]);
    }
    studio
        .run("evaluate truth.csv found.csv")
        .expect(0)
        .prints("Missed       /in/b.mp4")
        .prints("False alarm  /in/b.mp4");
}

#[test]
fn what_cannot_be_understood_is_refused_with_its_place() {
    let studio = studio();
    for (truth, message) in [
        ("query,reference\na,x\n".to_owned(), "truth.csv: no row names the columns"),
        (format!("{HEADER}\na,x,0,ten,0,10\n"), "truth.csv: line 2: query_end is \"ten\""),
        (format!("{HEADER}\na,x,0,10,9,3\n"), "line 2: ref_end is before ref_start"),
        (format!("{HEADER}\na,x,0,10,0,\"1,200\"\n"), "line 2: ref_end is \"1,200\""),
        (format!("{HEADER}\n"), "truth.csv lists no copies"),
    ] {
        studio.write("truth.csv", truth);
        studio.run("evaluate truth.csv found.csv").expect(2).tells(message);
    }
    studio.write("truth.csv", format!("{HEADER}\na,x,0,10,0,10\n"));
    studio.write("found.csv", format!("{HEADER}\n/in/a.mp4,/old/x.mp4,0,1,0,1\n/in/a.mp4,/new/x.mkv,0,1,0,1\n"));
    studio.run("evaluate truth.csv found.csv").expect(2).tells("\"x\" could be /new/x.mkv or /old/x.mp4");
}
