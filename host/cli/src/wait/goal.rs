//! What `--for` asks of the selected objects.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use kubehook_cluster::{Kind, Projection};
use serde_json::Value;

use super::json_path::FieldTest;
use super::key;
use super::status_condition::StatusCondition;

#[derive(Clone)]
pub enum Goal {
    Present,
    Absent,
    /// The objects of the first check are gone, whatever has come since.
    Deleted(Option<Originals>),
    Count(usize),
    Condition(StatusCondition),
    Field(FieldTest),
}

#[derive(Clone)]
pub struct Originals {
    objects: Vec<Value>,
    uids: HashSet<Value>,
}

impl Originals {
    fn new(objects: &[Value]) -> Self {
        Self {
            objects: objects.to_vec(),
            uids: objects.iter().map(|object| object["metadata"]["uid"].clone()).collect(),
        }
    }

    fn include(&self, object: &Value) -> bool {
        self.uids.contains(&object["metadata"]["uid"])
    }
}

impl FromStr for Goal {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (word, detail) = text.split_once('=').map_or((text, None), |(word, detail)| (word, Some(detail)));
        Ok(match (word.to_lowercase().as_str(), detail) {
            ("present" | "create", None) => Self::Present,
            ("absent", None) => Self::Absent,
            ("delete", None) => Self::Deleted(None),
            ("count", Some(count)) => Self::Count(count.parse().context("a count is a whole number, as in count=3")?),
            ("condition", Some(condition)) => Self::Condition(condition.parse()?),
            ("jsonpath", Some(test)) => Self::Field(test.parse()?),
            _ => bail!(
                "use present, absent, create, delete, count=N, condition=TYPE[=STATUS] or jsonpath={{.a.b}}[=VALUE]"
            ),
        })
    }
}

impl Goal {
    /// How much of each object it needs.
    pub fn projection(&self) -> Projection {
        match self {
            Self::Condition(_) => Projection::default(),
            Self::Field(test) => Projection { keep: None, managed_fields: test.names("managedFields") },
            _ => Projection::metadata_only(),
        }
    }

    pub fn is_met(&mut self, objects: &[Value]) -> Result<bool> {
        match self {
            Self::Present => Ok(!objects.is_empty()),
            Self::Absent => Ok(objects.is_empty()),
            Self::Count(count) => Ok(objects.len() == *count),
            Self::Deleted(originals) => {
                let originals = originals.get_or_insert_with(|| Originals::new(objects));
                Ok(!objects.iter().any(|object| originals.include(object)))
            }
            Self::Condition(condition) => some_and_all(objects, |object| Ok(condition.holds(object))),
            Self::Field(test) => some_and_all(objects, |object| test.holds(object)),
        }
    }

    /// The objects to report, given those with which it was met.
    pub fn met_by<'a>(&'a self, objects: &'a [Value]) -> &'a [Value] {
        match self {
            Self::Deleted(Some(originals)) => &originals.objects,
            _ => objects,
        }
    }

    pub fn is_held_up_by(&self, object: &Value) -> bool {
        match self {
            Self::Deleted(Some(originals)) => originals.include(object),
            Self::Condition(condition) => !condition.holds(object),
            Self::Field(test) => !test.holds(object).unwrap_or(false),
            _ => true,
        }
    }

    /// The goal as `--for` has it, but for a value that is wanted of a Secret.
    pub fn describe(&self, kind: &Kind) -> String {
        match self {
            Self::Present => "present".to_owned(),
            Self::Absent => "absent".to_owned(),
            Self::Deleted(_) => "delete".to_owned(),
            Self::Count(count) => format!("count={count}"),
            Self::Condition(condition) => format!("condition={condition}"),
            Self::Field(test) => format!("jsonpath={}", test.describe(kind.is_secret())),
        }
    }

    /// The part of `object` that the goal is about.
    pub fn state_of(&self, object: &Value) -> String {
        let metadata = &object["metadata"];
        match (self, metadata["deletionTimestamp"].as_str(), &metadata["finalizers"]) {
            (Self::Condition(condition), ..) => condition.state_of(object),
            (Self::Field(test), ..) => test.state_of(object),
            (_, None, _) => "exists".to_owned(),
            (_, Some(_), Value::Null) => "is being deleted".to_owned(),
            (_, Some(_), finalizers) => format!("is being deleted, and waits for the finalizers {finalizers}"),
        }
    }
}

fn some_and_all(objects: &[Value], holds: impl Fn(&Value) -> Result<bool>) -> Result<bool> {
    for object in objects {
        if !holds(object).with_context(|| format!("cannot check {}", key(object)))? {
            return Ok(false);
        }
    }
    Ok(!objects.is_empty())
}
