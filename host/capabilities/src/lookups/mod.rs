//! The cache lookups that each verdict rests on.
//!
//! They are kept as queries, not as the objects that they found, so a miss counts too, and a list costs one
//! entry however long it was. Each query is filed under one thing that any match must have: a name, a label or
//! an index value. A change then meets only the queries under what its old and its new object have.
//!
//! A lookup is filed before it reads, not when its call ends, so that no change can slip in between.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use kubehook_cluster::{LabelSelector, Object, ObjectKey};
use kubehook_informer::SubscriptionId;
use parking_lot::Mutex;

use crate::CacheView;
use crate::caches::ListFilter;

/// Past this many lookups, a verdict is taken to rest on the whole of each further subscription that it reads.
const MAX_QUERIES: usize = 1000;

/// The object that a verdict is about.
pub type Dependent = (SubscriptionId, ObjectKey);

/// The hash of a subscription, a namespace and a [`Mark`]. A collision only costs a comparison.
type Bucket = u64;

#[derive(Hash)]
enum Mark<'a> {
    None,
    Name(&'a str),
    Label(&'a str, &'a str),
    Index(&'a str, &'a str),
}

#[derive(Default, PartialEq)]
struct Query {
    subscription: String,
    namespace: Option<String>,
    name: Option<String>,
    labels: LabelSelector,
    index: Option<(String, String)>,
}

/// One plugin's lookups.
#[derive(Default)]
pub struct Lookups(Mutex<Filed>);

#[derive(Default)]
struct Filed {
    /// Whom the running call is about.
    current: Option<Dependent>,
    queries: BTreeMap<Dependent, Vec<(Bucket, Query)>>,
    buckets: BTreeMap<Bucket, BTreeSet<Dependent>>,
}

impl Lookups {
    /// From now until [`end`](Self::end), lookups are those of `reader`, in place of its earlier ones.
    pub fn begin(&self, reader: Dependent) {
        let mut filed = self.0.lock();
        filed.forget(&reader);
        filed.current = Some(reader);
    }

    /// Further lookups are nobody's.
    pub fn end(&self) {
        self.0.lock().current = None;
    }

    /// Drops the lookups of one reader.
    pub fn forget(&self, reader: &Dependent) {
        self.0.lock().forget(reader);
    }

    /// Drops the lookups of all readers from one subscription.
    pub fn forget_all(&self, subscription: SubscriptionId) {
        let mut filed = self.0.lock();
        let readers: Vec<_> = filed.queries.keys().filter(|(id, _)| *id == subscription).cloned().collect();
        readers.iter().for_each(|reader| filed.forget(reader));
    }

    /// Who has a lookup in `subscription` that any of these versions of an object would answer.
    pub fn touched_by<'a>(
        &self,
        subscription: &str,
        view: &CacheView,
        versions: impl Iterator<Item = &'a Object>,
    ) -> BTreeSet<Dependent> {
        let (filed, mut touched) = (self.0.lock(), BTreeSet::new());
        for object in versions.filter(|_| !filed.buckets.is_empty()) {
            let (key, labels) = (object.key(), object.labels().collect::<Vec<_>>());
            let indexed = view.index_values(object);
            let marks = [Mark::None, Mark::Name(key.name())].into_iter();
            let marks = marks.chain(labels.iter().map(|(key, value)| Mark::Label(key, value)));
            for mark in marks.chain(indexed.iter().map(|(index, value)| Mark::Index(index, value))) {
                for bucket in [None, key.namespace()].map(|namespace| bucket(subscription, namespace, &mark)) {
                    let is_match = |(own, query): &(Bucket, Query)| {
                        *own == bucket && query.subscription == subscription && query.matches(object, &indexed)
                    };
                    let readers = filed.buckets.get(&bucket).into_iter().flatten();
                    touched.extend(readers.filter(|reader| filed.queries[reader].iter().any(is_match)).cloned());
                }
            }
        }
        touched
    }

    /// Who has any lookup in `subscription`.
    pub fn readers_of(&self, subscription: &str) -> BTreeSet<Dependent> {
        let reads = |queries: &[(Bucket, Query)]| queries.iter().any(|(_, query)| query.subscription == subscription);
        self.0.lock().queries.iter().filter(|(_, queries)| reads(queries)).map(|(reader, _)| reader.clone()).collect()
    }

    pub(crate) fn note_get(&self, subscription: &str, key: &ObjectKey) {
        self.0.lock().file(subscription, || Query {
            namespace: key.namespace().map(str::to_owned),
            name: Some(key.name().to_owned()),
            ..Query::default()
        });
    }

    pub(crate) fn note_list(&self, subscription: &str, filter: &ListFilter<'_>) {
        self.0.lock().file(subscription, || Query {
            namespace: filter.namespace.map(str::to_owned),
            labels: filter.labels.cloned().unwrap_or_default(),
            index: filter.index.map(|(name, value)| (name.to_owned(), value.to_owned())),
            ..Query::default()
        });
    }
}

impl Filed {
    fn file(&mut self, subscription: &str, query: impl FnOnce() -> Query) {
        let Some(reader) = &self.current else { return };
        let queries = self.queries.entry(reader.clone()).or_default();
        let query = if queries.len() < MAX_QUERIES { query() } else { Query::default() };
        let query = Query { subscription: subscription.to_owned(), ..query };
        if queries.iter().rev().any(|(_, known)| *known == query) {
            return;
        }
        let bucket_for = |mark: Mark<'_>| bucket(subscription, query.namespace.as_deref(), &mark);
        let labels = query.labels.equalities().map(|(key, value)| Mark::Label(key, value));
        let indexed = query.index.iter().map(|(index, value)| Mark::Index(index, value));
        let crowd = |bucket: &Bucket| self.buckets.get(bucket).map_or(0, BTreeSet::len);
        let buckets = query.name.as_deref().map(Mark::Name).into_iter().chain(indexed).chain(labels).map(bucket_for);
        let bucket = buckets.min_by_key(crowd).unwrap_or_else(|| bucket_for(Mark::None));
        self.buckets.entry(bucket).or_default().insert(reader.clone());
        queries.push((bucket, query));
    }

    fn forget(&mut self, reader: &Dependent) {
        for (bucket, _) in self.queries.remove(reader).unwrap_or_default() {
            if self.buckets.get_mut(&bucket).is_some_and(|readers| readers.remove(reader) && readers.is_empty()) {
                self.buckets.remove(&bucket);
            }
        }
    }
}

impl Query {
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

fn bucket(subscription: &str, namespace: Option<&str>, mark: &Mark<'_>) -> Bucket {
    let mut hasher = DefaultHasher::new();
    (subscription, namespace, mark).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests;
