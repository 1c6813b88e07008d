//! Which requests a subscription covers. The webhook's rules are wider where Kubernetes cannot express a pattern.
//!
//! The host's `--namespace` narrows every subscription. Among manifests, a plugin with a `namespaceSelector` mutates
//! only the objects whose Namespace is among them.

use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::grants::Verb;
use kubehook_capabilities::{NAME_LABEL, Operation, Phase};
use kubehook_cluster::Object;
use kubehook_informer::Informer;
use tokio::time::{Instant, sleep};

use super::review::Reviewing;
use crate::load::{ReviewPool, Route};

/// The subresources through which a Pod's spec changes.
pub const POD_SUBRESOURCES: [&str; 2] = ["ephemeralcontainers", "resize"];
/// `kubectl apply` creates a Namespace and its first object faster than a watch may deliver the Namespace.
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(1);
const NAMESPACE_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The operations for which the plugin gets the objects of `route` in `phase`.
pub fn operations<'a>(pool: &ReviewPool, route: &'a Route, phase: Phase) -> impl Iterator<Item = Operation> + use<'a> {
    let takes_part = match phase {
        Phase::Mutate => pool.version.authorizer.own.grants.rules(Verb::Mutate, &route.resource.kind, None).count() > 0,
        Phase::Validate => pool.version.is_policy,
    };
    let has_object = move |operation: &Operation| phase == Phase::Validate || *operation != Operation::Delete;
    route.spec().operations.iter().copied().filter(move |operation| takes_part && has_object(operation))
}

/// Whether the plugin gets the updates through [`POD_SUBRESOURCES`], which would otherwise get around it.
pub fn covers_pod_subresources(pool: &ReviewPool, route: &Route, phase: Phase) -> bool {
    let kind = &route.resource.kind;
    (kind.group(), kind.name()) == ("", "Pod")
        && operations(pool, route, phase).any(|operation| operation != Operation::Delete)
}

/// Whether `route` leaves out a namespace that the cluster or the host needs in order to start.
pub fn is_exempt(pool: &ReviewPool, route: &Route, namespace: &str) -> bool {
    let is_listed = || route.spec().namespaces.iter().any(|pattern| pattern.literal() == Some(namespace));
    pool.options.exempt_namespaces.contains(namespace)
        && !(is_listed() && pool.version.settings.names_namespace(namespace))
}

impl Reviewing<'_> {
    /// Whether `route` covers the request's kind, operation and namespace.
    pub async fn covers(&self, route: &Route) -> bool {
        let review = self.review;
        if route.resource.kind != review.kind {
            return false;
        }
        let has_operation = match review.subresource {
            None => operations(self.pool, route, review.phase).any(|operation| operation == review.operation),
            Some(name) => POD_SUBRESOURCES.contains(&name) && covers_pod_subresources(self.pool, route, review.phase),
        };
        let Some(namespace) = self.namespace(route) else { return has_operation };
        let confined = self.pool.version.authorizer.namespace.as_deref();
        if !has_operation
            || !route.spec().covers(namespace)
            || confined.is_some_and(|confined| confined != namespace)
            || is_exempt(self.pool, route, namespace)
        {
            return false;
        }
        self.wait_for_namespace(namespace).await;
        self.selects_namespace(route, namespace)
    }

    fn selects_namespace(&self, route: &Route, name: &str) -> bool {
        let Some(selection) = &route.view.namespaces else { return true };
        match selection.informer().get(None, name) {
            Some(namespace) => selection.matches(&namespace),
            // Among manifests, a patch that the cluster might not make could hide a failure.
            None if self.pool.context.informers.source().may_lack_namespaces() => {
                let by_name = route.spec().namespace_labels.matches_known_label(NAME_LABEL, name);
                by_name.unwrap_or(self.review.phase == Phase::Validate)
            }
            // The API server has applied the selector too.
            None => true,
        }
    }

    /// Whether `route` covers this version of the object. `json` is all of it.
    pub fn selects(&self, route: &Route, object: &Object, json: &str) -> Result<bool, String> {
        let spec = route.spec();
        let key = object.key();
        let is_hidden = spec.kind.is_secret() && !self.pool.version.authorizer.may_watch(&spec.kind, key);
        let is_exempt = spec.kind.is_namespace() && is_exempt(self.pool, route, key.name());
        if is_hidden || is_exempt || !spec.labels.matches(object) {
            return Ok(false);
        }
        // A field selector may test a field that the subscription does not keep.
        Ok(spec.fields.is_empty() || spec.fields.matches(&self.decode(route, json, &Arc::default())?))
    }

    /// Waits until each cache of all Namespaces has this one, so that selectors, waivers and lookups find its labels.
    async fn wait_for_namespace(&self, name: &str) {
        if self.pool.context.informers.source().may_lack_namespaces() {
            return;
        }
        let routes = self.pool.routes();
        let of_selectors = routes.iter().filter_map(|route| route.view.namespaces.as_deref());
        let of_waivers = self.pool.version.waivers.iter().filter_map(|waiver| waiver.namespaces.as_deref());
        let has_all = |route: &&_| has_all_namespaces(route);
        let of_lookups = routes.iter().map(|route| &**route).filter(has_all).flat_map(|route| &route.view.informers);
        let caches: Vec<&Informer> =
            of_selectors.chain(of_waivers).map(|selection| selection.informer()).chain(of_lookups).collect();
        let is_missing = || caches.iter().any(|cache| cache.has_synced() && cache.get(None, name).is_none());
        let now = Instant::now();
        let end = now + NAMESPACE_TIMEOUT.min(self.deadline.saturating_duration_since(now) / 2);
        while is_missing() && Instant::now() < end {
            sleep(NAMESPACE_POLL_INTERVAL).await;
        }
    }
}

fn has_all_namespaces(route: &Route) -> bool {
    let spec = route.spec();
    spec.kind.is_namespace() && spec.labels.is_empty() && spec.fields.is_empty()
}
