//! Expectations. Each entry is checked for unknown keys, and then becomes a [`pattern`](crate::pattern).

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::entries::{CallFailure, Decision, Entry, FailureEvent, Finding, Log, Metric, Request, Response, Write};
use super::located::Located;
use super::objects::{Body, Reference};
use crate::pattern::{ANY, CONTAINS};

/// An `expect` checks only the keys that it has. `findings`, `metrics`, `objects`, `absent` and `files` are about the
/// present state. The other lists are about what has happened since the last `expect`.
///
/// Every list but `objects` and `absent` is complete, so `[]` means none. In a list, `...` stands for any number of
/// entries.
///
/// Within a value, a map matches those keys, whatever others there are. A list matches all of its entries, in order.
/// `...` matches any value that is there, and `null` a field that is not. `{}` and `[]` match what is empty or not
/// there. `{$contains: text}` matches a string that holds the text. A map or a list also matches a string that holds
/// its JSON.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Expect {
    /// Lines on stdout: the text of each, or some fields of its JSON.
    #[serde(default, deserialize_with = "present")]
    pub output: Option<Located<Patterns>>,
    /// Log lines, or part of the message of each. Debug lines count only if an entry has that level. The host's own
    /// line for each write is not among them.
    #[serde(default, deserialize_with = "present")]
    pub logs: Option<Located<Entries<Log>>>,
    /// Failed calls and loads, or part of the message of each. Without this key there must be none.
    #[serde(default, deserialize_with = "present")]
    pub failures: Option<Located<Entries<CallFailure>>>,
    /// The plugin's writes. The short form is `VERB Kind/namespace/name`, followed by any subresource. Refused writes
    /// count only if an entry has an `error`. The host's own writes of finalizers, and those of a dry run, never count.
    #[serde(default, deserialize_with = "present")]
    pub writes: Option<Located<Entries<Write>>>,
    /// The Events that the host recorded for failed calls, or part of the message of each. They are not stored, and are
    /// not among the `writes`.
    #[serde(default, deserialize_with = "present")]
    pub failure_events: Option<Located<Entries<FailureEvent>>>,
    /// The reviews that the plugin sent, such as a SubjectAccessReview, with some of their fields.
    #[serde(default, deserialize_with = "present")]
    pub reviews: Option<Located<Patterns>>,
    /// The plugin's HTTP requests. The short form is `METHOD URL`.
    #[serde(default, deserialize_with = "present")]
    pub requests: Option<Located<Entries<Request>>>,
    /// The answers to `post` steps, or part of the body of each.
    #[serde(default, deserialize_with = "present")]
    pub responses: Option<Located<Entries<Response>>>,
    /// The answers to `submit` steps: `allowed` with no warning, `refused`, or `refused` and a part of the message.
    /// Without this key there must be no refusal.
    #[serde(default, deserialize_with = "present")]
    pub decisions: Option<Located<Entries<Decision>>>,
    /// The delays of the requeues that `call` steps asked for, such as `5m`.
    #[serde(default, deserialize_with = "present")]
    pub requeues: Option<Located<Patterns>>,
    /// The plugin's current findings, in any order. The short form of a `fail` is `RULE Kind/namespace/name`.
    #[serde(default, deserialize_with = "present")]
    pub findings: Option<Located<Entries<Finding>>>,
    /// The plugin's current metrics, in any order, or the name of each.
    #[serde(default, deserialize_with = "present")]
    pub metrics: Option<Located<Entries<Metric>>>,
    /// Objects that exist, each with its `apiVersion`, `kind`, name, and the fields that matter. A Secret can be
    /// expected by its `stringData`.
    ///
    /// A value also matches the form that the cluster stores: `0.5` matches the quantity `500m`, `false` a field that
    /// is dropped, and `null` a field that is not there or has its default.
    #[serde(default)]
    pub objects: Vec<Located<Body>>,
    /// Objects that do not exist, each as `Kind/namespace/name`.
    #[serde(default)]
    pub absent: Vec<Located<Reference>>,
    /// The text of files, by the path at which the plugin sees each. A null is a file that is not there.
    #[serde(default)]
    pub files: BTreeMap<PathBuf, Located<Value>>,
    /// Whether the entries of these lists may come in any order.
    #[serde(default)]
    pub any_order: bool,
}

type Patterns = Vec<Value>;

/// A key with nothing after it is a mistake, and must not be read as a missing key.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Expect {
    /// Whether the expectation is so loose that it cannot fail.
    pub fn is_empty(&self) -> bool {
        let says_nothing = |list: &Patterns| !list.is_empty() && list.iter().all(|entry| entry == ANY);
        let lists = [
            self.output.as_ref().map(|list| &list.value),
            self.logs.as_ref().map(|list| &list.value.patterns),
            self.failures.as_ref().map(|list| &list.value.patterns),
            self.writes.as_ref().map(|list| &list.value.patterns),
            self.failure_events.as_ref().map(|list| &list.value.patterns),
            self.reviews.as_ref().map(|list| &list.value),
            self.requests.as_ref().map(|list| &list.value.patterns),
            self.responses.as_ref().map(|list| &list.value.patterns),
            self.decisions.as_ref().map(|list| &list.value.patterns),
            self.requeues.as_ref().map(|list| &list.value),
            self.findings.as_ref().map(|list| &list.value.patterns),
            self.metrics.as_ref().map(|list| &list.value.patterns),
        ];
        lists.into_iter().flatten().all(says_nothing)
            && self.objects.is_empty()
            && self.absent.is_empty()
            && self.files.is_empty()
    }

    pub fn allows_failures(&self) -> bool {
        self.failures.as_ref().is_some_and(|list| !list.value.patterns.is_empty())
    }

    pub fn has_retries(&self) -> bool {
        let may_be_retried = |failure: &Value| failure["permanent"] != true;
        self.failures.as_ref().is_some_and(|list| list.value.patterns.iter().any(may_be_retried))
    }
}

/// A list of `T`, as patterns.
pub struct Entries<T> {
    pub patterns: Patterns,
    of: PhantomData<T>,
}

impl<'de, T: Entry> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::<Pattern<T>>::deserialize(deserializer)?;
        Ok(Self { patterns: entries.into_iter().map(|entry| entry.0).collect(), of: PhantomData })
    }
}

impl<T: Entry> JsonSchema for Entries<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}s", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "array", "items": {"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]}})
    }
}

struct Pattern<T>(Value, PhantomData<T>);

impl<T: Entry> Pattern<T> {
    fn of_text<E: de::Error>(text: &str) -> Result<Self, E> {
        Self::of(&T::deserialize(T::expand(text).map_err(E::custom)?).map_err(E::custom)?)
    }

    fn of<E: de::Error>(entry: &T) -> Result<Self, E> {
        let mut fields = serde_json::to_value(entry).map_err(E::custom)?;
        // In a pattern, a null would say that the field must not be there.
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        if let Some(part) = fields.get(CONTAINS).and_then(Value::as_str) {
            if fields.as_object().is_some_and(|fields| fields.len() > 1) {
                return Err(E::custom("`$contains` stands alone in an entry; put it under the key that it is about"));
            }
            return Self::of_text(part);
        }
        let is_blank = fields.as_object().is_some_and(serde_json::Map::is_empty);
        if is_blank { Err(E::custom("an entry needs at least one key")) } else { Ok(Self(fields, PhantomData)) }
    }
}

impl<'de, T: Entry> Deserialize<'de> for Pattern<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByShape<T>(PhantomData<T>);

        impl<'de, T: Entry> Visitor<'de> for ByShape<T> {
            type Value = Pattern<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a map")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Pattern<T>, E> {
                if text == ANY {
                    return Ok(Pattern(ANY.into(), PhantomData));
                }
                Pattern::of_text(text)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Pattern<T>, A::Error> {
                Pattern::of(&T::deserialize(MapAccessDeserializer::new(map))?)
            }
        }

        deserializer.deserialize_any(ByShape(PhantomData))
    }
}
