//! Field selectors.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Invalid, Object, Pointer, json};

const NEEDS_ESCAPE: [char; 3] = ['\\', ',', '='];

/// A field selector, such as `status.phase!=Running,spec.nodeName=a`. The default matches everything.
///
/// Which fields can be selected is up to the API server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct FieldSelector(BTreeSet<Term>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    field: Pointer,
    equal: bool,
    value: String,
}

impl FieldSelector {
    /// The selector for one `metadata.name`.
    pub fn name(name: &str) -> Self {
        Self([Term { field: Pointer::from_steps(["metadata", "name"]), equal: true, value: name.to_owned() }].into())
    }

    /// Whether the selector matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `object` satisfies every term. A missing field equals the empty string and `false`.
    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| {
            let equal = match object.field(&term.field) {
                Some(value) => json::unquote(value).as_deref().unwrap_or(value) == term.value,
                None => term.value.is_empty() || term.value == "false",
            };
            equal == term.equal
        })
    }
}

impl Term {
    fn parse(text: &str) -> Result<Self, String> {
        let (field, value) = text.split_once('=').ok_or_else(|| format!("{text:?} needs = or !="))?;
        let (field, equal, value) = match field.strip_suffix('!') {
            Some(field) => (field.trim(), false, value),
            None => (field.trim(), true, value.strip_prefix('=').unwrap_or(value)),
        };
        if field.split('.').any(|step| step.is_empty() || step.contains(|c: char| c.is_whitespace() || c == '!')) {
            return Err(format!("{field:?} is not a field, such as metadata.name"));
        }
        Ok(Self { field: Pointer::from_steps(field.split('.')), equal, value: unescape(value.trim())? })
    }
}

fn unescape(value: &str) -> Result<String, String> {
    let mut plain = String::new();
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        let c = match c {
            '\\' => chars.next().filter(|escaped| NEEDS_ESCAPE.contains(escaped)),
            '=' => None,
            _ => Some(c),
        };
        plain.push(c.ok_or(r"in a value, write \, \= and \\ for those three characters")?);
    }
    Ok(plain)
}

impl FromStr for FieldSelector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut escaped = false;
        let ends_term = |c: char| {
            let ends = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        };
        let terms: Result<_, String> =
            text.split(ends_term).filter(|term| !term.trim().is_empty()).map(Term::parse).collect();
        terms.map(Self).map_err(|why| Invalid(format!("bad field selector {text:?}: {why}")))
    }
}

impl TryFrom<String> for FieldSelector {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_terms(f, &self.0)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.field.steps().join("."), if self.equal { "=" } else { "!=" })?;
        self.value.chars().try_for_each(|c| write!(f, "{}{c}", if NEEDS_ESCAPE.contains(&c) { "\\" } else { "" }))
    }
}
