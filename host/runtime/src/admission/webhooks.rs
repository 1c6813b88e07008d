//! The webhooks that follow from a plugin's subscriptions.

use std::collections::BTreeSet;

use kubehook_capabilities::grants::Verb;
use kubehook_capabilities::{NAME_LABEL, Operation, Pattern, Phase};
use kubehook_cluster::Resource;
use serde_json::{Value, json};

use super::scope::{POD_SUBRESOURCES, covers_pod_subresources, is_exempt, operations};
use crate::load::{ReviewPool, Route, watched_namespaces};
use crate::spec::{AdmissionSettings, FailurePolicy};

/// The API server allows no more than 30 seconds. The least leaves time to start an instance.
const TIMEOUT_SECONDS: (u64, u64) = (5, 30);

/// The subscriptions that share their selectors.
struct Group<'a> {
    selectors: Selectors,
    resources: Vec<&'a Resource>,
    rules: Vec<Value>,
}

/// Both are lists of `matchExpressions`.
#[derive(PartialEq)]
struct Selectors {
    namespaces: Vec<Value>,
    objects: Vec<Value>,
}

/// The entries of a configuration's `webhooks`, without their `name` and `clientConfig`.
pub fn webhooks(pool: &ReviewPool, settings: AdmissionSettings, phase: Phase) -> Vec<Value> {
    let routes = pool.routes();
    let mut groups: Vec<Group<'_>> = Vec::new();
    for route in routes.iter() {
        let rules = rules(pool, route, phase);
        let Some(selectors) = selectors(pool, route, phase).filter(|_| !rules.is_empty()) else { continue };
        // A webhook gets each request in one version only.
        let is_other_version =
            |other: &&Resource| other.kind.same_objects(&route.resource.kind) && other.kind != route.resource.kind;
        let fits = |group: &Group<'_>| group.selectors == selectors && !group.resources.iter().any(is_other_version);
        let index = groups.iter().position(fits).unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(Group { selectors, resources: Vec::new(), rules: Vec::new() });
        }
        groups[index].resources.push(&route.resource);
        groups[index].rules.extend(rules);
    }
    let seconds = pool.version.settings.limits.timeout.as_secs_f64().ceil() as u64;
    let webhook = |Group { selectors, rules, .. }| {
        let mut webhook = json!({
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "matchPolicy": "Equivalent",
            "failurePolicy": if settings.fails_closed() { FailurePolicy::Fail } else { FailurePolicy::Ignore },
            "timeoutSeconds": seconds.clamp(TIMEOUT_SECONDS.0, TIMEOUT_SECONDS.1),
            "rules": rules,
        });
        for (key, terms) in [("namespaceSelector", selectors.namespaces), ("objectSelector", selectors.objects)] {
            webhook[key] = if terms.is_empty() { json!({}) } else { json!({"matchExpressions": terms}) };
        }
        if phase == Phase::Mutate {
            webhook["reinvocationPolicy"] = "IfNeeded".into();
        }
        webhook
    };
    groups.into_iter().map(webhook).collect()
}

fn rules(pool: &ReviewPool, route: &Route, phase: Phase) -> Vec<Value> {
    let Resource { kind, plural, .. } = &*route.resource;
    let version = kind.api_version().rsplit('/').next();
    let rule = |operations: Vec<Operation>, resources: Vec<String>| json!({"apiGroups": [kind.group()], "apiVersions": [version], "operations": operations, "resources": resources});
    let operations: Vec<_> = operations(pool, route, phase).collect();
    let own = (!operations.is_empty()).then(|| rule(operations, vec![plural.clone()]));
    let subresources = covers_pod_subresources(pool, route, phase)
        .then(|| rule(vec![Operation::Update], POD_SUBRESOURCES.map(|name| format!("{plural}/{name}")).into()));
    own.into_iter().chain(subresources).collect()
}

/// The selectors for the objects that `route` covers, unless it covers none.
fn selectors(pool: &ReviewPool, route: &Route, phase: Phase) -> Option<Selectors> {
    let spec = route.spec();
    let exempt = pool.options.exempt_namespaces.iter().map(String::as_str).filter(|name| is_exempt(pool, route, name));
    let mut excluded: BTreeSet<&str> = exempt.collect();
    let mut named = None;
    if route.resource.namespaced {
        let authorizer = &pool.version.authorizer;
        excluded.extend(spec.exclude_namespaces.iter().filter_map(Pattern::literal));
        let subscribed = watched_namespaces(spec, authorizer, spec.kind.is_secret());
        let granted =
            authorizer.own.grants.named_namespaces(Verb::Mutate, &spec.kind).filter(|_| phase == Phase::Mutate);
        named = [subscribed, granted].into_iter().flatten().reduce(|a, b| &a & &b);
    }
    let by_name = match named.map(|named| &named - &excluded) {
        Some(named) if named.is_empty() => return None,
        Some(named) => Some(json!({"key": NAME_LABEL, "operator": "In", "values": named})),
        None => (!excluded.is_empty()).then(|| json!({"key": NAME_LABEL, "operator": "NotIn", "values": excluded})),
    };
    let namespaces = by_name.into_iter().chain(spec.namespace_labels.to_expressions()).collect();
    Some(Selectors { namespaces, objects: spec.labels.to_expressions() })
}
