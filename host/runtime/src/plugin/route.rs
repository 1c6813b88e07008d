//! From a subscription to the informers that serve it, and the part of their events that it gets.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Verb};
use kubehook_capabilities::{AdmittedKeys, CacheView, Pattern};
use kubehook_cluster::{ObjectKey, Pointer, Query, Resource, Shard};
use kubehook_informer::{Cause, Causes, EventFilter, Informers, KeyFilter};
use parking_lot::Mutex;

use crate::{LoadError, SubscriptionSpec};

/// Who asked for a subscription.
#[derive(Clone)]
pub enum Opener {
    /// The manifest or the settings.
    Declaration,
    /// The plugin, at run time, perhaps for some objects only.
    Plugin(Option<AdmittedKeys>),
}

/// How far the plugin has got with an object that is being deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    Added,
    Finalized { in_dry_run: bool },
}

/// One subscription's way to the shared caches.
#[derive(Clone)]
pub struct Route {
    /// The subscription's name in events.
    pub name: Arc<str>,
    pub resource: Arc<Resource>,
    pub view: Arc<CacheView>,
    /// The shard whose objects it handles, if the plugin is spread by namespace.
    shard: Option<Shard>,
    /// With a finalizer: by UID, the objects that are on their way out, until their delete.
    pub leaving: Arc<Mutex<HashMap<String, Leaving>>>,
}

impl Route {
    /// Starts the informers that are not running yet.
    pub fn open(
        spec: &SubscriptionSpec,
        resource: &Arc<Resource>,
        opener: Opener,
        authorizer: &Authorizer,
        informers: &Informers,
    ) -> Result<Self, LoadError> {
        spec.check_scope(resource).map_err(LoadError)?;
        let (is_dynamic, admitted) = match opener {
            Opener::Declaration => (false, None),
            Opener::Plugin(admitted) => (true, admitted),
        };
        let needs_grant = is_dynamic || spec.kind.is_secret();
        let shard = authorizer.shard;
        let informer = |namespace: Option<&str>| {
            informers.informer(Query {
                resource: Arc::clone(resource),
                namespace: namespace.map(str::to_owned),
                labels: spec.labels.clone(),
                fields: spec.fields.clone(),
                projection: spec.projection.clone(),
                shard: shard.filter(|_| resource.namespaced && namespace.is_none()),
            })
        };
        let informers = match namespaces(spec, authorizer, needs_grant).filter(|_| resource.namespaced) {
            Some(mut namespaces) => {
                namespaces.retain(|namespace| shard.is_none_or(|shard| shard.owns(namespace)));
                namespaces.into_iter().map(Some).map(informer).collect()
            }
            None => vec![informer(None)],
        };
        let (own, authorizer, only) = (spec.clone(), authorizer.clone(), admitted.clone());
        let filter = move |key: &ObjectKey| {
            key.namespace().is_none_or(|namespace| own.covers(namespace))
                && (!needs_grant || authorizer.may_watch(&own.kind, key))
                && (!own.finalizer || authorizer.allows(Verb::Patch, &own.kind, None, key))
                && only.as_ref().is_none_or(|only| only.read().contains(key))
        };
        let view = CacheView { spec: spec.clone(), informers, filter: Arc::new(filter), is_dynamic, admitted };
        view.build_indexes();
        let name = if spec.is_named { &spec.name } else { &resource.plural };
        Ok(Self {
            name: name.as_str().into(),
            resource: Arc::clone(resource),
            view: Arc::new(view),
            shard,
            leaving: Arc::default(),
        })
    }

    /// Whether it is this host that handles an object, as far as shards go.
    pub fn is_in_shard(&self, key: &ObjectKey) -> bool {
        self.shard.is_none_or(|shard| shard.handles(key))
    }

    /// The queue's filter. Finalizers and findings need events that the plugin may not have asked for.
    pub fn interest(&self, is_policy: bool) -> EventFilter {
        let spec = &self.view.spec;
        let mut filter = EventFilter {
            events: spec.events.clone(),
            changes: spec.changes.clone(),
            resync: spec.resync,
            keys: Some(self.event_filter()),
            ..EventFilter::default()
        };
        let mut observed = Vec::new();
        if spec.finalizer {
            observed.extend(["deletionTimestamp", "finalizers"]);
        }
        if is_policy {
            // A waiver may select by labels.
            observed.push("labels");
        }
        if is_policy && !spec.events.is_empty() {
            filter.resync_causes = filter.resync_causes | Causes::of(&[Cause::Reload, Cause::Configuration]);
        }
        if spec.events.is_empty() && !spec.finalizer {
            // The deletes of what this withdraws still clear a policy's findings.
            filter.keys = Some(Arc::new(|_| false));
        }
        if !observed.is_empty() {
            filter.observed = Some(observed.iter().map(|field| Pointer::from_steps(["metadata", field])).collect());
        }
        filter
    }

    /// Every shard caches the objects that are in no namespace, and only one gets their events.
    fn event_filter(&self) -> KeyFilter {
        let in_view = Arc::clone(&self.view.filter);
        match self.shard.filter(|_| !self.resource.namespaced) {
            Some(shard) => Arc::new(move |key| shard.handles(key) && in_view(key)),
            None => in_view,
        }
    }
}

/// The namespaces to watch one by one, which needs no cluster-wide rights. `None` if they cannot be named.
pub fn namespaces<'a>(
    spec: &'a SubscriptionSpec,
    authorizer: &'a Authorizer,
    needs_grant: bool,
) -> Option<BTreeSet<&'a str>> {
    let subscribed =
        (!spec.namespaces.is_empty()).then(|| spec.namespaces.iter().map(Pattern::literal).collect()).flatten();
    let granted = needs_grant.then(|| authorizer.own.grants.named_namespaces(Verb::Watch, &spec.kind)).flatten();
    let bounds = [subscribed, granted, authorizer.namespace.as_deref().map(|namespace| [namespace].into())];
    let mut named = bounds.into_iter().flatten().reduce(|a: BTreeSet<&str>, b| &a & &b)?;
    named.retain(|namespace| spec.covers(namespace));
    Some(named)
}
