//! Who can read an index, and what stays in it of a forgotten video.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn get_mode(studio: &Studio, path: &str) -> u32 {
    studio.path(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_new_index_is_private_and_keeps_nothing_readable_of_a_forgotten_video() {
    let studio = Studio::new();
    studio.film_as("kept.mp4", &[Handheld(1).part(0, 3)], (256, 144, 10));
    studio.film_as("secret-path.mp4", &[Handheld(2).part(0, 3)], (256, 144, 10));
    studio.run("add kept.mp4 --index index").expect(0);
    studio.run("add secret-path.mp4 --id secret-id --title secret-title --label secret-label --index index").expect(0);
    studio.run("edit secret-id --title secret-new-title --index index").expect(0);
    assert_eq!(["index", "index/rocksdb"].map(|path| get_mode(&studio, path)), [0o700; 2]);
    assert!(!studio.list_files_with("index", "secret").is_empty());
    studio.run("forget secret-id --index index").expect(0);
    assert_eq!(studio.list_files_with("index", "secret"), [""; 0]);
    studio.run("check --index index").expect(0).prints("holds 1 video");
}

#[test]
fn the_migration_from_format_3_purges_what_was_forgotten_before() {
    let studio = Studio::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-3/default/index");
    Ended::of(studio.command("cp", "-r").args([stored, "."])).expect(0);
    let listed = studio.rows("list --index index");
    assert!(!studio.list_files_with("index", "forgotten").is_empty());
    studio.run("edit kept --label films --index index").expect(0);
    assert_eq!(studio.list_files_with("index", "forgotten"), [""; 0]);
    assert_eq!(get_mode(&studio, "index/rocksdb"), 0o700);
    assert_eq!(studio.rows("list --index index"), listed);
    studio.run("check --index index").expect(0).prints("holds 1 video");
}
