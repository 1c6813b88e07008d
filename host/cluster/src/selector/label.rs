//! Label selectors.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, value::MapAccessDeserializer};
use serde_json::{Value, json};

use crate::{Invalid, Object};

/// A label selector, such as `app in (web, api), !legacy`. The default matches everything.
///
/// A selector deserializes from that text, or from `matchLabels` and `matchExpressions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelSelector(BTreeSet<Term>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    key: String,
    condition: Condition,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Condition {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

/// One entry of `matchExpressions`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelExpression {
    /// The label's key.
    key: String,
    /// How the label is compared with `values`.
    operator: Operator,
    /// The values for `In` and `NotIn`. The other operators take none.
    #[serde(default)]
    values: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// The selector that a workload would write as `matchLabels` and `matchExpressions`.
    pub fn from_parts(labels: BTreeMap<String, String>, expressions: Vec<LabelExpression>) -> Result<Self, Invalid> {
        let equalities = labels.into_iter().map(|(key, value)| Term::new(&key, Condition::In([value].into())));
        let expressions = expressions.into_iter().map(|LabelExpression { key, operator, values }| {
            let condition = match (operator, values.is_empty()) {
                (Operator::In, false) => Condition::In(values),
                (Operator::NotIn, false) => Condition::NotIn(values),
                (Operator::Exists, true) => Condition::Exists,
                (Operator::DoesNotExist, true) => Condition::Absent,
                (_, true) => return Err(format!("{operator:?} on {key:?} needs values")),
                (_, false) => return Err(format!("{operator:?} on {key:?} takes no values")),
            };
            Term::new(&key, condition)
        });
        let terms: Result<_, String> = equalities.chain(expressions).collect();
        terms.map(Self).map_err(|why| Invalid(format!("bad label selector: {why}")))
    }

    /// Matches what both selectors match.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Whether the selector matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The labels that every match has, as key and value.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|term| match &term.condition {
            Condition::In(values) if values.len() == 1 => Some((term.key.as_str(), values.first()?.as_str())),
            _ => None,
        })
    }

    /// The terms as `matchExpressions`. Those have no `<` or `>`, so such a term only asks that its label exists.
    pub fn to_expressions(&self) -> Vec<Value> {
        let expression = |Term { key, condition }: &Term| match condition {
            Condition::In(values) => json!({"key": key, "operator": "In", "values": values}),
            Condition::NotIn(values) => json!({"key": key, "operator": "NotIn", "values": values}),
            Condition::Absent => json!({"key": key, "operator": "DoesNotExist"}),
            Condition::Exists | Condition::Above(_) | Condition::Below(_) => json!({"key": key, "operator": "Exists"}),
        };
        self.0.iter().map(expression).collect()
    }

    /// Whether `object` has labels that satisfy every term.
    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| term.condition.passes(object.label(&term.key).as_deref()))
    }

    /// Whether an object matches, of which only this label is known. `None` if that depends on another label.
    pub fn matches_known_label(&self, key: &str, value: &str) -> Option<bool> {
        if self.0.iter().any(|term| term.key == key && !term.condition.passes(Some(value))) {
            return Some(false);
        }
        self.0.iter().all(|term| term.key == key).then_some(true)
    }
}

impl Condition {
    fn passes(&self, value: Option<&str>) -> bool {
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Term {
    fn new(key: &str, condition: Condition) -> Result<Self, String> {
        let valid_key = match key.split_once('/') {
            Some((prefix, name)) => is_domain(prefix) && is_label_word(name),
            None => is_label_word(key),
        };
        if !valid_key {
            return Err(format!("{key:?} is not a label key"));
        }
        if let Condition::In(values) | Condition::NotIn(values) = &condition
            && let Some(value) = values.iter().find(|value| !value.is_empty() && !is_label_word(value))
        {
            return Err(format!("{value:?} is not a label value"));
        }
        Ok(Self { key: key.to_owned(), condition })
    }

    fn parse(text: &str) -> Result<Self, String> {
        if let Some(key) = text.strip_prefix('!') {
            return Self::new(key.trim(), Condition::Absent);
        }
        let key_end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(text.len());
        let key = &text[..key_end];
        let rest = text[key_end..].trim();
        let one = |value: &str| BTreeSet::from([value.trim().to_owned()]);
        let number = |value: &str| {
            let bound = value.trim().parse().ok().filter(|bound| *bound >= 0);
            bound.ok_or_else(|| format!("{:?} is not a whole number of 0 or more", value.trim()))
        };
        let condition = if rest.is_empty() {
            Condition::Exists
        } else if let Some(value) = rest.strip_prefix("==").or_else(|| rest.strip_prefix('=')) {
            Condition::In(one(value))
        } else if let Some(value) = rest.strip_prefix("!=") {
            Condition::NotIn(one(value))
        } else if let Some(value) = rest.strip_prefix('>') {
            Condition::Above(number(value)?)
        } else if let Some(value) = rest.strip_prefix('<') {
            Condition::Below(number(value)?)
        } else if let Some(set) = rest.strip_prefix("notin") {
            Condition::NotIn(parse_set(set)?)
        } else if let Some(set) = rest.strip_prefix("in") {
            Condition::In(parse_set(set)?)
        } else {
            return Err(format!("expected =, !=, in or notin after {key:?}"));
        };
        Self::new(key, condition)
    }
}

fn parse_set(text: &str) -> Result<BTreeSet<String>, String> {
    let inner = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let inner = inner.ok_or("`in` and `notin` take values in parentheses, as in `app in (web, api)`")?;
    Ok(inner.split(',').map(|value| value.trim().to_owned()).collect())
}

fn is_label_word(word: &str) -> bool {
    word.len() <= 63 && is_word(word)
}

fn is_word(word: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_word) && !text.contains(|c: char| c == '_' || c.is_ascii_uppercase())
}

impl FromStr for LabelSelector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let ends_term = |c: char| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        };
        let terms: Result<_, String> = text.split(ends_term).map(|term| Term::parse(term.trim())).collect();
        terms.map(Self).map_err(|why| Invalid(format!("bad label selector {text:?}: {why}")))
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_terms(f, &self.0)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let list = |values: &BTreeSet<String>| Vec::from_iter(values.iter().map(String::as_str)).join(",");
        match &self.condition {
            Condition::In(values) if values.len() == 1 => write!(f, "{key}={}", list(values)),
            Condition::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", list(values)),
            Condition::In(values) => write!(f, "{key} in ({})", list(values)),
            Condition::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
            Condition::Exists => write!(f, "{key}"),
            Condition::Absent => write!(f, "!{key}"),
            Condition::Above(bound) => write!(f, "{key}>{bound}"),
            Condition::Below(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

// An untagged enum would lose the line number and the cause of an error.
impl<'de> Deserialize<'de> for LabelSelector {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrParts)
    }
}

impl JsonSchema for LabelSelector {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "LabelSelector".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, Parts::json_schema(generator)]})
    }
}

/// A label selector, as a Deployment writes it. An object must match every entry.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Parts {
    /// The labels that an object must have, with their values.
    match_labels: BTreeMap<String, String>,
    /// The conditions that an object's labels must meet.
    match_expressions: Vec<LabelExpression>,
}

struct TextOrParts;

impl<'de> de::Visitor<'de> for TextOrParts {
    type Value = LabelSelector;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a selector such as `app=web`, or matchLabels and matchExpressions")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<LabelSelector, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<LabelSelector, M::Error> {
        let parts = Parts::deserialize(MapAccessDeserializer::new(map))?;
        LabelSelector::from_parts(parts.match_labels, parts.match_expressions).map_err(de::Error::custom)
    }
}
