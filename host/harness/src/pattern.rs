//! Compares what a test expects with the actual values.
//!
//! A pattern is JSON. A map needs only its own keys, a null is a field that is not there, and `{}` and
//! `[]` are empty or not there. A list is complete and in order. [`ANY`] is any value, and in a list any
//! number of entries. A map or a list also matches a string that holds its JSON.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::diff;

pub const ANY: &str = "...";
pub const CONTAINS: &str = "$contains";

/// Whether the entries of a list may come in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Fixed,
    Any,
}

/// The pattern of any string that holds `text`.
pub fn containing(text: &str) -> Value {
    json!({CONTAINS: text})
}

/// How `actual` differs from `pattern`, if it does.
pub fn compare(pattern: &Value, actual: &Value) -> Option<String> {
    (!matches(pattern, actual)).then(|| diff::of_values(pattern, &project(pattern, actual)))
}

/// Like [`compare`], for a list.
pub fn compare_list(patterns: &[Value], actual: &[Value], order: Order) -> Option<String> {
    let fits = match order {
        Order::Fixed => in_order(patterns, actual),
        Order::Any => {
            let pairing = assign(patterns, actual);
            let wanted = patterns.iter().filter(|entry| *entry != ANY).count();
            pairing.iter().flatten().count() == wanted && (wanted == actual.len() || wanted < patterns.len())
        }
    };
    (!fits).then(|| diff::of_lists(patterns, &project_list(patterns, actual, order)))
}

/// Returns `actual` with the pattern's own value wherever the two differ. A null removes a field.
pub fn imposed(pattern: &Value, actual: &Value) -> Value {
    match (pattern, actual) {
        _ if matches(pattern, actual) => actual.clone(),
        (Value::Object(patterns), Value::Object(_) | Value::Null) if !patterns.is_empty() => {
            let mut fields = actual.as_object().cloned().unwrap_or_default();
            for (key, pattern) in patterns {
                match imposed(pattern, &actual[key]) {
                    Value::Null => fields.remove(key),
                    value => fields.insert(key.clone(), value),
                };
            }
            fields.into()
        }
        (Value::Array(patterns), Value::Array(entries)) => {
            let mut entries = entries.clone();
            let mut next = 0;
            let mut may_skip = false;
            for (index, pattern) in patterns.iter().enumerate() {
                if pattern == ANY {
                    may_skip = true;
                    continue;
                }
                // After `...`, a pattern is taken to mean the entry that it differs least from.
                let later = patterns[index + 1..].iter().filter(|pattern| *pattern != ANY).count();
                let end = if may_skip { entries.len().saturating_sub(later) } else { entries.len().min(next + 1) };
                let Some(at) = (next..end).min_by_key(|at| differences(pattern, &entries[*at])) else {
                    return patterns.clone().into();
                };
                entries[at] = imposed(pattern, &entries[at]);
                next = at + 1;
                may_skip = false;
            }
            entries.truncate(if may_skip { entries.len() } else { next });
            entries.into()
        }
        _ => pattern.clone(),
    }
}

/// How many of a pattern's fields do not match, not counting those that should not be there.
fn differences(pattern: &Value, actual: &Value) -> usize {
    match pattern {
        _ if pattern.is_null() || matches(pattern, actual) => 0,
        Value::Object(fields) => fields.iter().map(|(key, pattern)| differences(pattern, &actual[key])).sum(),
        _ => 1,
    }
}

fn matches(pattern: &Value, actual: &Value) -> bool {
    if let Some(part) = pattern.get(CONTAINS).and_then(Value::as_str) {
        return actual.as_str().is_some_and(|text| text.contains(part));
    }
    match (pattern, &*parse_embedded_json(pattern, actual)) {
        (Value::String(any), actual) if any == ANY => !actual.is_null(),
        (Value::Object(fields), actual) if fields.is_empty() => actual.is_null() || actual == pattern,
        (Value::Object(fields), actual @ (Value::Object(_) | Value::Null)) => {
            fields.iter().all(|(key, pattern)| matches(pattern, &actual[key]))
        }
        (Value::Array(patterns), Value::Array(entries)) => in_order(patterns, entries),
        (Value::Array(patterns), Value::Null) => in_order(patterns, &[]),
        (Value::Number(expected), Value::Number(actual)) if expected.is_f64() || actual.is_f64() => {
            expected.as_f64() == actual.as_f64()
        }
        (_, actual) => pattern == actual,
    }
}

fn parse_embedded_json<'a>(pattern: &Value, actual: &'a Value) -> Cow<'a, Value> {
    let wants_structure = pattern.is_array() || pattern.is_object() && pattern.get(CONTAINS).is_none();
    let json = actual.as_str().filter(|_| wants_structure).and_then(|text| serde_json::from_str(text).ok());
    json.map_or(Cow::Borrowed(actual), Cow::Owned)
}

fn in_order(patterns: &[Value], entries: &[Value]) -> bool {
    let fit = |run: &[Value], entries: &[Value]| {
        run.len() == entries.len() && run.iter().zip(entries).all(|(pattern, entry)| matches(pattern, entry))
    };
    let runs: Vec<&[Value]> = patterns.split(|pattern| pattern == ANY).collect();
    let [first, middle @ .., last] = &runs[..] else { return fit(patterns, entries) };
    let Some(between) = entries.len().checked_sub(first.len() + last.len()) else { return false };
    let (head, after_head) = entries.split_at(first.len());
    let (mut rest, tail) = after_head.split_at(between);
    // Each run of patterns matches as early as it can, which leaves the most entries for the later runs.
    for run in middle.iter().filter(|run| !run.is_empty()) {
        match rest.windows(run.len()).position(|window| fit(run, window)) {
            Some(start) => rest = &rest[start + run.len()..],
            None => return false,
        }
    }
    fit(first, head) && fit(last, tail)
}

/// Returns, for each entry, the index of the pattern that it is paired with.
///
/// This is a maximum bipartite matching, found by augmenting paths.
fn assign(patterns: &[Value], entries: &[Value]) -> Vec<Option<usize>> {
    fn augment(pattern: usize, fits: &[Vec<usize>], pairing: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        let free = fits[pattern].iter().find(|entry| pairing[**entry].is_none());
        let found = free.or_else(|| {
            fits[pattern].iter().find(|entry| {
                !std::mem::replace(&mut tried[**entry], true)
                    && pairing[**entry].is_some_and(|paired| augment(paired, fits, pairing, tried))
            })
        });
        found.inspect(|entry| pairing[**entry] = Some(pattern)).is_some()
    }
    let fitting = |pattern: &Value| -> Vec<usize> {
        (0..entries.len()).filter(|entry| pattern != ANY && matches(pattern, &entries[*entry])).collect()
    };
    let fits: Vec<_> = patterns.iter().map(fitting).collect();
    let mut pairing = vec![None; entries.len()];
    for pattern in 0..patterns.len() {
        augment(pattern, &fits, &mut pairing, &mut vec![false; entries.len()]);
    }
    pairing
}

/// Cuts `actual` down to the fields in `pattern`. Parts that match are copied from `pattern`, so a diff skips them.
fn project(pattern: &Value, actual: &Value) -> Value {
    if matches(pattern, actual) {
        return pattern.clone();
    }
    match (pattern, &*parse_embedded_json(pattern, actual)) {
        (Value::Object(fields), actual @ Value::Object(_)) if !fields.is_empty() && !fields.contains_key(CONTAINS) => {
            fields.iter().map(|(key, pattern)| (key.clone(), project(pattern, &actual[key]))).collect()
        }
        (Value::Array(patterns), Value::Array(entries)) => project_list(patterns, entries, Order::Fixed).into(),
        (_, actual) => actual.clone(),
    }
}

fn project_list(patterns: &[Value], entries: &[Value], order: Order) -> Vec<Value> {
    let pairing = assign(patterns, entries);
    // An entry that nothing matches is most likely what an unmatched pattern was meant for.
    let mut unmatched = (0..patterns.len()).filter(|index| patterns[*index] != ANY && !pairing.contains(&Some(*index)));
    let show = |(entry, paired): (&Value, &Option<usize>)| match paired.or_else(|| unmatched.next()) {
        Some(index) => (index, project(&patterns[index], entry)),
        None => (patterns.len(), entry.clone()),
    };
    let mut shown: Vec<_> = entries.iter().zip(&pairing).map(show).collect();
    if order == Order::Any {
        shown.sort_by_key(|(index, _)| *index);
    }
    shown.into_iter().map(|(_, entry)| entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(text: &str) -> Vec<Value> {
        text.chars().map(|c| if c == '*' { ANY.into() } else { c.to_string().into() }).collect()
    }

    #[test]
    fn a_map_needs_only_its_own_keys() {
        let actual = json!({"a": {"b": 1, "c": "some text"}, "list": [1, 2], "json": "{\"k\": [true]}"});
        for pattern in [
            json!({"a": {"b": 1.0}}),
            json!({"a": {"c": {"$contains": "me te"}, "d": null}}),
            json!({"a": "...", "gone": {"too": null}, "none": [], "nothing": {}}),
            json!({"list": ["...", 2], "json": {"k": [true]}}),
        ] {
            assert_eq!(compare(&pattern, &actual), None, "{pattern}");
        }
        for pattern in [
            json!({"a": {"b": "1"}}),
            json!({"a": {"c": "some"}}),
            json!({"a": {}}),
            json!({"a": null}),
            json!({"gone": "..."}),
            json!({"gone": {"$contains": ""}}),
            json!({"list": [1]}),
            json!({"list": [2, 1]}),
            json!({"json": {"k": []}}),
        ] {
            assert!(compare(&pattern, &actual).is_some(), "{pattern}");
        }
    }

    #[test]
    fn wildcards_in_a_list_agree_with_a_search_of_every_split() {
        fn search(pattern: &[u8], text: &[u8]) -> bool {
            match pattern {
                [] => text.is_empty(),
                [b'*', rest @ ..] => (0..=text.len()).any(|skipped| search(rest, &text[skipped..])),
                [first, rest @ ..] => text.first() == Some(first) && search(rest, &text[1..]),
            }
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |alphabet: &[u8]| -> String {
            (0..random.usize(..7)).map(|_| char::from(alphabet[random.usize(..alphabet.len())])).collect()
        };
        for _ in 0..5000 {
            let pattern = word(b"ab*");
            let text = word(b"ab");
            let expected = search(pattern.as_bytes(), text.as_bytes());
            assert_eq!(in_order(&letters(&pattern), &letters(&text)), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn in_any_order_a_loose_pattern_gives_way_to_a_strict_one() {
        let patterns = [json!({"a": 1}), json!({"a": 1, "b": 2})];
        assert_eq!(compare_list(&patterns, &[json!({"a": 1, "b": 2}), json!({"a": 1})], Order::Any), None);
        assert!(compare_list(&patterns, &[json!({"a": 1}), json!({"a": 1})], Order::Any).is_some());
        assert!(compare_list(&letters("ab"), &letters("bca"), Order::Any).is_some());
        assert_eq!(compare_list(&letters("ab*"), &letters("bca"), Order::Any), None);
    }

    #[test]
    fn imposing_a_pattern_changes_only_what_differs() {
        let actual = json!({"a": 1, "b": 2, "list": [{"name": "x", "n": 1}, {"name": "y", "n": 1}]});
        let pattern = json!({"a": null, "c": false, "list": ["...", {"name": "y", "n": null}, "..."]});
        assert_eq!(
            imposed(&pattern, &actual),
            json!({"b": 2, "c": false, "list": [{"name": "x", "n": 1}, {"name": "y"}]})
        );
        assert_eq!(imposed(&json!([]), &json!([1])), json!([]));
    }

    #[test]
    fn a_diff_shows_only_the_fields_that_the_pattern_has() {
        let diff =
            compare(&json!({"a": {"$contains": "x"}, "b": 1}), &json!({"a": "xy", "b": 2, "c": 3})).unwrap_or_default();
        assert!(diff.ends_with("  a:\n    $contains: x\n- b: 1\n+ b: 2\n"), "{diff}");
    }
}
