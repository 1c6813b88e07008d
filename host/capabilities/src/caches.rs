//! A plugin's subscriptions, as something to read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_cluster::{Kind, LabelSelector, Object, ObjectKey, Pointer};
use kubehook_informer::{Informer, KeyFilter, Part};
use parking_lot::RwLock;

use crate::SubscriptionSpec;
use crate::problem::Problem;

const BY_LABEL: &str = "labels";

/// The objects that a filtered subscription holds.
pub type AdmittedKeys = Arc<RwLock<BTreeSet<ObjectKey>>>;

/// One subscription's window on the shared caches.
pub struct CacheView {
    /// What was asked for.
    pub spec: SubscriptionSpec,
    /// The informers behind it, sorted by namespace.
    pub informers: Vec<Informer>,
    /// Which of their objects it holds. Events pass the same filter.
    pub filter: KeyFilter,
    /// Whether the plugin opened it at run time.
    pub is_dynamic: bool,
    /// Its objects, if it is filtered.
    pub admitted: Option<AdmittedKeys>,
}

/// Which objects of a [`CacheView`] to read.
#[derive(Default)]
pub(crate) struct Choice<'a> {
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a LabelSelector>,
    /// The name of an index, and a value.
    pub index: Option<(&'a str, &'a str)>,
}

impl CacheView {
    /// Gives the informers the subscription's indexes. Subscriptions that index the same fields share one.
    pub fn build_indexes(&self) {
        for pointers in self.spec.indexes.values() {
            for informer in &self.informers {
                let fields = pointers.clone();
                informer.add_index(&shared_name(pointers), move |object| values(&fields, object)).ok();
            }
        }
    }

    /// The informer that would hold `key`, if the subscription would.
    pub fn informer_for(&self, key: &ObjectKey) -> Option<&Informer> {
        self.informers.iter().find(|informer| informer.query().spans(key)).filter(|_| (self.filter)(key))
    }

    pub(crate) fn page(
        &self,
        choice: &Choice<'_>,
        after: Option<&ObjectKey>,
        limit: usize,
    ) -> Result<Vec<Object>, Problem> {
        let index = choice.index.map(|(name, value)| Ok::<_, Problem>((self.index(name)?, value))).transpose()?;
        let keep =
            |object: &&Object| (self.filter)(object.key()) && choice.labels.is_none_or(|labels| labels.matches(object));
        let mut objects = Vec::new();
        for informer in &self.informers {
            let index = index.as_ref().map(|(name, value)| (name.as_str(), (*value).to_owned()));
            let index = index.or_else(|| Some((BY_LABEL, rarest_label(informer, choice.labels?)?)));
            let part = Part {
                index: index.as_ref().map(|(name, value)| (*name, value.as_str())),
                namespace: choice.namespace,
                after,
            };
            objects.extend(informer.page(part, limit - objects.len(), keep).map_err(Problem::invalid)?);
        }
        Ok(objects)
    }

    /// Each of the subscription's indexes, with each value that it has `object` under.
    pub(crate) fn index_values(&self, object: &Object) -> Vec<(&str, String)> {
        let indexes = self.spec.indexes.iter();
        indexes
            .flat_map(|(name, fields)| values(fields, object).into_iter().map(|value| (name.as_str(), value)))
            .collect()
    }

    fn index(&self, name: &str) -> Result<String, Problem> {
        let unknown = || {
            let (own, declared) = (&self.spec.name, self.spec.indexes.keys().collect::<Vec<_>>());
            Problem::invalid(format!("subscription `{own}` has no index `{name}`; it declares {declared:?}"))
        };
        self.spec.indexes.get(name).map(|pointers| shared_name(pointers)).ok_or_else(unknown)
    }
}

fn values(fields: &[Pointer], object: &Object) -> Vec<String> {
    fields.iter().flat_map(|pointer| pointer.texts(object.json())).map(Into::into).collect()
}

/// Of the labels that a selector asks for, the one that the fewest objects have, as its value in the index of labels.
///
/// A cache gets that index when it is first asked. Without it, each Service's look for a Pod would read them all.
fn rarest_label(informer: &Informer, selector: &LabelSelector) -> Option<String> {
    selector.equalities().next()?;
    informer.add_index(BY_LABEL, |object| object.labels().map(|(key, value)| format!("{key}={value}")).collect()).ok();
    let labels = selector.equalities().map(|(key, value)| format!("{key}={value}"));
    labels.min_by_key(|label| informer.index_size(BY_LABEL, label))
}

fn shared_name(pointers: &[Pointer]) -> String {
    format!("{pointers:?}")
}

/// Every [`CacheView`] of one plugin, by the name that its events carry.
#[derive(Default)]
pub struct CacheViews {
    views: RwLock<BTreeMap<Arc<str>, Arc<CacheView>>>,
    /// The optional subscriptions that have not joined.
    absent: RwLock<BTreeSet<String>>,
}

impl CacheViews {
    /// Replaces them all.
    pub fn publish(&self, views: BTreeMap<Arc<str>, Arc<CacheView>>, absent: BTreeSet<String>) {
        (*self.views.write(), *self.absent.write()) = (views, absent);
    }

    /// Whether any subscription has a finalizer.
    pub fn has_finalizers(&self) -> bool {
        self.views.read().values().any(|view| view.spec.finalizer)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<CacheView>> {
        self.views.read().get(name).cloned()
    }

    pub(crate) fn count(&self) -> usize {
        self.views.read().len()
    }

    /// A view whose cache is complete.
    pub(crate) fn synced(&self, name: &str) -> Result<Arc<CacheView>, Problem> {
        match self.get(name) {
            Some(view) if view.informers.iter().all(Informer::has_synced) => Ok(view),
            None if !self.absent.read().contains(name) => {
                let known: Vec<_> = self.views.read().keys().cloned().collect();
                Err(Problem::invalid(format!("there is no subscription `{name}`, only {known:?}")))
            }
            _ => Err(Problem::unavailable(format!("subscription `{name}` has not synced"))),
        }
    }

    /// The informers through which the plugin can see this object.
    pub(crate) fn holding(&self, kind: &Kind, key: &ObjectKey) -> Vec<Informer> {
        let views = self.views.read();
        let of_kind = views.values().filter(|view| view.spec.kind.same_objects(kind));
        of_kind.filter_map(|view| view.informer_for(key).cloned()).collect()
    }
}
