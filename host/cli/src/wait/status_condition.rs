//! `--for condition=TYPE[=STATUS]`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde_json::Value;

#[derive(Clone)]
pub struct StatusCondition {
    name: String,
    status: String,
}

impl FromStr for StatusCondition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, status) = text.split_once('=').unwrap_or((text, "True"));
        ensure!(!name.is_empty() && !status.is_empty(), "write condition=Ready or condition=Ready=False");
        Ok(Self { name: name.to_owned(), status: status.to_owned() })
    }
}

impl fmt::Display for StatusCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.status)
    }
}

impl StatusCondition {
    pub fn holds(&self, object: &Value) -> bool {
        self.find(object).is_some_and(|found| {
            equals_ignoring_case(&found["status"], &self.status) && outdated_generation(object, found).is_none()
        })
    }

    pub fn state_of(&self, object: &Value) -> String {
        let Some(found) = self.find(object) else {
            let others: Vec<_> = conditions(object).map(type_and_status).collect();
            return match others.is_empty() {
                true => "has no conditions".to_owned(),
                false => format!("has no condition {}, only {}", self.name, others.join(", ")),
            };
        };
        let mut state = type_and_status(found);
        if let Some((observed, current)) = outdated_generation(object, found) {
            state += &format!(" as of generation {observed}, and the object is at {current}");
        }
        let why: Vec<_> = ["reason", "message"].iter().filter_map(|field| found[field].as_str()).collect();
        if why.is_empty() { state } else { format!("{state} ({})", why.join(": ")) }
    }

    fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        conditions(object).find(|condition| equals_ignoring_case(&condition["type"], &self.name))
    }
}

fn conditions(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"].as_array().into_iter().flatten().filter(|condition| condition["status"].is_string())
}

fn type_and_status(condition: &Value) -> String {
    ["type", "status"].map(|field| condition[field].as_str().unwrap_or_default()).join("=")
}

fn equals_ignoring_case(value: &Value, wanted: &str) -> bool {
    value.as_str().is_some_and(|text| text.to_lowercase() == wanted.to_lowercase())
}

/// The generation that `condition` observed and the object's current one, if the observed one is older.
fn outdated_generation(object: &Value, condition: &Value) -> Option<(i64, i64)> {
    let observed = condition["observedGeneration"].as_i64().or(object["status"]["observedGeneration"].as_i64())?;
    let current = object["metadata"]["generation"].as_i64()?;
    (observed < current).then_some((observed, current))
}
