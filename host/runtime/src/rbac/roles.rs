//! One user's RBAC rules, and their form as Roles, ClusterRoles and bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::spec::ServiceAccount;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// Whom a role is bound to.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A user.
    User(String),
    /// A service account.
    ServiceAccount(ServiceAccount),
}

impl Subject {
    fn to_json(&self) -> Value {
        match self {
            Self::User(name) => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": name}),
            Self::ServiceAccount(ServiceAccount { namespace, name }) => {
                json!({"kind": "ServiceAccount", "namespace": namespace.as_str(), "name": name.as_str()})
            }
        }
    }
}

/// Where a rule applies.
#[derive(Clone)]
pub enum Scope<'a> {
    Cluster,
    Namespaces(BTreeSet<&'a str>),
}

impl<'a> Scope<'a> {
    pub fn namespace(name: &'a str) -> Self {
        Self::Namespaces([name].into())
    }

    pub fn nowhere() -> Self {
        Self::Namespaces(BTreeSet::new())
    }

    /// These namespaces, or the whole cluster if they cannot be named.
    pub fn of(named: Option<BTreeSet<&'a str>>) -> Self {
        named.map_or(Self::Cluster, Self::Namespaces)
    }

    pub fn is_nowhere(&self) -> bool {
        matches!(self, Self::Namespaces(names) if names.is_empty())
    }

    pub fn intersection(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Namespaces(a), Self::Namespaces(b)) => Self::Namespaces(a & b),
            (Self::Cluster, narrower) | (narrower, Self::Cluster) => narrower.clone(),
        }
    }
}

/// The objects that a rule is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    group: String,
    resource: String,
    /// The only names that the rule covers. Empty is all of them.
    names: BTreeSet<String>,
}

impl Target {
    pub fn new(group: &str, resource: &str) -> Self {
        Self { group: group.to_owned(), resource: resource.to_owned(), names: BTreeSet::new() }
    }

    pub fn named<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { names: names.into_iter().map(str::to_owned).collect(), ..self.clone() }
    }
}

/// One user's verbs, by namespace and target. The namespace `None` is the whole cluster.
#[derive(Default)]
pub struct Roles(BTreeMap<Option<String>, BTreeMap<Target, BTreeSet<String>>>);

impl Roles {
    pub fn allow(&mut self, scope: &Scope<'_>, target: &Target, verbs: impl IntoIterator<Item = impl ToString>) {
        let verbs: Vec<String> = verbs.into_iter().map(|verb| verb.to_string()).collect();
        let namespaces = match scope {
            Scope::Cluster => vec![None],
            Scope::Namespaces(names) => names.iter().map(|name| Some((*name).to_owned())).collect(),
        };
        for namespace in namespaces {
            self.0.entry(namespace).or_default().entry(target.clone()).or_default().extend(verbs.iter().cloned());
        }
    }

    /// One role called `name` for each namespace, each followed by its binding if there is a `subject`.
    pub fn manifests(&self, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        let api_version = format!("{RBAC_GROUP}/v1");
        let mut manifests = Vec::new();
        for (namespace, targets) in &self.0 {
            let rules: Vec<_> =
                targets.iter().filter_map(|(target, verbs)| self.rule(namespace, target, verbs)).collect();
            if rules.is_empty() {
                continue;
            }
            let (kind, metadata) = match namespace {
                Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
                None => ("ClusterRole", json!({"name": name})),
            };
            manifests.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
            if let Some(subject) = subject {
                manifests.push(json!({
                    "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
                    "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": name}, "subjects": [subject.to_json()],
                }));
            }
        }
        manifests
    }

    /// The rule for the verbs that no wider rule has, if there are any.
    fn rule(&self, namespace: &Option<String>, target: &Target, verbs: &BTreeSet<String>) -> Option<Value> {
        let verbs: Vec<_> = verbs.iter().filter(|verb| !self.has_wider_rule(namespace, target, verb)).collect();
        let mut rule = json!({"apiGroups": [target.group], "resources": [target.resource], "verbs": verbs});
        if !target.names.is_empty() {
            rule["resourceNames"] = json!(target.names);
        }
        (!verbs.is_empty()).then_some(rule)
    }

    /// Whether a rule for the whole cluster, or for every name, has this verb already.
    fn has_wider_rule(&self, namespace: &Option<String>, target: &Target, verb: &str) -> bool {
        let any_name = target.named([]);
        let wider = [(&None, target), (&None, &any_name), (namespace, &any_name)];
        wider.into_iter().filter(|wider| *wider != (namespace, target)).any(|(namespace, target)| {
            self.0.get(namespace).and_then(|rules| rules.get(target)).is_some_and(|verbs| verbs.contains(verb))
        })
    }
}
