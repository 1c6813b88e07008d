//! One entry of `allow.kubernetes`.

use std::collections::BTreeSet;
use std::fmt;

use kubehook_cluster::{Kind, ObjectKey, subresource};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Subresource;
use crate::Pattern;

const ANY: &str = "*";
/// Whoever can write a kind of these groups can raise its own rights, or intercept everyone's requests.
const PRIVILEGED_GROUPS: [&str; 2] = ["rbac.authorization.k8s.io", "admissionregistration.k8s.io"];

/// Allows some verbs on some objects, as an RBAC rule does.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRule")]
#[schemars(with = "WrittenRule")]
#[non_exhaustive]
pub struct Rule {
    /// The kinds that the rule covers.
    pub kinds: Kinds,
    /// The subresource that the rule covers. `None` is the object itself.
    pub subresource: Option<Subresource>,
    /// The verbs that the rule allows.
    pub verbs: BTreeSet<Verb>,
    /// The namespaces that the rule covers. `None` is all namespaces.
    pub namespaces: Option<Vec<Pattern>>,
    /// The namespaces that the rule does not cover, even if `namespaces` matches them.
    pub exclude_namespaces: Vec<Pattern>,
    /// The object names that the rule covers. `None` is all names.
    pub names: Option<Vec<Pattern>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenRule {
    /// The API group and version, such as `apps/v1`. The rule covers every version of that group. `*` is every group,
    /// and needs `kind: "*"`.
    api_version: String,
    /// A kind such as `Deployment`, or `*` for every kind but Secret. `*` allows no write to RBAC and admission kinds,
    /// and no `mutate` of Nodes, Leases, Events or reviews.
    kind: String,
    /// One subresource, such as `status`, `scale`, `eviction`, `log` or `token`. The rule then covers only that. By
    /// default the rule covers the objects, and none of their subresources.
    subresource: Option<Subresource>,
    /// The verbs that the rule allows. `update` is for subresources. A subscription to Secrets needs `list` and
    /// `watch`. A server-side apply needs `patch`, and `create` unless it has a UID precondition.
    verbs: BTreeSet<Verb>,
    /// The namespaces that the rule covers, as names or as patterns with `*`. The default is all, and an empty list is
    /// none. A rule with this key covers no cluster-scoped object.
    #[serde(default, deserialize_with = "blank_is_empty")]
    namespaces: Option<Vec<Pattern>>,
    /// The namespaces that the rule does not cover, as names or as patterns with `*`. The default is none.
    #[serde(default, deserialize_with = "super::blank_is_default")]
    exclude_namespaces: Vec<Pattern>,
    /// The names of the objects that the rule covers, or patterns with `*`. The default is all, and an empty list is
    /// none.
    #[serde(default, deserialize_with = "blank_is_empty")]
    names: Option<Vec<Pattern>>,
}

/// Reads null as an empty list, so that deleting a list's last entry does not widen a grant to everything.
fn blank_is_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Pattern>>, D::Error> {
    super::blank_is_default(deserializer).map(Some)
}

impl TryFrom<WrittenRule> for Rule {
    type Error = String;

    fn try_from(rule: WrittenRule) -> Result<Self, String> {
        let WrittenRule { api_version, kind, subresource, verbs, namespaces, exclude_namespaces, names } = rule;
        namespaces.iter().flatten().chain(&exclude_namespaces).try_for_each(Pattern::check_namespace)?;
        let kinds = match (api_version.as_str(), kind.as_str()) {
            (ANY, ANY) => Ok(Kinds::All),
            (ANY, _) => return Err(format!("`apiVersion: \"*\"` goes with `kind: \"*\"`; name the group of {kind}")),
            (_, ANY) => Kind::new(&api_version, "Any").map(Kinds::GroupOf),
            _ => Kind::new(&api_version, &kind).map(Kinds::One),
        };
        let kinds = kinds.map_err(|error| error.to_string())?;
        if let (Kinds::One(kind), Some(subresource)) = (&kinds, &subresource) {
            subresource.check_spelling(kind)?;
        }
        if subresource.is_some() && verbs.contains(&Verb::Mutate) {
            return Err("`mutate` is for whole objects, so its grant cannot have a `subresource`".to_owned());
        }
        Ok(Self { kinds, subresource, verbs, namespaces, exclude_namespaces, names })
    }
}

/// The kinds that a rule is about. Secrets are among them only by name.
#[derive(Clone, Debug, PartialEq)]
pub enum Kinds {
    /// Every kind.
    All,
    /// Every kind in the group of this one.
    GroupOf(Kind),
    /// This kind, in any version.
    One(Kind),
}

impl Kinds {
    /// Whether `kind` is one of these kinds.
    pub fn include(&self, kind: &Kind) -> bool {
        match self {
            Self::All => !kind.is_secret(),
            Self::GroupOf(member) => !kind.is_secret() && member.group() == kind.group(),
            Self::One(one) => one.same_objects(kind),
        }
    }

    /// Whether a rule for these kinds can allow `verb` on any of `wanted`. Only its name makes a privileged kind writable.
    pub fn can_allow(&self, verb: Verb, wanted: &Self) -> bool {
        let is_refused =
            verb.writes() && !matches!(self, Self::One(_)) && (self.is_privileged() || wanted.is_privileged());
        !is_refused && self.overlap(wanted)
    }

    fn is_privileged(&self) -> bool {
        matches!(self, Self::GroupOf(kind) | Self::One(kind) if is_privileged(kind))
    }

    /// Whether `self` and `other` have a kind in common.
    pub fn overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::One(kind), other) | (other, Self::One(kind)) => other.include(kind),
            (Self::GroupOf(a), Self::GroupOf(b)) => a.group() == b.group(),
            _ => true,
        }
    }
}

/// Whether `kind` is an RBAC or admission kind.
pub(super) fn is_privileged(kind: &Kind) -> bool {
    PRIVILEGED_GROUPS.contains(&kind.group())
}

/// Whether the cluster stops working when requests for `kind` fail.
fn is_vital(kind: &Kind) -> bool {
    let vital = [("", "Node"), ("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")];
    vital.contains(&(kind.group(), kind.name())) || subresource::review(kind).is_some()
}

/// A verb, as RBAC names it, or `mutate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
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
    /// Changing an object at admission, in a request that someone else makes.
    Mutate,
}

impl Verb {
    /// Every verb of a request.
    pub const ALL: [Self; 7] =
        [Self::Get, Self::List, Self::Watch, Self::Create, Self::Update, Self::Patch, Self::Delete];

    /// Whether the verb changes the cluster.
    pub fn writes(self) -> bool {
        self > Self::Watch
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Rule {
    /// A rule for these verbs on one kind, in these namespaces. An empty `namespaces` means all.
    pub fn new(kind: &Kind, verbs: impl IntoIterator<Item = Verb>, namespaces: &[Pattern]) -> Self {
        Self {
            kinds: Kinds::One(kind.clone()),
            subresource: None,
            verbs: verbs.into_iter().collect(),
            namespaces: Some(namespaces.to_vec()).filter(|namespaces| !namespaces.is_empty()),
            exclude_namespaces: Vec::new(),
            names: None,
        }
    }

    /// Whether the rule allows `verb` on some objects of a kind, or on a subresource of them.
    pub fn applies(&self, verb: Verb, kind: &Kind, subresource: Option<&str>) -> bool {
        let needs_name = verb.writes() && is_privileged(kind) || verb == Verb::Mutate && is_vital(kind);
        self.kinds.include(kind)
            && (!needs_name || matches!(self.kinds, Kinds::One(_)))
            && self.subresource.as_ref().map(Subresource::as_str) == subresource
            && self.verbs.contains(&verb)
    }

    /// The namespaces that the rule covers. `None` if it has a pattern or covers all.
    pub fn named_namespaces(&self) -> Option<BTreeSet<&str>> {
        let mut named: BTreeSet<&str> =
            self.namespaces.as_ref()?.iter().map(Pattern::literal).collect::<Option<_>>()?;
        named.retain(|namespace| !Pattern::any(&self.exclude_namespaces, namespace));
        Some(named)
    }

    pub(super) fn covers(&self, key: &ObjectKey) -> bool {
        (key.namespace().is_some() || self.namespaces.is_none()) && self.reaches(key.namespace(), Some(key.name()))
    }

    /// Whether the rule covers this namespace and name; `None` asks whether it covers any.
    pub(super) fn reaches(&self, namespace: Option<&str>, name: Option<&str>) -> bool {
        let within = |patterns: &Option<Vec<Pattern>>, name: Option<&str>| {
            patterns
                .as_ref()
                .is_none_or(|patterns| name.map_or(!patterns.is_empty(), |name| Pattern::any(patterns, name)))
        };
        within(&self.namespaces, namespace)
            && within(&self.names, name)
            && !namespace.is_some_and(|namespace| Pattern::any(&self.exclude_namespaces, namespace))
    }

    /// Whether `other` is this rule, or this rule with fewer verbs.
    pub(super) fn includes(&self, other: &Self) -> bool {
        self.verbs.is_superset(&other.verbs) && *self == Self { verbs: self.verbs.clone(), ..other.clone() }
    }

    pub(super) fn is_met_by(&self, grants: &[Self]) -> bool {
        let applies = |rule: &Self, verb: &Verb| {
            rule.kinds.can_allow(*verb, &self.kinds)
                && rule.subresource == self.subresource
                && rule.verbs.contains(verb)
        };
        let is_granted =
            |verb, namespace, name| grants.iter().any(|rule| applies(rule, verb) && rule.reaches(namespace, name));
        self.verbs.iter().all(|verb| {
            required_names(&self.namespaces)
                .all(|namespace| required_names(&self.names).all(|name| is_granted(verb, namespace, name)))
        })
    }
}

/// The names that a need insists on, with `None` for "any will do".
fn required_names(patterns: &Option<Vec<Pattern>>) -> impl Iterator<Item = Option<&str>> {
    patterns.iter().flatten().map(Pattern::literal).chain([None])
}

/// Formats the rule as one line of YAML.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (api_version, kind) = match &self.kinds {
            Kinds::All => (r#""*""#, r#""*""#),
            Kinds::GroupOf(member) => (member.api_version(), r#""*""#),
            Kinds::One(kind) => (kind.api_version(), kind.name()),
        };
        let subresource =
            self.subresource.as_ref().map(|name| format!(" subresource: {},", name.as_str())).unwrap_or_default();
        let verbs: Vec<String> = self.verbs.iter().map(Verb::to_string).collect();
        write!(f, "{{apiVersion: {api_version}, kind: {kind},{subresource} verbs: [{}]", verbs.join(", "))?;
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
