//! A host's `--listen`, as a kubelet or Prometheus sees it.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::{DEADLINE, Host, eventually};

/// In a host's log, this comes before the address of its listener.
const ANNOUNCEMENT: &str = "and metrics at http://";

/// The status code and the body of a request, whose target may be followed by header lines.
pub fn get(address: &str, target: &str) -> (u16, String) {
    let (path, headers) =
        target.split_once('\n').map_or((target, String::new()), |(path, rest)| (path, format!("{rest}\r\n")));
    exchange(address, &format!("GET {path} HTTP/1.0\r\n{headers}\r\n"))
}

fn exchange(address: &str, request: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let answer = io::read_to_string(stream).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

/// The way to one host's listener.
pub struct Probe {
    /// Its host and port.
    pub address: String,
}

impl Probe {
    /// The flag that it needs.
    pub const FLAG: &str = "--listen 127.0.0.1:0";

    /// Waits until the host says where it listens.
    #[track_caller]
    pub fn of(host: &Host) -> Self {
        host.logged(ANNOUNCEMENT);
        Self::from_log(&host.log()).unwrap()
    }

    /// `None` until a host's log says where it listens.
    pub fn from_log(log: &str) -> Option<Self> {
        let (address, _) = log.split_once(ANNOUNCEMENT)?.1.split_once(['\n', '"'])?;
        Some(Self { address: address.to_owned() })
    }

    /// The status code and the body.
    pub fn ask(&self, method: &str, path: &str) -> (u16, String) {
        exchange(&self.address, &format!("{method} {path} HTTP/1.0\r\n\r\n"))
    }

    /// Waits until `/readyz` succeeds.
    #[track_caller]
    pub fn ready(&self) {
        eventually("the host is ready", || (self.ask("GET", "/readyz").0 == 200).then_some(()));
    }

    /// Waits until `/readyz` fails, and gives this reason.
    #[track_caller]
    pub fn not_ready(&self, reason: &str) {
        eventually(reason, || {
            Some(self.ask("GET", "/readyz")).filter(|(code, body)| *code == 503 && body.contains(reason))
        });
    }

    /// `/status`.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ask("GET", "/status").1).unwrap()
    }

    /// Waits until `/status` has `wanted` at a JSON pointer, and returns all of it.
    #[track_caller]
    pub fn shows(&self, pointer: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        eventually(&format!("{pointer} is {wanted}"), || {
            Some(self.status()).filter(|status| status.pointer(pointer) == Some(&wanted))
        })
    }

    /// `/metrics`.
    pub fn metrics(&self) -> String {
        self.ask("GET", "/metrics").1
    }

    /// The sum of the series that start so, if there are any.
    pub fn metric(&self, start: &str) -> Option<f64> {
        let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
        self.metrics().lines().filter(|line| line.starts_with(start)).map(value).reduce(|sum, value| sum + value)
    }

    /// Waits until [`metric`](Self::metric) is `wanted`.
    #[track_caller]
    pub fn measures(&self, start: &str, wanted: impl Into<f64>) {
        let wanted = Some(wanted.into());
        eventually(&format!("{start} is {wanted:?}"), || (self.metric(start) == wanted).then_some(()));
    }
}
