//! What a Service does: it sends each new connection to one of the replicas that a probe has last found ready.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::Webhook;

const PROBE_PERIOD: Duration = Duration::from_millis(500);

pub struct Balancer {
    pub port: u16,
    ready: Arc<Mutex<Vec<u16>>>,
}

impl Balancer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let balancer = Self { port: listener.local_addr().unwrap().port(), ready: Arc::default() };
        let ready = Arc::clone(&balancer.ready);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let ports = ready.lock().clone();
                let Some(port) = ports.get(turn % ports.len().max(1)) else { continue };
                let Ok(server) = TcpStream::connect(("127.0.0.1", *port)) else { continue };
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    to.set_nodelay(true).ok();
                    thread::spawn(move || {
                        io::copy(&mut from, &mut to).ok();
                        to.shutdown(Shutdown::Write).ok();
                    });
                }
            }
        });
        balancer
    }

    /// Probes a replica until it has exited.
    pub fn add(&self, replica: &Webhook) {
        let (ready, port, address) = (Arc::clone(&self.ready), replica.port, replica.probe.address.clone());
        thread::spawn(move || {
            loop {
                let answer = probe(&address);
                let mut ready = ready.lock();
                ready.retain(|other| *other != port);
                let Ok(answer) = answer else { return };
                ready.extend(answer.contains(" 200 ").then_some(port));
                drop(ready);
                thread::sleep(PROBE_PERIOD);
            }
        });
    }

    pub fn has(&self, replica: &Webhook) -> bool {
        self.ready.lock().contains(&replica.port)
    }
}

fn probe(address: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /readyz/admission HTTP/1.0\r\n\r\n")?;
    io::read_to_string(stream)
}
