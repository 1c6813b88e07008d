//! The Services behind an Ingress.

use kubehook_sdk::prelude::*;
use kubehook_workloads::List;
use kubehook_workloads::spec::Named;
use serde::Deserialize;

use crate::references::{References, SERVICE};

pub const FIELDS: &[&str] = &["/spec/defaultBackend", "/spec/rules"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    default_backend: Option<Backend>,
    rules: List<Rule>,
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
    service: Option<Named>,
}

pub fn references(ingress: &Object) -> Result<References> {
    let spec: Spec = ingress.field("/spec")?.unwrap_or_default();
    let mut references = References::default();
    let mut add = |backend: &Option<Backend>, place: &str| {
        if let Some(Backend { service: Some(service) }) = backend {
            references.add(SERVICE, service.name.as_deref().unwrap_or_default(), place);
        }
    };
    add(&spec.default_backend, "the default backend");
    for rule in spec.rules.iter() {
        let host = rule.host.as_deref().unwrap_or_default();
        for Path { path, backend } in rule.http.iter().flat_map(|http| http.paths.iter()) {
            add(backend, &format!("the path `{host}{}`", path.as_deref().unwrap_or("/")));
        }
    }
    Ok(references)
}
