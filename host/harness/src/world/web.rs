//! The other end of a plugin's HTTP requests. Nothing reaches the network.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use kubehook_capabilities::http::Transport;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::format::Reply;
use crate::run::Journal;

pub struct Web {
    journal: Journal,
    stubs: Mutex<Vec<Stub>>,
}

struct Stub {
    line: u64,
    reply: Reply,
    uses: u32,
}

impl Web {
    pub fn new(journal: Journal) -> Self {
        Self { journal, stubs: Mutex::default() }
    }

    pub fn stub(&self, line: u64, reply: Reply) {
        self.stubs.lock().push(Stub { line, reply, uses: 0 });
    }

    /// The line of a reply that no request got.
    pub fn unused(&self) -> Option<u64> {
        self.stubs.lock().iter().find(|stub| stub.uses == 0).map(|stub| stub.line)
    }

    fn take_reply(&self, url: &str) -> Option<Reply> {
        let mut stubs = self.stubs.lock();
        let stub = stubs.iter_mut().find(|Stub { reply, uses, .. }| {
            *uses < reply.times.map_or(1, NonZeroU32::get) && reply.url.as_ref().is_none_or(|part| url.contains(part))
        })?;
        stub.uses += 1;
        Some(stub.reply.clone())
    }
}

#[async_trait]
impl Transport for Web {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let (method, url) = (request.method().as_str(), request.uri().to_string());
        let reply = self.take_reply(&url);
        let answer = match &reply {
            Some(Reply { error: Some(error), .. }) => Err(error.clone()),
            Some(reply) => reply.response(),
            None => Ok(Response::default()),
        };
        let outcome = answer.as_ref().map_or_else(Clone::clone, |response| response.status().as_u16().to_string());
        let mut record = message(request.headers(), request.body());
        (record["method"], record["url"]) = (method.into(), url.as_str().into());
        self.journal.request(&format!("{method} {url}: {outcome}"), record);
        if let Some(delay) = reply.and_then(|reply| reply.delay) {
            tokio::time::sleep(delay.0).await;
        }
        answer
    }
}

/// The headers and the body of a request or a response, for an expectation.
pub fn message(headers: &HeaderMap, body: &[u8]) -> Value {
    let joined = |name| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    let by_name: BTreeMap<_, _> = headers.keys().map(|name| (name.as_str(), joined(name))).collect();
    json!({"headers": by_name, "body": String::from_utf8_lossy(body)})
}
