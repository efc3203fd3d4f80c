//! What the kernel enforces on a child between fork and exec: Landlock, seccomp and resource limits.
#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};
use tokio::process::Command;

use crate::team::Limits;

/// No test needs these, and each reaches past a sandbox or deep into the kernel.
const NEVER: [i64; 12] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_mount,
    libc::SYS_open_by_handle_at,
];
/// What namespaces would otherwise keep apart.
const WITHOUT_NAMESPACES: [i64; 9] = [
    libc::SYS_socket,
    libc::SYS_socketpair,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_semget,
    libc::SYS_unshare,
    libc::SYS_setns,
];
/// These seem to succeed and do nothing, so that no process leaves the group that the host will kill.
const IGNORED: [i64; 2] = [libc::SYS_setsid, libc::SYS_setpgid];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

fn filter(calls: &[i64], errno: i32) -> Result<BpfProgram> {
    // x86-64 answers to a second set of numbers too.
    let aliases: &[i64] = if cfg!(target_arch = "x86_64") { &[0, 0x4000_0000] } else { &[0] };
    // A pair of streams reaches only itself, but a pair of datagram sockets can send to any named one.
    let of_kind = |kind: i32| {
        SeccompRule::new(vec![SeccompCondition::new(
            1,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(0xf),
            kind.unsigned_abs().into(),
        )?])
    };
    let datagrams = vec![of_kind(libc::SOCK_DGRAM)?, of_kind(libc::SOCK_RAW)?];
    let when = |call: i64| if call == libc::SYS_socketpair { datagrams.clone() } else { Vec::new() };
    let rules: BTreeMap<_, _> =
        calls.iter().flat_map(|call| aliases.iter().map(move |alias| (call | alias, when(*call)))).collect();
    let action = SeccompAction::Errno(errno.unsigned_abs());
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

/// The filter that bubblewrap loads.
pub fn filter_bytes() -> Result<Vec<u8>> {
    let bytes = |step: sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
    Ok(filter(&NEVER, libc::EPERM)?.into_iter().flat_map(bytes).collect())
}

/// Landlock's rules and seccomp's filters, made before the fork.
pub struct Walls {
    ruleset: Option<RulesetCreated>,
    filters: [BpfProgram; 2],
}

impl Walls {
    pub fn new(readable: &[PathBuf], writable: &[&Path], hidden: &[PathBuf]) -> Result<Self> {
        let mut shown = vec![PathBuf::from("/proc")];
        readable.iter().filter_map(|path| path.canonicalize().ok()).for_each(|path| around(path, hidden, &mut shown));
        // ABI 3 is the first to stop truncation.
        let ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V3))
            .context("this kernel has no Landlock, or one that is too old")?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(ABI::V6))?
            .handle_access(AccessNet::from_all(ABI::V6))?
            .scope(Scope::from_all(ABI::V6))?
            .create()?
            .add_rules(path_beneath_rules(shown, AccessFs::from_read(ABI::V6)))?
            .add_rules(path_beneath_rules(DEVICES, AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate))?
            .add_rules(path_beneath_rules(
                writable,
                AccessFs::from_all(ABI::V6) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
            ))?;
        let filters = [filter(&[&NEVER[..], &WITHOUT_NAMESPACES].concat(), libc::EPERM)?, filter(&IGNORED, 0)?];
        Ok(Self { ruleset: Some(ruleset), filters })
    }

    fn raise(&mut self) -> io::Result<()> {
        let denied = || io::Error::from(io::ErrorKind::PermissionDenied);
        self.ruleset.take().ok_or_else(denied)?.restrict_self().map_err(|_| denied())?;
        // With no new privileges, which Landlock has set, not even root gets these back.
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        self.filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| denied()))
    }
}

/// Landlock can't take back part of a folder, so one with a hidden folder in it is granted entry by entry.
fn around(path: PathBuf, hidden: &[PathBuf], shown: &mut Vec<PathBuf>) {
    if hidden.contains(&path) {
        return;
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
        return shown.push(path);
    }
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.path().is_symlink()).for_each(|entry| around(entry.path(), hidden, shown));
}

/// Gives the child a session of its own, with no terminal to write into and one group to kill.
pub fn lead_session(command: &mut Command, limits: Limits, mut walls: Option<Walls>) {
    // A backstop between two looks of the watcher. It counts all of the user's threads, so it is loose.
    let ceiling = super::watch::threads_on_machine().saturating_add(limits.command_processes as u64 * 16);
    let processes = Some(getrlimit(Resource::Nproc).current.map_or(ceiling, |current| current.min(ceiling)));
    let prepare = move || {
        rustix::process::setsid()?;
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        setrlimit(Resource::Nproc, Rlimit { current: processes, maximum: processes })?;
        walls.as_mut().map_or(Ok(()), Walls::raise)
    };
    // SAFETY: the closure only makes system calls; all that it needs was allocated before the fork.
    unsafe { command.pre_exec(prepare) };
}

/// Keeps a file open across the child's exec.
pub fn pass_on(command: &mut Command, file: std::fs::File) {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?)) };
}
