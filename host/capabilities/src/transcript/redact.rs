//! Takes Secrets' data and credentials out of a transcript, before it is kept.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use kubehook_cluster::Object;
use serde_json::Value;

use super::answer::{Answer, Reply};
use super::step::{Sent, SentRequest, SentWrite, Step, StoredChange, Topic, Transcript};
use crate::masking::{MASK, Masker, is_harmless_header, mask_credentials, mask_patched_data, without_data};

const MAX_REPLY_BYTES: usize = 64 << 10;
/// A reply that is one word of this length may be a bare token, or a form that holds one.
const MIN_TOKEN_BYTES: usize = 12;

impl Transcript {
    /// Removes what is secret by its place. [`Masker`] hides known values wherever else they are.
    pub fn redact(&mut self, masker: &Masker) {
        self.random = Vec::new();
        self.steps.iter_mut().for_each(|step| step.redact(masker));
        for (_, line) in &mut self.logs {
            *line = masker.text(line);
        }
        if masker.has_values() && !self.output.is_empty() {
            self.output = masker.text(&String::from_utf8_lossy(&self.output)).into_bytes();
        }
    }
}

impl Step {
    fn redact(&mut self, masker: &Masker) {
        // A plugin that has had a Secret's data may have copied it, in any encoding.
        let hides_data = self.topic == Topic::Write && masker.has_seen_secrets();
        let redacted = |object: &Object, old: Option<&Object>| match hides_data || object.kind().is_secret() {
            true => without_data(object, old),
            false => object.clone(),
        };
        if self.topic == Topic::State {
            self.question = masker.text(&self.question);
        }
        match self.sent.as_deref_mut() {
            Some(Sent::Write(write)) => redact_write(write, self.topic, hides_data),
            Some(Sent::Request(request)) => redact_request(request, masker),
            Some(Sent::State { key, value }) => {
                *key = masker.text(key);
                *value = value.take().map(|value| masker.bytes(&value).into());
            }
            None => {}
        }
        match &mut self.answer {
            Some(Ok(Answer::Object(object))) => *object = redacted(object, None),
            Some(Ok(Answer::Page(objects, _))) => {
                objects.iter_mut().for_each(|object| *object = redacted(object, None))
            }
            Some(Ok(Answer::Json(value))) => mask_credentials(value),
            Some(Ok(Answer::Bytes(bytes))) => *bytes = masker.bytes(bytes),
            Some(Ok(Answer::Reply(reply))) => redact_reply(reply),
            Some(Err(problem)) => {
                problem.message = masker.text(&problem.message);
                problem.detail = None;
            }
            None => {}
        }
        for StoredChange { before, after } in &mut self.changes {
            *after = after.as_ref().map(|after| redacted(after, before.as_ref()));
            *before = before.as_ref().map(|before| redacted(before, None));
        }
    }
}

fn redact_write(write: &mut SentWrite, topic: Topic, hides_data: bool) {
    if topic == Topic::Review {
        mask_credentials(&mut write.body);
    }
    if !hides_data && !write.kind.is_secret() {
        return;
    }
    mask_patched_data(&mut write.body);
}

/// A path may be a credential, as a webhook's is.
fn redact_request(request: &mut SentRequest, masker: &Masker) {
    if request.path != "/" {
        request.path = format!("/{MASK}");
    }
    request.headers = harmless_headers(&request.headers, Some(HeaderValue::from_static(MASK)));
    request.body_digest = masker.digest(&std::mem::take(&mut request.body));
}

fn redact_reply(reply: &mut Reply) {
    reply.headers = harmless_headers(&reply.headers, None);
    let masked = Bytes::from_static(MASK.as_bytes());
    if reply.body.len() > MAX_REPLY_BYTES {
        return reply.body = masked;
    }
    let text = reply.body.trim_ascii();
    reply.body = match serde_json::from_slice::<Value>(text) {
        Ok(mut body @ (Value::Object(_) | Value::Array(_))) => {
            mask_credentials(&mut body);
            body.to_string().into()
        }
        _ if text.len() >= MIN_TOKEN_BYTES && !text.iter().any(u8::is_ascii_whitespace) => masked,
        _ => Bytes::copy_from_slice(&reply.body),
    };
}

/// Copies the harmless headers, and gives each other one the value `replacement`, or drops it.
fn harmless_headers(headers: &HeaderMap, replacement: Option<HeaderValue>) -> HeaderMap {
    // A value can share the buffer of its whole message.
    let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    let kept = headers.iter().filter_map(|(name, value)| {
        Some((name.clone(), if is_harmless_header(name) { copy(value)? } else { replacement.clone()? }))
    });
    kept.collect()
}
