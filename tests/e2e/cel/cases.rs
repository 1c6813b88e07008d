//! Reads `policies/*.yaml`, which map a policy's name to its `spec`. Beside the keys of a `spec`, an entry may have:
//!
//! - `for`: the kinds of the generated objects. They are also the `resourceRules`, unless the entry has its own.
//! - `binding`: fields of the bindings' `spec`.
//! - `probes`: expressions whose values, or errors, become messages.
//! - `values` or `texts`: what `v` is in the probes, each in a Widget. Texts also come with random typos.

use std::collections::BTreeMap;
use std::fs;

use kubehook_cluster::yaml;
use kubehook_tests::in_repository;
use serde_json::{Map, Value, json};

use super::objects::{self, Generator, Resource};

const FILES: [&str; 3] = ["workloads", "matching", "functions"];
const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// A policy, its bindings, and the objects that only it matches.
pub struct Case {
    pub name: String,
    pub policy: Value,
    /// A refusal has only the first message, so a second binding turns them all into warnings.
    pub bindings: [Value; 2],
    pub objects: Vec<(&'static Resource, Value)>,
}

/// Each policy gets `count` objects of each of its kinds.
pub fn all(seed: u64, count: usize) -> Vec<Case> {
    let read = |name| fs::read_to_string(in_repository(&format!("tests/e2e/cel/policies/{name}.yaml"))).unwrap();
    let entries =
        FILES.iter().flat_map(|name| yaml::documents::<BTreeMap<String, Map<String, Value>>>(&read(name)).unwrap());
    let mut generator = Generator::new(seed);
    entries.flatten().map(|(name, entry)| case(name, entry, &mut generator, count)).collect()
}

pub fn case(name: String, mut spec: Map<String, Value>, generator: &mut Generator, count: usize) -> Case {
    let mut list = |key: &str| match spec.remove(key) {
        Some(Value::Array(list)) => list,
        other => Vec::from_iter(other),
    };
    let mut resources = Vec::from_iter(list("for").iter().map(|kind| objects::resource(kind.as_str().unwrap())));
    let mut bodies = Vec::new();
    for resource in &resources {
        bodies.extend((0..count).map(|_| (*resource, generator.body(resource))));
    }
    let texts = Vec::from_iter(list("texts").iter().map(|text| text.as_str().unwrap().to_owned()));
    let typos = Vec::from_iter((0..count).filter_map(|_| generator.with_typo(&texts)));
    let values = Vec::from_iter(list("values").into_iter().chain(texts.into_iter().chain(typos).map(Value::from)));
    let probes = list("probes");
    let binding = list("binding").pop().unwrap_or(json!({}));

    let mut spec = Value::Object(spec);
    if !values.is_empty() {
        let widgets = objects::resource("Widget");
        resources.push(widgets);
        bodies.extend(values.into_iter().map(|value| (widgets, json!({"spec": {"value": value}}))));
    }
    if !probes.is_empty() {
        spec["validations"] = probes.iter().enumerate().map(|(index, probe)| validation(index, probe)).collect();
    }
    if spec["matchConstraints"]["resourceRules"].is_null() {
        spec["matchConstraints"]["resourceRules"] = resources.iter().map(|resource| resource.rule()).collect();
    }
    let object = |(index, (resource, body))| (resource, generator.object(resource, &name, index, body));
    Case {
        objects: bodies.into_iter().enumerate().map(object).collect(),
        policy: json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}),
        bindings: [bound(&name, "first", binding.clone()), bound(&name, "warn", binding)],
        name,
    }
}

/// A validation that always fails: with the probe's error, or with its value as the message.
fn validation(index: usize, probe: &Value) -> Value {
    let probe = probe.as_str().unwrap();
    let with_value = |body: String| format!("[object.?spec.value.orValue(0)].map(v, {body})[0]");
    json!({
        "expression": with_value(format!("[{probe}].size() == 0")),
        "messageExpression": with_value(format!("'{index} <%s>'.format([dyn({probe})])")),
    })
}

fn bound(policy: &str, suffix: &str, mut spec: Value) -> Value {
    spec["policyName"] = policy.into();
    spec["matchResources"]["objectSelector"]["matchLabels"]["case"] = policy.into();
    if suffix == "warn" {
        spec["validationActions"] = json!(["Warn"]);
    } else if spec["validationActions"].is_null() {
        spec["validationActions"] = json!(["Deny"]);
    }
    let metadata = json!({"name": format!("{policy}.{suffix}")});
    json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata, "spec": spec})
}
