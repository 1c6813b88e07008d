//! A `resync_request`: each object of the cluster is sent again, in a call of its own.
//!
//! The type is `GROUP.VERSION.PLURAL.spec.resync_request`, and the extension `clustername` is required. The data may
//! list what the sender holds, as `{"resourceVersions": [{"resourceID": UID}]}`.
//!
//! The answer, such as `{"objects": 2, "unknown": [UID]}`, comes before the `resync_response` events. `unknown` has the
//! sender's objects that have gone or are outside the subscriptions. Unlike an OCM source, the plugin sends no deletes
//! for them, and does not leave out objects that the sender has up to date. An OCM agent does not read the answer, so
//! it keeps an add-on whose delete it never got.

use std::collections::BTreeSet;

use kubehook_sdk::inbound::Response;
use kubehook_sdk::schedule;
use serde::Deserialize;
use serde_json::json;

use crate::binding::CloudEvent;
use crate::catalog;
use crate::ocm::Resource;
use crate::owed_response::OwedResponse;
use crate::refusal::Refusal;

/// What the sender has.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inventory {
    resource_versions: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "resourceID")]
    uid: String,
}

pub fn start(resource: &Resource, event: &CloudEvent) -> Result<Response, Refusal> {
    let cluster = event.get("clustername").ok_or_else(|| Refusal::malformed("it has no `clustername`"))?;
    let Inventory { resource_versions } = super::data(event)?;
    let mut unknown: BTreeSet<_> = resource_versions.into_iter().flatten().map(|entry| entry.uid).collect();

    // Nothing is asked for until every cache has been read, so a refusal sends nothing.
    let subscriptions = catalog::subscriptions_to(resource)?;
    let mut found = Vec::new();
    for subscription in &subscriptions {
        for object in catalog::objects_of(subscription, cluster) {
            let object = object?;
            unknown.remove(&object.uid());
            found.push((&subscription.name, object.key()));
        }
    }
    for (subscription, key) in &found {
        schedule::resync(subscription, key)?;
        OwedResponse::of(subscription, key).add();
    }
    Ok(Response::new(202).json(&json!({"objects": found.len(), "unknown": unknown}))?)
}
