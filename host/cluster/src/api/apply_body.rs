//! Writes the body of a server-side apply. The server parses it as YAML, which reads some JSON in another way.

use std::fmt::Write;

use serde_json::Value;

/// YAML takes a key of over 1024 characters only after a `?`.
const MAX_PLAIN_KEY_BYTES: usize = 1000;

pub fn encode(value: &Value) -> String {
    let mut text = String::new();
    append(value, &mut text);
    text
}

fn append(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => *text += &quoted(string),
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                append(item, text);
            }
            text.push(']');
        }
        Value::Object(members) => {
            text.push('{');
            for (index, (key, member)) in members.iter().enumerate() {
                let key = quoted(key);
                text.extend((index > 0).then_some(','));
                text.extend((key.len() > MAX_PLAIN_KEY_BYTES).then_some("? "));
                *text += &key;
                text.push(':');
                append(member, text);
            }
            text.push('}');
        }
        scalar => *text += &scalar.to_string(),
    }
}

/// YAML refuses these characters, or takes them for line breaks, unless they are escaped.
fn quoted(string: &str) -> String {
    let mut text = String::with_capacity(string.len() + 2);
    for c in Value::from(string).to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                _ = write!(text, "\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    text
}
