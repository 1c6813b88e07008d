use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use kubehook_sdk::prelude::*;

/// A kind that objects refer to by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Referent {
    kind: &'static str,
    subscription: &'static str,
    rule: &'static str,
    way_out: &'static str,
}

pub const CONFIG_MAP: &Referent = &Referent {
    kind: "ConfigMap",
    subscription: "configmaps",
    rule: "missing-configmap",
    way_out: "create it, correct the name, or mark the reference optional",
};

pub const SERVICE: &Referent = &Referent {
    kind: "Service",
    subscription: "services",
    rule: "missing-service",
    way_out: "create it, or correct the name",
};

/// What one object names, each with the places that name it.
#[derive(Default)]
pub struct References(BTreeMap<(&'static Referent, String), BTreeSet<String>>);

impl References {
    pub fn add(&mut self, referent: &'static Referent, name: &str, place: impl Display) {
        self.0.entry((referent, name.to_owned())).or_default().insert(place.to_string());
    }

    /// A finding for each that is not in the namespace of `referrer`.
    pub fn judge(self, referrer: &Object) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for ((Referent { kind, subscription, rule, way_out }, name), places) in self.0 {
            let key = Key { namespace: referrer.namespace(), name };
            if cache::get(subscription, &key)?.is_none() {
                let (name, places) = (key.name, Vec::from_iter(places).join(" and "));
                findings.push(Finding::fail(
                    rule,
                    format!("{kind} `{name}`, named by {places}, does not exist; {way_out}"),
                ));
            }
        }
        Ok(findings)
    }
}
