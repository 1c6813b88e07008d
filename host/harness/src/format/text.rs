//! Text in an expectation, which may also be `...` or `{$contains: TEXT}`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::pattern::{ANY, containing};

/// A whole text, or a pattern for one.
#[derive(Serialize)]
pub struct Text(Value);

/// Part of a text, or a pattern for the whole.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Substring(Text);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contains {
    #[serde(rename = "$contains")]
    part: String,
}

impl Serialize for Substring {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Text(Value::String(part)) if part != ANY => containing(part).serialize(serializer),
            pattern => pattern.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByShape;

        impl<'de> Visitor<'de> for ByShape {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or {$contains: TEXT}")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
                Ok(Text(text.into()))
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Text, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Text, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Text, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Text, E> {
                self.visit_str(&Value::from(number).to_string())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Text, A::Error> {
                Contains::deserialize(MapAccessDeserializer::new(map)).map(|Contains { part }| Text(containing(&part)))
            }
        }

        deserializer.deserialize_any(ByShape)
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "properties": {"$contains": {"type": "string", "description": "Part of the text."}},
            "required": ["$contains"],
            "additionalProperties": false,
        })
    }
}
