//! Confines the decoder process, which parses untrusted files, as far as the kernel allows.
//!
//! A process that reads files gets its descriptors from the parent, so it may open nothing at all: seccomp and Landlock
//! each enforce that alone. One that follows a live source may read its source and the system's network settings.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::source::{Source, is_address, is_pipe};
use crate::package::is_manifest;

const LANDLOCK_ABI: ABI = ABI::V9;

/// Name resolution and certificate verification load these.
const NETWORK_PATHS: [&str; 24] = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/host.conf",
    "/etc/gai.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/crypto-policies",
    "/etc/gnutls",
    "/usr/share/ca-certificates",
    "/usr/share/crypto-policies",
    "/usr/share/p11-kit",
    "/usr/share/pki",
    "/var/lib/ca-certificates",
];
const RESOLVER_SOCKET_DIRECTORIES: [&str; 3] = ["/run/nscd", "/run/systemd/resolve", "/run/avahi-daemon"];

/// Memory, threads, clocks, and descriptors that are already open.
const FILE_DECODER_SYSCALLS: [libc::c_long; 35] = [
    libc::SYS_read,
    libc::SYS_pread64,
    libc::SYS_write,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_sendto,
    libc::SYS_fcntl,
    libc::SYS_close,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_clone,
    libc::SYS_clone3,
    libc::SYS_futex,
    libc::SYS_rseq,
    libc::SYS_set_robust_list,
    libc::SYS_prctl,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_clock_nanosleep,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// A deny list, because the resolver's and the TLS library's system calls differ between systems.
const LIVE_DECODER_DENIED_SYSCALLS: [libc::c_long; 13] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_perf_event_open,
    libc::SYS_bpf,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_execve,
    libc::SYS_execveat,
];

/// Closes every descriptor above standard error. Must be called before this process opens any.
pub fn close_inherited_descriptors() {
    // SAFETY: nothing in this process owns such a descriptor yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

/// Restricts the calling thread, and the threads that it starts, to what sources of this kind need.
pub fn confine_to(source: &Source) -> io::Result<()> {
    let live_source = if let Source::Live(source) = source { Some(source.as_str()) } else { None };
    apply_landlock(live_source).map_err(io::Error::other)?;
    let (allow, deny) = (SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32));
    let (syscalls, listed_action, default_action) = match live_source {
        None => (FILE_DECODER_SYSCALLS.to_vec(), allow, deny),
        Some(source) if is_address(source) => (LIVE_DECODER_DENIED_SYSCALLS.to_vec(), deny, allow),
        Some(_) => ([&LIVE_DECODER_DENIED_SYSCALLS[..], &[libc::SYS_socket]].concat(), deny, allow),
    };
    let apply_seccomp = || {
        let rules = syscalls.into_iter().map(|syscall| (syscall, Vec::new())).collect();
        let filter = SeccompFilter::new(rules, default_action, listed_action, std::env::consts::ARCH.try_into()?)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    // It fails only on a kernel or an architecture without seccomp filters.
    let _ = apply_seccomp();
    Ok(())
}

fn apply_landlock(live_source: Option<&str>) -> Result<(), RulesetError> {
    let mut ruleset =
        Ruleset::default().handle_access(AccessFs::from_all(LANDLOCK_ABI))?.scope(Scope::from_all(LANDLOCK_ABI))?;
    let mut socket_directories = &RESOLVER_SOCKET_DIRECTORIES[..];
    if !live_source.is_some_and(is_address) {
        (ruleset, socket_directories) = (ruleset.handle_access(AccessNet::from_all(LANDLOCK_ABI))?, &[]);
    }
    let readable_paths = live_source.map(list_readable_paths).unwrap_or_default();
    ruleset
        .create()?
        .add_rules(path_beneath_rules(readable_paths, AccessFs::from_read(LANDLOCK_ABI)))?
        .add_rules(path_beneath_rules(socket_directories, AccessFs::ResolveUnix))?
        .restrict_self()
        .map(drop)
}

fn list_readable_paths(live_source: &str) -> Vec<PathBuf> {
    let path = Path::new(live_source);
    match live_source {
        source if is_address(source) => {
            let certificates = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().filter_map(std::env::var_os);
            NETWORK_PATHS.into_iter().map(PathBuf::from).chain(certificates.map(PathBuf::from)).collect()
        }
        source if is_pipe(source) => Vec::new(),
        _ if is_manifest(path) => vec![path.with_file_name(".")],
        _ => vec![path.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    /// Whether a confined thread can read each path, and whether it can open a socket.
    fn check_access<const N: usize>(source: Source, paths: [&Path; N]) -> ([bool; N], bool) {
        let check = || {
            confine_to(&source).unwrap();
            (paths.map(|path| std::fs::read(path).is_ok()), UdpSocket::bind("127.0.0.1:0").is_ok())
        };
        std::thread::scope(|scope| scope.spawn(check).join().unwrap())
    }

    #[test]
    fn a_confined_thread_reads_only_its_source() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("hls")).unwrap();
        let [key, segment, playlist] = ["node.key", "hls/0.ts", "hls/a.m3u8"].map(|name| directory.path().join(name));
        [&key, &segment, &playlist].iter().for_each(|path| std::fs::write(path, "x").unwrap());
        let paths = [&*key, &*segment, Path::new("/proc/self/environ")];
        assert!(paths.iter().all(|path| std::fs::read(path).is_ok()));

        let files = Source::Files { extension: String::new(), sections: Vec::new() };
        assert_eq!(check_access(files, paths), ([false; 3], false));

        // SAFETY: without attributes and with flag 1, the call only returns the ABI version.
        if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) } < 1 {
            return eprintln!("SKIPPED: the rest of this test needs Landlock");
        }
        assert_eq!(check_access(Source::Live("udp://127.0.0.1:1".into()), paths), ([false; 3], true));
        assert_eq!(check_access(Source::Live(playlist.display().to_string()), paths), ([false, true, false], false));
    }
}
