//! The types and extensions of Open Cluster Management, in which each managed cluster has a namespace on the hub.
//!
//! The format was written from the add-on codec, `pkg/cloudevents/clients/addon` in
//! `open-cluster-management.io/sdk-go`. That codec reads an add-on from the event's data. To talk to it, subscribe to
//! `ManagedClusterAddOn` in the agent's API version, with `profile: ocm` and `data: object`.
//!
//! The type is `GROUP.VERSION.PLURAL.spec.ACTION`, and the core group is `core`. The action is `create_request`,
//! `update_request` or `delete_request`. It is `resync_response` for a periodic resync, a reload, new live
//! configuration or a resync request. There is no subject. The extensions are those of `change.rs`, and these:
//!
//! - `clustername` is the object's namespace, or the name of a cluster-scoped object.
//! - `resourceid` is the object's UID.
//! - `resourceversion` is its `metadata.resourceVersion`, as text.
//! - `sequenceid` is a number that grows with each event.
//! - `originalsource` is empty.
//!
//! The data is the object, and not a `ManifestBundle`. A delete's data has no `metadata.finalizers`.

use std::fmt;

use kubehook_sdk::{Object, Result};

use crate::binding::CloudEvent;
use crate::change::{Change, Verb, edit_metadata};
use crate::settings::Data;

const CORE_GROUP: &str = "core";

/// The first part of an event's type. It displays as `GROUP.VERSION.PLURAL`.
#[derive(PartialEq, Eq)]
pub struct Resource {
    group: String,
    version: String,
    plural: String,
}

impl Resource {
    pub fn of(object: &Object) -> Self {
        Self::at(&object.api_version(), &object.plural())
    }

    pub fn at(api_version: &str, plural: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self::new(group, version, plural)
    }

    fn new(group: &str, version: &str, plural: &str) -> Self {
        let group = if group.is_empty() { CORE_GROUP } else { group };
        Self { group: group.to_owned(), version: version.to_owned(), plural: plural.to_owned() }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.group, self.version, self.plural)
    }
}

pub struct EventType<'a> {
    pub resource: Resource,
    /// `spec` or `status`.
    pub part: &'a str,
    pub action: &'a str,
}

impl<'a> EventType<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let [action, part @ ("spec" | "status"), plural, version, group] = Vec::from_iter(text.rsplitn(5, '.'))[..]
        else {
            return None;
        };
        Some(Self { resource: Resource::new(group, version, plural), part, action })
    }
}

pub fn describe(change: &Change, source: String, data: Data) -> Result<CloudEvent> {
    let action = match change.verb {
        Verb::Add => "create_request",
        Verb::Update => "update_request",
        Verb::Delete => "delete_request",
        Verb::Resync => "resync_response",
    };
    let object = change.object;
    let mut event = change.event(format!("{}.spec.{action}", Resource::of(object)), source, data)?;
    // An agent identifies an object by its UID, also in a resync request.
    event.set("resourceid", object.uid());
    // Text, since a CloudEvents integer has only 32 bits.
    event.set("resourceversion", object.resource_version());
    event.set("sequenceid", change.stamp.serial().to_string());
    // What is in no namespace, such as a ManagedCluster, belongs to the cluster of its name.
    event.set("clustername", object.namespace().unwrap_or_else(|| object.name()));
    // Only an agent's answer has one, but OCM always sets the attribute.
    event.set("originalsource", "");
    // An agent keeps its copy while the data has finalizers, and an object's last state often still lists them.
    if let (Verb::Delete, Data::Object, Some(json)) = (change.verb, data, &event.data) {
        event.data = Some(edit_metadata(json.get(), |metadata| {
            metadata.remove("finalizers");
        })?);
    }
    Ok(event)
}
