//! Label selectors, also on labels that are only partly known.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize, Serialize)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize, Serialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|requirement| &requirement.key))
    }

    pub fn is_empty(&self) -> bool {
        self.keys().next().is_none()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.holds_for_keys(labels, |_| true)
    }

    /// Whether the selector could match an object that has these labels, and unknown others.
    pub fn may_match(&self, known: &Labels) -> bool {
        self.holds_for_keys(known, |key| known.contains_key(key))
    }

    fn holds_for_keys(&self, labels: &Labels, counts: impl Fn(&str) -> bool) -> bool {
        let holds = |Requirement { key, operator, values }: &Requirement| match operator {
            _ if !counts(key) => true,
            Operator::In => labels.get(key).is_some_and(|value| values.contains(value)),
            Operator::NotIn => labels.get(key).is_none_or(|value| !values.contains(value)),
            Operator::Exists => labels.contains_key(key),
            Operator::DoesNotExist => !labels.contains_key(key),
        };
        self.match_labels.iter().all(|(key, value)| !counts(key) || labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}
