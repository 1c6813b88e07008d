//! The bodies that an API server sends: watch lines and refusals.
//!
//! An object that cannot be read is skipped, with a warning that holds none of its content.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use tracing::warn;

use crate::json::{self, Scanner};
use crate::text::shortened;
use crate::{DecodeError, Decoder, MAX_OBJECT_BYTES, Pointer, Query, Reason, SourceError, WatchEvent};

/// The longest line of a watch: an object, and room for the event around it.
const MAX_LINE_BYTES: usize = MAX_OBJECT_BYTES + 1024;
/// The most of a server's message that an error keeps.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub const UNAUTHORIZED: &str = "the API server does not accept these credentials (401 Unauthorized)";

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

pub fn bad_response(error: impl fmt::Display) -> SourceError {
    SourceError::new(Reason::Unavailable, format!("the API server's answer cannot be read: {error}"))
}

/// The error in a response whose status is not a success.
pub fn response_error(head: &http::response::Parts, body: &[u8]) -> SourceError {
    let error = status_error(head.status.as_u16(), body);
    SourceError { retry_after: retry_after(&head.headers).or(error.retry_after), ..error }
}

pub fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(pause)
}

fn pause(seconds: u64) -> Duration {
    Duration::from_secs(seconds).min(SourceError::MAX_RETRY_AFTER)
}

/// The texts in a `Warning` header, such as `299 - "first", 299 - "second"`. Other codes are about caches.
pub fn warnings(header: &[u8]) -> Vec<String> {
    let header = text(header);
    let mut characters = header.chars();
    let mut found = Vec::new();
    while !characters.as_str().is_empty() {
        let head: String = characters.by_ref().take_while(|c| *c != '"').collect();
        let mut warning = String::new();
        while let Some(c) = characters.next().filter(|c| *c != '"') {
            warning.extend(if c == '\\' { characters.next() } else { Some(c) });
        }
        if head.trim_start_matches([',', ' ']).starts_with("299 ") && !warning.is_empty() {
            found.push(warning);
        }
    }
    found
}

/// If `message` is a denial by an admission webhook or policy, returns its part that says which.
pub fn admission_denial(message: &str) -> Option<&str> {
    let is_policy = message.split_once(" is forbidden: ").is_some_and(|(subject, cause)| {
        !subject.contains(" is invalid: ") && cause.starts_with("ValidatingAdmissionPolicy '")
    });
    let marker = match message.starts_with("admission webhook \"") {
        true => "\" denied the request",
        false => is_policy.then_some("' denied request")?,
    };
    Some(&message[..message.find(marker)? + marker.len()])
}

/// The error in a `Status` body. `code` is the HTTP status, for a body that is something else.
fn status_error(code: u16, body: &[u8]) -> SourceError {
    let status: Status = serde_json::from_slice(body).unwrap_or_default();
    let code = status.code.unwrap_or(code.into());
    let text = status.message.as_deref().unwrap_or_default();
    let reason = match code {
        // A webhook or a policy chooses the code of its denial.
        _ if admission_denial(text).is_some() => Reason::Denied,
        // This is the answer to an unknown field or a wrong type in an apply.
        500 if text.starts_with("failed to create typed patch object") => Reason::Invalid,
        410 => Reason::Expired,
        404 => Reason::NotFound,
        401 => Reason::Unauthenticated,
        403 => Reason::Denied,
        409 => Reason::Conflict,
        400 | 405 | 406 | 413 | 415 | 422 => Reason::Invalid,
        _ => Reason::Unavailable,
    };
    let message = match status.message {
        _ if reason == Reason::Unauthenticated => UNAUTHORIZED.to_owned(),
        Some(message) => format!("the API server answered {code}: {}", shortened(&message, MAX_MESSAGE_BYTES)),
        None => format!("the API server answered {code}"),
    };
    let seconds = status.details.and_then(|details| u64::try_from(details.retry_after_seconds?).ok());
    SourceError { reason, message, retry_after: seconds.map(pause) }
}

/// Turns the chunks of a watch's body into events.
pub struct WatchReader {
    query: Query,
    decoder: Decoder,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    overlong: bool,
}

impl WatchReader {
    pub fn new(query: &Query) -> Self {
        Self { query: query.clone(), decoder: query.decoder(), partial: Vec::new(), overlong: false }
    }

    pub fn feed(&mut self, mut chunk: &[u8]) -> Vec<Result<WatchEvent, SourceError>> {
        let mut events = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let mut line = &chunk[..end];
            let whole;
            if !self.partial.is_empty() {
                self.buffer(line);
                whole = std::mem::take(&mut self.partial);
                line = &whole;
            }
            let event = match std::mem::take(&mut self.overlong) {
                true => Err(format!("it is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)),
                false => self.event(&text(line)).map_err(|error| error.to_string()),
            };
            events.extend(event.map_or_else(|problem| self.unreadable(line, &problem), Some));
            chunk = &chunk[end + 1..];
        }
        self.buffer(chunk);
        events
    }

    fn buffer(&mut self, bytes: &[u8]) {
        let room = MAX_LINE_BYTES - self.partial.len();
        self.overlong |= bytes.len() > room;
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    /// Skips an unreadable add or update. Any other line may be a delete of an unknown object, so it forces a relist.
    fn unreadable(&self, line: &[u8], problem: &str) -> Option<Result<WatchEvent, SourceError>> {
        if line.trim_ascii().is_empty() {
            return None;
        }
        warn!("skipped an event of {}: {problem}", self.query);
        let is_harmless =
            matches!(Pointer::from_steps(["type"]).find(&text(line)), Some(r#""ADDED""# | r#""MODIFIED""#));
        (!is_harmless).then(|| Err(SourceError::new(Reason::Expired, "an event that may be a delete cannot be read")))
    }

    fn event(&mut self, line: &str) -> Result<Result<WatchEvent, SourceError>, DecodeError> {
        let mut scanner = Scanner::new(line);
        let mut kind = None;
        let mut object = Err(DecodeError::Nameless);
        let mut raw = line;
        scanner.expect(b'{')?;
        while let Some(key) = scanner.next_key()? {
            match &*key.text() {
                "type" => kind = json::unquote(scanner.value()?),
                "object" => (object, raw) = scanner.spanned(|scanner| self.decoder.read(scanner))?,
                _ => drop(scanner.value()?),
            }
        }
        Ok(match kind.as_deref() {
            Some("ADDED" | "MODIFIED") => Ok(WatchEvent::Applied(object?)),
            Some("DELETED") => Ok(WatchEvent::Deleted(object?)),
            Some("BOOKMARK") => {
                let version =
                    Pointer::from_steps(["object", "metadata", "resourceVersion"]).find(line).and_then(json::unquote);
                version
                    .map(|version| WatchEvent::Bookmark(version.into()))
                    .ok_or_else(|| bad_response("a bookmark has no version"))
            }
            _ => Err(status_error(500, raw.as_bytes())),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Kind, Resource};

    fn config_maps() -> Query {
        Query::all(Arc::new(Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap()))
    }

    fn read_in_chunks(stream: &str, size: usize) -> Vec<String> {
        let mut reader = WatchReader::new(&config_maps());
        let events = stream.as_bytes().chunks(size).flat_map(|chunk| reader.feed(chunk));
        events.map(|event| format!("{:?}", event.map_err(|error| error.reason))).collect()
    }

    #[test]
    fn a_watch_reads_the_same_however_it_is_cut_into_chunks() {
        let stream = r#"{"type":"ADDED","object":{"metadata":{"name":"é","namespace":"n","resourceVersion":"1"}}}
{"object":{"metadata":{"name":"b","resourceVersion":"2"}},"type":"DELETED"}
{"type":"MODIFIED","object":{"no":"name"}}
{"type":"MODIFIED","object":{"cut
{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}
{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"code":410}}
{"type":"ADDED","object":{"metadata":{"name":"unfinished"#;
        for size in 1..stream.len() {
            assert_eq!(
                read_in_chunks(stream, size),
                ["Ok(Applied(ConfigMap/n/é@1))", "Ok(Deleted(ConfigMap/b@2))", r#"Ok(Bookmark("9"))"#, "Err(Expired)"]
            );
        }
    }

    #[test]
    fn a_pause_in_a_header_or_a_status_is_cut_to_ten_minutes() {
        let (head, ()) =
            http::Response::builder().status(429).header("retry-after", "86400").body(()).unwrap().into_parts();
        let status = br#"{"kind":"Status","apiVersion":"v1","details":{"retryAfterSeconds":86400}}"#;
        for error in [response_error(&head, b""), status_error(429, status)] {
            assert_eq!(error.retry_after, Some(Duration::from_secs(600)));
        }
    }

    #[test]
    fn a_warning_header_holds_any_number_of_quoted_texts() {
        let header = r#"299 - "a \"b\", c\\", 110 cache "stale" "Sat, 25 Aug 2012", 299 - "é""#;
        assert_eq!(warnings(header.as_bytes()), [r#"a "b", c\"#, "é"]);
        assert!(warnings(b"299 - unquoted").is_empty());
    }

    #[test]
    fn an_invalid_value_cannot_pass_for_an_admission_denial() {
        let denial = "pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request";
        assert_eq!(admission_denial(&format!("{denial}: no")), Some(denial));
        assert_eq!(admission_denial(&format!("Pod \"a\" is invalid: spec.x: Invalid value: {denial:?}")), None);
    }

    #[test]
    fn a_bookmark_takes_its_version_only_from_its_object() {
        let line = r#"{"type":"BOOKMARK","metadata":{"resourceVersion":"9"}}"#;
        assert_eq!(read_in_chunks(&format!("{line}\n"), 100), ["Err(Unavailable)"]);
    }

    #[test]
    fn an_event_over_the_size_limit_is_skipped_and_the_next_is_read() {
        let event = |name: &str, size: usize| {
            format!(r#"{{"type":"ADDED","object":{{"metadata":{{"name":"{name}"}},"data":"{}"}}}}"#, "x".repeat(size))
                + "\n"
        };
        let stream = event("big", 8 << 20) + &event("huge", 17 << 20) + &event("small", 1);
        assert_eq!(read_in_chunks(&stream, 1 << 16), ["Ok(Applied(ConfigMap/big@))", "Ok(Applied(ConfigMap/small@))"]);
    }

    #[test]
    fn a_delete_that_cannot_be_read_asks_for_a_new_list() {
        let huge =
            format!(r#"{{"type":"DELETED","object":{{"data":"{}","metadata":{{"name":"a"}}}}}}"#, "x".repeat(17 << 20));
        for line in [&huge, r#"{"type":"DELETED","object":{}}"#, "<html>"] {
            assert_eq!(read_in_chunks(&format!("\n{line}\n"), 1 << 16), ["Err(Expired)"]);
        }
    }
}
