//! Lets the host listen on a command's private loopback. The command has no network, so these sockets are all that
//! it can reach.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, PipeWriter};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, ensure};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketType,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::sandbox_pid::SandboxPid;
use super::{Listen, confine};

/// The ioctl that returns the user namespace which owns another namespace.
const NS_GET_USERNS: u64 = 0xb701;

/// Keeps a sandbox from starting its command until the host is listening.
pub struct PendingListeners {
    listen: Listen,
    sandbox: SandboxPid,
    /// Closing this pipe lets the command start.
    block: PipeWriter,
}

/// Adds the arguments that make bubblewrap report its process id, and then wait for the host.
pub fn prepare(command: &mut tokio::process::Command, listen: Listen) -> Result<PendingListeners> {
    let sandbox = SandboxPid::ask_for(command)?;
    let (block_reader, block) = std::io::pipe()?;
    command.arg("--block-fd").arg(block_reader.as_raw_fd().to_string());
    confine::keep_open_across_exec(command, block_reader.into());
    Ok(PendingListeners { listen, sandbox, block })
}

impl PendingListeners {
    /// Listens on each port in the sandbox, sends the listeners to their receiver, and lets the command start.
    pub async fn open(self) -> Result<()> {
        const FAILED: &str = "can't listen inside the sandbox";
        let Self { listen: Listen { ports, listeners }, sandbox, block } = self;
        let Some(network) = sandbox.open_namespace("net").await.context(FAILED)? else { return Ok(()) };
        let listen_on_all = move || ports.iter().map(|port| listen_in(&network, *port)).collect::<Result<_>>();
        listeners.send(tokio::task::spawn_blocking(listen_on_all).await?.context(FAILED)?).ok();
        drop(block);
        Ok(())
    }
}

fn listen_in(network: &File, port: u16) -> Result<TcpListener> {
    let socket = socket_in(network)?;
    // The loopback may not be up yet, so this binds to all addresses. The sandbox has no other interface.
    rustix::net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port))?;
    rustix::net::listen(&socket, 1024)?;
    Ok(TcpListener::from(socket))
}

/// Creates a socket in the network namespace `network`. A socket belongs to the namespace in which it was created.
/// Only a single-threaded process can enter another user namespace, so a child creates the socket and sends it back.
fn socket_in(network: &File) -> Result<OwnedFd> {
    // SAFETY: the request takes no argument, and returns a new descriptor that nothing else owns.
    let owner = unsafe {
        let owner = libc::ioctl(network.as_raw_fd(), NS_GET_USERNS as _);
        ensure!(owner >= 0, std::io::Error::last_os_error());
        OwnedFd::from_raw_fd(owner)
    };
    let network = network.try_clone()?;
    let (parent_end, child_end) = UnixStream::pair()?;
    let create_and_send = move || {
        // This fails if bubblewrap created no user namespace, in which case there is no need to enter one.
        move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)).ok();
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
        let sockets = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        Ok(rustix::net::sendmsg(&child_end, &[IoSlice::new(b".")], &mut control, SendFlags::empty()).map(drop)?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { std::process::Command::new("/bin/sh").env_clear().args(["-c", ":"]).pre_exec(create_and_send).status() }?;

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(&parent_end, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    socket.context("the child process didn't send back a socket")
}
