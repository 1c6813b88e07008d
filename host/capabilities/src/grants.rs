//! What a plugin may do beyond reading what it subscribes to.
//!
//! Grants come from the operator's settings alone. A manifest's `needs` has the same form, and is
//! only ever compared with them.

use std::collections::BTreeSet;
use std::fmt;

use kubehook_cluster::{Kind, ObjectKey};
use serde::{Deserialize, Deserializer};

use crate::Pattern;

/// What an informer does, and so what a subscription to Secrets must be granted.
const WATCHING: [Verb; 2] = [Verb::List, Verb::Watch];

/// `allow` in a settings file, or `needs` in a manifest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Access to the cluster. Rules add up.
    pub kubernetes: Vec<Rule>,
    /// Origins for HTTP requests.
    pub http: Vec<String>,
}

/// Some verbs on some objects of one kind.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct Rule {
    kind: Kind,
    verbs: BTreeSet<Verb>,
    /// `None` is all of them.
    namespaces: Option<Vec<Pattern>>,
    exclude_namespaces: Vec<Pattern>,
    names: Option<Vec<Pattern>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenRule {
    api_version: String,
    kind: String,
    verbs: BTreeSet<Verb>,
    #[serde(default, deserialize_with = "blank_is_empty")]
    namespaces: Option<Vec<Pattern>>,
    #[serde(default)]
    exclude_namespaces: Vec<Pattern>,
    #[serde(default, deserialize_with = "blank_is_empty")]
    names: Option<Vec<Pattern>>,
}

/// Deleting the last entry of a list must not widen a grant to everything.
fn blank_is_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Pattern>>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

impl TryFrom<WrittenRule> for Rule {
    type Error = String;

    fn try_from(rule: WrittenRule) -> Result<Self, String> {
        let WrittenRule { api_version, kind, verbs, namespaces, exclude_namespaces, names } = rule;
        namespaces.iter().flatten().chain(&exclude_namespaces).try_for_each(Pattern::check_namespace)?;
        let kind = Kind::new(&api_version, &kind).map_err(|error| error.to_string())?;
        Ok(Self { kind, verbs, namespaces, exclude_namespaces, names })
    }
}

/// A verb, as RBAC names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are RBAC's")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Grants {
    /// What a subscription needs, which is nothing unless it is to Secrets.
    pub fn to_subscribe(kind: &Kind, namespaces: &[Pattern]) -> Self {
        let rule = kind.is_secret().then(|| Rule {
            kind: kind.clone(),
            verbs: WATCHING.into(),
            namespaces: Some(namespaces.to_vec()).filter(|namespaces| !namespaces.is_empty()),
            exclude_namespaces: Vec::new(),
            names: None,
        });
        Self { kubernetes: rule.into_iter().collect(), http: Vec::new() }
    }

    /// Whether a subscription may deliver this object.
    pub fn may_watch(&self, kind: &Kind, key: &ObjectKey) -> bool {
        !kind.is_secret() || WATCHING.iter().all(|verb| self.rules(kind, *verb).any(|rule| rule.covers(key)))
    }

    /// The only namespaces in which a subscription can deliver anything, if they can be named.
    pub fn watchable_namespaces(&self, kind: &Kind) -> Option<BTreeSet<&str>> {
        let mut named = BTreeSet::new();
        for rule in kind.is_secret().then(|| self.rules(kind, Verb::Watch))? {
            for pattern in rule.namespaces.as_ref()? {
                named.insert(pattern.literal()?);
            }
        }
        Some(named)
    }

    /// The part of `needs` that these grants do not meet.
    ///
    /// A need that names no namespace or name is met by a grant for any, and is cut down to it.
    pub fn unmet(&self, needs: &Self) -> Self {
        let is_met = |need: &Rule| {
            need.verbs.iter().all(|verb| {
                each(&need.namespaces).all(|namespace| {
                    each(&need.names)
                        .all(|name| self.rules(&need.kind, *verb).any(|rule| rule.reaches(namespace, name)))
                })
            })
        };
        Self {
            kubernetes: needs.kubernetes.iter().filter(|need| !is_met(need)).cloned().collect(),
            http: needs.http.iter().filter(|origin| !self.http.contains(origin)).cloned().collect(),
        }
    }

    /// Adds the entries of `other` that are not here yet.
    pub fn extend(&mut self, other: Self) {
        fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        add_new(&mut self.kubernetes, other.kubernetes);
        add_new(&mut self.http, other.http);
    }

    /// Whether nothing is granted.
    pub fn is_empty(&self) -> bool {
        self.kubernetes.is_empty() && self.http.is_empty()
    }

    /// Whether any rule allows a change to the cluster.
    pub fn allows_writes(&self) -> bool {
        self.kubernetes.iter().flat_map(|rule| &rule.verbs).any(|verb| *verb > Verb::Watch)
    }

    /// The grants as the `allow` block of a settings file.
    pub fn to_yaml(&self) -> String {
        let mut lines = vec!["allow:".to_owned()];
        if !self.kubernetes.is_empty() {
            lines.push("  kubernetes:".to_owned());
            lines.extend(self.kubernetes.iter().map(|rule| format!("    - {rule}")));
        }
        if !self.http.is_empty() {
            lines.push(format!("  http: {}", serde_json::Value::from(self.http.clone())));
        }
        lines.join("\n")
    }

    fn rules<'a>(&'a self, kind: &Kind, verb: Verb) -> impl Iterator<Item = &'a Rule> {
        self.kubernetes.iter().filter(move |rule| rule.kind.same_objects(kind) && rule.verbs.contains(&verb))
    }
}

/// The names that a need insists on, with `None` for "any will do".
fn each(patterns: &Option<Vec<Pattern>>) -> impl Iterator<Item = Option<&str>> {
    patterns.iter().flatten().map(Pattern::literal).chain([None])
}

impl Rule {
    fn covers(&self, key: &ObjectKey) -> bool {
        (key.namespace().is_some() || self.namespaces.is_none()) && self.reaches(key.namespace(), Some(key.name()))
    }

    /// Whether the rule covers this namespace and name; `None` asks whether it covers any.
    fn reaches(&self, namespace: Option<&str>, name: Option<&str>) -> bool {
        let within = |patterns: &Option<Vec<Pattern>>, name: Option<&str>| {
            patterns
                .as_ref()
                .is_none_or(|patterns| name.map_or(!patterns.is_empty(), |name| Pattern::any(patterns, name)))
        };
        within(&self.namespaces, namespace)
            && within(&self.names, name)
            && !namespace.is_some_and(|namespace| Pattern::any(&self.exclude_namespaces, namespace))
    }
}

/// As one line of YAML.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verbs: Vec<String> = self.verbs.iter().map(|verb| format!("{verb:?}").to_lowercase()).collect();
        write!(
            f,
            "{{apiVersion: {}, kind: {}, verbs: [{}]",
            self.kind.api_version(),
            self.kind.name(),
            verbs.join(", ")
        )?;
        let excluded = Some(&self.exclude_namespaces).filter(|excluded| !excluded.is_empty());
        for (key, patterns) in
            [("namespaces", self.namespaces.as_ref()), ("excludeNamespaces", excluded), ("names", self.names.as_ref())]
        {
            if let Some(patterns) = patterns {
                write!(f, ", {key}: {}", patterns.iter().map(Pattern::as_str).collect::<serde_json::Value>())?;
            }
        }
        f.write_str("}")
    }
}
