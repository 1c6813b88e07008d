//! Compares what a write asks for with what an object holds.
//!
//! A reconciler is spared the event of a change only if its own call certainly made that change. So each of these
//! causes one more call: an apply that only drops a field, a write to a field that the cache does not keep, an
//! eviction, a delete that has to wait, and any change that a relist finds.

use std::sync::Arc;

use kubehook_cluster::{Action, Decoder, Object, Resource, Write};
use kubehook_informer::ChangeId;
use serde_json::Value;

use crate::write_tracker::Known;

/// The fields by which most of Kubernetes' lists tell their elements apart.
const MERGE_KEYS: [&str; 3] = ["uid", "name", "type"];

/// The change that a write has made, if that is certain.
///
/// A write that changes nothing returns the current version, which someone else may just have written. So a version
/// counts only if it differs from the one before in something that the write asked for.
pub fn own_change(write: &Write, before: &Known, written: Option<&Object>) -> Option<ChangeId> {
    let Some(written) = written else {
        return before.object().filter(|_| matches!(write.action, Action::Delete(_))).and_then(ChangeId::of_delete);
    };
    let is_own = match (&write.action, &write.version, before) {
        (Action::Create(_), ..) => write.subresource.is_none(),
        (_, Some(version), _) => version != written.version(),
        (Action::Apply { .. }, _, Known::Absent) => true,
        (_, _, Known::Present(before, projection)) => {
            let mut decoder = Decoder::new(Arc::clone(&write.resource), projection.clone());
            let after = if written.is_partial() { written.clone() } else { decoder.decode(written.json()).ok()? };
            has_taken_effect(write, &before.parse().ok()?, &after)?
        }
        _ => false,
    };
    is_own.then(|| ChangeId::of(written))
}

fn has_taken_effect(write: &Write, before: &Value, after: &Object) -> Option<bool> {
    if after.is_partial() {
        // The scale of a built-in workload has the workload's own `spec.replicas`.
        let replicas = write.action.body()?.pointer("/spec/replicas")?;
        let had = before.pointer("/spec/replicas")?;
        return Some(Resource::built_in(after.kind()).is_some() && had != replicas);
    }
    let after: Value = after.parse().ok()?;
    if let Action::JsonPatch(operations) = &write.action {
        let changes = operations.iter().filter(|operation| operation["op"] != "test");
        let mut paths = changes.filter_map(|operation| Some(operation["path"].as_str()?.trim_end_matches("/-")));
        return Some(paths.any(|path| before.pointer(path) != after.pointer(path)));
    }
    let body = write.action.body()?;
    let mut secret_keys = body["stringData"].as_object().into_iter().flat_map(|data| data.keys());
    Some(unmet(body, &after) < unmet(body, before) || secret_keys.any(|key| before["data"][key] != after["data"][key]))
}

/// How many of the values in `wanted` are not in `actual`. A null asks for no value, which an empty one is too.
pub fn unmet(wanted: &Value, actual: &Value) -> usize {
    match wanted {
        Value::Object(fields) => fields.iter().map(|(name, value)| unmet(value, &actual[name])).sum(),
        Value::Array(elements) if elements.is_empty() => usize::from(!is_blank(actual)),
        Value::Array(elements) => elements
            .iter()
            .enumerate()
            .map(|(index, element)| unmet(element, counterpart(element, index, actual)))
            .sum(),
        // An API server leaves out a field that has its zero value.
        _ => usize::from(wanted != actual && !(is_blank(wanted) && actual.is_null())),
    }
}

/// Whether a value holds nothing but nulls, zeros and empty things, as a struct that was never filled does.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(elements) => elements.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}

/// The element of `list` that has the merge key of `element`, or else its position.
fn counterpart<'a>(element: &Value, index: usize, list: &'a Value) -> &'a Value {
    let Some(key) = MERGE_KEYS.iter().find(|key| element.get(key).is_some()) else { return &list[index] };
    let mut candidates = list.get(index).into_iter().chain(list.as_array().into_iter().flatten());
    candidates.find(|other| other[key] == element[key]).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::Projection;
    use serde_json::json;

    use super::*;
    use crate::testing::TestCluster;

    #[tokio::test]
    async fn a_version_is_a_writes_own_only_if_something_that_it_asked_for_has_changed() {
        let cluster = TestCluster::new();
        let before = cluster.put("shop/web", json!({}), json!({"a": "1", "b": "1"}));
        let after = cluster.put("shop/web", json!({}), json!({"a": "1", "b": "2"}));
        let is_own = |action| {
            let write = Write::new(Arc::clone(before.resource()), before.key().clone(), action, "test");
            own_change(&write, &Known::Present(before.clone(), Projection::default()), Some(&after)).is_some()
        };
        let replace = |path| Action::JsonPatch(vec![json!({"op": "replace", "path": path})]);
        assert!(is_own(Action::Merge(json!({"data": {"b": "2"}}))));
        assert!(is_own(replace("/data/b")));
        assert!(!is_own(Action::Merge(json!({"data": {"a": "1", "gone": null}}))));
        assert!(!is_own(replace("/data/a")));
    }

    #[test]
    fn the_elements_of_others_in_a_keyed_list_do_not_count() {
        let wanted = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let with_ready = |status| json!({"conditions": [{"type": "Other"}, {"type": "Ready", "status": status}]});
        assert_eq!(unmet(&wanted, &with_ready("True")), 0);
        assert_eq!(unmet(&wanted, &with_ready("False")), 1);
        assert_eq!(unmet(&wanted, &json!({})), 2);
    }
}
