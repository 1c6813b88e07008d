//! What etcd stores, read from etcd itself. The record is complete even across a restart of the API server.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// One write to one key.
pub struct EtcdWrite {
    /// The key without its folder, which is the name of the object.
    pub name: String,
    /// The resourceVersion that the write got.
    pub revision: u64,
    /// The size of the stored value, or `None` for a delete.
    pub bytes: Option<usize>,
    /// When the watch reported the write.
    pub reported: SystemTime,
}

/// A watch through etcd's JSON gateway. It ends when dropped.
pub struct EtcdWatch {
    connection: TcpStream,
    writes: Receiver<EtcdWrite>,
}

impl EtcdWatch {
    pub(crate) fn start(port: u16, folder: &str) -> Self {
        // `0` is the character after `/`.
        let [key, range_end] = ['/', '0'].map(|last| BASE64_STANDARD.encode(format!("{folder}{last}")));
        let body = json!({"create_request": {"key": key, "range_end": range_end}}).to_string();
        let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(connection, "POST /v3/watch HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();

        let lines = BufReader::new(connection.try_clone().unwrap()).lines().map_while(Result::ok);
        let body = lines.skip_while(|line| !line.is_empty()).skip(1);
        let mut results = body.map_while(|line| Some(serde_json::from_str::<Value>(&line).ok()?["result"].take()));
        assert!(results.next().is_some_and(|result| result["created"] == true), "etcd refused the watch");
        let (sender, writes) = mpsc::channel();
        thread::spawn(move || {
            for result in results.take_while(|result| result.is_object() && result["canceled"] != true) {
                for event in result["events"].as_array().into_iter().flatten() {
                    sender.send(EtcdWrite::of(event)).ok();
                }
            }
        });
        Self { connection, writes }
    }

    /// Takes the writes that have been reported since the last call, in order.
    #[track_caller]
    pub fn take(&self) -> Vec<EtcdWrite> {
        let mut writes = Vec::new();
        loop {
            match self.writes.try_recv() {
                Ok(write) => writes.push(write),
                Err(TryRecvError::Empty) => return writes,
                Err(TryRecvError::Disconnected) => panic!("etcd ended the watch, so its record is incomplete"),
            }
        }
    }
}

impl Drop for EtcdWatch {
    fn drop(&mut self) {
        self.connection.shutdown(Shutdown::Both).ok();
    }
}

impl EtcdWrite {
    fn of(event: &Value) -> Self {
        let decode = |text: &str| BASE64_STANDARD.decode(text).unwrap();
        let entry = &event["kv"];
        let key = String::from_utf8(decode(entry["key"].as_str().unwrap())).unwrap();
        Self {
            name: key.rsplit('/').next().unwrap().to_owned(),
            revision: entry["mod_revision"].as_str().unwrap().parse().unwrap(),
            bytes: entry["value"].as_str().map(|value| decode(value).len()),
            reported: SystemTime::now(),
        }
    }
}
