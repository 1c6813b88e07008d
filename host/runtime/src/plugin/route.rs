//! From a subscription to the informers that serve it, and the part of their events that it gets.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubehook_capabilities::Pattern;
use kubehook_capabilities::grants::Grants;
use kubehook_cluster::{ObjectKey, Query, Resource};
use kubehook_informer::{Informer, Interest};

use crate::runtime::Shared;
use crate::{LoadError, SubscriptionSpec};

/// The informers behind one subscription.
pub struct Route {
    /// The subscription's name in events.
    pub name: Arc<str>,
    pub informers: Vec<Informer>,
}

impl Route {
    /// Starts the informers that are not running yet.
    pub fn open(
        spec: &SubscriptionSpec,
        resource: &Arc<Resource>,
        grants: &Grants,
        shared: &Shared,
    ) -> Result<Self, LoadError> {
        check_scope(spec, resource)?;
        let informer = |namespace: Option<&str>| {
            shared.informers.informer(Query {
                resource: Arc::clone(resource),
                namespace: namespace.map(str::to_owned),
                labels: spec.labels.clone(),
                fields: spec.fields.clone(),
                projection: spec.projection.clone(),
            })
        };
        let informers =
            match namespaces(spec, grants, shared.options.namespace.as_deref()).filter(|_| resource.namespaced) {
                Some(namespaces) => namespaces.into_iter().map(Some).map(informer).collect(),
                None => vec![informer(None)],
            };
        Ok(Self { name: if spec.is_named { &spec.name } else { &resource.plural }.as_str().into(), informers })
    }
}

pub fn check_scope(spec: &SubscriptionSpec, resource: &Resource) -> Result<(), LoadError> {
    if resource.namespaced || spec.namespaces.is_empty() {
        return Ok(());
    }
    let (name, kind) = (&spec.name, spec.kind.name());
    Err(LoadError(format!("subscription `{name}` has `namespaces`, but a {kind} is in no namespace")))
}

/// The namespaces to watch one by one, which needs no cluster-wide rights. `None` if they cannot be named.
fn namespaces<'a>(
    spec: &'a SubscriptionSpec,
    grants: &'a Grants,
    confined_to: Option<&'a str>,
) -> Option<BTreeSet<&'a str>> {
    let subscribed =
        (!spec.namespaces.is_empty()).then(|| spec.namespaces.iter().map(Pattern::literal).collect()).flatten();
    let bounds = [subscribed, grants.watchable_namespaces(&spec.kind), confined_to.map(|namespace| [namespace].into())];
    let mut named = bounds.into_iter().flatten().reduce(|a: BTreeSet<&str>, b| &a & &b)?;
    named.retain(|namespace| covers(spec, namespace));
    Some(named)
}

fn covers(spec: &SubscriptionSpec, namespace: &str) -> bool {
    (spec.namespaces.is_empty() || Pattern::any(&spec.namespaces, namespace))
        && !Pattern::any(&spec.exclude_namespaces, namespace)
}

/// What a subscription delivers. An object must pass each of `grants`.
pub fn interest(spec: &SubscriptionSpec, grants: [Arc<Grants>; 2]) -> Interest {
    let owned = spec.clone();
    let filter = move |key: &ObjectKey| {
        key.namespace().is_none_or(|namespace| covers(&owned, namespace))
            && grants.iter().all(|grants| grants.may_watch(&owned.kind, key))
    };
    Interest {
        events: spec.events.clone(),
        changes: spec.changes.clone(),
        resync: spec.resync,
        filter: Some(Arc::new(filter)),
    }
}
