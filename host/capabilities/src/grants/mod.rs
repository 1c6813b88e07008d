//! Grants: what a plugin may do beyond reading the objects that it subscribes to.
//!
//! Grants come from the administrator's settings alone. A plugin manifest's `needs` has the same form, and is
//! only ever compared with them. While a plugin runs, its [`Authorizer`] makes every decision.

mod authorizer;
mod folder;
mod origin;
mod rule;
mod subresource;

use std::collections::BTreeSet;

use kubehook_cluster::{Kind, ObjectKey};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

pub use self::authorizer::{Authorizer, ObjectFilter, Permissions};
pub use self::folder::FolderGrant;
pub(crate) use self::folder::describe_refusal;
pub use self::origin::Origin;
pub use self::rule::{Kinds, Rule, Verb};
pub use self::subresource::Subresource;
use crate::Pattern;

/// The verbs that an informer uses. A subscription that needs a grant needs both.
pub const WATCH_VERBS: [Verb; 2] = [Verb::List, Verb::Watch];

/// What a plugin may do. A settings file grants it under `allow`, and a plugin's manifest asks for it under `needs`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The plugin's access to the cluster. Rules add up. The default is none.
    #[serde(deserialize_with = "blank_is_default")]
    pub kubernetes: Vec<Rule>,
    /// The origins that the plugin may send HTTP requests to, such as `https://hooks.example.com`. An origin has no
    /// path and no `*`, and a request must match it exactly. The default is none.
    #[serde(deserialize_with = "blank_is_default")]
    pub http: Vec<Origin>,
    /// The folders that the plugin can open. The default is none.
    #[serde(deserialize_with = "blank_is_default")]
    pub files: Vec<FolderGrant>,
}

/// Reads null as the default. Deleting a list's last entry leaves null, and an error would keep that entry in effect.
pub fn blank_is_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Grants {
    /// The grants that a subscription in a plugin's manifest or settings needs. Only one to Secrets needs any.
    pub fn to_subscribe(kind: &Kind, namespaces: &[Pattern]) -> Self {
        let rule = kind.is_secret().then(|| Rule::new(kind, WATCH_VERBS, namespaces));
        Self { kubernetes: rule.into_iter().collect(), ..Self::default() }
    }

    /// Whether some rule allows `verb` on this object, or on a subresource of it.
    pub fn allow(&self, verb: Verb, kind: &Kind, subresource: Option<&str>, key: &ObjectKey) -> bool {
        self.rules(verb, kind, subresource).any(|rule| rule.covers(key))
    }

    /// The namespaces in which `verb` is allowed on a kind. `None` if a rule has a pattern or covers all.
    pub fn named_namespaces(&self, verb: Verb, kind: &Kind) -> Option<BTreeSet<&str>> {
        let mut named = BTreeSet::new();
        for rule in self.rules(verb, kind, None) {
            named.extend(rule.named_namespaces()?);
        }
        Some(named)
    }

    /// The part of `needs` that these grants do not meet.
    ///
    /// A need that names no namespace, name or kind is met by a grant for any, and is cut down to it.
    pub fn unmet(&self, needs: &Self) -> Self {
        let has_folder = |need: &FolderGrant| self.files.iter().any(|grant| grant.meets(need));
        Self {
            kubernetes: needs.kubernetes.iter().filter(|need| !need.is_met_by(&self.kubernetes)).cloned().collect(),
            http: needs.http.iter().filter(|origin| !self.http.contains(origin)).cloned().collect(),
            files: needs.files.iter().filter(|need| !has_folder(need)).cloned().collect(),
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
        for rule in other.kubernetes {
            if !self.kubernetes.iter().any(|known| known.includes(&rule)) {
                self.kubernetes.push(rule);
            }
        }
        add_new(&mut self.http, other.http);
        add_new(&mut self.files, other.files);
    }

    /// Whether nothing is granted.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether any rule allows a change to the cluster.
    pub fn allows_writes(&self) -> bool {
        self.kubernetes.iter().flat_map(|rule| &rule.verbs).any(|verb| verb.writes())
    }

    /// Whether any rule allows changes at admission.
    pub fn allows_mutation(&self) -> bool {
        self.kubernetes.iter().any(|rule| rule.verbs.contains(&Verb::Mutate))
    }

    /// The grants as the `allow` block of a settings file.
    pub fn to_yaml(&self) -> String {
        let lists = [
            ("kubernetes", self.kubernetes.iter().map(ToString::to_string).collect::<Vec<_>>()),
            ("http", self.http.iter().map(|origin| format!("\"{origin}\"")).collect()),
            ("files", self.files.iter().map(ToString::to_string).collect()),
        ];
        let mut lines = vec!["allow:".to_owned()];
        for (key, entries) in lists.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            lines.push(format!("  {key}:"));
            lines.extend(entries.iter().map(|entry| format!("    - {entry}")));
        }
        lines.join("\n")
    }

    /// The rules that allow `verb` on some objects of a kind, or on a subresource of them.
    pub fn rules<'a>(&'a self, verb: Verb, kind: &Kind, subresource: Option<&str>) -> impl Iterator<Item = &'a Rule> {
        self.kubernetes.iter().filter(move |rule| rule.applies(verb, kind, subresource))
    }
}

#[cfg(test)]
mod tests;
