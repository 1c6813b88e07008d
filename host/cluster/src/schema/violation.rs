//! A place where an object does not fit its schema.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::types::{Struct, Type};
use crate::text::{one_line, shortened};
use crate::{Pointer, nearest};

const UNKNOWN_FIELD: &str = "unknown-field";
pub const WRONG_TYPE: &str = "wrong-type";
/// The most bytes of one key in a message.
pub const MAX_KEY_BYTES: usize = 100;

/// The last step to a value, and the steps before it.
pub struct Path<'a> {
    pub parent: Option<&'a Path<'a>>,
    pub step: Step<'a>,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

pub enum Fault<'a> {
    /// This struct has no such field.
    UnknownField(&'a Struct),
    /// The value should have this type.
    WrongType(&'a Type),
}

/// An unknown field, or a value of the wrong type.
pub struct Violation<'a> {
    pub(super) path: &'a Path<'a>,
    pub(super) value: &'a Value,
    pub(super) fault: Fault<'a>,
}

impl Violation<'_> {
    pub fn rule(&self) -> &'static str {
        match self.fault {
            Fault::UnknownField(_) => UNKNOWN_FIELD,
            Fault::WrongType(_) => WRONG_TYPE,
        }
    }

    pub fn pointer(&self) -> Pointer {
        let text = |step| match step {
            Step::Key(key) => key.to_owned(),
            Step::Index(index) => index.to_string(),
        };
        let steps: Vec<_> = self.steps().into_iter().map(text).collect();
        Pointer::from_steps(steps.iter().map(String::as_str))
    }

    /// A hash of the keys and the value, which stays the same when the value moves within a list.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for step in self.steps() {
            if let Step::Key(key) = step {
                key.hash(&mut hasher);
            }
        }
        self.value.hash(&mut hasher);
        hasher.finish()
    }

    /// Describes the violation, and quotes no value.
    pub fn message(&self) -> String {
        let path = self.dotted_path();
        match (&self.fault, self.path.step) {
            (Fault::UnknownField(parent), Step::Key(key)) if key.len() <= MAX_KEY_BYTES => {
                let likely = nearest(key, parent.fields.keys().map(String::as_str));
                let hint = likely.map(|name| format!("; did you mean {}?", one_line(name))).unwrap_or_default();
                format!("unknown field {path}{hint}")
            }
            (Fault::UnknownField(_), _) => format!("unknown field {path}"),
            (Fault::WrongType(wanted), _) => {
                format!("{path} must be {}{}", wanted.description(), contrast(wanted, self.value))
            }
        }
    }

    fn steps(&self) -> Vec<Step<'_>> {
        let mut steps: Vec<_> = std::iter::successors(Some(self.path), |path| path.parent).map(|at| at.step).collect();
        steps.reverse();
        steps
    }

    fn dotted_path(&self) -> String {
        let mut path = String::new();
        for step in self.steps() {
            let dot = if path.is_empty() { "" } else { "." };
            let _ = match step {
                Step::Key(key) => write!(path, "{dot}{}", one_line(&shortened(key, MAX_KEY_BYTES))),
                Step::Index(index) => write!(path, "[{index}]"),
            };
        }
        path
    }
}

/// Says what the value is instead, unless only its content is wrong.
fn contrast(wanted: &Type, value: &Value) -> &'static str {
    match (wanted, value) {
        (Type::String, Value::Bool(_) | Value::Number(_)) => "; put the value in quotes",
        (Type::Bytes | Type::Quantity | Type::ResourceQuantity, Value::String(_))
        | (Type::Int32 | Type::Int64 | Type::IntOrString, Value::Number(_)) => "",
        (_, Value::Null) => ", not null",
        (_, Value::Bool(_)) => ", not a boolean",
        (_, Value::Number(_)) => ", not a number",
        (_, Value::String(_)) => ", not a string",
        (_, Value::Array(_)) => ", not a list",
        (_, Value::Object(_)) => ", not a map",
    }
}
