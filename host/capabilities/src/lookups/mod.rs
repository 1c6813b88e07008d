//! Tracks the cache lookups that each call of a policy or a reconciler made, so that a change resyncs its dependents.
//!
//! A lookup is stored as a query, not as the objects that it found. So a miss counts too, and a list costs one entry
//! however long it was. Each lookup is in the bucket of one thing that any match must have: a name, a label or an
//! index value. A change is compared only with the lookups in the buckets of its old and its new object.
//!
//! A lookup is recorded before it reads, not when its call ends, so that no change in between is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use kubehook_cluster::{LabelSelector, Object, ObjectKey};
use kubehook_informer::SubscriptionId;
use parking_lot::Mutex;

use crate::CacheView;
use crate::caches::ListFilter;

/// After this many lookups, an evaluation depends on the whole of each further subscription that it reads.
const MAX_LOOKUPS: usize = 1000;

/// An object that depends on the lookups that its last call made.
pub type Dependent = (SubscriptionId, ObjectKey);

/// The hash of a subscription, a namespace and a [`BucketKey`]. A collision only costs a comparison.
type Bucket = u64;

/// Something that every object that matches a lookup has.
#[derive(Hash)]
enum BucketKey<'a> {
    /// For a list that requires no name, label or index value.
    Any,
    Name(&'a str),
    Label(&'a str, &'a str),
    Index(&'a str, &'a str),
}

/// A get or a list. The default, with a subscription, matches every object in that subscription.
#[derive(Default, PartialEq)]
struct Lookup {
    subscription: String,
    namespace: Option<String>,
    name: Option<String>,
    labels: LabelSelector,
    index: Option<(String, String)>,
}

/// One plugin's lookups.
#[derive(Default)]
pub struct Lookups(Mutex<LookupTable>);

#[derive(Default)]
struct LookupTable {
    lookups: BTreeMap<Dependent, Vec<(Bucket, Lookup)>>,
    buckets: BTreeMap<Bucket, BTreeSet<Dependent>>,
}

impl Lookups {
    /// Forgets the lookups of one dependent.
    pub fn forget(&self, dependent: &Dependent) {
        self.0.lock().forget(dependent);
    }

    /// Forgets the lookups of every dependent in one subscription.
    pub fn forget_all(&self, subscription: SubscriptionId) {
        let mut table = self.0.lock();
        let dependents: Vec<_> = table.lookups.keys().filter(|(id, _)| *id == subscription).cloned().collect();
        dependents.iter().for_each(|dependent| table.forget(dependent));
    }

    /// Returns the dependents with a lookup in `subscription` that matches any of these versions of an object.
    pub fn affected_by<'a>(
        &self,
        subscription: &str,
        view: &CacheView,
        versions: impl Iterator<Item = &'a Object>,
    ) -> BTreeSet<Dependent> {
        let table = self.0.lock();
        let mut affected = BTreeSet::new();
        for object in versions.filter(|_| !table.buckets.is_empty()) {
            let key = object.key();
            let labels: Vec<_> = object.labels().collect();
            let indexed = view.index_values(object);
            let bucket_keys = [BucketKey::Any, BucketKey::Name(key.name())].into_iter();
            let bucket_keys = bucket_keys.chain(labels.iter().map(|(key, value)| BucketKey::Label(key, value)));
            for bucket_key in bucket_keys.chain(indexed.iter().map(|(index, value)| BucketKey::Index(index, value))) {
                for bucket in [None, key.namespace()].map(|namespace| bucket(subscription, namespace, &bucket_key)) {
                    let is_match = |(own, lookup): &(Bucket, Lookup)| {
                        *own == bucket && lookup.subscription == subscription && lookup.matches(object, &indexed)
                    };
                    let dependents = table.buckets.get(&bucket).into_iter().flatten();
                    affected
                        .extend(dependents.filter(|dependent| table.lookups[dependent].iter().any(is_match)).cloned());
                }
            }
        }
        affected
    }

    /// Returns the dependents with any lookup in `subscription`.
    pub fn dependents_of(&self, subscription: &str) -> BTreeSet<Dependent> {
        let reads =
            |lookups: &[(Bucket, Lookup)]| lookups.iter().any(|(_, lookup)| lookup.subscription == subscription);
        self.0
            .lock()
            .lookups
            .iter()
            .filter(|(_, lookups)| reads(lookups))
            .map(|(dependent, _)| dependent.clone())
            .collect()
    }

    pub(crate) fn record_get(&self, dependent: &Dependent, subscription: &str, key: &ObjectKey) {
        self.0.lock().record(dependent, subscription, || Lookup {
            namespace: key.namespace().map(str::to_owned),
            name: Some(key.name().to_owned()),
            ..Lookup::default()
        });
    }

    pub(crate) fn record_list(&self, dependent: &Dependent, subscription: &str, filter: &ListFilter<'_>) {
        self.0.lock().record(dependent, subscription, || Lookup {
            namespace: filter.namespace.map(str::to_owned),
            labels: filter.labels.cloned().unwrap_or_default(),
            index: filter.index.map(|(name, value)| (name.to_owned(), value.to_owned())),
            ..Lookup::default()
        });
    }
}

impl LookupTable {
    fn record(&mut self, dependent: &Dependent, subscription: &str, lookup: impl FnOnce() -> Lookup) {
        let lookups = self.lookups.entry(dependent.clone()).or_default();
        let lookup = if lookups.len() < MAX_LOOKUPS { lookup() } else { Lookup::default() };
        let lookup = Lookup { subscription: subscription.to_owned(), ..lookup };
        if lookups.iter().rev().any(|(_, known)| *known == lookup) {
            return;
        }
        let bucket_for = |bucket_key: BucketKey<'_>| bucket(subscription, lookup.namespace.as_deref(), &bucket_key);
        let labels = lookup.labels.equalities().map(|(key, value)| BucketKey::Label(key, value));
        let indexed = lookup.index.iter().map(|(index, value)| BucketKey::Index(index, value));
        let bucket_size = |bucket: &Bucket| self.buckets.get(bucket).map_or(0, BTreeSet::len);
        let buckets =
            lookup.name.as_deref().map(BucketKey::Name).into_iter().chain(indexed).chain(labels).map(bucket_for);
        let bucket = buckets.min_by_key(bucket_size).unwrap_or_else(|| bucket_for(BucketKey::Any));
        self.buckets.entry(bucket).or_default().insert(dependent.clone());
        lookups.push((bucket, lookup));
    }

    fn forget(&mut self, dependent: &Dependent) {
        for (bucket, _) in self.lookups.remove(dependent).unwrap_or_default() {
            if self
                .buckets
                .get_mut(&bucket)
                .is_some_and(|dependents| dependents.remove(dependent) && dependents.is_empty())
            {
                self.buckets.remove(&bucket);
            }
        }
    }
}

impl Lookup {
    fn matches(&self, object: &Object, indexed: &[(&str, String)]) -> bool {
        let key = object.key();
        self.namespace.as_deref().is_none_or(|namespace| key.namespace() == Some(namespace))
            && self.name.as_ref().is_none_or(|name| name == key.name())
            && self
                .index
                .as_ref()
                .is_none_or(|(name, value)| indexed.iter().any(|own| (own.0, &own.1) == (name, value)))
            && self.labels.matches(object)
    }
}

fn bucket(subscription: &str, namespace: Option<&str>, bucket_key: &BucketKey<'_>) -> Bucket {
    let mut hasher = DefaultHasher::new();
    (subscription, namespace, bucket_key).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests;
