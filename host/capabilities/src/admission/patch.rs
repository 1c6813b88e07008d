//! Turns an edit of a copy of an object into a JSON patch for the object itself, so that all SDKs share one merge.
//!
//! The copy may have gone through a type that drops unknown fields and adds empty ones. So only the difference between
//! the copy before and after the edit is carried over.

use std::collections::{HashMap, VecDeque};

use kubehook_cluster::MAX_OBJECT_BYTES;
use serde_json::{Map, Value};

/// The patch that does to `original` what an edit did to `before`. No error quotes a value.
pub fn make_patch(original: &str, before: &str, after: &str) -> Result<String, String> {
    if before == after {
        return Ok("[]".to_owned());
    }
    let original = parse("the object", original)?;
    let edited = merge(&original, &parse("the copy", before)?, parse("the edited object", after)?);
    serde_json::to_string(&json_patch::diff(&original, &edited)).map_err(|error| error.to_string())
}

fn parse(what: &str, json: &str) -> Result<Value, String> {
    if json.len() > MAX_OBJECT_BYTES {
        return Err(format!("{what} is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20));
    }
    match serde_json::from_str(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(format!("{what} is not a JSON object")),
        Err(error) => Err(format!("{what} is not JSON: {error}")),
    }
}

/// `original`, with the changes from `before` to `after`. A null stands for a missing value.
fn merge(original: &Value, before: &Value, after: Value) -> Value {
    match after {
        _ if after == *before => original.clone(),
        Value::Object(after) => merge_members(original, before, after).into(),
        Value::Array(after) => match (original.as_array(), before.as_array()) {
            (Some(original), Some(before)) if original.len() == before.len() => {
                merge_elements(original, before, after).into()
            }
            _ => merge_elements(&[], &[], after).into(),
        },
        scalar => scalar,
    }
}

fn merge_members(original: &Value, before: &Value, after: Map<String, Value>) -> Map<String, Value> {
    let mut merged = original.as_object().cloned().unwrap_or_default();
    for (key, _) in before.as_object().into_iter().flatten().filter(|(key, _)| !after.contains_key(*key)) {
        merged.remove(key);
    }
    for (key, after) in after.into_iter().filter(|(key, after)| before[key] != *after) {
        match merge(&original[&key], &before[&key], after) {
            Value::Null => merged.remove(&key),
            value => merged.insert(key, value),
        };
    }
    merged
}

fn merge_elements(original: &[Value], before: &[Value], after: Vec<Value>) -> Vec<Value> {
    let sources = sources(before, &after);
    let merged = after.into_iter().zip(sources).map(|(after, source)| match source {
        Some(index) => merge(&original[index], &before[index], after),
        None => merge(&Value::Null, &Value::Null, after),
    });
    merged.collect()
}

/// For each element of `after`, the position in `before` of the element that it was, unless it is new.
fn sources(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let keys: [fn(usize, &Value) -> Option<String>; 3] = [
        |_, element| Some(element.to_string()),
        |_, element| element["name"].as_str().map(str::to_owned),
        // Two elements with different names are different elements, wherever they are.
        |position, element| element["name"].is_null().then(|| position.to_string()),
    ];
    let mut sources = vec![None; after.len()];
    let mut is_taken = vec![false; before.len()];
    for key in keys {
        let mut free = HashMap::<String, VecDeque<usize>>::new();
        for (position, element) in before.iter().enumerate().filter(|(position, _)| !is_taken[*position]) {
            if let Some(key) = key(position, element) {
                free.entry(key).or_default().push_back(position);
            }
        }
        for (position, source) in sources.iter_mut().enumerate().filter(|(_, source)| source.is_none()) {
            *source = key(position, &after[position]).and_then(|key| free.get_mut(&key)?.pop_front());
            source.iter().for_each(|taken| is_taken[*taken] = true);
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::make_patch;

    fn edited(original: &Value, before: &Value, after: &Value) -> Value {
        let patch = make_patch(&original.to_string(), &before.to_string(), &after.to_string()).unwrap();
        let mut result = original.clone();
        json_patch::patch(&mut result, &serde_json::from_str::<json_patch::Patch>(&patch).unwrap()).unwrap();
        result
    }

    #[test]
    fn fields_that_the_copy_lacks_stay_and_empty_ones_that_it_adds_do_not_appear() {
        let original = json!({"future": 1, "spec": {"gone": 1, "kept": null}});
        let before = json!({"status": {}, "time": null, "spec": {"gone": 1, "limits": {}}});
        let after = json!({"status": {}, "time": null, "spec": {"limits": {"a/b~": 2, "none": null}}});
        assert_eq!(
            edited(&original, &before, &after),
            json!({"future": 1, "spec": {"kept": null, "limits": {"a/b~": 2}}})
        );
    }

    #[test]
    fn unknown_fields_stay_with_their_element_when_a_list_is_reordered() {
        let original =
            json!({"list": [{"name": "a", "x": 1}, {"name": "b", "x": 2}, {"name": "c", "x": 3}, {"y": 1, "x": 4}]});
        let before = json!({"list": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"y": 1}]});
        let after = json!({"list": [{"name": "new"}, {"name": "c"}, {"name": "b", "z": 1}, {"y": 2}]});
        let wanted =
            json!({"list": [{"name": "new"}, {"name": "c", "x": 3}, {"name": "b", "x": 2, "z": 1}, {"y": 2, "x": 4}]});
        assert_eq!(edited(&original, &before, &after), wanted);
    }

    #[test]
    fn a_number_that_the_copy_has_rounded_stays_exact() {
        let original = json!({"big": 9_007_199_254_740_993_u64, "a": 1});
        let copy = |a| json!({"big": 9_007_199_254_740_992_u64, "a": a});
        assert_eq!(edited(&original, &copy(1), &copy(2)), json!({"big": 9_007_199_254_740_993_u64, "a": 2}));
    }

    #[test]
    fn an_edit_of_an_exact_copy_gives_that_copy() {
        fn random(seed: &mut fastrand::Rng, depth: u32) -> Value {
            match seed.u8(..if depth == 0 { 2 } else { 4 }) {
                0 => seed.u8(..3).into(),
                1 => ["a", "b"][seed.usize(..2)].into(),
                2 => (0..seed.u8(..4)).map(|_| random(seed, depth - 1)).collect(),
                _ => object(seed, depth - 1),
            }
        }
        fn object(seed: &mut fastrand::Rng, depth: u32) -> Value {
            let keys: Vec<_> = ["name", "a/b", "~"].into_iter().filter(|_| seed.bool()).collect();
            keys.into_iter().map(|key| (key, random(seed, depth))).collect()
        }
        let mut seed = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (before, after) = (object(&mut seed, 3), object(&mut seed, 3));
            assert_eq!(edited(&before, &before, &after), after, "{before}");
        }
    }

    #[test]
    fn an_edit_that_is_no_object_is_an_error() {
        assert_eq!(make_patch("{}", "{}", "[]").unwrap_err(), "the edited object is not a JSON object");
    }
}
