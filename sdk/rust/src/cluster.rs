//! Requests to the cluster. Each needs a grant, and none works in `new` or `on_configure`.
//!
//! A body is anything that serializes to JSON. Without a grant for `get`, the object that a write
//! returns [is partial](Object::is_partial): it has only its names, UID and version.
//!
//! ```no_run
//! # use kubehook_sdk::prelude::*;
//! # use serde_json::json;
//! # fn reconcile(widget: &Object) -> Result<()> {
//! cluster::apply(&json!({
//!     "apiVersion": "v1",
//!     "kind": "ConfigMap",
//!     "metadata": {
//!         "namespace": widget.namespace(),
//!         "name": widget.name(),
//!         "ownerReferences": [OwnerReference::to_controller(widget)],
//!     },
//! }))?;
//! cluster::set_condition(widget, &Condition::new("Ready", true, "Applied"))?;
//! cluster::record_event(widget, "Ready", "its ConfigMap is in place")?;
//! # Ok(()) }
//! ```

use std::fmt::Display;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::bindings::kubehook::plugin::{reads, types, writes};
use crate::json::encode;
use crate::{Condition, Object, Problem, Selection, Target, pages, partial};

/// The API server's URL. Unlike the rest, it needs no grant and works anywhere.
pub fn url() -> String {
    reads::cluster_url()
}

/// One object, as it is now. It needs `get`.
pub fn get(target: &Target) -> Result<Option<Object>, Problem> {
    Ok(reads::live(&target.to_wit())?.map(Object::owned))
}

/// The selected objects, with one request for each page. It needs `list`, and gives only what that covers.
pub fn list(
    api_version: &str,
    kind: &str,
    selection: Selection,
) -> impl Iterator<Item = Result<Object, Problem>> + use<> {
    let (api_version, kind, selection) = (api_version.to_owned(), kind.to_owned(), selection.into_json());
    pages::objects(move |after| reads::live_page(&api_version, &kind, &selection, after))
}

/// Creates an object, which may have a `generateName`. It needs `create`.
pub fn create(object: &impl Serialize) -> Result<Object, Problem> {
    let object = encode(object)?;
    write(|| writes::create(&object)).map(Object::owned)
}

/// Server-side apply, which takes fields from other managers. It needs `patch`, and without a UID `create` too.
pub fn apply(object: &impl Serialize) -> Result<Object, Problem> {
    WriteOptions::new().apply(object)
}

/// A JSON merge patch, in which `null` removes a field. It needs `patch`.
pub fn merge_patch(target: &Target, patch: &impl Serialize) -> Result<Object, Problem> {
    WriteOptions::new().merge_patch(target, patch)
}

/// A JSON patch, which is an array of operations. It needs `patch`.
pub fn json_patch(target: &Target, operations: &impl Serialize) -> Result<Object, Problem> {
    WriteOptions::new().json_patch(target, operations)
}

/// A strategic merge patch, which merges lists such as `containers` by their keys. It needs `patch`, and a built-in kind.
pub fn strategic_merge_patch(target: &Target, patch: &impl Serialize) -> Result<Object, Problem> {
    WriteOptions::new().strategic_merge_patch(target, patch)
}

/// Merges fields into an object's status, and returns whether that changed it. If it would not, nothing is written.
///
/// Each entry of `conditions` replaces the one of its type, and the others stay. It needs `patch` on the subresource `status`.
pub fn merge_status(object: &Object, fields: &impl Serialize) -> Result<bool, Problem> {
    let fields = encode(fields)?;
    write(|| writes::merge_status(object.handle(), &fields))
}

/// [`merge_status`] with one condition.
pub fn set_condition(object: &Object, condition: &Condition) -> Result<bool, Problem> {
    merge_status(object, &json!({ "conditions": [condition] }))
}

/// Deletes an object, and in the background those that it owns. It needs `delete`.
pub fn delete(target: &Target) -> Result<(), Problem> {
    WriteOptions::new().delete(target)
}

/// Records a Kubernetes Event that `kubectl describe` shows. `reason` is one word, such as `Rolled`.
///
/// It needs `create` on `v1` `Event`. With `patch` too, a repeat only raises the count.
pub fn record_event(about: &Object, reason: &str, message: impl Display) -> Result<(), Problem> {
    write(|| writes::record_event(about.handle(), false, reason, &message.to_string()))
}

/// Like [`record_event`], with the type `Warning`.
pub fn record_warning(about: &Object, reason: &str, message: impl Display) -> Result<(), Problem> {
    write(|| writes::record_event(about.handle(), true, reason, &message.to_string()))
}

/// Preconditions and options for a write.
///
/// A write to the object of the running call has its UID by default, so it cannot bring that object back.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions(Map<String, Value>);

impl WriteOptions {
    /// No preconditions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only if the object is still exactly `seen`, by UID and version.
    pub fn if_unchanged(seen: &Object) -> Self {
        Self::new().uid(&seen.uid()).resource_version(&seen.resource_version())
    }

    /// Only if the object has this UID, and otherwise [`Problem::NotFound`].
    pub fn uid(self, uid: &str) -> Self {
        self.with("uid", uid)
    }

    /// Only if the object has this version, and otherwise [`Problem::Conflict`].
    pub fn resource_version(self, version: &str) -> Self {
        self.with("resourceVersion", version)
    }

    /// Sends an apply or a patch to the status subresource, which has a grant of its own.
    pub fn status(self) -> Self {
        self.subresource("status")
    }

    /// Sends an apply or a patch to a subresource, such as `scale`, which has a grant of its own.
    pub fn subresource(self, name: &str) -> Self {
        self.with("subresource", name)
    }

    /// Has an apply fail as [`Problem::Conflict`] where another manager has set a field.
    pub fn without_force(self) -> Self {
        self.with("force", false)
    }

    /// Has a delete leave the objects that this one owns.
    pub fn orphan(self) -> Self {
        self.with("orphan", true)
    }

    /// Has a delete keep the object until those that it owns have gone.
    pub fn foreground(self) -> Self {
        self.with("foreground", true)
    }

    /// How long a deleted or evicted Pod has to stop, in whole seconds.
    pub fn grace_period(self, period: Duration) -> Self {
        self.with("gracePeriodSeconds", period.as_secs())
    }

    /// [`apply`] with these options.
    pub fn apply(&self, object: &impl Serialize) -> Result<Object, Problem> {
        let object = encode(object)?;
        self.send(|options| writes::apply(&object, options)).map(Object::owned)
    }

    /// [`merge_patch`] with these options.
    pub fn merge_patch(&self, target: &Target, patch: &impl Serialize) -> Result<Object, Problem> {
        let patch = encode(patch)?;
        self.send(|options| writes::merge_patch(&target.to_wit(), &patch, options)).map(Object::owned)
    }

    /// [`json_patch`] with these options.
    pub fn json_patch(&self, target: &Target, operations: &impl Serialize) -> Result<Object, Problem> {
        let operations = encode(operations)?;
        self.send(|options| writes::json_patch(&target.to_wit(), &operations, options)).map(Object::owned)
    }

    /// [`strategic_merge_patch`] with these options.
    pub fn strategic_merge_patch(&self, target: &Target, patch: &impl Serialize) -> Result<Object, Problem> {
        let patch = encode(patch)?;
        self.send(|options| writes::strategic_merge_patch(&target.to_wit(), &patch, options)).map(Object::owned)
    }

    /// [`delete`] with these options.
    pub fn delete(&self, target: &Target) -> Result<(), Problem> {
        self.send(|options| writes::delete(&target.to_wit(), options))
    }

    pub(crate) fn send<T>(&self, request: impl FnOnce(&str) -> Result<T, types::Problem>) -> Result<T, Problem> {
        let options = encode(&self.0)?;
        write(|| request(&options))
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }
}

pub(crate) fn write<T>(request: impl FnOnce() -> Result<T, types::Problem>) -> Result<T, Problem> {
    partial::check_reads().map_err(Problem::Invalid)?;
    Ok(request()?)
}
