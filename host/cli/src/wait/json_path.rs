//! `--for jsonpath=PATH[=VALUE]`. kubectl's dialect is translated to RFC 9535, which a library evaluates.

use std::iter::Peekable;
use std::str::{Chars, FromStr};

use anyhow::{Context, Result, bail, ensure};
use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use kubehook_capabilities::MASK;
use serde_json::Value;

#[derive(Clone)]
pub struct JsonPathCondition {
    /// The path as the user typed it.
    path: String,
    query: JpQuery,
    /// The expected value. Without one, the field only has to exist.
    wanted: Option<String>,
}

impl FromStr for JsonPathCondition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (path, wanted) = split_off_value(text);
        let wanted = wanted.map(|wanted| wanted.trim_matches(['\'', '"']));
        ensure!(
            wanted.is_none_or(|wanted| !wanted.is_empty() && !wanted.starts_with('=')),
            "write one = and then a value, as in jsonpath={{.status.phase}}=Running, or neither"
        );
        let query = to_rfc_9535(path).and_then(|standard| parse_json_path(&standard).ok());
        let query = query.with_context(|| format!("{path:?} is not a JSONPath, such as {{.status.phase}}"))?;
        Ok(Self { path: path.to_owned(), query, wanted: wanted.map(|wanted| wanted.trim().to_owned()) })
    }
}

impl JsonPathCondition {
    pub fn holds(&self, object: &Value) -> Result<bool> {
        Ok(match (self.find(object)?, &self.wanted) {
            (found, None) => found.is_some(),
            (None, _) => false,
            (Some(Value::Array(_) | Value::Object(_)), _) => {
                bail!("{} is a list or an object, which cannot be compared with a value", self.path)
            }
            (Some(Value::String(text)), Some(wanted)) => text.trim() == wanted,
            (Some(Value::Null), Some(wanted)) => wanted == "null" || wanted == "<nil>",
            (Some(scalar), Some(wanted)) => *wanted == format!("{scalar}"),
        })
    }

    pub fn mentions(&self, field: &str) -> bool {
        self.path.contains(field)
    }

    pub fn describe(&self, is_secret: bool) -> String {
        match &self.wanted {
            Some(wanted) => format!("{}={}", self.path, if is_secret { MASK } else { wanted }),
            None => self.path.clone(),
        }
    }

    pub fn state_of(&self, object: &Value) -> String {
        match self.find(object) {
            Ok(Some(found)) => format!("{} is {found}", self.path),
            Ok(None) => format!("has no {}", self.path),
            Err(error) => error.to_string(),
        }
    }

    fn find<'a>(&self, object: &'a Value) -> Result<Option<&'a Value>> {
        let found = js_path_process(&self.query, object).ok().with_context(|| format!("{} is no field", self.path))?;
        ensure!(found.len() <= 1, "{} matches {} values, and must match one", self.path, found.len());
        Ok(found.first().map(|found| found.val))
    }
}

/// Splits at the first `=` that is not inside braces, brackets or quotes.
fn split_off_value(text: &str) -> (&str, Option<&str>) {
    let mut depth = 0;
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((index, c)) = chars.next() {
        match (c, quote) {
            ('\\', _) => drop(chars.next()),
            (_, Some(open)) => quote = (c != open).then_some(open),
            ('\'' | '"', _) => quote = Some(c),
            ('{' | '[', _) => depth += 1,
            ('}' | ']', _) => depth -= 1,
            ('=', _) if depth == 0 => return (&text[..index], Some(&text[index + 1..])),
            _ => {}
        }
    }
    (text, None)
}

/// kubectl does not need the braces or the first dot, and takes names such as `.app\.kubernetes\.io/part-of`.
fn to_rfc_9535(path: &str) -> Option<String> {
    let path = path.strip_prefix('{').and_then(|path| path.strip_suffix('}')).unwrap_or(path).trim();
    let path = path.strip_prefix(['$', '@']).unwrap_or(path);
    let path = format!(".{}", path.strip_prefix('.').unwrap_or(path));
    let mut standard = String::from("$");
    let mut chars = path.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '.' => {
                standard += chars.next_if_eq(&'.').map_or("", |_| "..");
                standard += &match take_name(&mut chars).as_str() {
                    "" => String::new(),
                    "*" => "[*]".to_owned(),
                    name => format!("[{}]", Value::from(name)),
                };
            }
            '\'' | '"' => standard += &Value::from(take_quoted(&mut chars, c)?).to_string(),
            '0'..='9' => {
                standard.push(c);
                standard.extend(std::iter::from_fn(|| chars.next_if(|c| c.is_ascii_digit() || *c == '.')));
            }
            _ => standard.push(c),
        }
    }
    (standard != "$").then_some(standard)
}

fn take_name(chars: &mut Peekable<Chars>) -> String {
    let mut name = String::new();
    while let Some(c) = chars.next_if(|c| !c.is_whitespace() && !".,[]{}()=!<>&|'\"".contains(*c)) {
        name.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    name
}

fn take_quoted(chars: &mut Peekable<Chars>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            c if c == quote => return Some(text),
            c => text.push(c),
        }
    }
}
