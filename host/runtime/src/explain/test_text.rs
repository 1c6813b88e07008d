//! Writes a test file for a person to read: a short map or list takes one line.

use std::time::SystemTime;

use indexmap::IndexMap;
use kubehook_cluster::text::{acts_on_terminal, one_line};
use kubehook_cluster::yaml;
use serde::Serialize;
use serde_json::value::RawValue;

use super::expectation::Expectation;
use super::test_settings::TestSettings;
use crate::replay::{CallStep, ServedKind};

/// The longest map or list that is written on one line.
const MAX_FLOW_BYTES: usize = 128;
/// The harness reads no larger file.
const MAX_TEST_BYTES: usize = 4 << 20;

pub struct TestText<'a> {
    pub plugin: &'a str,
    pub object: &'a str,
    pub module: &'a str,
    pub date: Option<SystemTime>,
    pub settings: &'a TestSettings,
    pub kinds: Vec<ServedKind>,
    pub calls: Vec<TestCall>,
}

pub struct TestCall {
    pub step: CallStep,
    pub expect: Expectation,
    pub note: Option<&'static str>,
}

impl TestText<'_> {
    pub fn render(&self) -> Result<String, String> {
        let mut text = format!(
            "# Calls to {}, as `kubehook explain --test` recorded them. Secrets are masked as ***.\n",
            one_line(self.module)
        );
        add_key(&mut text, "", "plugin", &self.plugin);
        add_key(&mut text, "", "settings", &self.settings.keys);
        if !self.kinds.is_empty() {
            add_key(&mut text, "", "kinds", &self.kinds);
        }
        if !self.settings.objects.is_empty() {
            add_key(&mut text, "", "objects", &self.settings.objects);
        }
        let date = self.date.map(|date| format!(" at {}", humantime::format_rfc3339_seconds(date))).unwrap_or_default();
        text += "tests:\n";
        add_key(&mut text, "  - ", "name", &format!("{}{date}", self.object));
        text += "    steps:\n";
        for TestCall { step, expect, note } in &self.calls {
            text.extend(note.map(|note| format!("      # {note}\n")));
            add_key(&mut text, "      - ", "call", step);
            add_key(&mut text, "      - ", "expect", expect);
        }
        match text.len() {
            ..=MAX_TEST_BYTES => Ok(text),
            _ => Err(format!(
                "the test would be larger than {} MiB; ask for fewer calls with --last",
                MAX_TEST_BYTES >> 20
            )),
        }
    }
}

/// JSON whose keys keep the order of a struct's fields.
enum Node {
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

fn add_key(text: &mut String, prefix: &str, key: &str, value: &impl Serialize) {
    let node =
        serde_json::value::to_raw_value(value).map_or_else(|_| Node::Scalar("null".to_owned()), |json| Node::of(&json));
    node.write(text, &format!("{prefix}{key}:"), prefix.len() + 2);
}

impl Node {
    fn of(json: &RawValue) -> Self {
        let text = json.get();
        match text.as_bytes().first() {
            Some(b'{') => {
                let fields: IndexMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
                Self::Map(fields.into_iter().map(|(key, field)| (scalar(&key), Self::of(field))).collect())
            }
            Some(b'[') => Self::List(
                serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default().into_iter().map(Self::of).collect(),
            ),
            Some(b'"') => Self::Scalar(scalar(&serde_json::from_str::<String>(text).unwrap_or_default())),
            _ => Self::Scalar(text.to_owned()),
        }
    }

    fn flow(&self) -> String {
        match self {
            Self::Scalar(text) => text.clone(),
            Self::List(items) => format!("[{}]", items.iter().map(Self::flow).collect::<Vec<_>>().join(", ")),
            Self::Map(fields) => {
                let fields: Vec<_> = fields.iter().map(|(key, field)| format!("{key}: {}", field.flow())).collect();
                format!("{{{}}}", fields.join(", "))
            }
        }
    }

    /// Writes the node after `head`, which is a key or a dash. Its own lines are indented by `indent`.
    fn write(&self, text: &mut String, head: &str, indent: usize) {
        let flow = self.flow();
        let margin = " ".repeat(indent);
        match self {
            Self::List(items) if flow.len() > MAX_FLOW_BYTES => {
                text.extend([head, "\n"]);
                items.iter().for_each(|item| item.write(text, &format!("{margin}-"), indent + 2));
            }
            Self::Map(fields) if flow.len() > MAX_FLOW_BYTES => {
                let mut before_key = if head.ends_with('-') { format!("{head} ") } else { format!("{head}\n{margin}") };
                for (key, field) in fields {
                    let (earlier_lines, start) = before_key.split_at(before_key.rfind('\n').map_or(0, |end| end + 1));
                    text.push_str(earlier_lines);
                    field.write(text, &format!("{start}{key}:"), indent + 2);
                    before_key.clone_from(&margin);
                }
            }
            _ => text.extend([head, " ", &flow, "\n"]),
        }
    }
}

/// A string without quotes if it reads back as itself, and otherwise as JSON writes it.
fn scalar(text: &str) -> String {
    let is_simple = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./=()".contains(c));
    if is_simple && (text.len() > 8 || yaml::documents::<serde_json::Value>(text).is_ok_and(|read| read == [text])) {
        return text.to_owned();
    }
    let escape = |c: char| match acts_on_terminal(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let words = vec![
            "",
            "y",
            "No",
            "null",
            "NaN",
            "e3",
            "1e3",
            "0644",
            "a: b",
            "a #b",
            "- a",
            "...",
            "<<",
            "a\nb",
            " a",
            "é\u{85}\u{7f}",
            "2030-01-01",
            "*** (changed)",
            "get shop/web from services",
            "a long text that takes much of one line of the file",
        ];
        let word = proptest::sample::select(words).prop_map(str::to_owned);
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            word.clone().prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 60, 6, move |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
                proptest::collection::btree_map(word.clone(), inner, 0..6).prop_map(|fields| json!(fields)),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_value_reads_back_as_itself(value in values()) {
            let mut text = String::new();
            add_key(&mut text, "- ", "key", &value);
            prop_assert_eq!(yaml::documents::<Value>(&text).ok(), Some(vec![json!([{"key": value}])]), "{}", text);
        }
    }
}
