//! What the kernel enforces on a child between fork and exec: Landlock, seccomp and resource limits.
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

/// Landlock's rules and seccomp's filters, made before the fork.
pub struct LandlockPolicy {
    namespaces: Option<Namespaces>,
    ruleset: Option<RulesetCreated>,
    filters: Vec<BpfProgram>,
}

impl LandlockPolicy {
    /// With a `scratch` folder, the command gets namespaces of its own, and its `/tmp` and `/dev/shm` lie there.
    pub fn new(readable: &[PathBuf], writable: &[&Path], hidden: &[PathBuf], scratch: Option<&Path>) -> Result<Self> {
        let mut shown = vec![PathBuf::from("/proc")];
        readable.iter().filter_map(|path| path.canonicalize().ok()).for_each(|path| around(path, hidden, &mut shown));
        let namespaces = scratch.map(|scratch| Namespaces::new(scratch, &shown, writable)).transpose()?;
        let private = scratch.into_iter().flat_map(|scratch| ["tmp", "shm"].map(|name| scratch.join(name)));
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let unix_sockets = scratch.is_some() && strict().handle_access(AccessFs::ResolveUnix).is_ok();

        // ABI 3 is the first to stop truncation.
        let mut ruleset = strict()
            .handle_access(AccessFs::from_all(ABI::V3))
            .context("this kernel has no Landlock, or one that is too old")?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(ABI::V9))?
            .scope(Scope::from_all(ABI::V6))?;
        if scratch.is_none() {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V6))?;
        }
        let use_folder = AccessFs::from_all(ABI::V9) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let use_file = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
        let mut ruleset = ruleset
            .create()?
            .add_rules(path_beneath_rules(shown, AccessFs::from_read(ABI::V6)))?
            .add_rules(path_beneath_rules(DEVICES, use_file))?
            .add_rules(path_beneath_rules(writable, use_folder))?
            // Readable folders are mounted below its /tmp, and may hold sockets.
            .add_rules(path_beneath_rules(private, use_folder & !AccessFs::ResolveUnix))?;
        ruleset = match scratch {
            Some(_) => {
                ruleset.add_rules(path_beneath_rules(["/dev/ptmx", "/dev/tty"], use_file | AccessFs::IoctlDev))?
            }
            // Locks between processes are files here. It can't be listed, so others' are known only by name.
            None => ruleset
                .add_rules(path_beneath_rules(["/dev/shm"], use_file | AccessFs::MakeReg | AccessFs::RemoveFile))?,
        };
        Ok(Self {
            namespaces,
            ruleset: Some(ruleset),
            filters: seccomp::for_landlock(scratch.is_some(), unix_sockets)?,
        })
    }

    fn raise(&mut self) -> io::Result<()> {
        let denied = || io::Error::from(io::ErrorKind::PermissionDenied);
        let mut ruleset = self.ruleset.take().ok_or_else(denied)?;
        if let Some(namespaces) = &self.namespaces {
            let terminals = namespaces.enter()?;
            let access = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
            ruleset = ruleset.add_rule(PathBeneath::new(terminals, access)).map_err(|_| denied())?;
        }
        ruleset.restrict_self().map_err(|_| denied())?;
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
pub fn lead_session(command: &mut Command, limits: Limits, mut policy: Option<LandlockPolicy>) {
    // A backstop between two looks of the watcher. It counts all of the user's threads, so it is loose.
    let ceiling = super::watch::threads_on_machine().saturating_add(limits.command_processes as u64 * 16);
    let processes = Some(getrlimit(Resource::Nproc).current.map_or(ceiling, |current| current.min(ceiling)));
    // So is this. It is above the limit, so that the watcher can tell that the limit was passed.
    let largest = limits.command_disk.saturating_mul(2);
    let file_size = Some(getrlimit(Resource::Fsize).current.map_or(largest, |current| current.min(largest)));
    let prepare = move || {
        rustix::process::setsid()?;
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        setrlimit(Resource::Nproc, Rlimit { current: processes, maximum: processes })?;
        setrlimit(Resource::Fsize, Rlimit { current: file_size, maximum: file_size })?;
        policy.as_mut().map_or(Ok(()), LandlockPolicy::raise)
    };
    // SAFETY: the closure only makes system calls; all that it needs was allocated before the fork.
    unsafe { command.pre_exec(prepare) };
}

/// Keeps a file open across the child's exec.
pub fn pass_on(command: &mut Command, file: OwnedFd) {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?)) };
}
