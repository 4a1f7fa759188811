//! What earlier releases stored, in `tests/stored`, must open whole.

use std::path::Path;

use crate::support::*;

#[test]
fn every_stored_index_backup_and_signature_still_finds_its_copy() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let folders = |parent: &Path| parent.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir());
    let mut count = 0;
    for folder in folders(&stored).flat_map(|format| folders(&format)) {
        let studio = Studio::new();
        Ended::of(studio.command("cp", "-r").args([folder.join("."), folder.join("../query.mp4")]).arg(".")).expect(0);
        studio.run("restore index.backup --index restored").expect(0);
        for index in ["index", "restored"] {
            studio.run(&format!("check --index {index}")).expect(0).prints("holds 1 video");
            let rows = studio.find(&format!("query.mp4 --label films --index {index}"));
            assert_copies(&rows, &[("kept", [0.0, 3.0, 1.0, 4.0])], 0.6);
            assert_eq!([&rows[0]["ref_title"], &rows[0]["review"]], ["A title", "confirmed"]);
        }
        studio.run("forget kept --index index").expect(0);
        studio.run("add kept.reelsig --index index").expect(0);
        assert_eq!(names(&studio.find("query.mp4 --index index"), "ref_id"), ["kept.reelsig"]);
        count += 1;
    }
    assert!(count >= 2);
}
