//! What `--for` asks of the selected objects.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use kubehook_cluster::{Kind, ObjectKey, Projection};
use serde_json::Value;

use super::json_path::JsonPathCondition;
use super::status_condition::StatusCondition;

#[derive(Clone)]
pub enum WaitCondition {
    Present,
    /// An object exists, or has existed since the wait began.
    Created(bool),
    Absent,
    /// The objects that the first check saw are gone. Objects that were created since do not count.
    Deleted(Option<InitialObjects>),
    Count(usize),
    Condition(StatusCondition),
    Field(JsonPathCondition),
}

#[derive(Clone)]
pub struct InitialObjects {
    objects: Vec<Value>,
    uids: HashSet<Value>,
}

impl InitialObjects {
    fn new(objects: &[Value]) -> Self {
        Self {
            objects: objects.to_vec(),
            uids: objects.iter().map(|object| object["metadata"]["uid"].clone()).collect(),
        }
    }

    fn contains(&self, object: &Value) -> bool {
        self.uids.contains(&object["metadata"]["uid"])
    }
}

impl FromStr for WaitCondition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (word, detail) = text.split_once('=').map_or((text, None), |(word, detail)| (word, Some(detail)));
        Ok(match (word.to_lowercase().as_str(), detail) {
            ("present", None) => Self::Present,
            ("create", None) => Self::Created(false),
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

impl WaitCondition {
    /// How much of each object the condition needs.
    pub fn projection(&self) -> Projection {
        match self {
            Self::Condition(_) => Projection::default(),
            Self::Field(test) => Projection { keep: None, managed_fields: test.mentions("managedFields") },
            _ => Projection::metadata_only(),
        }
    }

    pub fn is_met(&mut self, objects: &[Value]) -> Result<bool> {
        match self {
            Self::Present => Ok(!objects.is_empty()),
            Self::Created(has_existed) => {
                *has_existed |= !objects.is_empty();
                Ok(*has_existed)
            }
            Self::Absent => Ok(objects.is_empty()),
            Self::Count(count) => Ok(objects.len() == *count),
            Self::Deleted(initial) => {
                let initial = initial.get_or_insert_with(|| InitialObjects::new(objects));
                Ok(!objects.iter().any(|object| initial.contains(object)))
            }
            Self::Condition(condition) => any_exist_and_all_hold(objects, |object| Ok(condition.holds(object))),
            Self::Field(test) => any_exist_and_all_hold(objects, |object| test.holds(object)),
        }
    }

    /// The objects to report, given the objects that were selected when the condition was met.
    pub fn objects_to_report<'a>(&'a self, objects: &'a [Value]) -> &'a [Value] {
        match self {
            Self::Deleted(Some(initial)) => &initial.objects,
            _ => objects,
        }
    }

    pub fn is_blocked_by(&self, object: &Value) -> bool {
        match self {
            Self::Deleted(Some(initial)) => initial.contains(object),
            Self::Condition(condition) => !condition.holds(object),
            Self::Field(test) => !test.holds(object).unwrap_or(false),
            _ => true,
        }
    }

    /// The condition as `--for` spells it. A value that is expected in a Secret is masked.
    pub fn describe(&self, kind: &Kind) -> String {
        match self {
            Self::Present => "present".to_owned(),
            Self::Created(_) => "create".to_owned(),
            Self::Absent => "absent".to_owned(),
            Self::Deleted(_) => "delete".to_owned(),
            Self::Count(count) => format!("count={count}"),
            Self::Condition(condition) => format!("condition={condition}"),
            Self::Field(test) => format!("jsonpath={}", test.describe(kind.is_secret())),
        }
    }

    /// The part of `object` that the condition is about.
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

fn any_exist_and_all_hold(objects: &[Value], holds: impl Fn(&Value) -> Result<bool>) -> Result<bool> {
    for object in objects {
        if !holds(object).with_context(|| format!("cannot check {}", object_key(object)))? {
            return Ok(false);
        }
    }
    Ok(!objects.is_empty())
}

pub fn object_key(object: &Value) -> ObjectKey {
    let metadata = &object["metadata"];
    ObjectKey::new(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())
}
