//! Listening on a command's own loopback from the host. The command has no network, and these sockets are all
//! that it can reach.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, PipeReader, PipeWriter, Read};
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

use super::{Listen, confine};

/// The request for the user namespace that owns another.
const NS_GET_USERNS: u64 = 0xb701;

/// A sandbox that waits, before it starts its command, until the host listens.
pub struct Attachment {
    listen: Listen,
    info: PipeReader,
    /// Closing it lets the command start.
    _hold: PipeWriter,
}

/// Adds to bubblewrap's arguments.
pub fn hold(command: &mut tokio::process::Command, listen: Listen) -> Result<Attachment> {
    let ((info, tell), (wait, hold)) = (std::io::pipe()?, std::io::pipe()?);
    for (flag, end) in [("--info-fd", OwnedFd::from(tell)), ("--block-fd", wait.into())] {
        command.arg(flag).arg(end.as_raw_fd().to_string());
        confine::pass_on(command, end);
    }
    Ok(Attachment { listen, info, _hold: hold })
}

impl Attachment {
    pub async fn attach(self) -> Result<()> {
        tokio::task::spawn_blocking(move || self.listen()).await?.context("can't listen inside the sandbox")
    }

    fn listen(mut self) -> Result<()> {
        let mut info = String::new();
        self.info.read_to_string(&mut info)?;
        // Bubblewrap has failed, and says why itself.
        let Ok(info) = serde_json::from_str::<serde_json::Value>(&info) else { return Ok(()) };
        let network = File::open(format!("/proc/{}/ns/net", info["child-pid"]))?;
        let listen = |port: &u16| {
            let socket = socket_in(&network)?;
            // The loopback may not be up yet, and there is nothing else.
            rustix::net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, *port))?;
            rustix::net::listen(&socket, 1024)?;
            Ok(TcpListener::from(socket))
        };
        let listeners = self.listen.ports.iter().map(listen).collect::<Result<_>>()?;
        self.listen.listeners.send(listeners).ok();
        Ok(())
    }
}

/// A socket belongs to the network in which it was made. Only a process with one thread can enter another
/// user namespace, so a child makes it and hands it back.
fn socket_in(network: &File) -> Result<OwnedFd> {
    // SAFETY: the request takes no argument, and returns a new descriptor that nothing else owns.
    let owner = unsafe {
        let owner = libc::ioctl(network.as_raw_fd(), NS_GET_USERNS as _);
        ensure!(owner >= 0, std::io::Error::last_os_error());
        OwnedFd::from_raw_fd(owner)
    };
    let (network, (ours, theirs)) = (network.try_clone()?, UnixStream::pair()?);
    let make = move || {
        // This fails where bubblewrap made no user namespace, and then none is needed.
        move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)).ok();
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
        let (sockets, mut space) = ([socket.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        Ok(rustix::net::sendmsg(&theirs, &[IoSlice::new(b".")], &mut control, SendFlags::empty()).map(drop)?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { std::process::Command::new("/bin/sh").env_clear().args(["-c", ":"]).pre_exec(make).status() }?;

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    socket.context("no socket came back")
}
