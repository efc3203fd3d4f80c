//! The system calls that a command may not make.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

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
const NEW_NAMESPACES: [i64; 3] = [libc::SYS_unshare, libc::SYS_setns, libc::SYS_mount_setattr];
/// What an IPC namespace would otherwise keep apart.
const SYSTEM_V: [i64; 5] = [libc::SYS_shmget, libc::SYS_shmat, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_semget];
/// Landlock has no rule for extended attributes. The last two are `setxattrat` and `removexattrat`.
const ATTRIBUTES: [i64; 8] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    463,
    466,
];
/// These seem to succeed and do nothing, so that no process leaves the group that the host will kill.
const IGNORED: [i64; 2] = [libc::SYS_setsid, libc::SYS_setpgid];

/// By call, the arguments with which it is stopped; with none, it always is.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

fn always(calls: &[i64]) -> Calls {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn filter(calls: Calls, errno: i32) -> Result<BpfProgram> {
    // x86-64 answers to a second set of numbers too.
    let aliases: &[i64] = if cfg!(target_arch = "x86_64") { &[0, 0x4000_0000] } else { &[0] };
    let rules = calls.iter().flat_map(|(call, when)| aliases.iter().map(move |alias| (call | alias, when.clone())));
    let (action, machine) = (SeccompAction::Errno(errno.unsigned_abs()), std::env::consts::ARCH.try_into()?);
    Ok(SeccompFilter::new(rules.collect(), SeccompAction::Allow, action, machine)?.try_into()?)
}

fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> Result<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.unsigned_abs().into())?)
}

/// The filter as bubblewrap loads it.
pub fn for_bubblewrap() -> Result<Vec<u8>> {
    let bytes = |step: sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
    Ok(filter(always(&NEVER), libc::EPERM)?.into_iter().flat_map(bytes).collect())
}

/// With `namespaces`, the command has its own network, and can write no mount but its own. With `unix_sockets`,
/// Landlock itself keeps it from those outside.
pub fn for_landlock(namespaces: bool, unix_sockets: bool) -> Result<Vec<BpfProgram>> {
    let mut denied = always(&[&NEVER[..], &NEW_NAMESPACES].concat());
    if !unix_sockets {
        // A pair of streams reaches only itself, but a pair of datagram sockets can send to any named one.
        let of_kind = |kind| anyhow::Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?])?);
        denied.insert(libc::SYS_socketpair, vec![of_kind(libc::SOCK_DGRAM)?, of_kind(libc::SOCK_RAW)?]);
    }
    let mut filters = vec![filter(always(&IGNORED), 0)?];
    if namespaces {
        let families =
            [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().chain(unix_sockets.then_some(libc::AF_UNIX));
        let none_of_them = families.map(|family| argument(0, SeccompCmpOp::Ne, family)).collect::<Result<_>>()?;
        denied.insert(libc::SYS_socket, vec![SeccompRule::new(none_of_them)?]);
    } else {
        denied.extend(always(&[&SYSTEM_V[..], &[libc::SYS_socket]].concat()));
        // As on a file system that has none, which programs take in their stride.
        filters.push(filter(always(&ATTRIBUTES), libc::EOPNOTSUPP)?);
    }
    filters.push(filter(denied, libc::EPERM)?);
    Ok(filters)
}
