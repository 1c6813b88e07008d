//! Writes to an object's status: merging conditions, and refusing a change that the server would drop.

use kubehook_cluster::subresource::STATUS;
use kubehook_cluster::{Action, Object, Pointer, Resource, Write};
use serde_json::{Map, Value, json};

use super::comparison::{is_blank, unmet};
use super::{WriteOptions, WriteRequest};
use crate::grants::Subresource;
use crate::host_state::HostState;
use crate::problem::Problem;
use crate::write_tracker::Known;

const MAX_ATTEMPTS: u32 = 5;
const MAX_CONDITIONS: usize = 100;

impl HostState {
    /// Merges `change` into the status of `object` as it is now, and returns whether that took a write.
    pub(super) async fn merge_into_status(&mut self, object: &Object, change: &Value) -> Result<bool, Problem> {
        let change = StatusChange::new(change, object, self.context.informers.clock().timestamp())?;
        let request = |status: Value, version: Option<&str>| WriteRequest {
            kind: object.kind().clone(),
            key: object.key().clone(),
            action: Action::Merge(json!({"status": status})),
            options: WriteOptions {
                uid: Some(object.uid().to_owned()),
                resource_version: version.map(str::to_owned),
                subresource: Subresource::try_from(STATUS.to_owned()).ok(),
                ..WriteOptions::default()
            },
        };
        let read = self.prepare_write(request(Value::Null, None)).await?;
        let mut known = match self.context.plugin_state.last_known(object.kind(), object.key()) {
            Known::Present(known, projection) if projection.keep.is_none() && known.uid() == object.uid() => {
                Some(known)
            }
            _ => None,
        };
        let mut attempt = 1;
        loop {
            if known.is_none() {
                known = self.read_by_patch(&read).await.map_err(|error| self.write_failed(&read, error))?;
            }
            let Some(current) = known.take().filter(|current| current.uid() == object.uid()) else {
                let message = format!("cannot {read}: it does not exist, or its kind has no status subresource");
                return Err(Problem { reason: "not-found", ..Problem::invalid(message) });
            };
            let Some(patch) = change.patch_for(&status_of(&current)) else { return Ok(false) };
            match self.perform_write(request(patch, Some(current.version()))).await {
                Err(problem) if problem.reason == "conflict" && attempt < MAX_ATTEMPTS => attempt += 1,
                result => return result.map(|_| true),
            }
        }
    }

    /// Refuses a change of the status that is sent to the object itself, if the server would drop it.
    pub(super) async fn check_status_is_kept(&mut self, write: &Write) -> Result<(), Problem> {
        if write.subresource.is_some() || !has_unmet_status(&write.action, None) {
            return Ok(());
        }
        let mut trial = write.clone();
        trial.dry_run = true;
        let result = self.context.writer.write(&trial).await.map_err(|error| self.write_failed(write, error))?;
        if result.is_some_and(|result| has_unmet_status(&write.action, Some(&result.parse().unwrap_or_default()))) {
            return Err(Problem::invalid(format!(
                "cannot {write}: the API server would ignore the change of its status, so nothing was written\n\
                 send the status in a write of its own, to the subresource `status`"
            )));
        }
        Ok(())
    }
}

/// Whether an apply or a patch asks for a status that `result` lacks. With no result, whether it asks for any.
fn has_unmet_status(action: &Action, result: Option<&Value>) -> bool {
    let is_unmet = |wanted: &Value, path: &str| {
        result.is_none_or(|result| unmet(wanted, result.pointer(path).unwrap_or(&Value::Null)) > 0)
    };
    match action {
        // A struct that is serialised whole has a status, even if nobody has set it.
        Action::Apply { body, .. } => !is_blank(&body["status"]) && is_unmet(&body["status"], "/status"),
        Action::Merge(patch) | Action::Strategic(patch) => {
            patch.get("status").is_some_and(|status| is_unmet(status, "/status"))
        }
        Action::JsonPatch(operations) => operations.iter().any(|operation| {
            let path = operation["path"].as_str().unwrap_or_default();
            let is_in_status = path == "/status" || path.starts_with("/status/");
            is_in_status && operation["op"] != "test" && result.is_none_or(|result| is_ignored(operation, path, result))
        }),
        Action::Create(_) | Action::Update(_) | Action::Delete(_) => false,
    }
}

/// Whether `result` shows that an operation of a JSON patch was dropped.
fn is_ignored(operation: &Value, path: &str, result: &Value) -> bool {
    let parent = path.rsplit_once('/').and_then(|(parent, _)| result.pointer(parent));
    match (parent.and_then(Value::as_array), operation.get("value")) {
        (Some(list), Some(value)) => !list.iter().any(|element| unmet(value, element) == 0),
        (None, Some(value)) => unmet(value, result.pointer(path).unwrap_or(&Value::Null)) > 0,
        (None, None) => result.pointer(path).is_some() == (operation["op"] == "remove"),
        // The next element has taken the index of one that was removed.
        (Some(_), None) => false,
    }
}

fn status_of(object: &Object) -> Value {
    let status = object.field(&Pointer::from_steps(["status"]));
    status.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| json!({}))
}

/// A merge patch of a status, and the conditions to set in it.
struct StatusChange {
    fields: Map<String, Value>,
    conditions: Vec<Value>,
    now: String,
}

impl StatusChange {
    fn new(change: &Value, object: &Object, now: String) -> Result<Self, Problem> {
        let mut fields = change.as_object().cloned().ok_or_else(|| Problem::invalid("a status is a JSON object"))?;
        let conditions = match fields.remove("conditions") {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(conditions)) if conditions.len() <= MAX_CONDITIONS => conditions,
            Some(_) => return Err(Problem::invalid(format!("`conditions` is a list of at most {MAX_CONDITIONS}"))),
        };
        let conditions =
            conditions.into_iter().map(|condition| complete(condition, object)).collect::<Result<_, _>>()?;
        Ok(Self { fields, conditions, now })
    }

    /// The merge patch that makes the change, unless `status` needs none.
    fn patch_for(&self, status: &Value) -> Option<Value> {
        let mut patch = Value::Object(self.fields.clone());
        let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
        for mut wanted in self.conditions.iter().cloned() {
            let current = conditions.iter_mut().find(|current| current["type"] == wanted["type"]);
            let unchanged = current.as_ref().filter(|current| current["status"] == wanted["status"]);
            let since = unchanged.and_then(|current| current["lastTransitionTime"].as_str()).unwrap_or(&self.now);
            wanted["lastTransitionTime"] = since.into();
            match current {
                Some(current) if unmet(&wanted, current) + unmet(current, &wanted) == 0 => {}
                Some(current) => *current = wanted,
                None => conditions.push(wanted),
            }
        }
        if !self.conditions.is_empty() {
            patch["conditions"] = conditions.into();
        }
        let mut merged = status.clone();
        json_patch::merge(&mut merged, &patch);
        (merged != *status).then_some(patch)
    }
}

/// Checks a condition, and gives it the fields that the host sets. A null leaves one of those out.
fn complete(condition: Value, object: &Object) -> Result<Value, Problem> {
    let invalid = || Problem::invalid("a condition has a `type`, and a `status` of True, False or Unknown");
    let Value::Object(mut fields) = condition else { return Err(invalid()) };
    let status = match fields.get("status") {
        Some(Value::Bool(true)) => "True".to_owned(),
        Some(Value::Bool(false)) => "False".to_owned(),
        Some(Value::String(text)) if matches!(text.as_str(), "True" | "False" | "Unknown") => text.clone(),
        _ => return Err(invalid()),
    };
    fields.get("type").and_then(Value::as_str).filter(|name| !name.is_empty()).ok_or_else(invalid)?;
    fields.insert("status".to_owned(), status.into());
    // The conditions of most built-in kinds have no `observedGeneration`.
    if Resource::built_in(object.kind()).is_none() {
        fields.entry("observedGeneration").or_insert_with(|| object.generation().into());
        fields.entry("message").or_insert_with(|| "".into());
    }
    fields.retain(|_, value| !value.is_null());
    Ok(Value::Object(fields))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[tokio::test]
    async fn a_condition_replaces_its_own_type_and_keeps_its_time_until_its_status_changes() {
        let object = TestCluster::new().put("shop/web", json!({}), json!({}));
        let other = json!({"type": "Other", "status": "True"});
        let ready = |status, reason, since| json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": since});
        let current = json!({"phase": "Up", "conditions": [other, ready("True", "A", "then")]});
        let patch = |status: bool, reason: &str| {
            let change = json!({"phase": "Up", "conditions": [{"type": "Ready", "status": status, "reason": reason}]});
            let change = StatusChange::new(&change, &object, "now".to_owned()).ok().unwrap();
            change.patch_for(&current).map(|patch| patch["conditions"].clone())
        };
        assert_eq!(patch(true, "A"), None);
        assert_eq!(patch(true, "B"), Some(json!([other, ready("True", "B", "then")])));
        assert_eq!(patch(false, "A"), Some(json!([other, ready("False", "A", "now")])));
    }

    #[test]
    fn only_a_status_that_the_result_lacks_is_unmet() {
        let result = json!({"status": {"phase": "Up", "hosts": ["a"]}});
        let operation = |operation| Action::JsonPatch(vec![operation]);
        let cases = [
            (Action::Merge(json!({"status": {"phase": "Down"}})), true),
            (Action::Merge(json!({"status": {"phase": null}})), true),
            (Action::Merge(json!({"status": {"phase": "Up"}})), false),
            (Action::Apply { body: json!({"status": {"ready": true}}), force: true }, true),
            (Action::Apply { body: json!({"status": {"phase": "", "replicas": 0}}), force: true }, false),
            (operation(json!({"op": "add", "path": "/status/hosts/-", "value": "b"})), true),
            (operation(json!({"op": "add", "path": "/status/hosts/-", "value": "a"})), false),
            (operation(json!({"op": "remove", "path": "/status/phase"})), true),
            (operation(json!({"op": "test", "path": "/status/phase", "value": "Down"})), false),
            (operation(json!({"op": "add", "path": "/statusText", "value": "b"})), false),
        ];
        for (index, (action, is_unmet)) in cases.iter().enumerate() {
            assert_eq!(has_unmet_status(action, Some(&result)), *is_unmet, "case {index}");
        }
    }
}
