//! Which objects a policy's `matchConstraints` or a binding's `matchResources` covers, if they were being created.

use kubehook_sdk::prelude::*;
use serde::Deserialize;

use super::selector::{Labels, Selector};
use crate::namespaces;

pub const ANY: &str = "*";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MatchResources {
    namespace_selector: Selector,
    object_selector: Selector,
    pub resource_rules: Vec<ResourceRule>,
    exclude_resource_rules: Vec<ResourceRule>,
    match_policy: MatchPolicy,
}

#[derive(Default, Deserialize, PartialEq)]
enum MatchPolicy {
    Exact,
    #[default]
    Equivalent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceRule {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    resources: Vec<String>,
    operations: Vec<Operation>,
    #[serde(default)]
    resource_names: Vec<String>,
    #[serde(default)]
    scope: Scope,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Operation {
    #[serde(rename = "*")]
    Any,
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Default, Deserialize, PartialEq)]
enum Scope {
    #[default]
    #[serde(rename = "*")]
    Any,
    Cluster,
    Namespaced,
}

/// A resource as a rule names it.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub plural: &'a str,
    /// The scope is unknown for a kind that is not granted.
    pub is_namespaced: Option<bool>,
}

pub fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == ANY || listed == name)
}

impl ResourceRule {
    /// The resources whose creates the rule covers, of which one may be `*`. `pods/*` covers Pods too, and `pods/exec` does not.
    pub fn created_resources(&self) -> impl Iterator<Item = &str> {
        let creates = self.operations.iter().any(|operation| matches!(operation, Operation::Any | Operation::Create));
        let whole = self.resources.iter().map(|resource| resource.strip_suffix("/*").unwrap_or(resource));
        whole.filter(move |resource| creates && !resource.contains('/'))
    }

    /// Whether the rule covers some version of the resource.
    pub fn covers(&self, resource: Resource<'_>) -> bool {
        let is_in_scope = match self.scope {
            Scope::Any => true,
            Scope::Cluster => resource.is_namespaced != Some(true),
            Scope::Namespaced => resource.is_namespaced != Some(false),
        };
        is_in_scope
            && lists(&self.api_groups, resource.group)
            && self.created_resources().any(|plural| plural == ANY || plural == resource.plural)
    }
}

impl MatchResources {
    /// Whether the rules cover any object of the resource, or with a `name` that object. Selectors are not applied.
    pub fn covers(&self, resource: Resource<'_>, name: Option<&str>) -> bool {
        let applies = |rule: &&ResourceRule| {
            rule.covers(resource)
                && (self.match_policy == MatchPolicy::Equivalent || lists(&rule.api_versions, resource.version))
        };
        let names = |rule: &ResourceRule| {
            rule.resource_names.is_empty() || rule.resource_names.iter().any(|listed| Some(listed.as_str()) == name)
        };
        let is_included = self.resource_rules.iter().filter(applies).any(|rule| name.is_none() || names(rule));
        let is_excluded = self.exclude_resource_rules.iter().filter(applies).any(names);
        (is_included || self.resource_rules.is_empty()) && !is_excluded
    }

    pub fn needs_namespaces(&self) -> bool {
        self.namespace_selector.keys().any(|key| key != NAME_LABEL)
    }

    /// Whether both selectors match. The labels of a Namespace that is missing or not granted do not rule an object out.
    pub fn selects(&self, object: &Object) -> Result<bool> {
        if !self.object_selector.is_empty() && !self.object_selector.matches(&object.labels()) {
            return Ok(false);
        }
        let selector = &self.namespace_selector;
        if selector.is_empty() {
            return Ok(true);
        }
        let Some(name) = object.namespace() else {
            let is_namespace = object.api_version() == "v1" && object.kind() == "Namespace";
            return Ok(!is_namespace || selector.matches(&object.labels()));
        };
        let is_readable = self.needs_namespaces() && namespaces::is_granted();
        Ok(match is_readable.then(|| namespaces::get(&name)).transpose()?.flatten() {
            Some(namespace) => selector.matches(&namespace.labels()),
            None => selector.may_match(&Labels::from([(NAME_LABEL.to_owned(), name)])),
        })
    }
}
