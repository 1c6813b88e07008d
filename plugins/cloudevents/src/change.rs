//! One thing that happened to one object, and what every profile says of it.
//!
//! - The `id` is the host's event id, a UUID by which a receiver can drop repeats.
//! - A delete always has a deletion timestamp, in the extension `deletiontimestamp` and in the object's metadata. The
//!   timestamp is the object's own, or else the time of the event. A terminating object's other events have the
//!   extension too.
//! - A partial object is sent with the fields that it has, and with the extension `partial: true`. For example, a
//!   Secret that was deleted while the host was down has no `data`.

use std::collections::BTreeMap;

use kubehook_sdk::{Object, Result};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::binding::{CloudEvent, SPEC_VERSION};
use crate::settings::Data;
use crate::stamps::Stamp;

const DELETION_TIMESTAMP: &str = "/metadata/deletionTimestamp";

/// A JSON object whose values are passed on unread, whatever their depth or the size of their numbers.
type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Add,
    Update,
    Delete,
    Resync,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Resync => "resync",
        }
    }
}

pub struct Change<'a> {
    pub verb: Verb,
    pub object: &'a Object,
    pub stamp: Stamp,
}

impl Change<'_> {
    /// The event, without a profile's own attributes.
    pub fn event(&self, event_type: String, source: String, data: Data) -> Result<CloudEvent> {
        let mut event = CloudEvent::default();
        event.set("specversion", SPEC_VERSION);
        event.set("id", &self.stamp.id);
        event.set("time", self.stamp.time.to_string());
        event.set("type", event_type);
        event.set("source", source);

        // Most kinds go at once and never get a timestamp, and nobody saw that of a delete which the host inferred.
        let own: Option<String> =
            if self.object.lacks(DELETION_TIMESTAMP)? { None } else { self.object.field(DELETION_TIMESTAMP)? };
        let lacks_one = own.is_none() && self.verb == Verb::Delete;
        let noticed = lacks_one.then(|| self.stamp.time.strftime("%FT%TZ").to_string());
        if let Some(timestamp) = own.as_ref().or(noticed.as_ref()) {
            event.set("deletiontimestamp", timestamp);
        }
        if matches!(data, Data::Object) && self.object.is_partial() {
            event.set("partial", "true");
        }
        event.data = Some(match (data, noticed) {
            (Data::Reference, _) => self.reference()?,
            (Data::Object, Some(timestamp)) => self.object_deleted_at(&timestamp)?,
            (Data::Object, None) => RawValue::from_string(self.object.json())?,
        });
        Ok(event)
    }

    fn reference(&self) -> Result<Box<RawValue>> {
        let object = self.object;
        let mut reference = json!({"apiVersion": object.api_version(), "kind": object.kind(), "name": object.name()});
        if let Some(namespace) = object.namespace() {
            reference["namespace"] = namespace.into();
        }
        Ok(to_raw_value(&reference)?)
    }

    fn object_deleted_at(&self, timestamp: &str) -> Result<Box<RawValue>> {
        let timestamp = to_raw_value(timestamp)?;
        // Unlike `parse`, `json` gives the known fields of a partial object.
        edit_metadata(&self.object.json(), |metadata| {
            metadata.insert("deletionTimestamp".to_owned(), timestamp);
        })
    }
}

/// Returns the JSON of an object, with its metadata changed by `edit`.
pub fn edit_metadata(json: &str, edit: impl FnOnce(&mut Fields)) -> Result<Box<RawValue>> {
    let mut object: Fields = serde_json::from_str(json)?;
    let mut metadata: Fields = serde_json::from_str(object.get("metadata").map_or("{}", |json| json.get()))?;
    edit(&mut metadata);
    object.insert("metadata".to_owned(), to_raw_value(&metadata)?);
    Ok(to_raw_value(&object)?)
}
