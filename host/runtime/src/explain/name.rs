//! The name of the object that is asked about.

use std::str::FromStr;

use kubehook_cluster::{Kind, Object, ObjectKey, Resource};

/// `KIND/NAMESPACE/NAME` or `KIND/NAME`. The kind may be a plural, may have its group, and is in any case.
pub struct ObjectName {
    pub kind: String,
    group: Option<String>,
    namespace: Option<String>,
    name: String,
}

impl FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [kind, name] if !parts.contains(&"") => (kind, None, name),
            [kind, namespace, name] if !parts.contains(&"") => (kind, Some(namespace.to_owned()), name),
            _ => return Err(format!("{text:?} does not name an object as KIND/NAMESPACE/NAME or KIND/NAME")),
        };
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group.to_owned())));
        Ok(Self { kind: kind.to_owned(), group, namespace, name: name.to_owned() })
    }
}

impl ObjectName {
    pub fn is_of(&self, resource: &Resource) -> bool {
        self.has_kind(&resource.kind, || resource.plural.clone())
    }

    /// The object's key, or `None` if the name has a namespace and `resource` has none.
    pub fn key_in(&self, resource: &Resource) -> Option<ObjectKey> {
        match (resource.namespaced, self.namespace.as_deref()) {
            (true, namespace) => Some(ObjectKey::new(namespace.or(Some("default")), &self.name)),
            (false, None) => Some(ObjectKey::new(None, &self.name)),
            (false, Some(_)) => None,
        }
    }

    pub fn names(&self, object: &Object) -> bool {
        self.has_key(object.key()) && self.is_of(object.resource())
    }

    pub fn names_target(&self, kind: &Kind, key: &ObjectKey) -> bool {
        self.has_key(key) && self.has_kind(kind, || kind.likely_plural())
    }

    fn has_key(&self, key: &ObjectKey) -> bool {
        let namespace = self.namespace.as_deref();
        key.name() == self.name
            && (key.namespace() == namespace || namespace.is_none() && key.namespace() == Some("default"))
    }

    fn has_kind(&self, kind: &Kind, plural: impl FnOnce() -> String) -> bool {
        (self.kind.eq_ignore_ascii_case(kind.name()) || self.kind.eq_ignore_ascii_case(&plural()))
            && self.group.as_ref().is_none_or(|group| group == kind.group())
    }
}
