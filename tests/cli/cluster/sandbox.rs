//! Starts, stops and questions a cluster. Each process has an address of its own, and a log in `logs/`.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

pub const GRPC: u16 = 17470;
pub const HTTP: u16 = 17471;
/// A host's number is its place here, and the last part of its address. The letter tells the role.
pub const HOSTS: [&str; 12] = ["etcd", "c1", "c2", "s1", "s2", "s3", "s4", "s5", "w1", "w2", "store", "etcd2"];

pub struct Cluster<'a> {
    pub studio: &'a Studio,
    /// The first three parts of the addresses.
    network: String,
    is_secure: bool,
    /// For a host, what its command line begins and ends with.
    extras: Mutex<BTreeMap<String, [String; 2]>>,
    processes: Mutex<BTreeMap<String, Child>>,
}

impl<'a> Cluster<'a> {
    /// On loopback addresses that no other test uses.
    pub fn new(studio: &'a Studio) -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(0);
        Self::on(studio, format!("127.{}.{}", 1 + std::process::id() % 250, NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn on(studio: &'a Studio, network: String) -> Self {
        Self { studio, network, is_secure: false, extras: Mutex::default(), processes: Mutex::default() }
    }

    /// With TLS and tokens, from `secrets/`.
    pub fn secured(mut self) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/make-secrets.sh");
        Ended::of(self.studio.command(script, "secrets").args(HOSTS.map(|host| self.ip(host)))).expect(0);
        self.is_secure = true;
        self
    }

    /// With these hosts running and in good health, and `archive/` added.
    pub fn with_archive(studio: &'a Studio, hosts: &str) -> Self {
        let cluster = Self::new(studio);
        cluster.start(hosts).settle();
        cluster.run("add archive").expect(0);
        cluster
    }

    pub fn ip(&self, host: &str) -> String {
        format!("{}.{}", self.network, 1 + HOSTS.iter().position(|it| *it == host).unwrap())
    }

    pub fn url(&self, host: &str, port: u16) -> String {
        format!("{}://{}:{port}", if self.is_secure { "https" } else { "http" }, self.ip(host))
    }

    pub fn token(&self, kind: &str) -> String {
        String::from_utf8(self.studio.read(&format!("secrets/{kind}-token"))).unwrap()
    }

    /// From its next start on, the host runs under `wrapper` and with more options.
    pub fn configure(&self, host: &str, wrapper: &str, options: &str) -> &Self {
        self.extras.lock().unwrap().insert(host.into(), [wrapper.into(), options.into()]);
        self
    }

    pub fn command_of(&self, host: &str) -> Command {
        let [wrapper, options] = self.extras.lock().unwrap().get(host).cloned().unwrap_or_default();
        let (ip, own) = (self.ip(host), self.url(host, GRPC));
        let ports = format!("--etcd {} --grpc {ip}:{GRPC} --http {ip}:{HTTP}", self.url("etcd", GRPC));
        let (program, words, tls) = match host.trim_end_matches(char::is_numeric) {
            "etcd" => (
                "etcd",
                format!(
                    "--data-dir {host} --listen-client-urls {own} --advertise-client-urls {own} --listen-peer-urls http://{ip}:{HTTP}"
                ),
                "--cert-file secrets/node.pem --key-file secrets/node.key --trusted-ca-file secrets/ca.pem --client-cert-auth",
            ),
            role => (
                REELTRACE,
                match role {
                    "c" => format!("coordinator {ports}"),
                    "s" => format!("shard-node {ports} --data {host}"),
                    _ => format!("extractor-worker {ports}"),
                },
                "--tls-cert secrets/node.pem --tls-key secrets/node.key --tls-ca secrets/ca.pem",
            ),
        };
        let mut command = self.studio.command("env", &wrapper);
        command
            .arg(program)
            .args(words.split(' '))
            .args(options.split_whitespace())
            .env("TMPDIR", self.studio.path("."));
        if self.is_secure {
            command
                .args(tls.split(' '))
                .env("REELTRACE_READ_TOKEN", self.token("read"))
                .env("REELTRACE_WRITE_TOKEN", self.token("write"));
        }
        command
    }

    pub fn start(&self, hosts: &str) -> &Self {
        hosts.split(' ').for_each(|host| self.start_as(host, &mut self.command_of(host)));
        self
    }

    pub fn start_as(&self, host: &str, command: &mut Command) {
        let log = File::options().create(true).append(true).open(self.studio.path(format!("logs/{host}"))).unwrap();
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        assert!(self.processes.lock().unwrap().insert(host.into(), child).is_none(), "{host} is running");
    }

    pub fn pid(&self, host: &str) -> u32 {
        self.processes.lock().unwrap()[host].id()
    }

    pub fn signal(&self, name: &str, host: &str) {
        assert!(self.studio.signal(name, self.pid(host)));
    }

    /// Returns the exit code.
    pub fn wait_for(&self, host: &str) -> Option<i32> {
        let mut child = self.processes.lock().unwrap().remove(host).unwrap();
        child.wait().unwrap().code()
    }

    pub fn kill(&self, hosts: &str) -> &Self {
        for host in hosts.split(' ') {
            self.signal("KILL", host);
            assert_eq!(self.wait_for(host), None, "{host} had ended by itself:\n{}", self.log(host));
        }
        self
    }

    /// Replaces one directory's contents with another's. A host that uses either must not be running.
    pub fn copy_directory(&self, source: &str, target: &str) -> &Self {
        let script = format!("mkdir -p {target}; rm -rf {target}/*; cp -a {source}/. {target}");
        Ended::of(self.studio.command("sh", "-ec").arg(script)).expect(0);
        self
    }

    /// Copies a running host's directory as a snapshot of its volume would.
    pub fn snapshot_directory(&self, host: &str, target: &str) -> &Self {
        self.signal("STOP", host);
        self.copy_directory(host, target).signal("CONT", host);
        self
    }

    pub fn get_id(&self, host: &str) -> String {
        self.node(host)["id"].as_str().unwrap().to_owned()
    }

    pub fn count_videos(&self) -> usize {
        self.run("list --format jsonl").expect(0).rows().len()
    }

    pub fn log(&self, host: &str) -> String {
        String::from_utf8_lossy(&self.studio.read(&format!("logs/{host}"))).into_owned()
    }

    /// A client of the first coordinator.
    pub fn client(&self, words: &str) -> Command {
        let mut command = self.studio.command(REELTRACE, words);
        command.env("REELTRACE_SERVER", self.url("c1", GRPC));
        if self.is_secure {
            command.env("REELTRACE_TLS_CA", "secrets/ca.pem").env("REELTRACE_TOKEN", self.token("write"));
        }
        command
    }

    pub fn run(&self, words: &str) -> Ended {
        Ended::of(&mut self.client(words))
    }

    /// Asserts that a command prints what it prints for the embedded index, at its first try.
    #[track_caller]
    pub fn agrees(&self, words: &str) -> &Self {
        self.agrees_with_code(words, 0)
    }

    #[track_caller]
    pub fn agrees_with_code(&self, words: &str, code: i32) -> &Self {
        let embedded = self.studio.run(words);
        assert_eq!(self.run(&format!("{words} --patience 0")).expect(code).stdout, embedded.expect(code).stdout);
        self
    }

    #[track_caller]
    pub fn finds_the_same(&self) -> &Self {
        self.agrees("find query.mp4 --explain --format csv").agrees("list --format csv")
    }

    pub fn nodes(&self) -> Vec<Value> {
        self.run("status --nodes --format jsonl").rows()
    }

    pub fn node(&self, host: &str) -> Value {
        self.nodes().into_iter().find(|node| node["address"] == self.url(host, GRPC)).unwrap_or_default()
    }

    /// Waits until the cluster has just the running nodes, and nothing is left to move.
    #[track_caller]
    pub fn settle(&self) -> &Self {
        let running: Vec<String> = self.processes.lock().unwrap().keys().filter(|it| it.len() == 2).cloned().collect();
        let is_placed = |node: &Value| node["partitions"] != 0 || node["state"] == "drained";
        // A lone shard node cannot hold the two replicas that are asked for by default.
        let is_alone = running.iter().filter(|host| host.starts_with('s')).count() == 1;
        let is_settled = |status: &Value| {
            status["health"] == "good"
                || (is_alone && status["health"] == "degraded" && status["moving_partitions"] == 0)
        };
        wait_until(|| {
            std::thread::sleep(Duration::from_millis(100));
            let nodes = self.nodes();
            nodes.len() == running.len()
                && running
                    .iter()
                    .all(|host| nodes.iter().any(|node| node["address"] == self.url(host, GRPC) && is_placed(node)))
                && self.run("status --format jsonl").rows().first().is_some_and(is_settled)
        });
        self
    }

    /// The body, then the status code on a line of its own.
    pub fn get(&self, host: &str, path: &str, token: &str) -> String {
        let mut curl = self.studio.command("curl", "-s -m 10 -w \\n%{http_code}");
        if self.is_secure {
            curl.args(["--cacert", "secrets/ca.pem", "--oauth2-bearer", token]);
        }
        Ended::of(curl.arg(self.url(host, HTTP) + path)).stdout
    }

    /// The sum of the series that begin like this.
    pub fn metric(&self, host: &str, series: &str) -> f64 {
        let page = self.get(host, "/metrics", &if self.is_secure { self.token("read") } else { String::new() });
        page.lines()
            .filter(|line| line.starts_with(series))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        for (host, mut child) in std::mem::take(self.processes.get_mut().unwrap_or_else(|it| it.into_inner())) {
            let _ = child.kill();
            let _ = child.wait();
            if std::thread::panicking() && !host.starts_with("etcd") {
                let log = self.log(&host);
                let notable: Vec<&str> = log.lines().filter(|line| !line.contains(r#""code":"Ok""#)).collect();
                eprintln!("--- {host}\n{}", notable[notable.len().saturating_sub(12)..].join("\n"));
            }
        }
    }
}
