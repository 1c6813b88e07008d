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
                if fields.get_mut(name).is_some_and(|field| withdraw(name, field, dropped)) {
                    fields.remove(name);
                }
            }
            for (name, value) in wanted {
                merge_field(name, fields.entry(name).or_insert(Value::Null), &last[name], value);
            }
        }
        (Value::Array(elements), Value::Array(wanted))
            if elements.iter().chain(wanted).all(|element| identity(name, element).is_some()) =>
        {
            let twin = |element: &Value| {
                last.as_array().into_iter().flatten().find(|other| identity(name, other) == identity(name, element))
            };
            let mut own = wanted.iter().map(|value| {
                let stored = elements.iter().find(|other| identity(name, other) == identity(name, value));
                let mut element = stored.cloned().unwrap_or_default();
                merge(&mut element, twin(value).unwrap_or(&Value::Null), value);
                element
            });
            // Those of others keep their places, and the manager's own fill the rest in its order.
            let mut merged = Vec::new();
            for element in elements.iter() {
                match wanted.iter().any(|value| identity(name, value) == identity(name, element)) {
                    true => merged.extend(own.next()),
                    false => merged.extend(twin(element).is_none().then(|| element.clone())),
                }
            }
            merged.extend(own);
            *elements = merged;
        }
        _ => *current = applied.clone(),
    }
}

/// Takes what the manager had set out of a field, and says whether nothing is left of it.
fn withdraw(name: &str, field: &mut Value, last: &Value) -> bool {
    let nothing = match field {
        Value::Object(_) => Value::Object(serde_json::Map::new()),
        Value::Array(_) => Value::Array(Vec::new()),
        // Whoever has changed it since owns it now.
        _ => return field == last,
    };
    merge_field(name, field, last, &nothing);
    *field == nothing
}

fn identity<'a>(list: &str, element: &'a Value) -> Option<&'a Value> {
    if list == "finalizers" { Some(element) } else { MERGE_KEYS.iter().find_map(|key| element.get(key)) }
}

/// The first field, outside of lists, in which `applied` would overwrite what someone else has set.
pub fn conflict(current: &Value, last: &Value, applied: &Value) -> Option<String> {
    match applied {
        Value::Object(wanted) => wanted
            .iter()
            .find_map(|(name, value)| Some(format!(".{name}{}", conflict(&current[name], &last[name], value)?))),
        Value::Array(_) => None,
        _ => (!current.is_null() && current != applied && current != last).then(String::new),
    }
}
