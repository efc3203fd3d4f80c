//! Seccomp filters, which block the system calls that a command may not make.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

/// No test needs these, and each can reach outside a sandbox or deep into the kernel.
const ALWAYS_DENIED: [i64; 12] = [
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
/// System V IPC, which is shared with the user's other programs unless there is an IPC namespace.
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
/// These appear to succeed but do nothing, so that no process leaves the group that the host will kill.
const IGNORED: [i64; 2] = [libc::SYS_setsid, libc::SYS_setpgid];

/// For each system call, the rules for the arguments with which it is blocked. With no rules, it is always blocked.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

fn unconditional(calls: &[i64]) -> Calls {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

/// Compiles a filter under which `calls` return `errno`, and all other calls are allowed.
fn filter(calls: Calls, errno: i32) -> Result<BpfProgram> {
    // On x86-64, each call has a second number in the x32 ABI, which must be blocked too.
    let abi_bits: &[i64] = if cfg!(target_arch = "x86_64") { &[0, 0x4000_0000] } else { &[0] };
    let rules = calls.iter().flat_map(|(call, rules)| abi_bits.iter().map(move |bit| (call | bit, rules.clone())));
    let action = SeccompAction::Errno(errno.unsigned_abs());
    let arch = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules.collect(), SeccompAction::Allow, action, arch)?.try_into()?)
}

fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> Result<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.unsigned_abs().into())?)
}

/// The filter for bubblewrap, in the binary form that it loads.
pub fn for_bubblewrap() -> Result<Vec<u8>> {
    let bytes = |step: sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
    Ok(filter(unconditional(&ALWAYS_DENIED), libc::EPERM)?.into_iter().flat_map(bytes).collect())
}

/// The filters for a command under Landlock. With `has_namespaces`, the command has its own network, and can write
/// only to its own mounts. With `allow_unix_sockets`, Landlock itself keeps it from the Unix sockets outside.
pub fn for_landlock(has_namespaces: bool, allow_unix_sockets: bool) -> Result<Vec<BpfProgram>> {
    let mut denied = unconditional(&[&ALWAYS_DENIED[..], &NEW_NAMESPACES].concat());
    if !allow_unix_sockets {
        // A pair of stream sockets can only reach each other, but a datagram socket can send to any named socket.
        let of_kind = |kind| anyhow::Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?])?);
        denied.insert(libc::SYS_socketpair, vec![of_kind(libc::SOCK_DGRAM)?, of_kind(libc::SOCK_RAW)?]);
    }
    let mut filters = vec![filter(unconditional(&IGNORED), 0)?];
    if has_namespaces {
        let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
            .into_iter()
            .chain(allow_unix_sockets.then_some(libc::AF_UNIX));
        let none_of_them = families.map(|family| argument(0, SeccompCmpOp::Ne, family)).collect::<Result<_>>()?;
        denied.insert(libc::SYS_socket, vec![SeccompRule::new(none_of_them)?]);
    } else {
        denied.extend(unconditional(&[&SYSTEM_V[..], &[libc::SYS_socket]].concat()));
        // This looks like a file system without extended attributes, which programs already handle.
        filters.push(filter(unconditional(&ATTRIBUTES), libc::EOPNOTSUPP)?);
    }
    filters.push(filter(denied, libc::EPERM)?);
    Ok(filters)
}
