//! Which objects a subscription covered, and how much of each it kept.
//!
//! An object with no record is new only if the saved scope covers it. Otherwise the settings have changed.

use std::sync::Arc;

use kubehook_capabilities::Pattern;
use kubehook_cluster::{Kind, Object, ObjectKey, Resource};
use kubehook_informer::Selectors;
use serde::{Deserialize, Serialize};

use crate::checkpoint::error::Malformed;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Scope {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    /// The JSON pointers of the subscription's `keep`.
    pub keep: Option<Vec<String>>,
    pub labels: String,
    pub fields: String,
    /// An object is covered if each of these lists has a rule that matches it.
    pub conditions: Vec<Vec<NameRule>>,
    /// The subscription's `namespaceSelector`. It is stored after the header that holds the scope.
    #[serde(skip)]
    pub namespace_labels: String,
}

/// Patterns for an object's namespace and name. `None` matches all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct NameRule {
    pub namespaces: Option<Vec<Pattern>>,
    pub exclude_namespaces: Vec<Pattern>,
    pub names: Option<Vec<Pattern>>,
}

impl Scope {
    pub fn selectors(&self) -> Result<Selectors, Malformed> {
        parse_selectors(&self.labels, &self.fields)
    }

    /// The resource that the objects of `kind` were read from.
    pub fn resource(&self, kind: &str) -> Result<Arc<Resource>, Malformed> {
        let kind = Kind::new(&self.api_version, kind).map_err(Malformed::new)?;
        Ok(Arc::new(Resource { kind, plural: self.plural.clone(), namespaced: self.namespaced }))
    }

    pub fn is_metadata_only(&self) -> bool {
        self.keep.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether a body that was saved in this scope has all that `current` keeps.
    pub fn has_bodies_for(&self, current: &Self) -> bool {
        let keeps_all = |saved: &Vec<String>| {
            current.keep.as_ref().is_some_and(|wanted| wanted.iter().all(|pointer| saved.contains(pointer)))
        };
        self.api_version == current.api_version && self.keep.as_ref().is_none_or(keeps_all)
    }

    /// Tells whether this scope covered an object that `current` covers.
    pub fn covered(&self, current: &Self) -> Result<impl Fn(&Object) -> bool + use<>, Malformed> {
        // An unchanged selector is not applied again, since a cache need not keep the fields that it selects by.
        let if_changed = |saved: &str, current: &str| if saved == current { String::new() } else { saved.to_owned() };
        let changed =
            parse_selectors(&if_changed(&self.labels, &current.labels), &if_changed(&self.fields, &current.fields))?;
        let conditions = self.conditions.clone();
        Ok(move |object: &Object| {
            conditions.iter().all(|rules| rules.iter().any(|rule| rule.matches(object.key())))
                && changed.labels.matches(object)
                && changed.fields.matches(object)
        })
    }
}

impl NameRule {
    fn matches(&self, key: &ObjectKey) -> bool {
        let within =
            |patterns: &Option<Vec<Pattern>>, name| patterns.as_ref().is_none_or(|all| Pattern::any(all, name));
        let is_in_namespace = match key.namespace() {
            Some(namespace) => {
                within(&self.namespaces, namespace) && !Pattern::any(&self.exclude_namespaces, namespace)
            }
            None => self.namespaces.is_none(),
        };
        is_in_namespace && within(&self.names, key.name())
    }
}

pub(super) fn parse_selectors(labels: &str, fields: &str) -> Result<Selectors, Malformed> {
    Ok(Selectors { labels: labels.parse().map_err(Malformed::new)?, fields: fields.parse().map_err(Malformed::new)? })
}
