//! What an API server copies from a new Pod's metadata into its spec.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::fields::{at, elements, ensure_map, map, set_default};
use crate::schema::types::Fields;

const APP_ARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";
/// The most bytes in the value of a label. An API server refuses a Pod that has a longer one.
const MAX_LABEL_BYTES: usize = 63;
const MAX_PROFILE_BYTES: usize = 4095;

pub fn prepare(pod: &mut Fields) {
    let Some(mut spec) = pod.get_mut("spec").and_then(Value::as_object_mut).map(std::mem::take) else { return };
    merge_label_keys(&mut spec, at(pod, &["metadata", "labels"]));
    copy_app_armor_annotations(&mut spec, at(pod, &["metadata", "annotations"]));
    pod.insert("spec".to_owned(), spec.into());
}

fn merge_label_keys(spec: &mut Fields, labels: &Value) {
    elements(spec, "topologySpreadConstraints").for_each(|constraint| extend_selector(constraint, labels));
    for name in ["podAffinity", "podAntiAffinity"] {
        let Some(affinity) = map(spec, &["affinity", name]) else { continue };
        let required = elements(affinity, "requiredDuringSchedulingIgnoredDuringExecution");
        required.for_each(|term| extend_selector(term, labels));
        let preferred = elements(affinity, "preferredDuringSchedulingIgnoredDuringExecution");
        preferred.filter_map(|term| map(term, &["podAffinityTerm"])).for_each(|term| extend_selector(term, labels));
    }
}

/// Adds an expression for each of a term's label keys, unless it is there, as in a Pod that was read from a cluster.
fn extend_selector(term: &mut Fields, labels: &Value) {
    let existing = at(term, &["labelSelector", "matchExpressions"]).as_array();
    let existing: HashSet<_> = existing.into_iter().flatten().collect();
    let mut added = Vec::new();
    for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        for key in at(term, &[list]).as_array().into_iter().flatten().filter_map(Value::as_str) {
            let value = labels[key].as_str().filter(|value| value.len() <= MAX_LABEL_BYTES);
            let expression = value.map(|value| json!({"key": key, "operator": operator, "values": [value]}));
            added.extend(expression.filter(|expression| !existing.contains(expression)));
        }
    }
    if let Some(selector) = map(term, &["labelSelector"]).filter(|_| !added.is_empty())
        && let Value::Array(expressions) = selector.entry("matchExpressions").or_insert(json!([]))
    {
        expressions.append(&mut added);
    }
}

fn copy_app_armor_annotations(spec: &mut Fields, annotations: &Value) {
    if annotations.is_null() || at(spec, &["os", "name"]) == "windows" {
        return;
    }
    let of_pod = at(spec, &["securityContext", "appArmorProfile"]).clone();
    // An API server refuses two containers of one name, so an annotation is copied once.
    let mut seen = HashSet::new();
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in elements(spec, list) {
            let key = format!("{APP_ARMOR_PREFIX}{}", at(container, &["name"]).as_str().unwrap_or_default());
            let annotation = annotations[&key].as_str().filter(|_| seen.insert(key));
            if let Some(profile) = annotation.and_then(app_armor_profile).filter(|profile| *profile != of_pod)
                && let Some(context) = ensure_map(container, &["securityContext"])
            {
                set_default(context, "appArmorProfile", profile);
            }
        }
    }
}

fn app_armor_profile(annotation: &str) -> Option<Value> {
    match annotation {
        "unconfined" => Some(json!({"type": "Unconfined"})),
        "runtime/default" => Some(json!({"type": "RuntimeDefault"})),
        _ => annotation
            .strip_prefix("localhost/")
            .filter(|name| (1..=MAX_PROFILE_BYTES).contains(&name.len()) && name.trim() == *name)
            .map(|name| json!({"type": "Localhost", "localhostProfile": name})),
    }
}
