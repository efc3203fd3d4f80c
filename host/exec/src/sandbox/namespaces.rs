//! Namespaces for a command under Landlock, if the kernel lets users create them. The command gets its own `/tmp`,
//! `/dev/shm`, terminals and loopback, and every other mount is read-only. Landlock alone can only share the user's.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// Everything that the child needs to enter its namespaces. It is prepared before the fork, because the child must
/// not allocate.
pub struct Namespaces {
    uid_map: String,
    gid_map: String,
    writable: Vec<CString>,
    /// The source and the target of each bind mount, in the order in which they are mounted.
    binds: Vec<(CString, CString)>,
}

fn c_path(path: impl AsRef<Path>) -> Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_encoded_bytes())?)
}

impl Namespaces {
    pub fn new(scratch: &Path, visible: &[PathBuf], writable: &[&Path]) -> Result<Self> {
        let tmp = scratch.join("tmp");
        let shm = scratch.join("shm");
        let mut binds = vec![(c_path(&shm)?, c_path("/dev/shm")?)];
        // What the command needs from the real /tmp keeps its path in the new one.
        let mut needed: Vec<_> = visible.iter().map(PathBuf::as_path).chain(writable.iter().copied()).collect();
        needed.sort();
        for (path, relative) in needed.into_iter().filter_map(|path| Some((path, path.strip_prefix("/tmp").ok()?))) {
            let target = tmp.join(relative);
            if path.is_dir() {
                std::fs::create_dir_all(&target)?;
            } else {
                super::create_parent_dirs(&target)?;
                std::fs::File::create(&target)?;
            }
            binds.push((c_path(path)?, c_path(target)?));
        }
        binds.push((c_path(&tmp)?, c_path("/tmp")?));
        let user = rustix::process::geteuid().as_raw();
        let group = rustix::process::getegid().as_raw();
        Ok(Self {
            uid_map: format!("{user} {user} 1"),
            gid_map: format!("{group} {group} 1"),
            writable: [&[tmp.as_path(), &shm], writable].concat().iter().map(c_path).collect::<Result<_>>()?,
            binds,
        })
    }

    /// Moves the calling process into new namespaces, and returns the folder of its terminals. This runs between fork
    /// and exec, so it must not allocate.
    pub fn enter(&self) -> io::Result<OwnedFd> {
        let all = UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC;
        // SAFETY: the table of open files is not among what is unshared.
        unsafe { unshare_unsafe(all) }?;
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", &self.uid_map),
            (c"/proc/self/gid_map", &self.gid_map),
        ] {
            rustix::io::write(open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
        }
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        set_read_only(c"/", true)?;
        for folder in &self.writable {
            mount_bind_recursive(folder, folder)?;
            set_read_only(folder, false)?;
        }
        for (source, target) in &self.binds {
            mount_bind_recursive(source, target)?;
        }
        mount(c"devpts", c"/dev/pts", c"devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666,mode=620")?;
        bring_up_loopback()?;
        Ok(open(c"/dev/pts", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }
}

/// Sets or clears the read-only flag of the mount at `path`, and of every mount below it.
fn set_read_only(path: &CStr, read_only: bool) -> io::Result<()> {
    let (attr_set, attr_clr) = if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers outlive the call, and the size is the struct's own.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    // SAFETY: all zeroes are a valid request, which outlives the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
