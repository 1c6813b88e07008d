//! Where a Pod template names ConfigMaps and Secrets. The cache and the lookup both go by this table.
//!
//! The places are volumes, projected volumes, and the `env` and `envFrom` of containers and init containers.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde::Deserialize;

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
        in_volume: ["configMap", "projected/sources/*/configMap"],
        in_container: ["envFrom/*/configMapRef", "env/*/valueFrom/configMapKeyRef"],
    },
    Input {
        kind: "Secret",
        subscription: "secrets",
        in_volume: ["secret", "projected/sources/*/secret"],
        in_container: ["envFrom/*/secretRef", "env/*/valueFrom/secretKeyRef"],
    },
];

#[derive(Deserialize)]
struct Reference {
    #[serde(alias = "secretName")]
    name: Option<String>,
    optional: Option<bool>,
}

impl Input {
    /// The places in a workload that hold a reference to this kind.
    pub fn pointers(&self) -> impl Iterator<Item = String> {
        let lists =
            [("volumes", self.in_volume), ("containers", self.in_container), ("initContainers", self.in_container)];
        lists.into_iter().flat_map(|(list, places)| places.map(|place| format!("/spec/template/spec/{list}/*/{place}")))
    }

    /// Each name that the workload uses, and whether its Pods start without that object.
    pub fn references_in(&self, workload: &Object) -> Result<BTreeMap<String, bool>> {
        let mut references = BTreeMap::new();
        for pointer in self.pointers() {
            let found: Vec<Option<Reference>> = workload.field(&pointer)?.unwrap_or_default();
            for (name, optional) in found.into_iter().flatten().filter_map(|own| Some((own.name?, own.optional))) {
                *references.entry(name).or_insert(true) &= optional == Some(true);
            }
        }
        Ok(references)
    }
}
