//! A network link to a port on loopback, which a test can cut or stall.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Up,
    /// Connections are closed, and new ones too.
    Cut,
    /// Nothing passes and nobody is told, until the link is up again.
    Stalled,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    streams: Mutex<Vec<Arc<TcpStream>>>,
}

pub struct Link {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Link {
    pub fn to(port: u16) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let link = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().filter(|_| *shared.state.lock().unwrap() != State::Cut) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                let (near, far) = (Arc::new(near), Arc::new(far));
                for (from, to) in [(near.clone(), far.clone()), (far, near)] {
                    from.set_nodelay(true).ok();
                    shared.streams.lock().unwrap().push(from.clone());
                    let shared = shared.clone();
                    std::thread::spawn(move || shared.carry(&from, &to));
                }
            }
        });
        link
    }

    pub fn set(&self, state: State) {
        *self.shared.state.lock().unwrap() = state;
        self.shared.changed.notify_all();
        if state == State::Cut {
            self.shared.streams.lock().unwrap().iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        }
    }
}

impl Shared {
    fn carry(&self, from: &Arc<TcpStream>, mut to: &TcpStream) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = (&**from).read(&mut buffer).unwrap_or(0);
            drop(self.changed.wait_while(self.state.lock().unwrap(), |state| *state == State::Stalled));
            if count == 0 || to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
        self.streams.lock().unwrap().retain(|stream| !Arc::ptr_eq(stream, from));
    }
}
