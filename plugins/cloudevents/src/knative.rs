//! Events as Knative's ApiServerSource makes them, quirks included, since Triggers compare text.
//!
//! The format was written from `pkg/adapter/apiserver/events` in `knative.dev/eventing`.
//!
//! - The type is `dev.knative.apiserver.resource.ACTION`, where the action is `add`, `update` or `delete`. It has `ref`
//!   in place of `resource` if the data is a reference. A periodic resync, a reload or new configuration sends nothing.
//! - The subject is `/apis/API_VERSION/namespaces/NAMESPACE/PLURAL/NAME`.
//! - The extensions are `apiversion`, `kind`, `namespace` and `name`, and those of `change.rs`. A cluster-scoped object
//!   has an empty namespace.
//!
//! Three things differ from ApiServerSource. The default `source` leaves out port 443. The default data is the object,
//! and not a reference. Every delete has a deletion timestamp, which is also an extension.

use kubehook_sdk::Result;

use crate::binding::CloudEvent;
use crate::change::Change;
use crate::settings::Data;

pub fn describe(change: &Change, source: String, data: Data) -> Result<CloudEvent> {
    let form = match data {
        Data::Object => "resource",
        Data::Reference => "ref",
    };
    let mut event = change.event(format!("dev.knative.apiserver.{form}.{}", change.verb.name()), source, data)?;
    let object = change.object;
    let (api_version, kind, name) = (object.api_version(), object.kind(), object.name());
    let namespace = object.namespace().unwrap_or_default();
    // It is no real path: the core group is under /apis too, and a Node has an empty namespace.
    event.set("subject", format!("/apis/{api_version}/namespaces/{namespace}/{}/{name}", guess_plural(&kind)));
    event.set("apiversion", api_version);
    event.set("kind", kind);
    event.set("namespace", namespace);
    event.set("name", name);
    Ok(event)
}

/// Knative does not ask the cluster for the plural, so a Gateway is among the `gatewaies`.
fn guess_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    if singular.ends_with("endpoints") {
        singular
    } else if singular.ends_with('s') {
        singular + "es"
    } else if let Some(stem) = singular.strip_suffix('y') {
        format!("{stem}ies")
    } else {
        singular + "s"
    }
}
