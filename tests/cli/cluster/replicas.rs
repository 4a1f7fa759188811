//! Losing nodes, disks, power and etcd.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::sandbox::*;
use super::*;

#[test]
fn any_one_node_may_die_or_freeze_and_catches_up_when_it_returns() {
    let studio = studio_with_twins(2, 10);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3 w1");
    for (round, host) in ["s1", "s2", "s3"].into_iter().enumerate() {
        cluster.kill(host).finds_the_same();
        cluster.run("status").expect(0).prints("Health   degraded").prints("down");
        studio.write(&format!("archive/new-{round}.mp4"), studio.read("archive/1-9.mp4"));
        cluster
            .agrees("add archive --format csv")
            .agrees(&format!("forget archive/1-{round}.mp4 archive/2-{round}.mp4"));
        ["1", "2"].iter().for_each(|film| fs::remove_file(studio.path(format!("archive/{film}-{round}.mp4"))).unwrap());
        cluster.start(host).settle();
    }
    cluster.signal("STOP", "s1");
    cluster.finds_the_same();
    cluster.signal("CONT", "s1");
    cluster.settle().kill("s1 s2");
    assert_eq!(
        cluster.run("find query.mp4 --patience 0").expect(2).tells("a part of the archive is out of reach").stdout,
        ""
    );
    cluster.run("status").expect(2).prints("Health   incomplete");
    wait_until(|| cluster.get("c1", "/readyz", "").ends_with("503"));
}

#[test]
fn a_node_that_stays_away_is_rebuilt_and_brings_nothing_back() {
    let studio = studio_with_twins(2, 10);
    let cluster = Cluster::new(&studio);
    cluster.configure("c1", "", "--rebuild-after 1").start("etcd c1 s1 s2 s3").settle().run("add archive").expect(0);
    cluster.kill("s1").settle().agrees("forget archive/1-0.mp4 archive/1-1.mp4 archive/1-2.mp4 archive/1-3.mp4");
    cluster.kill("s2").finds_the_same().start("s1").settle().kill("s3").finds_the_same();
}

#[test]
fn searches_go_on_without_etcd_and_the_nodes_refill_an_empty_one() {
    let studio = studio_with_twins(2, 6);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2 s3");
    cluster.signal("STOP", "etcd");
    cluster.finds_the_same().kill("etcd").finds_the_same().agrees("forget archive/1-0.mp4");
    cluster.run("status").expect(0).prints("etcd is out of reach");
    // Now the other replicas cannot know that this one was not the last in sync.
    cluster.kill("s1").run("find query.mp4 --patience 0").expect(2).tells("etcd is out of reach");
    cluster.start("s1");
    wait_until(|| {
        cluster.get("s1", "/healthz", "").ends_with("200") && cluster.get("c1", "/readyz", "").ends_with("200")
    });
    assert!(cluster.get("s1", "/readyz", "").ends_with("503"), "it has seen no current placement");
    cluster.finds_the_same().kill("c1");

    fs::remove_dir_all(studio.path("etcd")).unwrap();
    cluster.start("etcd c1").settle().finds_the_same();
}

fn files(studio: &Studio, host: &str, extension: &str) -> Vec<PathBuf> {
    let all = studio.path(format!("{host}/rocksdb")).read_dir().unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// In place, as a failing disk would.
fn damage(path: &PathBuf) {
    use std::os::unix::fs::FileExt;
    let file = fs::File::options().write(true).open(path).unwrap();
    let length = file.metadata().unwrap().len();
    (length / 4..length * 3 / 4).step_by(4000).for_each(|at| file.write_all_at(b"rot", at).unwrap());
}

#[test]
fn a_corrupted_store_is_set_aside_and_rebuilt() {
    let studio = studio_with_twins(2, 6);
    let cluster = Cluster::with_archive(&studio, "etcd c1 s1 s2");
    let is_set_aside = |host| cluster.log(host).contains("set the damaged store aside");
    cluster.kill("s1");
    files(&studio, "s1", "log").iter().for_each(damage);
    cluster.start("s1").finds_the_same();
    wait_until(|| is_set_aside("s1"));
    cluster.settle().kill("s2").finds_the_same().start("s2").settle();

    // Under the running node. Its restart has moved all from the log into tables.
    files(&studio, "s2", "sst").iter().for_each(damage);
    wait_until(|| {
        cluster.finds_the_same();
        is_set_aside("s2")
    });
    cluster.settle().kill("s1").finds_the_same();
}

#[test]
fn what_was_acknowledged_outlasts_a_power_cut_on_each_replica() {
    let studio = studio_with_twins(2, 3);
    for [survivor, lost] in [["s1", "s2"], ["s2", "s1"]] {
        let cluster = Cluster::new(&studio);
        cluster.configure(survivor, "strace -D -f -y -qq -z -s 0 -o trace -e trace=write,fsync,fdatasync", "");
        cluster.start("etcd c1 s1 s2").settle().run("add archive").expect(0);
        cluster.kill("s1 s2").configure(survivor, "", "");

        // Only the synced part of each log survives, and nothing that was never synced.
        let mut lengths: BTreeMap<PathBuf, [u64; 2]> = BTreeMap::new();
        for line in String::from_utf8(studio.read("trace")).unwrap().lines().filter(|line| line.contains(".log>")) {
            let [written, synced] = lengths.entry(line.split(['<', '>']).nth(1).unwrap().into()).or_default();
            match line.contains("sync(") {
                true => *synced = *written,
                false => *written += line.rsplit(' ').next().unwrap().parse::<u64>().unwrap(),
            }
        }
        for log in files(&studio, survivor, "log") {
            fs::File::options().write(true).open(&log).unwrap().set_len(lengths[&log][1]).unwrap();
        }
        fs::remove_file(studio.path(format!("{survivor}/rocksdb/COMMITS"))).unwrap();
        wait_until(|| cluster.nodes().iter().filter(|node| node["state"] == "down").count() == 2);
        cluster.start(survivor);
        wait_until(|| cluster.node(survivor)["state"] == "up");
        cluster.run(&format!("remove-node {} --yes", cluster.url(lost, GRPC))).expect(0).tells("Nothing is lost");
        cluster.finds_the_same();
        drop(cluster);
        ["etcd", "s1", "s2"].iter().for_each(|data| fs::remove_dir_all(studio.path(data)).unwrap());
    }
}
