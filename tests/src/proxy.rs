//! A TCP proxy on loopback that fails on request. It passes TLS through untouched.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use parking_lot::Mutex;

/// What the proxy does with connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// New connections work.
    Up,
    /// Open connections are cut, and new ones are closed at once.
    Refusing,
    /// Open and new connections stay open, and never carry another byte.
    Stalled,
}

struct Connection {
    ends: [TcpStream; 2],
    stalled: AtomicBool,
}

struct State {
    link: Link,
    connections: Vec<Arc<Connection>>,
}

/// It listens until the tests end.
#[derive(Clone)]
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// A proxy to another port on loopback.
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { link: Link::Up, connections: Vec::new() }));
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::clone(&state) };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = state.lock();
                let Some(Ok(server)) =
                    (state.link != Link::Refusing).then(|| TcpStream::connect(("127.0.0.1", target)))
                else {
                    continue;
                };
                let connection =
                    Arc::new(Connection { ends: [client, server], stalled: (state.link == Link::Stalled).into() });
                for from in 0..2 {
                    let connection = Arc::clone(&connection);
                    thread::spawn(move || connection.pump(from));
                }
                state.connections.retain(|open| Arc::strong_count(open) > 1);
                state.connections.push(connection);
            }
        });
        proxy
    }

    /// Where it listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Changes what it does.
    pub fn set(&self, link: Link) {
        let mut state = self.state.lock();
        state.link = link;
        match link {
            Link::Up => {}
            Link::Refusing => state.connections.iter().for_each(|connection| connection.close()),
            Link::Stalled => state.connections.iter().for_each(|connection| connection.stalled.store(true, SeqCst)),
        }
    }

    /// Cuts the open connections, and goes on as before.
    pub fn cut(&self) {
        self.state.lock().connections.iter().for_each(|connection| connection.close());
    }
}

impl Connection {
    fn pump(&self, from: usize) {
        let (mut source, mut sink, mut buffer) = (&self.ends[from], &self.ends[1 - from], vec![0; 1 << 16]);
        sink.set_nodelay(true).ok();
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            if !self.stalled.load(SeqCst) && sink.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        // A stalled client does not even learn that the server has hung up.
        if from == 0 || !self.stalled.load(SeqCst) {
            self.close();
        }
    }

    fn close(&self) {
        for end in &self.ends {
            end.shutdown(Shutdown::Both).ok();
        }
    }
}
