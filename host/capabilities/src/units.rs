//! Sizes, durations and counts, as people write them.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The longest duration. It is long enough to mean never, and short enough to add to any instant.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// A scalar's text, whether YAML took it for a number or a string.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        // To humantime `10M` is ten months, which nobody means here.
        Ok(duration) if duration <= LONGEST && !text.contains('M') => Ok(duration),
        _ => Err(format!("{text:?} is not a duration such as 500ms, 30s, 10m or 1h30m, of at most 10 years")),
    }
}

/// A size above zero, such as `128Mi`.
pub fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    size(&text(deserializer)?, 1).map_err(D::Error::custom)
}

/// A size that may be zero.
pub fn bytes_or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    size(&text(deserializer)?, 0).map_err(D::Error::custom)
}

fn size(text: &str, least: u64) -> Result<u64, String> {
    let size = text.parse::<ByteSize>().ok().map(|size| size.as_u64());
    size.filter(|size| *size >= least).ok_or_else(|| format!("{text:?} is not a size, such as 128Mi"))
}

/// A whole number above zero.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let text = text(deserializer)?;
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| D::Error::custom(format!("{text:?} is not a whole number above 0")))
}

/// How many calls of a plugin may run at once, from 1 to 256.
#[derive(Clone, Copy, Debug, JsonSchema)]
pub struct Concurrency(#[schemars(range(min = 1, max = 256))] pub usize);

impl<'de> Deserialize<'de> for Concurrency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match count(deserializer)? {
            calls @ ..=256 => Ok(Self(calls)),
            calls => Err(D::Error::custom(format!("a concurrency of {calls} is above the limit of 256"))),
        }
    }
}

/// A duration above zero.
pub fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match duration(&text(deserializer)?) {
        Ok(Duration::ZERO) => Err(D::Error::custom("a timeout must be above 0")),
        other => other.map_err(D::Error::custom),
    }
}

/// A length of time, such as 500ms, 30s, 10m or 1h30m.
#[derive(Clone, Copy, JsonSchema)]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        duration(&text(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// A resync period. `never` and `0` are zero.
#[derive(Clone, Copy)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match text(deserializer)?.as_str() {
            "never" => Ok(Self(Duration::ZERO)),
            text => duration(text).map(Self).map_err(D::Error::custom),
        }
    }
}

impl JsonSchema for Period {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "Such as 30s, 10m or 1h30m, or never.", "anyOf": [{"type": "string"}, {"const": 0}]})
    }
}

/// The schema of a value that can be written as text or as a number.
pub fn text_or_number(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "integer"]})
}
