//! What a command under Landlock gets where the kernel lets users make namespaces: its own `/tmp`, `/dev/shm`,
//! terminals and loopback, and every other mount read-only. Landlock alone could only share the user's.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// All that the child needs, as it can't allocate.
pub struct Namespaces {
    uid_map: String,
    gid_map: String,
    writable: Vec<CString>,
    /// Each source and its place, in order.
    binds: Vec<(CString, CString)>,
}

fn c_path(path: impl AsRef<Path>) -> Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_encoded_bytes())?)
}

impl Namespaces {
    pub fn new(scratch: &Path, shown: &[PathBuf], writable: &[&Path]) -> Result<Self> {
        let (tmp, shm) = (scratch.join("tmp"), scratch.join("shm"));
        let mut binds = vec![(c_path(&shm)?, c_path("/dev/shm")?)];
        // What the command needs from the real /tmp keeps its path in the new one.
        let mut needed: Vec<_> = shown.iter().map(PathBuf::as_path).chain(writable.iter().copied()).collect();
        needed.sort();
        for (path, below) in needed.into_iter().filter_map(|path| Some((path, path.strip_prefix("/tmp").ok()?))) {
            let place = tmp.join(below);
            if path.is_dir() {
                std::fs::create_dir_all(&place)?;
            } else {
                place.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::fs::File::create(&place)?;
            }
            binds.push((c_path(path)?, c_path(place)?));
        }
        binds.push((c_path(&tmp)?, c_path("/tmp")?));
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        Ok(Self {
            uid_map: format!("{user} {user} 1"),
            gid_map: format!("{group} {group} 1"),
            writable: [&[tmp.as_path(), &shm], writable].concat().iter().map(c_path).collect::<Result<_>>()?,
            binds,
        })
    }

    /// Runs between fork and exec. Returns the folder of the command's own terminals.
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
        self.binds.iter().try_for_each(|(source, place)| mount_bind_recursive(source, place))?;
        mount(c"devpts", c"/dev/pts", c"devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666,mode=620")?;
        raise_loopback()?;
        Ok(open(c"/dev/pts", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }
}

fn set_read_only(top: &CStr, read_only: bool) -> io::Result<()> {
    let (attr_set, attr_clr) = if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers outlive the call, and the size is the struct's own.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            top.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn raise_loopback() -> io::Result<()> {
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
