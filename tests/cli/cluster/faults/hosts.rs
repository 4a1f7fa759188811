//! A private network of test hosts, with small disks. It has no way out, and vanishes with the test.

use super::*;

pub const NETWORK: &str = "10.77.0";
const INSIDE: &str = "INSIDE_TEST_NAMESPACES";

/// Returns true inside them. Outside, it runs the calling test again, inside.
pub fn enter_namespaces() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let Some(mut unshare) = linux::unshare() else {
        assert!(std::env::var_os("FAULTS").is_none(), "the fault run needs user namespaces");
        return false;
    };
    let test = std::thread::current().name().unwrap().to_owned();
    let ended = Ended::of(unshare.env(INSIDE, "1").arg(std::env::current_exe().unwrap()).args([
        &test,
        "--exact",
        "--nocapture",
    ]));
    print!("{}", ended.expect(0).prints("1 passed").stdout);
    false
}

pub fn shell(cluster: &Cluster, script: &str) {
    Ended::of(cluster.studio.command("sh", "-ec").arg(format!("PATH=$PATH:/usr/sbin:/sbin; {script}"))).expect(0);
}

pub fn build(cluster: &Cluster) {
    shell(
        cluster,
        &format!(
            "mount -t tmpfs run /run; ip link add net type bridge; ip addr add {NETWORK}.254/24 dev net; ip link set net up"
        ),
    );
    for host in TARGETS.into_iter().chain([CLONE_HOST]) {
        let ip = cluster.ip(host);
        shell(
            cluster,
            &format!(
                "ip netns add {host}; ip link add {host} type veth peer name eth0 netns {host}; ip link set {host} master net up"
            ),
        );
        shell(
            cluster,
            &format!(
                "ip -n {host} addr add {ip}/24 dev eth0; ip -n {host} link set eth0 up; ip -n {host} link set lo up"
            ),
        );
        let options = if host.starts_with('c') { "--rebuild-after 4" } else { "" };
        cluster.configure(host, &format!("nsenter --net=/run/netns/{host}"), options);
    }
    for host in SHARD_NODES {
        shell(cluster, &format!("mkdir {host}; mount -t tmpfs -o size=160m disk {host}"));
    }
}

/// Packets vanish without a word, because they are addressed to a card that does not exist.
pub fn set_cut(cluster: &Cluster, from: &str, to: &str, is_cut: bool) {
    let ip = cluster.ip(to);
    let change =
        if is_cut { format!("replace {ip} lladdr 02:00:00:00:00:01 nud permanent") } else { format!("del {ip}") };
    shell(cluster, &format!("ip -n {from} neigh {change} dev eth0"));
}
