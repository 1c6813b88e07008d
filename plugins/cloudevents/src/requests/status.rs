//! A status `update_request`: the event's status replaces the object's.
//!
//! The type is `GROUP.VERSION.PLURAL.status.update_request`. The answer has the `uid` and the new `resourceVersion`.
//! An event with no data is refused with 400, although some versions of OCM's codec send one for a terminating add-on.
//!
//! Each of these can be an extension, or be in the data's metadata:
//!
//! - `clustername`, or `metadata.namespace`, says where the object is.
//! - `resourceid`, or `metadata.uid`, is the object's UID. `resourceid` may also be its name. Without `metadata.name`,
//!   the object is found in the cache, by UID first.
//! - `resourceversion`, or `metadata.resourceVersion`, must be the object's current version. With neither, the last
//!   write wins, and requests that overlap have no order.
//!
//! Where both are given they must agree, except that `resourceid` may be the data's `metadata.name`, and
//! `resourceversion` its `metadata.generation`. The data's UID and version are then the preconditions. `sequenceid` is
//! not read.

use kubehook_sdk::inbound::Response;
use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::SubscriptionInfo;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::binding::CloudEvent;
use crate::catalog;
use crate::ocm::Resource;
use crate::refusal::Refusal;

/// All that is read of the event's data, which may be a whole object.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    metadata: Metadata,
    status: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: Option<u64>,
}

/// The object that a status is written to.
struct Destination {
    target: Target,
    /// The UID precondition of the write.
    uid: Option<String>,
}

pub fn update(resource: &Resource, event: &CloudEvent) -> Result<Response, Refusal> {
    let Report { metadata, status } = super::data(event)?;
    let status = status.ok_or_else(|| Refusal::malformed("its data has no `status`"))?;
    let cluster = agreed(event, "clustername", &metadata.namespace, 400)?;
    let id = resource_id(event, &metadata)?;

    let mut options = WriteOptions::new().status();
    if let Some(version) = resource_version(event, &metadata)? {
        options = options.resource_version(checked_version(version)?);
    }
    let destination = match (metadata.name.as_str(), cluster.zip(id)) {
        ("", Some((cluster, id))) => with_id(&catalog::subscriptions_to(resource)?, cluster, id)?,
        ("", None) => {
            return Err(Refusal::malformed("it needs `metadata.name` in its data, or `resourceid` and `clustername`"));
        }
        (name, _) => with_name(&catalog::subscriptions_to(resource)?, cluster, name)?
            .map(|target| Destination { target, uid: id.map(str::to_owned) }),
    };
    let Destination { target, uid } = destination.ok_or_else(|| Refusal::new(404, "there is no such object"))?;
    if let Some(uid) = uid {
        options = options.uid(&uid);
    }

    // The status of many built-in kinds takes labels and annotations too, so nothing else is passed on.
    let written = options.json_patch(&target, &json!([{"op": "add", "path": "/status", "value": status}]))?;
    Ok(Response::new(200).json(&json!({"uid": written.uid(), "resourceVersion": written.resource_version()}))?)
}

/// The object's UID, if the event has one. For data without a name, it can be the object's name instead.
fn resource_id<'a>(event: &'a CloudEvent, metadata: &'a Metadata) -> Result<Option<&'a str>, Refusal> {
    // OCM's codecs put the name or the UID in `resourceid`, depending on their version.
    if event.get("resourceid") == Some(&metadata.name) {
        return Ok(Some(metadata.uid.as_str()).filter(|uid| !uid.is_empty()));
    }
    agreed(event, "resourceid", &metadata.uid, 400)
}

/// The version that the object must have, if the event has one.
fn resource_version<'a>(event: &'a CloudEvent, metadata: &'a Metadata) -> Result<Option<&'a str>, Refusal> {
    // Some versions of OCM's codecs put the generation in `resourceversion`.
    let extension = event.get("resourceversion").and_then(|text| text.parse().ok());
    let is_generation = extension.is_some() && extension == metadata.generation;
    if is_generation && !metadata.resource_version.is_empty() {
        return Ok(Some(&metadata.resource_version));
    }
    // Of two versions, at least one is stale.
    agreed(event, "resourceversion", &metadata.resource_version, 409)
}

/// A value that an extension or the data's metadata may give. If the two differ, it is refused with `status`.
fn agreed<'a>(event: &'a CloudEvent, name: &str, in_data: &'a str, status: u16) -> Result<Option<&'a str>, Refusal> {
    match (event.get(name), in_data) {
        (extension, "") => Ok(extension),
        (Some(extension), _) if extension != in_data => {
            Err(Refusal::new(status, format!("`{name}` is {extension:?}, but the data's metadata has {in_data:?}")))
        }
        _ => Ok(Some(in_data)),
    }
}

fn checked_version(version: &str) -> Result<&str, Refusal> {
    match version.parse::<u64>() {
        // An API server would take it for no precondition.
        Ok(0) => Err(Refusal::new(409, "no object has the version 0")),
        Ok(_) => Ok(version),
        Err(_) => Err(Refusal::malformed(format!("{version:?} is not a resource version"))),
    }
}

/// The cache is not asked for the object: the grant decides, and the cache may lag.
fn with_name(subscriptions: &[SubscriptionInfo], cluster: Option<&str>, name: &str) -> Result<Option<Target>, Refusal> {
    let Some(subscription) = subscriptions.first() else { return Ok(None) };
    let key = match (subscription.namespaced == Some(true), cluster) {
        (true, Some(cluster)) => Key::new(cluster, name),
        (true, None) => {
            return Err(Refusal::malformed("it needs `clustername`, or `metadata.namespace` in its data"));
        }
        (false, Some(cluster)) if cluster != name => return Ok(None),
        (false, _) => Key::cluster_scoped(name),
    };
    Ok(Some(Target::new(&subscription.api_version, &subscription.kind, key)))
}

/// Finds the cached object whose UID is `id`, or else the one whose name it is.
fn with_id(subscriptions: &[SubscriptionInfo], cluster: &str, id: &str) -> Result<Option<Destination>, Problem> {
    let mut named = None;
    for object in subscriptions.iter().flat_map(|subscription| catalog::objects_of(subscription, cluster)) {
        let object = object?;
        if object.uid() == id {
            return Ok(Some(Destination { target: object.target(), uid: Some(id.to_owned()) }));
        }
        if object.name() == id {
            named = Some(Destination { target: object.target(), uid: None });
        }
    }
    Ok(named)
}
