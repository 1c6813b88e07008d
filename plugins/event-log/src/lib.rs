//! Prints one JSON line per event.
//!
//! - `initial` is true for the add of an object that existed when the subscription began, or was logged before a
//!   restart.
//! - `merged` is also true for a change that a relist found.
//! - After a restart, the first update's `oldResourceVersion` is the last version that was logged before it.
//! - A resync's `cause` is `periodic`, `reload` or `configuration`.

use std::io::Write;

use kubehook_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EventLog {
    /// Whether each line holds the whole object.
    object: bool,
    /// Copied to each line, to tell several instances apart.
    tag: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Handler {
    Add,
    Update,
    Delete,
    Resync,
    Finalize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    event: Handler,
    subscription: String,
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    uid: String,
    resource_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    old_resource_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_state_unknown: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unsubscribed: bool,
    initial: bool,
    merged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

impl EventLog {
    fn print(&self, handler: Handler, event: &Event, object: &Object, old: Option<&Object>) -> Result<()> {
        let line = Line {
            event: handler,
            subscription: event.subscription(),
            api_version: object.api_version(),
            kind: object.kind(),
            namespace: object.namespace(),
            name: object.name(),
            uid: object.uid(),
            resource_version: object.resource_version(),
            old_resource_version: old.map(Object::resource_version),
            cause: if handler == Handler::Resync { event.cause() } else { None },
            final_state_unknown: (handler == Handler::Delete).then(|| event.is_final_state_unknown()),
            unsubscribed: handler == Handler::Delete && event.is_unsubscribed(),
            initial: handler == Handler::Add && event.is_initial(),
            merged: event.is_merged(),
            tag: self.tag.as_ref(),
            object: self.object.then(|| printable(object)).transpose()?,
            partial: self.object && object.is_partial(),
        };
        let mut bytes = Vec::with_capacity(512);
        serde_json::to_writer(&mut bytes, &line)?;
        bytes.push(b'\n');
        Ok(std::io::stdout().write_all(&bytes)?)
    }
}

/// The object's JSON, with a Secret's values masked.
fn printable(object: &Object) -> Result<Box<RawValue>> {
    if object.kind() != "Secret" || object.api_version() != "v1" {
        return RawValue::from_string(object.json()).map_err(Error::permanent);
    }
    let mut secret: Value = serde_json::from_str(&object.json())?;
    let data = secret.get_mut("data").and_then(Value::as_object_mut);
    data.into_iter().flat_map(|data| data.values_mut()).for_each(|value| *value = "***".into());
    Ok(serde_json::value::to_raw_value(&secret)?)
}

impl Plugin for EventLog {
    fn manifest() -> Manifest {
        Manifest::new("event-log").watch("v1", "ConfigMap")
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.print(Handler::Add, event, object, None)
    }

    fn on_update(&mut self, event: &Event, old: &Object, object: &Object) -> Result<()> {
        self.print(Handler::Update, event, object, Some(old))
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.print(Handler::Delete, event, object, None)
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.print(Handler::Resync, event, object, None)
    }

    fn on_finalize(&mut self, event: &Event, object: &Object) -> Result<()> {
        self.print(Handler::Finalize, event, object, None)
    }
}

kubehook_sdk::export!(EventLog);
