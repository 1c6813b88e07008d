//! The read side of a plugin's subscriptions: views of the shared informer caches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use kubehook_cluster::{Kind, LabelSelector, Object, ObjectKey, Pointer, Resource};
use kubehook_informer::{CacheRange, IndexHandle, Informer, KeyFilter};
use parking_lot::RwLock;

use crate::namespaces::NamespaceSelection;
use crate::problem::Problem;
use crate::subscription::SubscriptionSpec;

/// The name of the index that has each object under `key=value` for each of its labels.
const LABEL_INDEX: &str = "labels";

/// The keys that a plugin has admitted to a filtered subscription.
pub type AdmittedKeys = Arc<RwLock<BTreeSet<ObjectKey>>>;

/// The part of the shared caches that one subscription can read.
///
/// A view keeps its indexes alive. Create a replacement before dropping the old view, and no index is rebuilt.
pub struct CacheView {
    /// The subscription that the view serves.
    pub spec: SubscriptionSpec,
    /// The resource that serves the subscription's kind.
    pub resource: Arc<Resource>,
    /// The informers whose caches the view reads, sorted by namespace.
    pub informers: Vec<Informer>,
    /// Selects the cached objects that the view holds. Events pass the same filter.
    pub filter: KeyFilter,
    /// Whether the plugin opened the subscription at run time.
    pub is_dynamic: bool,
    /// The admitted keys, if the subscription is filtered.
    pub admitted: Option<AdmittedKeys>,
    /// The namespaces that `filter` lets through, if the subscription has a `namespaceSelector`.
    pub namespaces: Option<Arc<NamespaceSelection>>,
    /// Keeps the indexes of `spec` alive on every informer.
    _declared_indexes: Vec<IndexHandle>,
    /// The label index of each of `informers`, from the first list by selector on.
    label_indexes: Vec<OnceLock<IndexHandle>>,
    /// Keeps alive the label indexes that the replaced view used, since this view will probably use them too.
    inherited_label_indexes: OnceLock<Vec<IndexHandle>>,
}

/// Selects the objects of a [`CacheView`] that a list returns.
#[derive(Default)]
pub(crate) struct ListFilter<'a> {
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a LabelSelector>,
    /// The name of one of the subscription's indexes, and a value to look up in it.
    pub index: Option<(&'a str, &'a str)>,
}

impl CacheView {
    /// Creates a view, and builds the subscription's indexes. Subscriptions that index the same fields share one.
    pub fn new(
        spec: SubscriptionSpec,
        resource: Arc<Resource>,
        informers: Vec<Informer>,
        filter: KeyFilter,
        is_dynamic: bool,
        admitted: Option<AdmittedKeys>,
    ) -> Self {
        let mut declared_indexes = Vec::new();
        for fields in spec.indexes.values() {
            let name = shared_index_name(fields);
            for informer in &informers {
                let fields = fields.clone();
                declared_indexes.push(informer.shared_index(&name, move |object| field_values(&fields, object)));
            }
        }
        Self {
            _declared_indexes: declared_indexes,
            label_indexes: vec![OnceLock::new(); informers.len()],
            inherited_label_indexes: OnceLock::new(),
            spec,
            resource,
            informers,
            filter,
            is_dynamic,
            admitted,
            namespaces: None,
        }
    }

    /// Every informer that the view depends on: that of the Namespaces first, if it has a `namespaceSelector`.
    pub fn all_informers(&self) -> impl Iterator<Item = &Informer> {
        self.namespaces.iter().map(|namespaces| namespaces.informer()).chain(&self.informers)
    }

    /// Whether every informer that the view depends on has synced. Until then, a lookup fails.
    pub fn has_synced(&self) -> bool {
        self.all_informers().all(Informer::has_synced)
    }

    /// The cached objects in one namespace, whether or not the view holds them.
    pub fn cached_in(&self, namespace: &str) -> Vec<Object> {
        let range = CacheRange { namespace: Some(namespace), ..CacheRange::default() };
        self.informers.iter().flat_map(|informer| informer.page(range, usize::MAX, |_| true)).flatten().collect()
    }

    /// The informer that would cache `key`, or `None` if the view would not hold that object.
    pub fn informer_for(&self, key: &ObjectKey) -> Option<&Informer> {
        self.informers.iter().find(|informer| informer.query().spans(key)).filter(|_| (self.filter)(key))
    }

    /// Returns up to `limit` objects that pass `filter` and sort after `after`.
    pub(crate) fn page(
        &self,
        filter: &ListFilter<'_>,
        after: Option<&ObjectKey>,
        limit: usize,
    ) -> Result<Vec<Object>, Problem> {
        let declared =
            filter.index.map(|(name, value)| self.resolve_index(name).map(|name| (name, value))).transpose()?;
        let keep =
            |object: &&Object| (self.filter)(object.key()) && filter.labels.is_none_or(|labels| labels.matches(object));
        let mut objects = Vec::new();
        for (informer, label_index) in self.informers.iter().zip(&self.label_indexes) {
            let label;
            let index = match &declared {
                Some((name, value)) => Some((name.as_str(), *value)),
                None => {
                    label = filter.labels.and_then(|selector| rarest_label(informer, label_index, selector));
                    label.as_deref().map(|label| (LABEL_INDEX, label))
                }
            };
            let part = CacheRange { index, namespace: filter.namespace, after };
            objects.extend(informer.page(part, limit - objects.len(), keep).map_err(Problem::invalid)?);
        }
        Ok(objects)
    }

    /// Returns each pair of an index's name and a value under which the subscription indexes `object`.
    pub(crate) fn index_values(&self, object: &Object) -> Vec<(&str, String)> {
        let indexes = self.spec.indexes.iter();
        indexes
            .flat_map(|(name, fields)| field_values(fields, object).into_iter().map(|value| (name.as_str(), value)))
            .collect()
    }

    /// Translates the subscription's name for an index into the informers' name for it.
    fn resolve_index(&self, name: &str) -> Result<String, Problem> {
        let unknown = || {
            let subscription = &self.spec.name;
            let declared: Vec<_> = self.spec.indexes.keys().collect();
            Problem::invalid(format!("subscription `{subscription}` has no index `{name}`; it declares {declared:?}"))
        };
        self.spec.indexes.get(name).map(|fields| shared_index_name(fields)).ok_or_else(unknown)
    }

    /// Takes over the label indexes that `replaced` used. Those that it only inherited go with it.
    fn inherit_label_indexes(&self, replaced: &Self) {
        self.inherited_label_indexes.get_or_init(|| {
            let indexes = replaced.informers.iter().zip(&replaced.label_indexes);
            let still_read = indexes.filter(|(informer, _)| self.informers.contains(informer));
            still_read.filter_map(|(_, index)| index.get().cloned()).collect()
        });
    }
}

fn field_values(fields: &[Pointer], object: &Object) -> Vec<String> {
    fields.iter().flat_map(|pointer| pointer.texts(object.json())).map(Into::into).collect()
}

/// Of the labels that `selector` requires, returns the one that the fewest objects have, as `key=value`.
///
/// The first such call builds the label index. Without it, each Service's lookup of its Pods would read all Pods.
fn rarest_label(informer: &Informer, label_index: &OnceLock<IndexHandle>, selector: &LabelSelector) -> Option<String> {
    selector.equalities().next()?;
    let labels_of = |object: &Object| object.labels().map(|(key, value)| format!("{key}={value}")).collect();
    label_index.get_or_init(|| informer.shared_index(LABEL_INDEX, labels_of));
    let labels = selector.equalities().map(|(key, value)| format!("{key}={value}"));
    labels.min_by_key(|label| informer.index_size(LABEL_INDEX, label))
}

/// Names an index after its fields, so that equal indexes are shared.
fn shared_index_name(fields: &[Pointer]) -> String {
    format!("{fields:?}")
}

/// Every [`CacheView`] of one plugin, by the name that its events carry.
#[derive(Default)]
pub struct CacheViews {
    views: RwLock<BTreeMap<Arc<str>, Arc<CacheView>>>,
    /// The names of the optional subscriptions that have not started yet.
    absent: RwLock<BTreeSet<String>>,
}

impl CacheViews {
    /// Replaces every view, and the names of the optional subscriptions that have not started.
    pub fn publish(&self, views: BTreeMap<Arc<str>, Arc<CacheView>>, absent: BTreeSet<String>) {
        for (name, view) in &views {
            if let Some(replaced) = self.get(name) {
                view.inherit_label_indexes(&replaced);
            }
        }
        let replaced = std::mem::replace(&mut *self.views.write(), views);
        *self.absent.write() = absent;
        // Freeing a large index takes a while, so it happens outside the locks.
        drop(replaced);
    }

    /// Every view, by the name of its subscription.
    pub fn all(&self) -> BTreeMap<Arc<str>, Arc<CacheView>> {
        self.views.read().clone()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<CacheView>> {
        self.views.read().get(name).cloned()
    }

    pub(crate) fn count(&self) -> usize {
        self.views.read().len()
    }

    /// Returns the view of this name, if all its informers have synced.
    pub(crate) fn synced(&self, name: &str) -> Result<Arc<CacheView>, Problem> {
        match self.get(name) {
            Some(view) if !view.spec.is_cached => {
                Err(Problem::invalid(format!("subscription `{name}` is for admission alone, and has no cache")))
            }
            Some(view) if view.has_synced() => Ok(view),
            None if !self.absent.read().contains(name) => {
                let known: Vec<_> = self.views.read().keys().cloned().collect();
                Err(Problem::invalid(format!("there is no subscription `{name}`, only {known:?}")))
            }
            _ => Err(Problem::unavailable(format!("subscription `{name}` has not synced"))),
        }
    }

    /// Returns the informers through which the plugin can see this object.
    pub(crate) fn informers_for(&self, kind: &Kind, key: &ObjectKey) -> Vec<Informer> {
        let views = self.views.read();
        let of_kind = views.values().filter(|view| view.spec.kind.same_objects(kind));
        of_kind.filter_map(|view| view.informer_for(key).cloned()).collect()
    }
}

#[cfg(test)]
mod tests;
