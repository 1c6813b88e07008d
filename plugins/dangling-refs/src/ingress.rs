//! The Services and the Secrets behind an Ingress.
//!
//! An Ingress names Services in its paths, its default backend and its `forward` actions, and Secrets in its `tls`.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::Named;
use kubehook_workloads::{List, Location};
use serde::Deserialize;

use crate::references::{References, Referent};

pub const FIELDS: &[&str] = &["/spec/defaultBackend", "/spec/rules", "/spec/tls"];

/// With this port, the AWS Load Balancer Controller takes a backend's name for an action in an annotation.
const ACTION_PORT: &str = "use-annotation";
/// The key of such an annotation is a prefix that the controller's flags choose, this, and the action's name.
const ACTION_INFIX: &str = "/actions.";
/// With one of these annotations, cert-manager creates the Secrets of an Ingress.
const ISSUERS: [&str; 3] = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    default_backend: Option<Backend>,
    rules: List<Rule>,
    tls: List<Tls>,
}

#[derive(Default, Deserialize)]
struct Rule {
    host: Option<String>,
    http: Option<Http>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Http {
    paths: List<Path>,
}

#[derive(Default, Deserialize)]
struct Path {
    path: Option<String>,
    backend: Option<Backend>,
}

/// It has no `service` if it is a resource of another kind.
#[derive(Deserialize)]
struct Backend {
    service: Option<ServiceBackend>,
}

#[derive(Deserialize)]
struct ServiceBackend {
    name: Option<String>,
    port: Option<Named>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tls {
    secret_name: Option<String>,
}

/// The JSON of an action's annotation. The controller also takes keys that start with a capital.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    #[serde(alias = "ForwardConfig")]
    forward_config: Option<Forward>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Forward {
    #[serde(alias = "TargetGroups")]
    target_groups: List<TargetGroup>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetGroup {
    #[serde(alias = "ServiceName")]
    service_name: Option<String>,
}

pub fn add_references(ingress: &Object, references: &mut References<'_>) -> Result<()> {
    let spec: Spec = ingress.field("/spec")?.unwrap_or_default();
    let annotations = ingress.annotations();
    let actions: BTreeMap<&str, &str> =
        annotations.keys().filter_map(|key| Some((key.split_once(ACTION_INFIX)?.1, key.as_str()))).collect();
    let mut used_actions = BTreeMap::new();

    let mut add = |backend: &Option<Backend>, place: &str, field: &str| {
        let Some(Backend { service: Some(ServiceBackend { name, port }) }) = backend else { return Ok(()) };
        let name = name.as_deref().unwrap_or_default();
        let is_action = port.as_ref().is_some_and(|port| port.name.as_deref() == Some(ACTION_PORT));
        if let Some((action, key)) = actions.get_key_value(name).filter(|_| is_action) {
            used_actions.insert(*action, *key);
            return Ok(());
        }
        references.add(Referent::Service, name, place, || Location::field(format!("{field}/service/name")))
    };
    add(&spec.default_backend, "the default backend", "/spec/defaultBackend")?;
    for (rule_index, rule) in spec.rules.iter().enumerate() {
        let host = rule.host.as_deref().unwrap_or_default();
        for (index, Path { path, backend }) in rule.http.iter().flat_map(|http| http.paths.iter()).enumerate() {
            let place = format!("the path `{host}{}`", path.as_deref().unwrap_or("/"));
            add(backend, &place, &format!("/spec/rules/{rule_index}/http/paths/{index}/backend"))?;
        }
    }

    for (action, key) in used_actions {
        // Other controllers use the same port with JSON of their own, which names no Service here.
        let forward = serde_json::from_str::<Action>(&annotations[key]).unwrap_or_default().forward_config;
        for name in forward.unwrap_or_default().target_groups.iter().filter_map(|group| group.service_name.as_ref()) {
            let location = || Location::entry("/metadata/annotations", key);
            references.add(Referent::Service, name, format_args!("the action `{action}`"), location)?;
        }
    }

    let is_issued = ISSUERS.iter().any(|key| annotations.get(*key).is_some_and(|value| value != "false"));
    for (index, tls) in spec.tls.iter().enumerate().filter(|_| !is_issued) {
        if let Some(name) = tls.secret_name.as_deref().filter(|name| !name.is_empty()) {
            references
                .add(Referent::Secret, name, "tls", || Location::field(format!("/spec/tls/{index}/secretName")))?;
        }
    }
    Ok(())
}
