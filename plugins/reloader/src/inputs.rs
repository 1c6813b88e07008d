//! Where a Pod template names ConfigMaps and Secrets. The cache, its indexes and the lookup all go by this table.

use std::collections::BTreeMap;

use serde_json::Value;

/// A kind that Pods take data from.
pub struct Input {
    pub kind: &'static str,
    pub subscription: &'static str,
    in_volume: [&'static str; 2],
    in_container: [&'static str; 2],
}

pub const INPUTS: [Input; 2] = [
    Input {
        kind: "ConfigMap",
        subscription: "configmaps",
        in_volume: ["configMap/name", "projected/sources/*/configMap/name"],
        in_container: ["envFrom/*/configMapRef/name", "env/*/valueFrom/configMapKeyRef/name"],
    },
    Input {
        kind: "Secret",
        subscription: "secrets",
        in_volume: ["secret/secretName", "projected/sources/*/secret/name"],
        in_container: ["envFrom/*/secretRef/name", "env/*/valueFrom/secretKeyRef/name"],
    },
];

impl Input {
    /// The places in a workload that hold a name of this kind.
    pub fn pointers(&self) -> impl Iterator<Item = String> {
        let lists =
            [("volumes", self.in_volume), ("containers", self.in_container), ("initContainers", self.in_container)];
        lists.into_iter().flat_map(|(list, places)| places.map(|place| format!("/spec/template/spec/{list}/*/{place}")))
    }

    /// The places of the names, and of the `optional` beside each.
    pub fn fields(&self) -> impl Iterator<Item = String> {
        self.pointers().flat_map(|name| [format!("{}/optional", split(&name).0), name])
    }

    /// Each name that the workload uses, and whether its Pods start without that object.
    pub fn references_in<'a>(&self, workload: &'a Value) -> BTreeMap<&'a str, bool> {
        let mut references = BTreeMap::new();
        for pointer in self.pointers() {
            let (parent, field) = split(&pointer);
            for reference in select(workload, parent) {
                if let Some(name) = reference[field].as_str() {
                    *references.entry(name).or_insert(true) &= reference["optional"] == true;
                }
            }
        }
        references
    }
}

/// A pointer's parent, and its last step.
fn split(pointer: &str) -> (&str, &str) {
    pointer.rsplit_once('/').unwrap_or_default()
}

fn select<'a>(value: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let Some((list, rest)) = pointer.split_once("/*") else { return Vec::from_iter(value.pointer(pointer)) };
    let elements = value.pointer(list).and_then(Value::as_array).into_iter().flatten();
    elements.flat_map(|element| select(element, rest)).collect()
}
