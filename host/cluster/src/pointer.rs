//! JSON pointers, applied to JSON text.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Invalid;
use crate::json::{self, Key, Malformed, Scanner};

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

    /// The keys that the pointer goes through.
    pub fn steps(&self) -> &[String] {
        &self.0
    }

    /// Returns the text of the value at this pointer. `json` is read once, and only as far as that value's end.
    pub fn find<'a>(&self, json: &'a str) -> Option<&'a str> {
        let mut scanner = Scanner::new(json);
        for step in &self.0 {
            enter(&mut scanner, step, &mut 0).ok()?.then_some(())?;
        }
        scanner.value().ok()
    }

    /// Like [`find`](Self::find), but where a `*` meets an array, the result is an array of all that it leads to.
    pub fn find_all<'a>(&self, json: &'a str) -> Option<Cow<'a, str>> {
        let Selection { values, met_array } = self.select(json);
        let mut values = values.into_iter().flatten();
        if met_array {
            Some(["[", &Vec::from_iter(values).join(","), "]"].concat().into())
        } else {
            values.next().map(Cow::Borrowed)
        }
    }

    /// Returns the strings, numbers and booleans at this pointer as text, and `key=value` for each entry of a map
    /// of strings. A `*` may select many values.
    pub fn texts<'a>(&self, json: &'a str) -> Vec<Cow<'a, str>> {
        let mut texts = Vec::new();
        for value in self.select(json).values.into_iter().flatten() {
            if value.starts_with('{') {
                texts.extend(entries(value).into_iter().flatten());
            } else if !value.starts_with(['[', 'n']) {
                texts.push(json::unquote(value).unwrap_or(value.into()));
            }
        }
        texts
    }

    /// Whether two documents differ at this pointer. Values are compared as text.
    pub fn differs(&self, a: &str, b: &str) -> bool {
        self.select(a).values != self.select(b).values
    }

    /// Whether one of the two pointers leads into, or to, the other's value.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b || a == EVERY_ELEMENT || b == EVERY_ELEMENT)
    }

    fn select<'a>(&self, json: &'a str) -> Selection<'a> {
        let mut selection = Selection::default();
        selection.follow(&mut Scanner::new(json), &self.0).map_or_else(|_| Selection::default(), |_| selection)
    }
}

/// Steps to the start of one member or element, if there is one. `depth` counts what it has entered and not left.
fn enter(scanner: &mut Scanner<'_>, step: &str, depth: &mut usize) -> Result<bool, Malformed> {
    if scanner.eat(b'{')? {
        while let Some(key) = scanner.next_key()? {
            if key.text() == step {
                *depth += 1;
                return Ok(true);
            }
            scanner.value()?;
        }
    } else if let Some(wanted) = array_index(step)
        && scanner.eat(b'[')?
    {
        let mut index = 0;
        while scanner.next_element()? {
            if index == wanted {
                *depth += 1;
                return Ok(true);
            }
            scanner.value()?;
            index += 1;
        }
    } else {
        scanner.value()?;
    }
    Ok(false)
}

/// RFC 6901 allows an index no sign and no leading zero.
fn array_index(step: &str) -> Option<usize> {
    step.parse().ok().filter(|_| step == "0" || !step.starts_with(['0', '+']))
}

/// The values that a pointer selects, collected in one pass.
#[derive(Default)]
struct Selection<'a> {
    /// `None` for each place that has no value.
    values: Vec<Option<&'a str>>,
    /// Whether a `*` met an array. In an object, `*` is a key like any other.
    met_array: bool,
}

impl<'a> Selection<'a> {
    /// Collects the values at `steps`. Stops as early as possible, and returns how many brackets are still open.
    fn follow(&mut self, scanner: &mut Scanner<'a>, steps: &[String]) -> Result<usize, Malformed> {
        let mut depth = 0;
        for (index, step) in steps.iter().enumerate() {
            if step == EVERY_ELEMENT && scanner.eat(b'[')? {
                self.met_array = true;
                while scanner.next_element()? {
                    let inside = self.follow(scanner, &steps[index + 1..])?;
                    scanner.leave(inside)?;
                }
                return Ok(depth);
            }
            if !enter(scanner, step, &mut depth)? {
                self.values.push(None);
                return Ok(depth);
            }
        }
        self.values.push(Some(scanner.value()?));
        Ok(depth)
    }
}

/// Returns a map's entries as `key=value`, or `None` if a value is neither a string nor null. Null counts as empty.
fn entries<'a>(map: &str) -> Option<Vec<Cow<'a, str>>> {
    let entry = |(key, value): (Key<'_>, &str)| {
        let value = if value == "null" { Cow::default() } else { json::unquote(value)? };
        Some(format!("{}={value}", key.text()).into())
    };
    json::members(map).map(entry).collect()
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
            let inner = descend(paths, |step| step == EVERY_ELEMENT || array_index(step) == Some(index));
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
