//! What only Linux has: `/proc`, and namespaces that need no privilege.

use super::*;

/// With processes, mounts and a network of its own, which vanish with it. Nothing where the system allows none.
pub fn unshare() -> Option<Command> {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
        command
    };
    let is_allowed = unshare().arg("true").status().is_ok_and(|status| status.success());
    if !is_allowed {
        eprintln!("SKIPPED: this test needs user namespaces");
    }
    is_allowed.then(unshare)
}

pub fn list_child_processes(parent: u32) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).unwrap().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().map(str::to_owned).collect()
}

impl Studio {
    /// Runs a script that may mount disks. The default ports are free there, and lead nowhere else.
    pub fn run_apart(&self, script: &str) -> Option<Ended> {
        let (unshare, folder) = (unshare()?, Path::new(REELTRACE).parent().unwrap().display());
        let script = format!("PATH='{folder}':$PATH:/usr/sbin; ip link set lo up\n{script}");
        Some(Ended::of(
            self.command("unshare", "").args(unshare.get_args()).args(["timeout", "120", "bash", "-ec", &script]),
        ))
    }

    /// Kills the first child of `parent` that has such a file open.
    pub fn kill_decoder(&self, parent: u32, is_wanted: impl Fn(&Path) -> bool) {
        let is_reading = |child: &String| {
            let mut files = std::fs::read_dir(format!("/proc/{child}/fd")).into_iter().flatten().flatten();
            files.any(|file| file.path().read_link().is_ok_and(|target| is_wanted(&target)))
        };
        wait_until(|| {
            list_child_processes(parent).into_iter().find(is_reading).is_some_and(|child| self.signal("KILL", child))
        });
    }
}
