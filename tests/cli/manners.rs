//! Help, completions, manual pages, and stopping.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::support::*;

#[test]
fn every_command_has_examples_a_manual_page_and_completions() {
    let studio = Studio::new();
    let help = studio.run("--help").expect(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !["", "help"].contains(it))
        .collect();
    assert!(commands.len() > 20, "{help}");
    studio.run("man pages").expect(0);
    studio.write("completions", studio.run("completions bash").expect(0).stdout);
    for command in commands {
        studio.run(&format!("{command} --help")).expect(0).prints(&format!("Examples:\n  reeltrace {command}"));
        assert!(studio.path(format!("pages/reeltrace-{command}.1")).exists(), "{command}");
    }
    let script = "source completions; COMP_WORDS=(reeltrace find --min-sh); COMP_CWORD=2; _reeltrace reeltrace --min-sh find; echo $COMPREPLY";
    Ended::of(studio.command("bash", "-c").arg(script)).expect(0).prints("--min-share");
    let is_coloured = |names: &[&str]| {
        Ended::of(studio.command(REELTRACE, "--help").envs(names.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\x1b')
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]) && !is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn ctrl_c_leaves_no_temporary_files_and_a_closed_pipe_no_message() {
    let studio = Studio::with_archive(1);
    studio.ffmpeg("-stream_loop 200 -i archive/1.mp4 -c copy", "long.mp4");
    let scratch = studio.path("scratch/x").parent().unwrap().to_owned();
    let mut find =
        Running(studio.command(REELTRACE, "find long.mp4 --in long.mp4").env("TMPDIR", &scratch).spawn().unwrap());
    wait_until(|| scratch.read_dir().unwrap().flatten().any(|folder| folder.path().join("rocksdb").exists()));
    assert!(studio.signal("INT", find.0.id()));
    assert_eq!(find.0.wait().unwrap().signal(), Some(2));
    assert_eq!(scratch.read_dir().unwrap().count(), 0);

    for words in ["list", "man", "completions zsh", "find archive/1.mp4"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ended::of(studio.command(REELTRACE, words).stdout(Stdio::from(writer))).expect(0).stderr, "");
    }
}
