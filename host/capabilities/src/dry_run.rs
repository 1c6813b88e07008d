//! The text that a dry run prints instead of making a write or a request.
//!
//! A write to a subresource such as `scale`, `eviction` or `token` prints its body in place of a diff. A request is
//! printed with its path and most header values masked.

use std::sync::Arc;

use bytes::Bytes;
use kubehook_cluster::text::one_line;
use kubehook_cluster::{Action, Object, Write, subresource, yaml};
use kubehook_sandbox::MAX_STDOUT_BYTES;
use parking_lot::Mutex;
use serde_json::Value;
use similar::TextDiff;

use crate::grants::Origin;
use crate::masking::{SeenSecrets, is_harmless_header};
use crate::{MASK, PluginLogger};

/// These fields differ after any write, so a diff leaves them out.
const IGNORED_METADATA: [&str; 4] = ["creationTimestamp", "generation", "resourceVersion", "uid"];
const SHOWN_BODY_BYTES: usize = 16 << 10;

/// Collects the running call's dry-run text for stdout.
#[derive(Clone, Default)]
pub struct DryRunOutput(Arc<Mutex<Vec<u8>>>);

impl DryRunOutput {
    pub fn add(&self, report: &str) {
        let mut text = self.0.lock();
        if text.len() < MAX_STDOUT_BYTES {
            text.extend(report.lines().flat_map(|line| (one_line(line) + "\n").into_bytes()));
            if text.len() >= MAX_STDOUT_BYTES {
                text.extend(b"# the rest of this call's dry run is left out\n");
            }
        }
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

/// Returns a heading and a diff, or `None` for a write that changes nothing.
///
/// A plugin that can read Secrets may copy their data. So its diffs show no object's `data`, whatever the encoding, and
/// nowhere a value of a Secret that it has been given.
pub fn describe_write(
    write: &Write,
    before: Option<&Object>,
    after: Option<&Object>,
    may_hold_secrets: bool,
    seen: &SeenSecrets,
    logger: &PluginLogger,
) -> Option<String> {
    let mut shown = write.clone();
    shown.key = after.map_or(&write.key, Object::key).clone();
    let heading = format!("# dry run: plugin `{}` would {shown}\n", logger.plugin);
    if after.is_none() {
        return Some(heading);
    }
    let [mut before, mut after] = [before, after].map(|object| object.and_then(|object| object.parse::<Value>().ok()));
    let masks_data = may_hold_secrets || write.resource.kind.is_secret();
    let is_masked = |path: &[&str], text: &str| match path {
        ["data" | "binaryData", ..] if masks_data => true,
        ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] => false,
        _ => seen.are_in(text),
    };
    if let Some(after) = &mut after {
        mask_fields(after, before.as_ref(), &[], &is_masked);
    }
    if let Some(before) = &mut before {
        mask_fields(before, None, &[], &is_masked);
    }
    let [before, after] = [before, after].map(|body| body.map(|body| render(body, logger)).unwrap_or_default());
    (before != after).then(|| heading + &TextDiff::from_lines(&before, &after).unified_diff().to_string())
}

/// Returns a heading and the body, for a write whose answer shows nothing of the object.
pub fn describe_body(write: &Write, may_hold_secrets: bool, logger: &PluginLogger) -> String {
    let heading = format!("# dry run: plugin `{}` would {write}\n", logger.plugin);
    let body = match &write.action {
        Action::JsonPatch(operations) => Value::from(operations.clone()),
        other => other.body().cloned().unwrap_or_default(),
    };
    // The bodies of Kubernetes' own subresources have no place for a Secret's value.
    let is_harmless = write.subresource.as_deref().and_then(subresource::body_kind).is_some();
    match body {
        _ if may_hold_secrets && !is_harmless => {
            format!("{heading}> {MASK} (masked since the plugin may read Secrets)")
        }
        Value::Object(fields) if fields.is_empty() => heading,
        mut body => {
            mask_strings(&mut body, logger);
            yaml::to_text(&body).lines().fold(heading, |text, line| text + "> " + line + "\n")
        }
    }
}

fn render(mut body: Value, logger: &PluginLogger) -> String {
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|field, _| !IGNORED_METADATA.contains(&field.as_str()));
    }
    mask_strings(&mut body, logger);
    yaml::to_text(&body)
}

/// Masks secrets before the value becomes YAML, whose quoting and indentation would hide them from the search.
fn mask_strings(value: &mut Value, logger: &PluginLogger) {
    match value {
        Value::String(text) => *text = logger.masked(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, logger)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(field, logger)),
        _ => {}
    }
}

/// Masks each text that `is_masked` picks, and marks it if it differs from `old`. Paths skip array indexes.
fn mask_fields(value: &mut Value, old: Option<&Value>, path: &[&str], is_masked: &impl Fn(&[&str], &str) -> bool) {
    match value {
        Value::String(text) if is_masked(path, text) => {
            let has_changed = old.is_some_and(|old| old != text.as_str());
            *text = if has_changed { format!("{MASK} (changed)") } else { MASK.to_owned() };
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                mask_fields(item, old.and_then(|old| old.get(index)), path, is_masked);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                mask_fields(field, old.and_then(|old| old.get(key)), &[path, &[key]].concat(), is_masked);
            }
        }
        _ => {}
    }
}

/// A path may be a credential, as a webhook's is. A body may hold a Secret's data in any encoding, if the plugin can
/// read Secrets.
pub fn describe_request(
    request: &http::Request<Bytes>,
    origin: &Origin,
    may_hold_secrets: bool,
    logger: &PluginLogger,
) -> String {
    let has_path = request.uri().path_and_query().is_some_and(|path| path.as_str() != "/");
    let path = if has_path { MASK } else { "" };
    let mut lines = vec![format!("# dry run: plugin `{}` would {} {origin}/{path}", logger.plugin, request.method())];
    for (name, value) in request.headers().iter().filter(|(name, _)| *name != http::header::HOST) {
        let value = value.to_str().ok().filter(|_| is_harmless_header(name));
        lines.push(format!("> {name}: {}", value.unwrap_or(MASK)));
    }
    if may_hold_secrets && !request.body().is_empty() {
        lines.push(format!("> {MASK} ({} bytes, masked since the plugin may read Secrets)", request.body().len()));
        return lines.join("\n");
    }
    let body = String::from_utf8_lossy(request.body());
    let body = logger.masked(&body);
    let shown = &body[..body.floor_char_boundary(SHOWN_BODY_BYTES)];
    lines.extend(shown.lines().map(|line| format!("> {line}")));
    lines.extend((shown.len() < body.len()).then(|| format!("> … ({} more bytes)", body.len() - shown.len())));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::{Clock, MemoryCluster};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diff_hides_a_secrets_value_wherever_it_was_copied_and_shows_the_rest() {
        let cluster = MemoryCluster::new(Clock::system());
        let object = |kind: &str, body: Value| {
            let metadata = json!({"name": "a", "annotations": body["annotations"]});
            cluster
                .apply(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": body["data"]}))
                .unwrap()
        };
        let seen = SeenSecrets::default();
        seen.note(&object("Secret", json!({"annotations": {}, "data": {"password": "aHVudGVyMg==", "port": "MQ=="}})));
        let annotations = json!({"url": "db://hunter2@db", "raw": "aHVudGVyMg==", "version": "v1.1"});
        let copy = object("ConfigMap", json!({"annotations": annotations, "data": {"reversed": "2retnuh"}}));
        let write = Write::new(Arc::clone(copy.resource()), copy.key().clone(), Action::Create(json!({})), "test");
        let logger = PluginLogger::new("test".into(), None);
        let diff = describe_write(&write, None, Some(&copy), true, &seen, &logger).unwrap();
        for line in [r#"url: "***""#, r#"raw: "***""#, r#"reversed: "***""#, "version: v1.1"] {
            assert!(diff.contains(line), "{line} is not in:\n{diff}");
        }
    }
}
