//! From a subscription to the informers that serve it, and the filter on their events.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Rule, Verb, WATCH_VERBS};
use kubehook_capabilities::{
    AdmittedKeys, CacheView, IfUnknown, NamespaceSelection, Pattern, SubscriptionSpec, namespace_informer,
};
use kubehook_cluster::{ObjectKey, Pointer, Projection, Query, Resource};
use kubehook_informer::{Cause, Causes, EventFilter, EventKind, Informer, Informers, KeyFilter};

use super::error::LoadError;
use crate::checkpoint::{NameRule, Scope};

/// Who asked for a subscription.
pub enum RouteOrigin {
    /// The manifest or the settings.
    Declared,
    /// The plugin, at run time. A filtered subscription holds only the admitted objects.
    Dynamic { admitted: Option<AdmittedKeys> },
}

/// One subscription's connection to the shared caches.
pub struct Route {
    /// The subscription's name in events.
    pub name: Arc<str>,
    pub resource: Arc<Resource>,
    pub view: Arc<CacheView>,
    /// The subscription's projection, shared with the decoder of each review.
    pub projection: Arc<Projection>,
    authorizer: Authorizer,
    /// Whether the plugin sees only the objects that it is granted.
    needs_grant: bool,
}

impl Route {
    /// Starts the informers that are not running yet.
    pub fn open(
        spec: &SubscriptionSpec,
        resource: &Arc<Resource>,
        origin: RouteOrigin,
        authorizer: &Authorizer,
        informers: &Informers,
    ) -> Result<Arc<Self>, LoadError> {
        spec.check_scope(resource).map_err(LoadError)?;
        let is_dynamic = matches!(origin, RouteOrigin::Dynamic { .. });
        let admitted = match origin {
            RouteOrigin::Declared => None,
            RouteOrigin::Dynamic { admitted } => admitted,
        };
        let needs_grant = is_dynamic || spec.kind.is_secret();
        let caches = start_informers(spec, resource, authorizer, needs_grant, informers);
        let namespaces = select_namespaces(spec, &caches, authorizer, informers)?;
        let selected = namespaces.as_ref().map(|namespaces| namespaces.key_filter());
        let filter = visible_keys(spec.clone(), authorizer.clone(), needs_grant, admitted.clone(), selected);
        let mut view = CacheView::new(spec.clone(), Arc::clone(resource), caches, filter, is_dynamic, admitted);
        view.namespaces = namespaces;

        let name = if spec.is_named { &spec.name } else { &resource.plural };
        Ok(Arc::new(Self {
            name: name.as_str().into(),
            resource: Arc::clone(resource),
            projection: Arc::new(view.spec.projection.clone()),
            view: Arc::new(view),
            authorizer: authorizer.clone(),
            needs_grant,
        }))
    }

    pub fn spec(&self) -> &SubscriptionSpec {
        &self.view.spec
    }

    /// Whether this host's shard handles the object.
    pub fn is_in_shard(&self, key: &ObjectKey) -> bool {
        self.authorizer.shard.is_none_or(|shard| shard.handles(key))
    }

    /// Whether the subscription is more than a cache for lookups.
    pub fn has_events(&self) -> bool {
        !self.spec().events.is_empty() || self.spec().finalizer
    }

    /// Whether a policy gets this event as an add. With only an add handler, it would report nothing for any other.
    pub fn is_evaluated_as_add(&self, kind: EventKind) -> bool {
        let own = &self.spec().own_events;
        let has_only_add = own.contains(&EventKind::Add) && !own.contains(&EventKind::Update);
        has_only_add && kind != EventKind::Delete && !own.contains(&kind)
    }

    /// Whether the plugin starts only when the subscription has synced.
    pub fn is_required(&self) -> bool {
        !self.view.is_dynamic && !self.spec().optional
    }

    /// Which objects the subscription covers now, as a checkpoint stores that.
    pub fn scope(&self) -> Scope {
        let spec = self.spec();
        let in_namespaces = |namespaces: &[Pattern], excluded: &[Pattern]| {
            let namespaces = Some(namespaces.to_vec()).filter(|namespaces| !namespaces.is_empty());
            vec![NameRule { namespaces, exclude_namespaces: excluded.to_vec(), names: None }]
        };
        let mut conditions = vec![in_namespaces(&spec.namespaces, &spec.exclude_namespaces)];
        let confined = self.authorizer.namespace.clone().filter(|_| self.resource.namespaced);
        conditions.extend(confined.and_then(|name| Pattern::try_from(name).ok()).map(|own| in_namespaces(&[own], &[])));

        let watch_verbs = WATCH_VERBS.into_iter().filter(|_| self.needs_grant);
        let newest = Arc::clone(&self.authorizer.newest.borrow());
        for verb in watch_verbs.chain(spec.finalizer.then_some(Verb::Patch)) {
            for permissions in [&self.authorizer.own, &newest] {
                conditions.push(permissions.grants.rules(verb, &spec.kind, None).map(name_rule).collect());
            }
        }
        // The keys that a plugin admits are not saved, so no object is known to have been covered.
        conditions.extend(self.view.admitted.as_ref().map(|_| Vec::new()));
        conditions.dedup();
        Scope {
            api_version: self.resource.kind.api_version().to_owned(),
            plural: self.resource.plural.clone(),
            namespaced: self.resource.namespaced,
            keep: spec.projection.keep.as_ref().map(|keep| keep.iter().map(Pointer::to_string).collect()),
            labels: spec.labels.to_string(),
            fields: spec.fields.to_string(),
            conditions,
            namespace_labels: spec.namespace_labels.to_string(),
        }
    }

    /// The queue's filter: what the plugin wants, and what the host observes to keep finalizers and findings current.
    pub fn event_filter(&self, is_policy: bool) -> EventFilter {
        let spec = self.spec();
        let mut filter = EventFilter {
            name: Some(Arc::clone(&self.name)),
            events: spec.events.clone(),
            changes: spec.changes.clone(),
            resync: spec.resync,
            keys: Some(self.delivered_keys()),
            observed: observed_fields(spec.finalizer, is_policy),
            reconcile: spec.reconcile,
            ..EventFilter::default()
        };
        if is_policy && spec.events.contains(&EventKind::Add) {
            // Findings must follow their object.
            filter.events.insert(EventKind::Update);
        }
        if spec.reconcile || is_policy && !spec.events.is_empty() {
            // New code or configuration outdates every finding, and all that was reconciled.
            filter.resync_causes = filter.resync_causes | Causes::of(&[Cause::Reload, Cause::Configuration]);
        }
        filter
    }

    fn delivered_keys(&self) -> KeyFilter {
        if !self.has_events() {
            // The subscription is only a cache. Objects that it delivered earlier leave it, and so do their findings.
            return Arc::new(|_| false);
        }
        let mut is_visible = Arc::clone(&self.view.filter);
        if let Some(is_picked) = self.authorizer.delivered.clone() {
            let kind = self.resource.kind.clone();
            is_visible = Arc::new(move |key| is_picked(&kind, key) && is_visible(key));
        }
        // Every shard caches the objects that are in no namespace, and only one gets their events.
        match self.authorizer.shard.filter(|_| !self.resource.namespaced) {
            Some(shard) => Arc::new(move |key| shard.handles(key) && is_visible(key)),
            None => is_visible,
        }
    }
}

/// The namespaces to watch one by one, which needs no cluster-wide rights. `None` if they cannot be named.
pub fn watched_namespaces<'a>(
    spec: &'a SubscriptionSpec,
    authorizer: &'a Authorizer,
    needs_grant: bool,
) -> Option<BTreeSet<&'a str>> {
    let subscribed =
        (!spec.namespaces.is_empty()).then(|| spec.namespaces.iter().map(Pattern::literal).collect()).flatten();
    let granted = needs_grant.then(|| authorizer.own.grants.named_namespaces(Verb::Watch, &spec.kind)).flatten();
    let confined = authorizer.namespace.as_deref().map(|namespace| [namespace].into());
    let mut named = [subscribed, granted, confined].into_iter().flatten().reduce(|a: BTreeSet<&str>, b| &a & &b)?;
    named.retain(|namespace| spec.covers(namespace));
    Some(named)
}

fn start_informers(
    spec: &SubscriptionSpec,
    resource: &Arc<Resource>,
    authorizer: &Authorizer,
    needs_grant: bool,
    informers: &Informers,
) -> Vec<Informer> {
    if !spec.is_cached {
        return Vec::new();
    }
    // An API server cannot filter by shard. Unless the namespaces are named, a shard receives the whole stream and
    // drops the other shards' objects. A plugin that is split and one that is whole then share no informer.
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
    match watched_namespaces(spec, authorizer, needs_grant).filter(|_| resource.namespaced) {
        Some(mut namespaces) => {
            namespaces.retain(|namespace| shard.is_none_or(|shard| shard.owns(namespace)));
            namespaces.into_iter().map(Some).map(informer).collect()
        }
        None => vec![informer(None)],
    }
}

fn select_namespaces(
    spec: &SubscriptionSpec,
    caches: &[Informer],
    authorizer: &Authorizer,
    informers: &Informers,
) -> Result<Option<Arc<NamespaceSelection>>, LoadError> {
    if spec.namespace_labels.is_empty() {
        return Ok(None);
    }
    let informer = namespace_informer(informers, authorizer.namespace.as_deref());
    let informer = informer.map_err(|error| LoadError(error.to_string()))?;
    let selector = spec.namespace_labels.clone();
    Ok(Some(Arc::new(NamespaceSelection::new(selector, IfUnknown::Select, informer, caches.to_vec(), informers))))
}

/// Which cached objects the plugin may see, in events and in lookups.
fn visible_keys(
    spec: SubscriptionSpec,
    authorizer: Authorizer,
    needs_grant: bool,
    admitted: Option<AdmittedKeys>,
    in_selected_namespace: Option<KeyFilter>,
) -> KeyFilter {
    Arc::new(move |key: &ObjectKey| {
        key.namespace().is_none_or(|namespace| spec.covers(namespace))
            && in_selected_namespace.as_ref().is_none_or(|is_selected| is_selected(key))
            && (!needs_grant || authorizer.may_watch(&spec.kind, key))
            && (!spec.finalizer || authorizer.allows(Verb::Patch, &spec.kind, None, key))
            && admitted.as_ref().is_none_or(|admitted| admitted.read().contains(key))
    })
}

fn name_rule(rule: &Rule) -> NameRule {
    NameRule {
        namespaces: rule.namespaces.clone(),
        exclude_namespaces: rule.exclude_namespaces.clone(),
        names: rule.names.clone(),
    }
}

fn observed_fields(has_finalizer: bool, is_policy: bool) -> Option<Vec<Pointer>> {
    let mut fields = Vec::new();
    if has_finalizer {
        fields.extend(["deletionTimestamp", "finalizers"]);
    }
    if is_policy {
        // A waiver may select by labels.
        fields.push("labels");
    }
    (!fields.is_empty()).then(|| fields.into_iter().map(|field| Pointer::from_steps(["metadata", field])).collect())
}
