//! JSON pointers, applied to JSON text.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Invalid;
use crate::json::{self, Key, Scanner};

const EVERY_ELEMENT: &str = "*";
const MAX_DEPTH: usize = 256;

/// A JSON pointer (RFC 6901), such as `/spec/replicas`.
///
/// Where a pointer picks fields to keep or compare, `*` stands for every element of an array.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pointer(Vec<String>);

impl Pointer {
    /// The pointer through these keys, which need no escaping.
    pub fn from_steps<'a>(steps: impl IntoIterator<Item = &'a str>) -> Self {
        Self(steps.into_iter().map(str::to_owned).collect())
    }

    /// The keys that it goes through.
    pub fn steps(&self) -> &[String] {
        &self.0
    }

    /// The text of the value here. It reads `json` once, and only as far as that value's end.
    pub fn find<'a>(&self, json: &'a str) -> Option<&'a str> {
        find(json, &self.0)
    }

    /// Like [`find`](Self::find), but where a `*` meets an array, the result is an array of all that it leads to.
    pub fn gather<'a>(&self, json: &'a str) -> Option<Cow<'a, str>> {
        let Some(star) = self.0.iter().position(|step| step == EVERY_ELEMENT) else {
            return self.find(json).map(Cow::Borrowed);
        };
        let (parent, steps, mut found) = (find(json, &self.0[..star])?, &self.0[star..], Vec::new());
        if !parent.starts_with('[') {
            return Self(steps[1..].to_vec()).gather(find(parent, &steps[..1])?);
        }
        select(parent, steps, &mut found);
        Some(format!("[{}]", Vec::from_iter(found.into_iter().flatten()).join(",")).into())
    }

    /// The strings, numbers and booleans here, as text, and `key=value` for each entry of a map of strings.
    /// `*` may lead to many.
    pub fn texts<'a>(&self, json: &'a str) -> Vec<Cow<'a, str>> {
        let (mut found, mut texts) = (Vec::new(), Vec::new());
        select(json, &self.0, &mut found);
        for value in found.into_iter().flatten() {
            if value.starts_with('{') {
                texts.extend(entries(value).into_iter().flatten());
            } else if !value.starts_with(['[', 'n']) {
                texts.push(json::unquote(value).unwrap_or(value.into()));
            }
        }
        texts
    }

    /// Whether two documents differ here. Values are compared as text.
    pub fn differs(&self, a: &str, b: &str) -> bool {
        let (mut in_a, mut in_b) = (Vec::new(), Vec::new());
        select(a, &self.0, &mut in_a);
        select(b, &self.0, &mut in_b);
        in_a != in_b
    }

    /// Whether one of the two pointers leads into, or to, the other's value.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b || a == EVERY_ELEMENT || b == EVERY_ELEMENT)
    }
}

fn find<'a>(json: &'a str, steps: &[String]) -> Option<&'a str> {
    let mut scanner = Scanner::new(json);
    for step in steps {
        if scanner.eat(b'{').ok()? {
            while scanner.next_key().ok()??.text() != *step {
                scanner.value().ok()?;
            }
        } else {
            scanner.expect(b'[').ok()?;
            for _ in 0..step.parse::<usize>().ok()? {
                scanner.next_element().ok()?.then_some(())?;
                scanner.value().ok()?;
            }
            scanner.next_element().ok()?.then_some(())?;
        }
    }
    scanner.value().ok()
}

/// None unless every value is a string, or a null, which counts as empty.
fn entries<'a>(map: &str) -> Option<Vec<Cow<'a, str>>> {
    let entry = |(key, value): (Key<'_>, &str)| {
        let value = if value == "null" { Cow::default() } else { json::unquote(value)? };
        Some(format!("{}={value}", key.text()).into())
    };
    json::members(map).map(entry).collect()
}

/// Collects the values at `steps`, with `None` for each place that has none.
fn select<'a>(json: &'a str, steps: &[String], found: &mut Vec<Option<&'a str>>) {
    let Some(star) = steps.iter().position(|step| step == EVERY_ELEMENT) else {
        return found.push(find(json, steps));
    };
    match find(json, &steps[..star]) {
        Some(array) if array.starts_with('[') => {
            json::elements(array).for_each(|element| select(element, &steps[star + 1..], found));
        }
        // In an object, `*` is a key like any other.
        _ => found.push(find(json, steps)),
    }
}

/// Appends as much of one member as `paths` lead to. Each path starts at the member's parent.
pub(crate) fn project_member(key: Key<'_>, value: &str, paths: &[&[String]], out: &mut String) {
    let name = key.text();
    let inner = descend(paths, |step| step == name);
    if reaches(value, &inner) {
        json::push_key(out, key);
        project(value, &inner, out);
    }
}

fn project(value: &str, paths: &[&[String]], out: &mut String) {
    if paths.iter().any(|path| path.is_empty()) {
        out.push_str(value);
    } else if value.starts_with('{') {
        out.push('{');
        json::members(value).for_each(|(key, member)| project_member(key, member, paths, out));
        out.push('}');
    } else {
        out.push('[');
        for (index, element) in json::elements(value).enumerate() {
            if index > 0 {
                out.push(',');
            }
            let inner = descend(paths, |step| step == EVERY_ELEMENT || step.parse() == Ok(index));
            // A null holds the place, so that the other elements keep their pointers.
            if reaches(element, &inner) { project(element, &inner, out) } else { out.push_str("null") }
        }
        out.push(']');
    }
}

fn descend<'a>(paths: &[&'a [String]], matches: impl Fn(&str) -> bool) -> Vec<&'a [String]> {
    paths.iter().filter_map(|path| path.split_first()).filter(|(step, _)| matches(step)).map(|(_, rest)| rest).collect()
}

fn reaches(value: &str, paths: &[&[String]]) -> bool {
    paths.iter().any(|path| path.is_empty() || value.starts_with(['{', '[']))
}

impl FromStr for Pointer {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: &str| Err(Invalid(format!("{text:?} is not a JSON pointer: {why}")));
        if !text.is_empty() && !text.starts_with('/') {
            return refuse("it must start with `/`, as in /spec/replicas");
        }
        if text.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
            return refuse("write `~` as ~0, and a `/` inside a key as ~1");
        }
        if text.matches('/').count() > MAX_DEPTH {
            return refuse(&format!("it has more than {MAX_DEPTH} steps"));
        }
        let unescape =
            |step: &str| if step.contains('~') { step.replace("~1", "/").replace("~0", "~") } else { step.to_owned() };
        Ok(Self(text.split('/').skip(1).map(unescape).collect()))
    }
}

impl TryFrom<String> for Pointer {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| write!(f, "/{}", step.replace('~', "~0").replace('/', "~1")))
    }
}
