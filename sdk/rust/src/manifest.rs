use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a plugin is called, watches and needs. The administrator's settings can replace its subscriptions.
#[derive(Clone, Debug)]
#[must_use]
pub struct Manifest(Value);

impl Manifest {
    /// A manifest with no subscriptions and no needs.
    pub fn new(name: &str) -> Self {
        Self(json!({ "name": name }))
    }

    /// The default is the version of the crate.
    pub fn version(mut self, version: &str) -> Self {
        self.0["version"] = version.into();
        self
    }

    /// Says that what it does with an object rests on no other namespace, so that shards may split it by namespace.
    pub fn namespace_local(mut self) -> Self {
        self.0["namespaceLocal"] = true.into();
        self
    }

    /// Saves the plugin's [`state`](crate::state) in its checkpoint, so that it outlives a restart and a failover.
    pub fn durable_state(mut self) -> Self {
        self.0["durableState"] = true.into();
        self
    }

    /// Lets up to this many calls run at once, from 1 to 256. Calls for one object never overlap.
    ///
    /// While calls wait for I/O, the host starts more instances. They share [`state`](crate::state), and no memory.
    pub fn concurrency(mut self, calls: u16) -> Self {
        self.0["concurrency"] = calls.into();
        self
    }

    /// Subscribes to every object of a kind.
    pub fn watch(self, api_version: &str, kind: &str) -> Self {
        self.subscribe(Subscription::new(api_version, kind))
    }

    /// Adds a subscription.
    pub fn subscribe(mut self, subscription: Subscription) -> Self {
        push(&mut self.0["subscriptions"], subscription.0);
        self
    }

    /// The plugin loads only if its settings allow this. A subscription to Secrets need not repeat it.
    pub fn needs(mut self, permission: Permission) -> Self {
        push(&mut self.0["needs"]["kubernetes"], permission.0);
        self
    }

    /// The plugin loads only if `allow.http` has this origin, such as `https://api.example.com`.
    pub fn needs_http(mut self, origin: &str) -> Self {
        push(&mut self.0["needs"]["http"], origin.into());
        self
    }

    /// The plugin loads only if `allow.files` gives it a folder at this path, to read with `std::fs`.
    pub fn needs_folder(mut self, path: &str) -> Self {
        push(&mut self.0["needs"]["files"], json!({ "path": path }));
        self
    }

    /// Like [`needs_folder`](Self::needs_folder), for one that it also writes to.
    pub fn needs_writable_folder(mut self, path: &str) -> Self {
        push(&mut self.0["needs"]["files"], json!({ "path": path, "writable": true }));
        self
    }

    pub(crate) fn into_json(mut self, crate_version: Option<&str>) -> String {
        if self.0["version"].is_null() {
            self.0["version"] = crate_version.into();
        }
        self.0.to_string()
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = vec![item].into(),
    }
}

fn strings(items: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect()
}

/// The kinds of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// [`Plugin::on_add`](crate::Plugin::on_add).
    Add,
    /// [`Plugin::on_update`](crate::Plugin::on_update).
    Update,
    /// [`Plugin::on_delete`](crate::Plugin::on_delete).
    Delete,
    /// [`Plugin::on_resync`](crate::Plugin::on_resync).
    Resync,
}

/// Which objects a plugin is told of, and when. Each method sets the settings key of its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscription(pub(crate) Value);

impl Subscription {
    /// Every event of every object of a kind.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(json!({ "apiVersion": api_version, "kind": kind }))
    }

    /// Every event of every object of a k8s-openapi type.
    #[cfg(feature = "k8s-openapi")]
    pub fn of<T: k8s_openapi::Resource>() -> Self {
        Self::new(T::API_VERSION, T::KIND)
    }

    /// The name that events carry, and that settings refer to. The default is the resource's plural.
    pub fn name(self, name: &str) -> Self {
        self.with("name", name)
    }

    /// Only these namespaces. `*` stands for any text.
    pub fn namespaces(self, namespaces: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with("namespaces", strings(namespaces))
    }

    /// Not these namespaces. `*` stands for any text.
    pub fn exclude_namespaces(self, namespaces: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with("excludeNamespaces", strings(namespaces))
    }

    /// Only the namespaces whose labels match, such as `team in (shop, search)`.
    pub fn namespace_selector(self, selector: &str) -> Self {
        self.with("namespaceSelector", selector)
    }

    /// Such as `app in (web, api), !legacy`.
    pub fn label_selector(self, selector: &str) -> Self {
        self.with("labelSelector", selector)
    }

    /// Such as `status.phase=Failed`.
    pub fn field_selector(self, selector: &str) -> Self {
        self.with("fieldSelector", selector)
    }

    /// Resyncs every object this often.
    pub fn resync(self, period: Duration) -> Self {
        self.with("resync", format!("{}ms", period.as_millis()))
    }

    /// Delivers an update only when the value at one of these JSON pointers differs.
    pub fn changes(self, pointers: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with("changes", strings(pointers))
    }

    /// Delivers only these events.
    pub fn events(self, events: impl IntoIterator<Item = EventKind>) -> Self {
        self.with("events", json!(Vec::from_iter(events)))
    }

    /// Caches only metadata and the values at these JSON pointers.
    pub fn keep(self, pointers: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with("keep", strings(pointers))
    }

    /// Has the API server send only metadata.
    pub fn metadata_only(self) -> Self {
        self.with("metadataOnly", true)
    }

    /// Keeps `metadata.managedFields`, which is otherwise cut.
    pub fn managed_fields(self) -> Self {
        self.with("managedFields", true)
    }

    /// Starts the plugin even while this kind is not installed, or cannot be listed.
    pub fn optional(self) -> Self {
        self.with("optional", true)
    }

    /// Adds an index, for [`cache::lookup`](crate::cache::lookup) and [`Selection`](crate::Selection::indexed).
    pub fn index(mut self, name: &str, index: Index) -> Self {
        self.0["indexes"][name] = json!(index);
        self
    }

    /// Keeps each object from going until [`on_finalize`](crate::Plugin::on_finalize) succeeds. It needs `patch`.
    pub fn finalizer(self) -> Self {
        self.with("finalizer", true)
    }

    /// Delivers only the newest version of each object, and resyncs it when something changes that its last call read
    /// from a [`cache`](crate::cache). What that call wrote does not wake it, unless the plugin reports findings.
    pub fn reconcile(self) -> Self {
        self.with("reconcile", true)
    }

    /// Caches `owned`, and resyncs an owner when one of its objects there changes or goes. It implies
    /// [`reconcile`](Self::reconcile).
    ///
    /// `owned` inherits these namespaces. It cannot have `events`, `finalizer`, `resync`, `reconcile` or `owns`.
    pub fn owns(mut self, owned: Self) -> Self {
        push(&mut self.0["owns"], owned.0);
        self
    }

    /// The requests that the plugin gets at admission. The default is create and update, if the events have add.
    ///
    /// With no [`events`](Self::events), the subscription is for admission alone, and has no cache.
    pub fn operations(self, operations: impl IntoIterator<Item = crate::admission::Operation>) -> Self {
        self.with("operations", json!(Vec::from_iter(operations)))
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }
}

/// What an index files an object under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Index {
    /// The values at these JSON pointers, in which `*` stands for every element of an array. A map of strings
    /// gives `key=value` for each entry.
    Fields(Vec<String>),
    /// The value of this label.
    Label(String),
    /// The UID of each of its owners.
    Owner,
}

impl Index {
    /// The values at these JSON pointers, such as `/spec/volumes/*/secret/secretName`.
    pub fn fields(pointers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Fields(pointers.into_iter().map(Into::into).collect())
    }

    /// The value of this label.
    pub fn label(key: &str) -> Self {
        Self::Label(key.to_owned())
    }

    /// The value of this annotation.
    pub fn annotation(key: &str) -> Self {
        Self::fields([format!("/metadata/annotations/{}", key.replace('~', "~0").replace('/', "~1"))])
    }
}

/// A verb, as RBAC names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are RBAC's")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

/// Something that a plugin needs to be allowed in the cluster.
#[derive(Clone, Debug)]
#[must_use]
pub struct Permission(Value);

impl Permission {
    /// These verbs on a kind, in whichever namespaces the administrator chooses.
    pub fn new(api_version: &str, kind: &str, verbs: impl IntoIterator<Item = Verb>) -> Self {
        Self(json!({ "apiVersion": api_version, "kind": kind, "verbs": Vec::from_iter(verbs) }))
    }

    /// Changing objects of a kind at admission.
    pub fn mutate(api_version: &str, kind: &str) -> Self {
        Self(json!({ "apiVersion": api_version, "kind": kind, "verbs": ["mutate"] }))
    }

    /// It needs them on the status subresource, and not on the object itself.
    pub fn status(self) -> Self {
        self.subresource("status")
    }

    /// It needs them on a subresource, such as `scale` or `eviction`, and not on the object itself.
    pub fn subresource(mut self, name: &str) -> Self {
        self.0["subresource"] = name.into();
        self
    }

    /// It needs them in each of these namespaces.
    pub fn namespaces(mut self, namespaces: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0["namespaces"] = strings(namespaces);
        self
    }

    /// It needs them on each of these names.
    pub fn names(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0["names"] = strings(names);
        self
    }
}
