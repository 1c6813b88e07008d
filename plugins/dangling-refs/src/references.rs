use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{Location, Violation};

/// A kind that objects refer to by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Referent {
    ConfigMap,
    Secret,
    Service,
}

impl Referent {
    fn violation(self, name: &str, places: Vec<String>, location: Location) -> Violation {
        let (kind, rule, way_out) = match self {
            Self::ConfigMap => {
                ("ConfigMap", "missing-configmap", "create it, correct the name, or mark the reference optional")
            }
            Self::Secret => ("Secret", "missing-secret", "create it, or correct the name"),
            Self::Service => ("Service", "missing-service", "create it, or correct the name"),
        };
        let places = Vec::from_iter(BTreeSet::from_iter(places)).join(" and ");
        violation(rule, format!("{kind} `{name}`, named by {places}, does not exist; {way_out}"), location)
    }
}

pub fn violation(rule: &'static str, message: String, location: Location) -> Violation {
    Violation { rule, severity: Severity::Medium, category: "References", message, omitted: Vec::new(), location }
}

/// The places that name an object, each with its words in a message.
type Places = Vec<(Location, String)>;

/// Collects the references of one object that lead nowhere.
pub struct References<'a> {
    namespace: Option<String>,
    /// The name of the subscription to Secrets, if the plugin has one.
    secrets: Option<&'a str>,
    /// Each name that has been looked up, with the places that name it if it is missing.
    known: BTreeMap<(Referent, String), Option<Places>>,
}

impl<'a> References<'a> {
    pub fn new(referrer: &Object, secrets: Option<&'a str>) -> Self {
        Self { namespace: referrer.namespace(), secrets, known: BTreeMap::new() }
    }

    pub fn checks_secrets(&self) -> bool {
        self.secrets.is_some()
    }

    /// Looks a name up in the object's namespace. `location` is called only if it is missing.
    pub fn add(
        &mut self,
        referent: Referent,
        name: &str,
        place: impl Display,
        location: impl FnOnce() -> Location,
    ) -> Result<()> {
        let key = (referent, name.to_owned());
        let is_missing = !self.known.contains_key(&key) && self.is_missing(referent, name)?;
        if let Some(places) = self.known.entry(key).or_insert_with(|| is_missing.then(Vec::new)) {
            places.push((location(), place.to_string()));
        }
        Ok(())
    }

    /// A violation for each missing object, or for each container that names it if several do.
    pub fn into_violations(self) -> Vec<Violation> {
        let mut violations = Vec::new();
        for ((referent, name), places) in self.known {
            for (location, places) in Location::group(places.unwrap_or_default()) {
                violations.push(referent.violation(&name, places, location));
            }
        }
        violations
    }

    fn is_missing(&self, referent: Referent, name: &str) -> Result<bool> {
        let key = Key { namespace: self.namespace.clone(), name: name.to_owned() };
        let subscription = match (referent, self.secrets) {
            (Referent::ConfigMap, _) => "configmaps",
            (Referent::Service, _) => "services",
            (Referent::Secret, Some(secrets)) => secrets,
            (Referent::Secret, None) => return Ok(false),
        };
        let is_absent = cache::get(subscription, &key)?.is_none();
        // A Secret outside the grant may well exist.
        Ok(is_absent && (referent != Referent::Secret || coverage::covers(subscription, &key)))
    }
}
