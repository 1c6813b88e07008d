//! An event as a line of JSON, with the fields of the event-log plugin.

use std::borrow::Cow;

use anyhow::Result;
use kubehook_informer::{Change, Event};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{json, secret};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    event: &'a str,
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
    uid: &'a str,
    resource_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    old_resource_version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_state_unknown: Option<bool>,
    initial: bool,
    merged: bool,
    object: Cow<'a, RawValue>,
}

pub fn render(Event { change, object, merged, .. }: &Event) -> Result<String> {
    let line = Line {
        event: change.kind().as_str(),
        api_version: object.kind().api_version(),
        kind: object.kind().name(),
        namespace: object.key().namespace(),
        name: object.key().name(),
        uid: object.uid(),
        resource_version: object.version(),
        old_resource_version: if let Change::Update { old } = change { Some(old.version()) } else { None },
        final_state_unknown: if let Change::Delete { final_state_unknown } = change {
            Some(*final_state_unknown)
        } else {
            None
        },
        initial: matches!(change, Change::Add { initial: true }),
        merged: *merged,
        object: match object.kind().is_secret() {
            true => Cow::Owned(to_raw_value(&secret::masked(object.kind(), object.parse()?))?),
            false => Cow::Borrowed(object.parse()?),
        },
    };
    // In JSON, an unescaped line break can only be white space between values, so it is safe to remove.
    Ok(json::printable(&serde_json::to_string(&line)?.replace(['\n', '\r'], "")) + "\n")
}
