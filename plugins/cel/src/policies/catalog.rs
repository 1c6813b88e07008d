//! The policies and bindings of the caches, compiled and planned.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::ServedKind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::plan::{Plan, Planner};
use super::policy::Policy;
use super::resources::BindingSpec;
use super::{BINDINGS, POLICIES};

#[derive(Default)]
pub struct Catalog {
    pub policies: BTreeMap<String, Policy>,
    pub versions: Versions,
}

/// Each policy's version, by its name.
pub type Versions = BTreeMap<String, Version>;

/// All that a policy's findings rest on, apart from what the host tracks as lookups.
#[derive(Clone, Default, PartialEq)]
pub struct Version {
    spec: Value,
    bindings: BTreeMap<String, Value>,
    pub plan: Plan,
}

pub fn spec_of(object: &Object) -> Result<Value> {
    Ok(object.field("/spec")?.unwrap_or_default())
}

pub fn parse_spec<T: DeserializeOwned>(spec: &Value) -> Result<T, String> {
    T::deserialize(spec).map_err(|error| format!("cannot be read: its `spec` has {error}"))
}

impl Catalog {
    /// Reads the caches, and subscribes to what the policies match. It compiles only what differs from `earlier`.
    pub fn read(mut earlier: Self, granted: &[ServedKind]) -> Result<Self> {
        let mut catalog = Self::default();
        for object in cache::list(POLICIES, Selection::all()) {
            let object = object?;
            let name = object.name();
            let spec = spec_of(&object)?;
            let is_unchanged = earlier.versions.get(&name).is_some_and(|version| version.spec == spec);
            let compiled = earlier.policies.remove(&name).filter(|_| is_unchanged);
            let mut policy = compiled.unwrap_or_else(|| Policy::new(name.clone(), parse_spec(&spec)));
            policy.bindings.clear();
            catalog.policies.insert(name.clone(), policy);
            catalog.versions.insert(name, Version { spec, ..Version::default() });
        }
        for object in cache::list(BINDINGS, Selection::all()) {
            catalog.bind(&object?)?;
        }
        let mut planner = Planner::new(granted);
        for (policy, version) in catalog.policies.values_mut().zip(catalog.versions.values_mut()) {
            policy.plan = planner.plan(&policy.spec, &Vec::from_iter(policy.bindings.values()))?;
            version.plan = policy.plan.clone();
        }
        Ok(catalog)
    }

    /// Whether a policy needs the subscription.
    pub fn needs(&self, subscription: &str) -> bool {
        self.policies.values().any(|Policy { plan, .. }| {
            plan.targets.contains(subscription)
                || plan.params.iter().flatten().any(|cache| cache.subscription == subscription)
        })
    }

    /// A binding that cannot be read, or that has no policy, gets a finding in its own call.
    fn bind(&mut self, binding: &Object) -> Result<()> {
        let json = spec_of(binding)?;
        if let Ok(spec) = parse_spec::<BindingSpec>(&json)
            && let Some(version) = self.versions.get_mut(&spec.policy_name)
            && let Some(policy) = self.policies.get_mut(&spec.policy_name)
        {
            version.bindings.insert(binding.name(), json);
            policy.bindings.insert(binding.name(), spec);
        }
        Ok(())
    }
}
