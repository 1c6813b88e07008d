//! Objects in a test file: whole, in part, or by name.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use kubehook_cluster::{Kind, ObjectKey, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// An object, or some fields of one, with enough to tell which it is.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Body {
    pub kind: Kind,
    name: String,
    pub json: Value,
}

impl Body {
    pub fn key(&self, resource: &Resource) -> ObjectKey {
        key_in(resource, self.json["metadata"]["namespace"].as_str(), &self.name)
    }
}

fn key_in(resource: &Resource, namespace: Option<&str>, name: &str) -> ObjectKey {
    let namespace = namespace.filter(|namespace| !namespace.is_empty()).unwrap_or("default");
    ObjectKey::new(resource.namespaced.then_some(namespace), name)
}

impl TryFrom<Value> for Body {
    type Error = String;

    fn try_from(json: Value) -> Result<Self, String> {
        let text = |path: &str| {
            let text = json.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
            text.ok_or_else(|| format!("the object needs a string at `{}`", path[1..].replace('/', ".")))
        };
        let kind = Kind::new(text("/apiVersion")?, text("/kind")?).map_err(|error| error.to_string())?;
        if !json["metadata"]["namespace"].is_null() && json["metadata"]["namespace"] != "" {
            text("/metadata/namespace")?;
        }
        Ok(Self { kind, name: text("/metadata/name")?.to_owned(), json })
    }
}

impl JsonSchema for Body {
    fn schema_name() -> Cow<'static, str> {
        "Object".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "description": "A Kubernetes object, or some of its fields. It can have any other key.",
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {"type": "string", "description": "The API group and version, such as `apps/v1`."},
                "kind": {"type": "string", "description": "The kind, such as `Deployment`."},
                "metadata": {
                    "type": "object",
                    "required": ["name"],
                    "description": "The object's metadata, with its `name`. The default `namespace` is `default`.",
                },
            },
        })
    }
}

/// An object, the path of a manifest file or folder, or a list of either.
#[derive(Clone, JsonSchema)]
#[serde(untagged)]
pub enum Objects {
    One(Body),
    Path(PathBuf),
    List(Vec<Objects>),
}

impl Default for Objects {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Objects {
    /// Replaces each path with the objects that `read` finds there.
    pub fn inline<E>(&mut self, read: &mut impl FnMut(&PathBuf) -> Result<Vec<Body>, E>) -> Result<(), E> {
        match self {
            Self::One(_) => {}
            Self::Path(path) => *self = Self::List(read(path)?.into_iter().map(Self::One).collect()),
            Self::List(entries) => entries.iter_mut().try_for_each(|entry| entry.inline(read))?,
        }
        Ok(())
    }

    /// The objects that are inline, in order.
    pub fn bodies(&self) -> Vec<&Body> {
        match self {
            Self::One(body) => vec![body],
            Self::Path(_) => Vec::new(),
            Self::List(entries) => entries.iter().flat_map(Self::bodies).collect(),
        }
    }
}

// An untagged enum would replace the cause of every error with "matches no variant".
impl<'de> Deserialize<'de> for Objects {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByShape;

        impl<'de> Visitor<'de> for ByShape {
            type Value = Objects;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object, the path of a manifest file, or a list of those")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<Objects, E> {
                Ok(Objects::Path(path.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Objects, A::Error> {
                Body::deserialize(MapAccessDeserializer::new(map)).map(Objects::One)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Objects, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Objects::List)
            }
        }

        deserializer.deserialize_any(ByShape)
    }
}

/// The long form of a name such as `Pod/web`, if the object is in the namespace `default`.
pub fn in_default_namespace(name: &str) -> Option<String> {
    let (kind, name) = name.split_once('/').filter(|(_, name)| !name.contains('/'))?;
    Some(format!("{kind}/default/{name}"))
}

/// An object's name, as `Kind/namespace/name` or `Kind/name`. A kind may have its group, as in `Widget.example.com`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Reference {
    pub kind: String,
    pub group: Option<String>,
    namespace: Option<String>,
    name: String,
}

impl Reference {
    pub fn key(&self, resource: &Resource) -> Result<ObjectKey, String> {
        if self.namespace.is_some() && !resource.namespaced {
            return Err(format!("a {0} has no namespace; write {0}/{1}", self.kind, self.name));
        }
        Ok(key_in(resource, self.namespace.as_deref(), &self.name))
    }
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [kind, name] if !parts.contains(&"") => (kind, None, name),
            [kind, namespace, name] if !parts.contains(&"") => (kind, Some(namespace.to_owned()), name),
            _ => return Err(format!("{text:?} does not name an object as Kind/namespace/name or Kind/name")),
        };
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group.to_owned())));
        Ok(Self { kind: kind.to_owned(), group, namespace, name: name.to_owned() })
    }
}
