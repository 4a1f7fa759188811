//! The shard as one of a partition's replicas.

use super::*;
use crate::store::Use;

/// Every partition has these holders, and changes with each epoch.
fn adopt(store: &Store, epoch: u64, wanted: &str, in_sync: &str, is_frozen: bool) {
    let nodes = |names: &str| names.chars().map(String::from).collect();
    let holders = Holders { epoch, wanted: nodes(wanted), in_sync: nodes(in_sync), is_frozen, ..Default::default() };
    adopt_holders(store, holders);
}

fn adopt_holders(store: &Store, holders: Holders) {
    let (epoch, incarnations) = (holders.epoch, [("a".into(), store.standing().incarnation.clone())].into());
    let placement =
        Placement { cluster: "c".into(), epoch, incarnations, partitions: vec![holders; 256], ..Default::default() };
    store.adopt(AdoptRequest { node: "a".into(), placement: Some(placement) }).unwrap();
}

fn node(folder: &Path) -> Arc<Store> {
    let store = open(folder);
    store.enlist("a".into()).unwrap();
    store
}

fn fence(epoch: u64) -> Option<Fence> {
    Some(Fence { node: "a".into(), epoch })
}

fn begin(store: &Arc<Store>, id: &str, epoch: u64, step: Step, version: (u64, u64)) -> Result<Add, ShardError> {
    let version = Some(Version { epoch: version.0, sequence: version.1 });
    let start = Start { id: id.into(), fingerprint: store.fingerprint().unwrap().into(), version, notes: None };
    let mut add = Add::start(store.clone(), Authority { fence: fence(epoch), step }, start)?;
    add.push(random_video(&mut ChaCha8Rng::seed_from_u64(1), 30, 50).remove(0)).map(|()| add)
}

fn write(store: &Arc<Store>, epoch: u64, step: Step, version: (u64, u64)) -> Result<Entry, ShardError> {
    begin(store, "film", epoch, step, version)?.commit(VideoFacts::default())
}

fn remove(store: &Store, epoch: u64, step: Step, version: (u64, u64)) -> Result<Vec<Entry>, ShardError> {
    let removal = Amendment {
        id: "film".into(),
        version: Some(Version { epoch: version.0, sequence: version.1 }),
        ..Default::default()
    };
    store.amend(&Authority { fence: fence(epoch), step }, vec![removal])
}

#[test]
fn work_from_another_epoch_is_refused_even_if_it_began_in_time_or_the_node_restarted() {
    let folder = tempfile::tempdir().unwrap();
    let store = node(folder.path());
    adopt(&store, 1, "ab", "a", false);
    let under_way = begin(&store, "film", 1, Step::Stamp, (0, 0)).unwrap();
    adopt(&store, 2, "ab", "a", true);
    adopt(&store, 1, "ab", "a", false);
    assert!(matches!(under_way.commit(VideoFacts::default()), Err(ShardError::Misplaced)));
    drop(store);
    let store = open(folder.path());
    for epoch in 1..=3 {
        assert!(matches!(write(&store, epoch, Step::Stamp, (0, 0)), Err(ShardError::Misplaced)));
    }
    adopt(&store, 3, "ba", "ba", false);
    assert!(matches!(write(&store, 3, Step::Stamp, (3, 1)), Err(ShardError::Misplaced)));
    assert_eq!(totals(&store)[0], 0);
    assert!(store.view().check(&fence(1), [Partition(0)], Use::Read).is_ok());
    adopt(&store, 4, "ba", "b", false);
    assert!(store.view().check(&fence(1), [Partition(0)], Use::Read).is_err());
}

#[test]
fn a_write_that_was_held_up_does_not_undo_a_later_one() {
    let folder = tempfile::tempdir().unwrap();
    let store = node(folder.path());
    adopt(&store, 1, "ab", "ab", false);
    write(&store, 1, Step::Stamp, (0, 0)).unwrap();
    remove(&store, 1, Step::Stamp, (1, 1)).unwrap();
    assert!(matches!(write(&store, 1, Step::Stamp, (0, 0)), Err(ShardError::Changed(_))));
    assert!(write(&store, 1, Step::Replicate, (1, 1)).unwrap().video.is_none());
    write(&store, 1, Step::Stamp, (1, 2)).unwrap();
    assert!(matches!(remove(&store, 1, Step::Stamp, (1, 1)), Err(ShardError::Changed(_))));
    remove(&store, 1, Step::Replicate, (1, 2)).unwrap();
    assert_eq!(totals(&store)[0], 1);
}

fn get_digest(store: &Store) -> u64 {
    store.view().partitions().unwrap()[Partition::of("film").index()].digest
}

fn merge_tombstone(store: &Store, (epoch, sequence): (u64, u64)) -> Result<(), ShardError> {
    let version = Some(Version { epoch, sequence });
    let tombstone = ReplicaEntry { id_hash: ReplicaEntry::hash_id("film"), version, ..Default::default() };
    store.merge_tombstones(fence(1), vec![tombstone])
}

fn list_quarantined(directory: &Path) -> Vec<Vec<u8>> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "backup"))
        .map(|path| std::fs::read(path).unwrap())
        .collect()
}

#[test]
fn a_reopened_store_serves_nothing_under_the_placement_of_its_last_run() {
    let directory = tempfile::tempdir().unwrap();
    let store = node(directory.path());
    adopt(&store, 5, "ab", "ab", false);
    write(&store, 5, Step::Stamp, (0, 0)).unwrap();
    drop(store);
    let store = open(directory.path());
    assert!(matches!(store.view().check(&fence(5), [Partition(0)], Use::Read), Err(ShardError::Misplaced)));
    assert!(matches!(remove(&store, 5, Step::Stamp, (5, 1)), Err(ShardError::Misplaced)));
    let nodes = vec!["a".to_owned()];
    adopt_holders(&store, Holders { epoch: 6, in_sync: nodes.clone(), unverified: nodes, ..Default::default() });
    assert!(matches!(store.view().check(&fence(6), [Partition(0)], Use::Read), Err(ShardError::Misplaced)));
    assert_eq!(store.standing().get_verified_epoch(Partition(0)), 5);
}

#[test]
fn merges_in_any_order_leave_the_write_with_the_latest_version() {
    use rand::seq::SliceRandom;
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for is_last_an_add in [true, false] {
        let digests = [(); 3].map(|()| {
            let directory = tempfile::tempdir().unwrap();
            let store = node(directory.path());
            adopt(&store, 1, "b", "b", false);
            let mut writes = [((1, 7), true), ((1, 9), false), ((2, 1), !is_last_an_add), ((2, 2), is_last_an_add)];
            writes.shuffle(&mut rng);
            for (version, is_add) in writes {
                if is_add {
                    write(&store, 1, Step::Merge, version).map(drop)
                } else {
                    merge_tombstone(&store, version)
                }
                .unwrap();
            }
            assert_eq!(totals(&store)[0], u64::from(is_last_an_add));
            assert!(list_quarantined(directory.path()).is_empty());
            get_digest(&store)
        });
        assert_eq!(digests, [digests[0]; 3]);
    }
}

#[test]
fn a_partition_is_dropped_only_once_it_has_arrived_elsewhere_and_only_as_it_was_compared() {
    let directory = tempfile::tempdir().unwrap();
    let store = node(directory.path());
    adopt(&store, 1, "a", "a", false);
    write(&store, 1, Step::Stamp, (0, 0)).unwrap();
    let drop_with =
        |epoch, digest| store.drop_partitions(fence(epoch), [(Partition::of("film").0.into(), digest)].into());
    adopt(&store, 2, "bc", "b", false);
    assert!(matches!(drop_with(2, get_digest(&store)), Err(ShardError::Misplaced)));
    adopt(&store, 3, "bc", "bc", false);
    drop_with(3, get_digest(&store) + 1).unwrap();
    assert_eq!(totals(&store)[0], 1);
    drop_with(3, get_digest(&store)).unwrap();
    assert_eq!((totals(&store), get_digest(&store)), ([0; 3], 0));
}

#[test]
fn the_loser_of_two_writes_with_one_version_and_the_videos_of_a_reset_partition_are_quarantined() {
    let directory = tempfile::tempdir().unwrap();
    let store = node(directory.path());
    adopt(&store, 1, "b", "b", false);
    let merge = |timecode: &str| {
        let facts = VideoFacts { start_timecode: timecode.into(), ..Default::default() };
        begin(&store, "film", 1, Step::Merge, (1, 1)).unwrap().commit(facts).unwrap()
    };
    // The second ranks higher by its digest, so it replaces the first.
    let timecodes = ["02:00:00:00", "01:00:00:00"];
    assert!(merge(timecodes[0]).digest < merge(timecodes[1]).digest);
    let count_copies = |timecode: &str| {
        let has_timecode = |file: &&Vec<u8>| file.windows(timecode.len()).any(|window| window == timecode.as_bytes());
        list_quarantined(directory.path()).iter().filter(has_timecode).count()
    };
    assert_eq!(timecodes.map(count_copies), [1, 0]);

    adopt_holders(&store, Holders { epoch: 2, in_sync: vec!["a".into()], reset_epoch: 2, ..Default::default() });
    assert_eq!((totals(&store)[0], timecodes.map(count_copies)), (0, [1, 1]));
    assert!(matches!(write(&store, 2, Step::Merge, (1, 1)), Err(ShardError::Misplaced)));
    assert_eq!(store.count_set_aside().unwrap(), 2);
}

#[test]
fn spare_replicas_end_up_in_segments_of_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let store = node(folder.path());
    adopt(&store, 1, "ab", "ab", false);
    for number in 0..20 {
        begin(&store, &number.to_string(), 1, Step::Stamp, (0, 0)).unwrap().commit(VideoFacts::default()).unwrap();
    }
    store.merge().unwrap();
    let mut placement = Placement { epoch: 2, ..store.standing().placement.clone() };
    placement.partitions[128..].iter_mut().for_each(|holders| holders.wanted.reverse());
    store.adopt(AdoptRequest { node: "a".into(), placement: Some(placement) }).unwrap();
    store.merge().unwrap();
    let segments = store.view().segments().unwrap();
    let halves =
        |it: &crate::store::Segment| it.table.pieces.chunk_by(|a, b| a.partition / 128 == b.partition / 128).count();
    assert_eq!(segments.iter().map(halves).collect::<Vec<_>>(), [1, 1]);
    assert_eq!(segments.iter().map(|it| it.table.pieces.len()).sum::<usize>(), 20);
}

#[test]
fn damage_in_the_log_is_not_taken_for_its_end() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    store.reclaim().unwrap();
    add(&store, "film", &random_video(&mut ChaCha8Rng::seed_from_u64(1), 30, 50));
    drop(store);
    let files = folder.path().join("rocksdb").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let log = files.filter(|path| path.extension().is_some_and(|it| it == "log")).max().unwrap();
    let mut bytes = std::fs::read(&log).unwrap();
    bytes[5000] ^= 1;
    std::fs::write(log, bytes).unwrap();
    assert!(matches!(Store::open(folder.path(), Access::Read), Err(ShardError::Damaged(_))));
}
