//! A webhook on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use kubehook_tests::eventually;
use parking_lot::Mutex;
use serde_json::Value;

use super::installation::example;

/// The part of its URL that must stay out of all output.
pub const PATH: &str = "/services/path-is-the-password";

pub struct Webhook {
    pub origin: String,
    /// The request line and the body of each request.
    received: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Webhook {
    /// Answers with each of `statuses` in turn, and then with 200.
    pub fn start(statuses: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = Self { origin: format!("http://{}", listener.local_addr().unwrap()), received: Arc::default() };
        let received = Arc::clone(&webhook.received);
        thread::spawn(move || {
            for (mut client, status) in
                listener.incoming().flatten().zip(statuses.iter().chain(std::iter::repeat(&200)))
            {
                let request = read(&client);
                received.lock().push(request);
                write!(client, "HTTP/1.1 {status} Status\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok").ok();
            }
        });
        webhook
    }

    /// The example settings of `notify`, with this origin in place of Slack's.
    pub fn settings(&self) -> String {
        example("notify").replace("https://hooks.slack.com", &self.origin)
    }

    /// The Secret that those settings name.
    pub fn secret(&self) -> String {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{namespace: kubehook, name: notify}},
              stringData: {{url: '{}{PATH}'}}}}",
            self.origin
        )
    }

    /// Waits for at least `count` requests, and returns all so far.
    #[track_caller]
    pub fn received(&self, count: usize) -> Vec<(String, Value)> {
        eventually(&format!("the webhook has had {count} requests"), || {
            Some(self.received.lock().clone()).filter(|received| received.len() >= count)
        })
    }
}

fn read(client: &TcpStream) -> (String, Value) {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    (head[0].clone(), serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default())
}
