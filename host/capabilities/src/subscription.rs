//! A subscription: as written, and as checked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kubehook_cluster::{FieldSelector, Kind, LabelExpression, LabelSelector, Pointer, Projection, Resource};
use kubehook_informer::EventKind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::Period;
use crate::{Operation, Pattern};

/// The most subscriptions of one plugin, whether it declares them or opens them at run time.
pub const MAX_SUBSCRIPTIONS: usize = 1000;

/// The objects of one kind that a plugin watches.
///
/// In a settings file, an entry inherits each key that it leaves out from the entry of the same name in the plugin's
/// manifest. The defaults below apply where neither has the key.
///
/// Subscriptions share one informer if they have the same kind, namespace, label and field selectors, `keep` and
/// `managedFields`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Subscription")]
pub struct SubscriptionEntry {
    /// The API group and version, such as `apps/v1`. It is required, unless the entry inherits it.
    api_version: Option<String>,
    /// Any kind that the cluster can list and watch, custom resources included. It is required, unless the entry
    /// inherits it. A subscription to Secrets needs a grant.
    kind: Option<String>,
    /// The name that the subscription's events carry. Two subscriptions of one plugin need different names. The default
    /// is the resource's plural, such as `configmaps`.
    name: Option<String>,
    /// The namespaces to watch, as names or as patterns with `*`. The default is all, as with `[]`.
    ///
    /// Plain names are watched one by one, which needs no cluster-wide RBAC. With a pattern, the host watches all
    /// namespaces and filters. The key is an error on a cluster-scoped kind.
    namespaces: Option<Vec<Pattern>>,
    /// The namespaces that the host filters out, as names or as patterns with `*`. The default is none.
    exclude_namespaces: Option<Vec<Pattern>>,
    /// Selects namespaces by the labels of their Namespace, and is written like `labelSelector`. The key is an error on
    /// a cluster-scoped kind. The host needs `list` and `watch` on `namespaces` in a ClusterRole, with `--namespace`
    /// only for that name. The plugin starts once that watch has synced.
    ///
    /// When a Namespace starts to match, its objects arrive as adds that are not `initial`. With a checkpoint, an
    /// object that left within the last day is an `initial` add, followed by what happened to it meanwhile.
    ///
    /// When a Namespace stops matching, its objects leave as `unsubscribed` deletes, and their queued events are
    /// dropped. They are not finalized, and keep their finalizers. If the host is down at that time, the plugin gets no
    /// event.
    ///
    /// When a Namespace is deleted, its objects get their real deletes, unless the host first sees a new Namespace of
    /// that name that does not match.
    ///
    /// With `--from`, objects whose Namespace is missing from the manifests are delivered, unless a term on
    /// `kubernetes.io/metadata.name` rules them out.
    namespace_selector: Option<LabelSelector>,
    /// Selects objects by their labels: in kubectl's syntax, such as `app in (web, api), !legacy`, or with
    /// `matchLabels` and `matchExpressions`. The default is all objects.
    label_selector: Option<LabelSelector>,
    /// A short form of `labelSelector.matchLabels`.
    match_labels: Option<BTreeMap<String, String>>,
    /// A short form of `labelSelector.matchExpressions`.
    match_expressions: Option<Vec<LabelExpression>>,
    /// Selects objects by their fields, in kubectl's syntax, such as `status.phase!=Running`. The API server decides
    /// which fields it accepts. The default is all objects.
    field_selector: Option<FieldSelector>,
    /// How often every object is delivered again from the cache, such as `30s`, `10m` or `1h30m`. The default is
    /// `never`.
    resync: Option<Period>,
    /// Delivers an update only when the value at one of these JSON pointers differs. Each must be cached. `*` stands
    /// for every element of an array, as in `/spec/containers/*/image`. By default every update is delivered.
    changes: Option<Vec<Pointer>>,
    /// The events to deliver. The default is all four. `[]` delivers none, and keeps the cache for lookups. Without
    /// `resync`, a reload brings no resync either. A policy that gets adds also gets updates.
    events: Option<BTreeSet<EventKind>>,
    /// Caches only `metadata` and the values at these JSON pointers, which saves memory. `*` stands for every element
    /// of an array. By default the whole object is cached.
    keep: Option<BTreeSet<Pointer>>,
    /// Has the API server send only the objects' metadata. The default is false.
    metadata_only: Option<bool>,
    /// Keeps `metadata.managedFields` in the cache, as naming it in `keep` does. The default is false.
    managed_fields: Option<bool>,
    /// Starts the plugin even if this kind is not installed or cannot be listed. The subscription joins later, with
    /// initial adds. The default is false.
    optional: Option<bool>,
    /// Indexes of the cache, by name. The plugin looks objects up by an index's name and a value. A list by labels
    /// needs no index. The default is none.
    indexes: Option<BTreeMap<String, Index>>,
    /// Puts a finalizer on each object, so that its deletion waits until the plugin has cleaned up. It needs a grant of
    /// `patch`. The default is false.
    finalizer: Option<bool>,
    /// Delivers only the newest version of each object, and delivers it again when something changes that its last call
    /// looked up. `events` must have `add` and `update`. The default is false.
    reconcile: Option<bool>,
    /// The kinds of objects that these objects own. A change to an owned object resyncs each owner that its
    /// `ownerReferences` name. It implies `reconcile`. The default is none.
    ///
    /// Each entry is a subscription with no events. It has the owner's `namespaces`, `excludeNamespaces` and
    /// `namespaceSelector`, unless it sets its own.
    owns: Option<Vec<SubscriptionEntry>>,
    /// The requests that the plugin reviews at admission. The default is `CREATE` and `UPDATE`, if `events` has `add`.
    /// With `events: []` the subscription is for admission alone, and has no cache.
    operations: Option<BTreeSet<Operation>>,
    /// The `events` of the manifest's entry, if this entry is from the settings.
    #[serde(skip)]
    manifest_events: Option<BTreeSet<EventKind>>,
}

/// The values by which an index finds each object.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Index {
    /// The values at these JSON pointers, in which `*` stands for every element of an array. Each field must be cached.
    /// A map of strings gives `key=value` for each entry.
    Fields(Vec<Pointer>),
    /// The value of this label.
    Label(String),
    /// The UID of each of the object's owners.
    Owner,
}

impl Index {
    fn into_pointers(self) -> Vec<Pointer> {
        match self {
            Self::Fields(pointers) => pointers,
            Self::Label(key) => vec![Pointer::from_steps(["metadata", "labels", &key])],
            Self::Owner => vec![Pointer::from_steps(["metadata", "ownerReferences", "*", "uid"])],
        }
    }
}

/// A subscription that is complete, and free of contradictions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionSpec {
    /// The subscription's `name`, or the kind's likely plural.
    pub name: String,
    /// Whether `name` was written. If not, events carry the plural that the cluster gives.
    pub is_named: bool,
    /// The kind to watch.
    pub kind: Kind,
    /// The namespaces to watch. An empty list is all namespaces.
    pub namespaces: Vec<Pattern>,
    /// The namespaces to leave out.
    pub exclude_namespaces: Vec<Pattern>,
    /// The labels that an object's Namespace must have.
    pub namespace_labels: LabelSelector,
    /// The label selector of the watch.
    pub labels: LabelSelector,
    /// The field selector of the watch.
    pub fields: FieldSelector,
    /// How often every object is resynced.
    pub resync: Option<Duration>,
    /// An update is delivered only if one of these fields differs. With an empty list, every update is delivered.
    pub changes: Vec<Pointer>,
    /// Which events are delivered.
    pub events: BTreeSet<EventKind>,
    /// The events that the plugin itself asks for. It may have no handler for any other.
    pub own_events: BTreeSet<EventKind>,
    /// How much of each object is cached.
    pub projection: Projection,
    /// Whether the plugin starts even if this subscription cannot.
    pub optional: bool,
    /// The fields of each index.
    pub indexes: BTreeMap<String, Vec<Pointer>>,
    /// Whether the subscription's objects get a finalizer.
    pub finalizer: bool,
    /// Whether calls are for the newest version only, and follow their lookups.
    pub reconcile: bool,
    /// The subscriptions whose objects resync their owners in this one. Each is a cache with no events.
    pub owns: Vec<SubscriptionSpec>,
    /// The requests that the plugin gets at admission.
    pub operations: BTreeSet<Operation>,
    /// Whether the subscription's objects are watched. They are not if it is for admission alone.
    pub is_cached: bool,
}

impl SubscriptionSpec {
    /// Refuses `namespaces` and `namespaceSelector` on a cluster-scoped kind.
    pub fn check_scope(&self, resource: &Resource) -> Result<(), String> {
        if resource.namespaced || self.namespaces.is_empty() && self.namespace_labels.is_empty() {
            return Ok(());
        }
        let key = if self.namespaces.is_empty() { "namespaceSelector" } else { "namespaces" };
        Err(format!("subscription `{}` has `{key}`, but a {} is in no namespace", self.name, self.kind.name()))
    }

    /// Whether `operations` are those that follow from `events`.
    pub fn has_default_operations(&self) -> bool {
        self.operations == default_operations(self.events.contains(&EventKind::Add))
    }

    /// Whether `namespaces` and `excludeNamespaces` select `namespace`.
    pub fn covers(&self, namespace: &str) -> bool {
        (self.namespaces.is_empty() || Pattern::any(&self.namespaces, namespace))
            && !Pattern::any(&self.exclude_namespaces, namespace)
    }
}

fn default_operations(has_adds: bool) -> BTreeSet<Operation> {
    [Operation::Create, Operation::Update].into_iter().filter(|_| has_adds).collect()
}

impl SubscriptionEntry {
    /// Whether `namespaces` has this name, and not only a pattern that matches it.
    pub fn names_namespace(&self, namespace: &str) -> bool {
        self.namespaces.iter().flatten().any(|pattern| pattern.literal() == Some(namespace))
    }

    /// This entry, with what it leaves out taken from the entry of its name in `manifest`.
    pub fn inheriting(&self, manifest: &[Self]) -> Self {
        let name = self.name();
        let base = manifest.iter().find(|other| name.is_some() && other.name() == name).cloned().unwrap_or_default();
        let own = self.clone();
        // Keys that are alternative forms of one setting are replaced together.
        let sets_labels = own.label_selector.is_some() || own.match_labels.is_some() || own.match_expressions.is_some();
        let labels = if sets_labels { self } else { &base };
        Self {
            label_selector: labels.label_selector.clone(),
            match_labels: labels.match_labels.clone(),
            match_expressions: labels.match_expressions.clone(),
            metadata_only: own.metadata_only.or(base.metadata_only.filter(|_| own.keep.is_none())),
            keep: own.keep.or(base.keep.filter(|_| own.metadata_only != Some(true))),
            api_version: own.api_version.or(base.api_version),
            kind: own.kind.or(base.kind),
            name: own.name.or(base.name),
            namespaces: own.namespaces.or(base.namespaces),
            exclude_namespaces: own.exclude_namespaces.or(base.exclude_namespaces),
            namespace_selector: own.namespace_selector.or(base.namespace_selector),
            field_selector: own.field_selector.or(base.field_selector),
            resync: own.resync.or(base.resync),
            changes: own.changes.or(base.changes),
            manifest_events: Some(base.events.clone().unwrap_or_else(|| EventKind::ALL.into())),
            events: own.events.or(base.events),
            managed_fields: own.managed_fields.or(base.managed_fields),
            optional: own.optional.or(base.optional),
            indexes: own.indexes.or(base.indexes),
            finalizer: own.finalizer.or(base.finalizer),
            reconcile: own.reconcile.or(base.reconcile),
            operations: own.operations.or(base.operations),
            owns: match own.owns {
                Some(owns) => {
                    let inherited = base.owns.unwrap_or_default();
                    Some(owns.iter().map(|entry| entry.inheriting(&inherited)).collect())
                }
                None => base.owns,
            },
        }
    }

    /// Fills in the defaults, and refuses what contradicts itself.
    pub fn into_spec(self) -> Result<SubscriptionSpec, String> {
        let name = self.name();
        let (Some(api_version), Some(kind)) = (&self.api_version, &self.kind) else {
            return Err("a subscription needs `apiVersion` and `kind`, or the `name` of one in the plugin's manifest"
                .to_owned());
        };
        let kind = Kind::new(api_version, kind).map_err(|error| error.to_string())?;
        let projection = self.projection()?;
        let owns: Vec<_> = self.owns.iter().flatten().map(|entry| self.owned_spec(entry)).collect::<Result<_, _>>()?;
        let reconcile = self.is_reconciler()?;
        let is_cached = self.is_cached()?;
        let has_adds = self.events.as_ref().is_none_or(|events| events.contains(&EventKind::Add));
        let changes = self.changes.unwrap_or_default();
        if let Some(lost) = changes.iter().find(|pointer| !projection.keeps(pointer)) {
            return Err(format!(
                "`changes` names {lost}, which is not cached, so no update would ever be delivered; add it to `keep`"
            ));
        }
        let indexes: BTreeMap<_, _> =
            self.indexes.into_iter().flatten().map(|(name, index)| (name, index.into_pointers())).collect();
        if let Some(lost) = indexes.values().flatten().find(|pointer| !projection.keeps(pointer)) {
            return Err(format!("an index names {lost}, which is not cached; add it to `keep`"));
        }
        let namespaces = self.namespaces.unwrap_or_default();
        let exclude_namespaces = self.exclude_namespaces.unwrap_or_default();
        namespaces.iter().chain(&exclude_namespaces).try_for_each(Pattern::check_namespace)?;
        let labels = LabelSelector::from_parts(
            self.match_labels.unwrap_or_default(),
            self.match_expressions.unwrap_or_default(),
        );
        Ok(SubscriptionSpec {
            name: name.unwrap_or_default(),
            is_named: self.name.is_some(),
            kind,
            namespaces,
            exclude_namespaces,
            namespace_labels: self.namespace_selector.unwrap_or_default(),
            labels: labels.map_err(|error| error.to_string())?.and(self.label_selector.unwrap_or_default()),
            fields: self.field_selector.unwrap_or_default(),
            resync: self.resync.map(|period| period.0).filter(|period| !period.is_zero()),
            changes,
            own_events: self.manifest_events.or_else(|| self.events.clone()).unwrap_or_else(|| EventKind::ALL.into()),
            events: self.events.unwrap_or_else(|| EventKind::ALL.into()),
            projection,
            optional: self.optional.unwrap_or_default(),
            indexes,
            finalizer: self.finalizer.unwrap_or_default(),
            reconcile,
            owns,
            operations: self.operations.unwrap_or_else(|| default_operations(has_adds)),
            is_cached,
        })
    }

    fn is_cached(&self) -> Result<bool, String> {
        let has_operations = self.operations.as_ref().is_some_and(|operations| !operations.is_empty());
        let is_cached = !has_operations || self.events.as_ref().is_none_or(|events| !events.is_empty());
        if !is_cached && (self.finalizer == Some(true) || self.indexes.is_some()) {
            return Err(
                "`operations` with `events: []` has no cache, so it cannot have a finalizer or indexes".to_owned()
            );
        }
        Ok(is_cached)
    }

    fn is_reconciler(&self) -> Result<bool, String> {
        let has_owns = self.owns.as_ref().is_some_and(|owns| !owns.is_empty());
        let lacks = |kind| self.events.as_ref().is_some_and(|events| !events.contains(kind));
        match self.reconcile.unwrap_or(has_owns) {
            false if has_owns => Err("`owns` and `reconcile: false` contradict each other".to_owned()),
            true if lacks(&EventKind::Add) || lacks(&EventKind::Update) => {
                Err("`reconcile` and `owns` need add and update among the `events`".to_owned())
            }
            is_reconciler => Ok(is_reconciler),
        }
    }

    /// The cache for one entry of this subscription's `owns`.
    fn owned_spec(&self, entry: &Self) -> Result<SubscriptionSpec, String> {
        let has_events = entry.events.as_ref().is_some_and(|events| !events.is_empty());
        let keys = [
            ("events", has_events),
            ("finalizer", entry.finalizer.is_some()),
            ("resync", entry.resync.is_some()),
            ("reconcile", entry.reconcile.is_some()),
            ("owns", entry.owns.is_some()),
            ("operations", entry.operations.is_some()),
        ];
        if let Some((key, _)) = keys.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("an entry of `owns` gets no events of its own, so it cannot have `{key}`"));
        }
        let cache = Self {
            events: Some(BTreeSet::new()),
            manifest_events: None,
            namespaces: entry.namespaces.clone().or_else(|| self.namespaces.clone()),
            exclude_namespaces: entry.exclude_namespaces.clone().or_else(|| self.exclude_namespaces.clone()),
            namespace_selector: entry.namespace_selector.clone().or_else(|| self.namespace_selector.clone()),
            ..entry.clone()
        };
        cache.into_spec().map_err(|problem| format!("in `owns`: {problem}"))
    }

    fn name(&self) -> Option<String> {
        self.name.clone().or_else(|| Some(Kind::new("v1", self.kind.as_ref()?).ok()?.likely_plural()))
    }

    fn projection(&self) -> Result<Projection, String> {
        let keep = match (&self.keep, self.metadata_only) {
            (Some(_), Some(true)) => return Err("`keep` and `metadataOnly: true` contradict each other".to_owned()),
            (None, Some(true)) => Some(BTreeSet::new()),
            (keep, _) => keep.clone(),
        };
        let named_in_keep =
            keep.iter().flatten().any(|pointer| pointer.to_string().starts_with("/metadata/managedFields"));
        Ok(Projection { keep, managed_fields: self.managed_fields.unwrap_or(named_in_keep) })
    }
}
