//! Nothing readable of a forgotten video stays in the store's files.

use super::*;

fn list_files_with(directory: &Path, text: &[u8]) -> Vec<std::ffi::OsString> {
    let entries = directory.join("rocksdb").read_dir().unwrap().map(Result::unwrap);
    let has_text = |entry: &std::fs::DirEntry| {
        std::fs::read(entry.path()).is_ok_and(|bytes| bytes.windows(text.len()).any(|window| window == text))
    };
    entries.filter(has_text).map(|entry| entry.file_name()).collect()
}

/// Returns the encoded thumbnails.
fn add_with_notes(store: &Arc<Store>, id: &str, title: &str, rng: &mut ChaCha8Rng) -> Vec<u8> {
    let pixels: Vec<u8> = (0..64).map(|_| rng.random()).collect();
    let picture = reeltrace_signature::Picture::from_fn(64, 1, |x, _| pixels[x]);
    let chunk = thumbnails::encode(&[thumbnails::Thumbnail { time_ms: 0, picture }]);
    let notes = Some(Notes { title: title.into(), ..Default::default() });
    let start = Start { id: id.into(), fingerprint: store.fingerprint().unwrap().into(), notes, version: None };
    let mut add = Add::start(store.clone(), Authority::default(), start).unwrap();
    add.push(ArchivePiece { thumbnail_chunks: vec![chunk.clone().into()], ..random_video(rng, 2, 5).remove(0) })
        .unwrap();
    add.commit(VideoFacts::default()).unwrap();
    chunk
}

#[test]
fn a_forgotten_video_is_purged_after_older_snapshots_end_and_after_a_crash() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1));
    let store = open(directory.path());
    // The last id is a table file's last key, which the manifest records.
    add_with_notes(&store, "a kept video", "kept title", &mut rng);
    add_with_notes(&store, "z secret id", "secret first title", &mut rng);
    store.reclaim().unwrap();
    let thumbnails = add_with_notes(&store, "z secret id", "secret second title", &mut rng);
    let snapshot = store.view();
    assert!(forget(&store, "z secret id"));
    store.reclaim().unwrap();
    assert!(store.needs_purge() && snapshot.video("z secret id").unwrap().is_some());
    assert!([&b"secret"[..], &thumbnails].iter().all(|text| !list_files_with(directory.path(), text).is_empty()));
    drop(snapshot);
    drop(store);

    let store = open(directory.path());
    store.reclaim().unwrap();
    for text in [&b"secret"[..], &thumbnails] {
        assert_eq!(list_files_with(directory.path(), text), [""; 0]);
    }
    assert!(!store.needs_purge() && !list_files_with(directory.path(), b"kept title").is_empty());
    assert!(Version::rank(store.view().entry("z secret id").unwrap().version) > (0, 0), "the tombstone is kept");
    store.check(|| {}).unwrap();
}
