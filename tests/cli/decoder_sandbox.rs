//! The decoder process has no secrets and no access beyond its input.
#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::process::Stdio;

use crate::support::linux::list_child_processes;
use crate::support::*;

#[test]
fn a_decoder_inherits_no_variables_and_no_descriptors_and_is_confined() {
    let studio = Studio::new();
    studio.ffmpeg("-f lavfi -i testsrc2=s=64x64:d=2", "film.mp4");
    studio.write("node.key", "secret");
    // A server keeps its decoder for the next file.
    let script = format!("exec {REELTRACE} serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 7<node.key");
    let mut serve = studio.command("sh", "-c");
    serve.arg(script).env("AWS_SECRET_ACCESS_KEY", "secret").stderr(Stdio::piped());
    let mut server = Running(serve.spawn().unwrap());
    let mut line = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(server.0.stderr.as_mut().unwrap()), &mut line).unwrap();
    let url = line.trim_end().rsplit(' ').next().unwrap();
    for id in ["first", "second"] {
        studio.run(&format!("add film.mp4 --id {id} --server {url}")).expect(0);
    }

    let [decoder] = &list_child_processes(server.0.id())[..] else { panic!("expected one reused decoder process") };
    let read_file = |name: &str| std::fs::read_to_string(format!("/proc/{decoder}/{name}")).unwrap();
    assert_eq!(read_file("environ"), "");
    assert!(read_file("status").contains("NoNewPrivs:\t1\nSeccomp:\t2\n"), "{}", read_file("status"));
    let descriptors = std::fs::read_dir(format!("/proc/{decoder}/fd")).unwrap();
    let targets: Vec<PathBuf> = descriptors.map(|entry| entry.unwrap().path().read_link().unwrap()).collect();
    assert!(targets.iter().all(|target| *target == targets[0] || target == "/dev/null"), "{targets:?}");
}
