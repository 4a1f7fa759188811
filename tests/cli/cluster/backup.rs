//! From a laptop to a cluster and back.

use super::sandbox::*;
use super::*;

#[test]
fn a_backup_moves_an_index_into_a_cluster_and_out_again() {
    let studio = studio_with_twins(2, 6);
    studio.film_as("archive/long.mp4", &[Handheld(7).part(0, 300)], (160, 90, 5));
    studio.film_as("query.mp4", &[Handheld(1).part(2, 5), Handheld(7).part(252, 259)], (256, 144, 10));
    studio.run("add archive").expect(0);
    studio.run("backup laptop.backup").expect(0).prints("Backed up 13 videos");
    let cluster = Cluster::new(&studio);
    cluster.start("etcd c1 s1 s2 s3").settle().run("restore laptop.backup").expect(0).prints("Restored 13 videos");
    cluster.finds_the_same().run("add archive").expect(0).prints("13 were unchanged");
    cluster.run("restore laptop.backup").expect(0);

    cluster.agrees("forget archive/1-3.mp4").kill("s2").run("backup cluster.backup").expect(0);
    studio.run("restore cluster.backup --index again").expect(0);
    for command in ["find query.mp4 --explain --format csv", "list --format csv"] {
        assert_eq!(studio.run(&format!("{command} --index again")).expect(0).stdout, studio.run(command).stdout);
    }

    let before = studio.read("cluster.backup");
    cluster.kill("s1").run("backup cluster.backup --patience 0").expect(2).tells("out of reach");
    assert_eq!(studio.read("cluster.backup"), before);
}

#[test]
fn a_damaged_backup_changes_nothing_and_no_other_file_is_replaced() {
    let studio = studio_with_twins(1, 2);
    studio.run("backup query.mp4").expect(2).tells("it exists and is not a backup");
    studio.run("backup archive").expect(2).tells("it is a folder");
    studio.run("backup good").expect(0);
    let good = studio.read("good");
    studio.write("cut", &good[..good.len() - 40]);
    studio.write("changed", [&good[..good.len() - 900], b"x", &good[good.len() - 899..]].concat());
    for (name, cause) in
        [("cut", "cut: it is cut off"), ("changed", "changed: it is damaged"), ("query.mp4", "not a backup")]
    {
        studio.run(&format!("restore {name} --index new")).expect(2).tells(cause);
    }
    assert!(!studio.path("new").exists());
    studio.run("add query.mp4").expect(0);
    studio.run("restore good").expect(2).tells("holds other videos");
}

#[test]
fn restore_names_what_was_edited_since_the_backup_and_overwrites_it_on_request() {
    let studio = studio_with_twins(1, 3);
    studio.run("edit archive/1-0.mp4 --title Original --label films").expect(0);
    let listed = studio.rows("list");
    studio.run("backup all.backup").expect(0);
    studio.run("edit archive/1-0.mp4 --title Mistake --unlabel films").expect(0);
    studio.run("forget archive/1-1.mp4").expect(0);
    let restored = studio.run("restore all.backup").expect(3).prints("Restored 0 videos");
    restored.tells("1-0.mp4: not restored, because the index has another title").tells("1-1.mp4: not restored");
    assert_eq!(studio.rows("list")[0]["title"], "Mistake");
    studio
        .run("restore all.backup --overwrite")
        .expect(0)
        .prints("Restored 2 videos")
        .tells("1 video was there already");
    assert_eq!(studio.rows("list"), listed);
}

#[test]
fn a_backup_beside_writes_is_of_one_moment() {
    let studio = studio_with_twins(1, 40);
    let cluster = Cluster::new(&studio);
    cluster.configure("c1", "", "--replicas 1").start("etcd c1 s1 s2 s3").settle().run("add archive/1-0.mp4").expect(0);
    // The video is renamed again and again, so at any moment it has one name, or two that follow each other.
    let backups = std::thread::scope(|scope| {
        let renaming = scope.spawn(|| {
            for name in 1..40 {
                cluster.run(&format!("add archive/1-{name}.mp4")).expect(0);
                cluster.run(&format!("forget archive/1-{}.mp4", name - 1)).expect(0);
            }
        });
        (0..)
            .take_while(|_| !renaming.is_finished())
            .inspect(|at| drop(cluster.run(&format!("backup {at}.backup")).expect(0)))
            .count()
    });
    for at in (0..backups).step_by(backups.div_ceil(12)) {
        studio.run(&format!("restore {at}.backup --index {at}")).expect(0);
        let rows = studio.run(&format!("list --index {at} --format jsonl")).rows();
        let names: Vec<i32> =
            rows.iter().map(|row| file_name(row, "id")[2..].trim_end_matches(".mp4").parse().unwrap()).collect();
        assert!(matches!(names[..], [_]) || matches!(names[..], [a, b] if a.abs_diff(b) == 1), "{names:?}");
    }
}
