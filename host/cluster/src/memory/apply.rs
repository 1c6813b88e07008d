//! Server-side apply, approximated without schemas: a three-way merge with what the manager applied last.

use serde_json::Value;

/// The fields by which most of Kubernetes' lists tell their elements apart.
const MERGE_KEYS: [&str; 3] = ["uid", "name", "type"];

/// Makes `current` hold `applied`, and drops what only `last` had.
pub fn merge(current: &mut Value, last: &Value, applied: &Value) {
    merge_field("", current, last, applied);
}

fn merge_field(name: &str, current: &mut Value, last: &Value, applied: &Value) {
    if current == last {
        return current.clone_from(applied);
    }
    match (&mut *current, applied) {
        (Value::Object(fields), Value::Object(wanted)) => {
            for (name, dropped) in
                last.as_object().into_iter().flatten().filter(|(name, _)| !wanted.contains_key(*name))
            {
                if fields.get_mut(name).is_some_and(|field| remove_applied(name, field, dropped)) {
                    fields.remove(name);
                }
            }
            for (name, value) in wanted {
                merge_field(name, fields.entry(name).or_insert(Value::Null), &last[name], value);
            }
        }
        (Value::Array(elements), Value::Array(wanted))
            if elements.iter().chain(wanted).all(|element| merge_key(name, element).is_some()) =>
        {
            let last_applied = |element: &Value| {
                last.as_array().into_iter().flatten().find(|other| merge_key(name, other) == merge_key(name, element))
            };
            let mut own = wanted.iter().map(|value| {
                let stored = elements.iter().find(|other| merge_key(name, other) == merge_key(name, value));
                let mut element = stored.cloned().unwrap_or_default();
                merge(&mut element, last_applied(value).unwrap_or(&Value::Null), value);
                element
            });
            // Other managers' elements keep their positions, and this manager's elements fill the rest in its order.
            let mut merged = Vec::new();
            for element in elements.iter() {
                match wanted.iter().any(|value| merge_key(name, value) == merge_key(name, element)) {
                    true => merged.extend(own.next()),
                    false => merged.extend(last_applied(element).is_none().then(|| element.clone())),
                }
            }
            merged.extend(own);
            *elements = merged;
        }
        _ => *current = applied.clone(),
    }
}

/// Removes what the manager had applied from a field, and returns whether nothing is left of the field.
fn remove_applied(name: &str, field: &mut Value, last: &Value) -> bool {
    let nothing = match field {
        Value::Object(_) => Value::Object(serde_json::Map::new()),
        Value::Array(_) => Value::Array(Vec::new()),
        // If another manager has changed the value since, that manager owns it now.
        _ => return field == last,
    };
    merge_field(name, field, last, &nothing);
    *field == nothing
}

pub fn merge_key<'a>(list: &str, element: &'a Value) -> Option<&'a Value> {
    if list == "finalizers" { Some(element) } else { MERGE_KEYS.iter().find_map(|key| element.get(key)) }
}

/// The first field, outside of lists, in which `applied` would overwrite what someone else has set.
///
/// `is_default` says whether the field at some keys has a value that nobody has set.
pub fn conflict(
    current: &Value,
    last: &Value,
    applied: &Value,
    is_default: &dyn Fn(&[&str]) -> bool,
) -> Option<String> {
    conflict_below(&[], current, last, applied, is_default)
}

fn conflict_below(
    keys: &[&str],
    current: &Value,
    last: &Value,
    applied: &Value,
    is_default: &dyn Fn(&[&str]) -> bool,
) -> Option<String> {
    match applied {
        Value::Object(wanted) => wanted.iter().find_map(|(name, value)| {
            conflict_below(&[keys, &[name]].concat(), &current[name], &last[name], value, is_default)
        }),
        Value::Array(_) => None,
        _ => {
            let is_taken = !current.is_null() && current != applied && current != last && !is_default(keys);
            is_taken.then(|| format!(".{}", keys.join(".")))
        }
    }
}
