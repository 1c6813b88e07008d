//! A strategic merge patch, with the merge keys of the common built-in kinds.

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";

/// Applies `patch` to `current`.
pub fn merge(current: &mut Value, patch: &Value) {
    merge_field("", current, patch);
}

fn merge_field(name: &str, current: &mut Value, patch: &Value) {
    match (patch, merge_keys(name)) {
        (Value::Object(fields), _) => merge_object(current, fields),
        (Value::Array(elements), Some(keys)) => merge_list(current, elements, keys),
        _ => current.clone_from(patch),
    }
}

fn merge_object(current: &mut Value, patch: &Map<String, Value>) {
    let is_replaced = patch.get(DIRECTIVE).is_some_and(|directive| directive == "replace");
    let mut fields = match current.take() {
        Value::Object(fields) if !is_replaced => fields,
        _ => Map::new(),
    };
    for (name, value) in patch {
        if let Some(list) = name.strip_prefix("$deleteFromPrimitiveList/") {
            let is_kept = |element: &Value| !value.as_array().is_some_and(|deleted| deleted.contains(element));
            fields.get_mut(list).and_then(Value::as_array_mut).into_iter().for_each(|list| list.retain(is_kept));
        } else if value.is_null() || value[DIRECTIVE] == "delete" {
            fields.remove(name);
        } else if !name.starts_with('$') {
            merge_field(name, fields.entry(name).or_insert(Value::Null), value);
        }
    }
    if let Some(Value::Array(kept)) = patch.get("$retainKeys") {
        fields.retain(|name, _| kept.iter().any(|key| key == name));
    }
    *current = Value::Object(fields);
}

/// New elements go first, as on an API server.
fn merge_list(current: &mut Value, patch: &[Value], keys: &[&str]) {
    let is_replace = |element: &Value| element[DIRECTIVE] == "replace";
    let mut elements = match current.take() {
        Value::Array(elements) if !patch.iter().any(is_replace) => elements,
        _ => Vec::new(),
    };
    let identity = |element: &Value| keys.iter().find_map(|key| element.get(key)).unwrap_or(element).clone();
    let mut added = Vec::new();
    for change in patch.iter().filter(|element| !is_replace(element)) {
        let index = elements.iter().position(|element| identity(element) == identity(change));
        match (index, change[DIRECTIVE] == "delete") {
            (Some(index), true) => drop(elements.remove(index)),
            (Some(index), false) => merge(&mut elements[index], change),
            (None, true) => {}
            (None, false) => {
                let mut element = Value::Null;
                merge(&mut element, change);
                added.push(element);
            }
        }
    }
    added.append(&mut elements);
    *current = Value::Array(added);
}

/// The fields that can identify an element of this list. A list with none is replaced whole.
fn merge_keys(list: &str) -> Option<&'static [&'static str]> {
    Some(match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "resourceClaims"
        | "schedulingGates"
        | "secrets"
        | "webhooks"
        | "matchConditions" => &["name"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "ports" => &["containerPort", "port"],
        "conditions" => &["type"],
        "ownerReferences" => &["uid"],
        "hostAliases" | "podIPs" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey"],
        "finalizers" => &[],
        _ => return None,
    })
}
