//! Starts every command from one thread that lasts as long as the process.
//!
//! Bubblewrap asks Linux to kill it when its parent dies, and to Linux the parent is the thread that started it. Tokio
//! retires its threads when they are idle, so a command started from one of those could be killed at any time.

use std::io;
use std::sync::{LazyLock, mpsc};

use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

struct SpawnRequest {
    command: Command,
    /// The runtime that will wait for the child.
    runtime: Handle,
    reply: oneshot::Sender<io::Result<Child>>,
}

static REQUESTS: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel();
    // If the thread can't start, the channel closes, and `spawn` reports that.
    std::thread::Builder::new().name("remit-spawner".into()).spawn(move || serve(requests)).ok();
    sender
});

fn serve(requests: mpsc::Receiver<SpawnRequest>) {
    for SpawnRequest { mut command, runtime, reply } in requests {
        let _entered = runtime.enter();
        let child = command.spawn();
        // This closes the host's copies of the child's pipes, which would otherwise keep its output from ending.
        drop(command);
        // If the caller has gone, the child is dropped, which kills it.
        reply.send(child).ok();
    }
}

/// Starts the command. The child is killed when it is dropped.
pub async fn spawn(mut command: Command) -> io::Result<Child> {
    command.kill_on_drop(true);
    let (reply, child) = oneshot::channel();
    let no_thread = || io::Error::other("there is no thread to start commands from");
    REQUESTS.send(SpawnRequest { command, runtime: Handle::current(), reply }).map_err(|_| no_thread())?;
    child.await.map_err(|_| no_thread())?
}
