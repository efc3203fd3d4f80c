//! Confines a child between fork and exec, with Landlock, seccomp and resource limits.
#![expect(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use remit_core::team::Limits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::BpfProgram;
use tokio::process::Command;

use super::namespaces::Namespaces;
use super::seccomp;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// The Landlock rules and seccomp filters for one command. They are built before the fork, because the child must
/// not allocate.
pub struct LandlockPolicy {
    namespaces: Option<Namespaces>,
    ruleset: Option<RulesetCreated>,
    filters: Vec<BpfProgram>,
}

impl LandlockPolicy {
    /// With a `scratch` folder, the command gets its own namespaces, and its `/tmp` and `/dev/shm` are in that folder.
    pub fn new(readable: &[PathBuf], writable: &[&Path], hidden: &[PathBuf], scratch: Option<&Path>) -> Result<Self> {
        let mut visible = vec![PathBuf::from("/proc")];
        for path in readable.iter().filter_map(|path| path.canonicalize().ok()) {
            push_unless_hidden(path, hidden, &mut visible);
        }
        let namespaces = scratch.map(|scratch| Namespaces::new(scratch, &visible, writable)).transpose()?;
        let temp_folders = scratch.into_iter().flat_map(|scratch| ["tmp", "shm"].map(|name| scratch.join(name)));
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let allow_unix_sockets = scratch.is_some() && strict().handle_access(AccessFs::ResolveUnix).is_ok();

        // ABI 3 is the first version that can stop a file from being truncated.
        let mut ruleset = strict()
            .handle_access(AccessFs::from_all(ABI::V3))
            .context("this kernel has no Landlock, or one that is too old")?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(ABI::V9))?
            .scope(Scope::from_all(ABI::V6))?;
        if scratch.is_none() {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V6))?;
        }
        let folder_access = AccessFs::from_all(ABI::V9) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let file_access = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
        let mut ruleset = ruleset
            .create()?
            .add_rules(path_beneath_rules(visible, AccessFs::from_read(ABI::V6)))?
            .add_rules(path_beneath_rules(DEVICES, file_access))?
            .add_rules(path_beneath_rules(writable, folder_access))?
            // Readable folders are mounted below the command's /tmp, and may hold sockets that it must not reach.
            .add_rules(path_beneath_rules(temp_folders, folder_access & !AccessFs::ResolveUnix))?;
        ruleset = match scratch {
            Some(_) => {
                ruleset.add_rules(path_beneath_rules(["/dev/ptmx", "/dev/tty"], file_access | AccessFs::IoctlDev))?
            }
            // Locks between processes are files in /dev/shm. The command can't list the folder, so it can open
            // another program's file only if it knows the name.
            None => ruleset
                .add_rules(path_beneath_rules(["/dev/shm"], file_access | AccessFs::MakeReg | AccessFs::RemoveFile))?,
        };
        Ok(Self {
            namespaces,
            ruleset: Some(ruleset),
            filters: seccomp::for_landlock(scratch.is_some(), allow_unix_sockets)?,
        })
    }

    /// Confines the calling process. This runs between fork and exec, so it must not allocate.
    fn enforce(&mut self) -> io::Result<()> {
        let denied = || io::Error::from(io::ErrorKind::PermissionDenied);
        let mut ruleset = self.ruleset.take().ok_or_else(denied)?;
        if let Some(namespaces) = &self.namespaces {
            let terminals = namespaces.enter()?;
            let access = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
            ruleset = ruleset.add_rule(PathBeneath::new(terminals, access)).map_err(|_| denied())?;
        }
        ruleset.restrict_self().map_err(|_| denied())?;
        // Landlock has set `no_new_privs`, so not even root regains these capabilities at exec.
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| denied())?;
        }
        Ok(())
    }
}

/// Adds all of `path` except its hidden folders to `visible`. Landlock can't exclude part of a folder, so a folder
/// that contains a hidden one is granted entry by entry.
fn push_unless_hidden(path: PathBuf, hidden: &[PathBuf], visible: &mut Vec<PathBuf>) {
    if hidden.contains(&path) {
        return;
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
        visible.push(path);
        return;
    }
    for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
        if !entry.path().is_symlink() {
            push_unless_hidden(entry.path(), hidden, visible);
        }
    }
}

/// Starts the child in a new session, with resource limits and `policy`. It then has no terminal to write to, and the
/// host has a single process group to kill.
pub fn start_in_new_session(command: &mut Command, limits: Limits, mut policy: Option<LandlockPolicy>) {
    // This limit is a backstop between two polls of the watcher. It counts all of the user's threads, so it is loose.
    let ceiling = super::watch::threads_on_machine().saturating_add(limits.command_processes as u64 * 16);
    let processes = Some(getrlimit(Resource::Nproc).current.map_or(ceiling, |current| current.min(ceiling)));
    // This is a backstop too. It is above the disk limit, so that the host can tell that the limit was exceeded.
    let largest = limits.command_disk.saturating_mul(2);
    let file_size = Some(getrlimit(Resource::Fsize).current.map_or(largest, |current| current.min(largest)));
    let prepare = move || {
        rustix::process::setsid()?;
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        setrlimit(Resource::Nproc, Rlimit { current: processes, maximum: processes })?;
        setrlimit(Resource::Fsize, Rlimit { current: file_size, maximum: file_size })?;
        policy.as_mut().map_or(Ok(()), LandlockPolicy::enforce)
    };
    // SAFETY: the closure only makes system calls. Everything that it needs was allocated before the fork.
    unsafe { command.pre_exec(prepare) };
}

/// Keeps a file open across the child's exec.
pub fn keep_open_across_exec(command: &mut Command, file: OwnedFd) {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?)) };
}
