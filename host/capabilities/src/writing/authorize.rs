//! The grants that each kind of write needs.
//!
//! - Setting the owners of an existing object needs `delete`, since the garbage collector would then delete it.
//! - `test`, `copy` and `move` in a JSON patch of a Secret need `get`, since they can reveal its values.
//!
//! A plugin that may patch and not get can still check a guess at a value: a patch that changes nothing keeps the
//! object's version.

use kubehook_cluster::{Action, ObjectKey};
use serde_json::Value;

use super::WriteRequest;
use crate::grants::{Authorizer, Verb};

const WHY_APPLY_NEEDS_CREATE: &str = "an apply with no `uid` may create the object, so it needs `create` and `patch`";
const WHY_OWNERS_NEED_DELETE: &str = "whoever sets an object's owners can have it deleted";

/// Checks the grants that `request` needs, whatever its object is like. A refusal says how to allow it.
pub fn authorize(authorizer: &Authorizer, request: &WriteRequest) -> Result<(), String> {
    let WriteRequest { kind, key, action, options } = request;
    let subresource = options.subresource();
    let check = |verb| authorizer.check(verb, kind, None, key);
    let because = |reason: &'static str| move |refusal: String| format!("{refusal}\n{reason}");
    match action {
        Action::Create(body) if key.name().is_empty() => {
            // No grant can name the random part, so only a pattern covers it.
            let name = format!("{}?????", body["metadata"]["generateName"].as_str().unwrap_or_default());
            return authorizer.check(Verb::Create, kind, None, &ObjectKey::new(key.namespace(), &name));
        }
        Action::Create(_) => return authorizer.check(Verb::Create, kind, subresource, key),
        Action::Delete(_) => return check(Verb::Delete),
        Action::Update(_) => authorizer.check(Verb::Update, kind, subresource, key)?,
        _ if applies_object(request) && options.uid.is_none() => {
            authorizer
                .check_all(&[Verb::Patch, Verb::Create], kind, None, key)
                .map_err(because(WHY_APPLY_NEEDS_CREATE))?;
        }
        _ => authorizer.check(Verb::Patch, kind, subresource, key)?,
    }
    // The status subresource of many built-in kinds takes metadata too.
    if sets_owners(action) && !applies_object(request) {
        check(Verb::Delete).map_err(because(WHY_OWNERS_NEED_DELETE))?;
    }
    if kind.is_secret() && reads_values(action) {
        check(Verb::Get).map_err(because("a JSON patch that tests, copies or moves reads the Secret"))?;
    }
    Ok(())
}

/// For an apply that names owners: why it may not give a new one to an object that exists, unless it may.
pub fn adoption_refusal(authorizer: &Authorizer, request: &WriteRequest) -> Option<String> {
    (applies_object(request) && sets_owners(&request.action)).then_some(())?;
    let refusal = authorizer.check(Verb::Delete, &request.kind, None, &request.key).err()?;
    Some(format!("{refusal}\nit exists without this owner, and {WHY_OWNERS_NEED_DELETE}"))
}

fn applies_object(request: &WriteRequest) -> bool {
    matches!(request.action, Action::Apply { .. }) && request.options.subresource.is_none()
}

fn sets_owners(action: &Action) -> bool {
    let leads_there = |path: &str| matches!(path, "" | "/metadata") || path.starts_with("/metadata/ownerReferences");
    let changes = |operation: &Value| {
        let moved_from = operation["from"].as_str().filter(|_| operation["op"] == "move");
        operation["op"] != "test" && operation["path"].as_str().into_iter().chain(moved_from).any(leads_there)
    };
    match action {
        Action::JsonPatch(operations) => operations.iter().any(changes),
        // A directive such as `$patch: replace` or `$retainKeys` can remove the owners without naming them.
        Action::Strategic(patch) if [patch, &patch["metadata"]].into_iter().any(has_directive) => true,
        other => other.body().is_some_and(|body| body["metadata"].get("ownerReferences").is_some()),
    }
}

fn has_directive(patch: &Value) -> bool {
    ["$patch", "$retainKeys"].iter().any(|directive| patch.get(directive).is_some())
}

fn reads_values(action: &Action) -> bool {
    let only_writes = |operation: &Value| matches!(operation["op"].as_str(), Some("add" | "replace" | "remove"));
    matches!(action, Action::JsonPatch(operations) if !operations.iter().all(only_writes))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{authorizer, key, kind, parse};

    fn request(kind_name: &str, action: Action, options: Value) -> WriteRequest {
        WriteRequest { kind: kind("v1", kind_name), key: key("shop/web"), action, options: parse(options) }
    }

    fn granting(verbs: &[&str], request: &WriteRequest) -> Authorizer {
        let rule = |verb: &&str| {
            let subresource = (*verb == "patch status").then_some("status");
            let verb = verb.trim_end_matches(" status");
            json!({"apiVersion": "v1", "kind": request.kind.name(), "subresource": subresource, "verbs": [verb]})
        };
        authorizer(json!({"kubernetes": verbs.iter().map(rule).collect::<Vec<_>>()}))
    }

    /// Asserts that `verbs` allow the request, and that no set of grants without one of them does.
    #[track_caller]
    fn assert_needs(request: &WriteRequest, verbs: &[&str]) {
        assert_eq!(authorize(&granting(verbs, request), request), Ok(()));
        for missing in verbs {
            let mut others = vec!["get", "list", "watch", "create", "update", "patch", "patch status", "delete"];
            others.retain(|verb| verb != missing);
            assert!(authorize(&granting(&others, request), request).is_err(), "allowed without {missing}");
        }
    }

    fn json_patch(operation: Value) -> Action {
        Action::JsonPatch(vec![json!({"op": "add", "path": "/data/a", "value": ""}), operation])
    }

    #[test]
    fn create_patch_and_delete_each_need_their_own_verb() {
        assert_needs(&request("Pod", Action::Create(json!({})), json!({})), &["create"]);
        assert_needs(&request("Pod", Action::Merge(json!({})), json!({})), &["patch"]);
        assert_needs(&request("Pod", Action::Merge(json!({})), json!({"subresource": "status"})), &["patch status"]);
        assert_needs(&request("Pod", Action::DELETE, json!({})), &["delete"]);
    }

    #[test]
    fn an_apply_needs_create_unless_it_cannot_create() {
        let apply = |options| request("Pod", Action::Apply { body: json!({}), force: true }, options);
        assert_needs(&apply(json!({})), &["patch", "create"]);
        assert_needs(&apply(json!({"uid": "1"})), &["patch"]);
        assert_needs(&apply(json!({"subresource": "status"})), &["patch status"]);
    }

    #[test]
    fn a_refused_apply_suggests_every_verb_that_it_lacks() {
        let apply = request("Pod", Action::Apply { body: json!({}), force: true }, json!({}));
        for (held, suggested) in [("get", "[create, patch]"), ("create", "[patch]"), ("patch", "[create]")] {
            let refusal = authorize(&granting(&[held], &apply), &apply).unwrap_err();
            assert!(refusal.contains(&format!("add {{apiVersion: v1, kind: Pod, verbs: {suggested},")), "{refusal}");
        }
    }

    #[test]
    fn setting_the_owners_of_an_existing_object_needs_delete() {
        let owned = json!({"metadata": {"ownerReferences": []}});
        for action in [
            Action::Merge(owned.clone()),
            Action::Strategic(owned.clone()),
            Action::Strategic(json!({"metadata": {"$patch": "replace"}})),
            json_patch(json!({"op": "add", "path": "/metadata/ownerReferences/-"})),
            json_patch(json!({"op": "replace", "path": "/metadata"})),
            json_patch(json!({"op": "replace", "path": ""})),
            json_patch(json!({"op": "move", "from": "/metadata/ownerReferences", "path": "/spec"})),
        ] {
            assert_needs(&request("Pod", action.clone(), json!({"uid": "1"})), &["patch", "delete"]);
            assert_needs(&request("Pod", action, json!({"subresource": "status"})), &["patch status", "delete"]);
        }
        assert_needs(&request("Pod", Action::Create(owned.clone()), json!({})), &["create"]);

        let apply = request("Pod", Action::Apply { body: owned, force: true }, json!({}));
        assert_needs(&apply, &["patch", "create"]);
        assert!(adoption_refusal(&granting(&["patch", "create"], &apply), &apply).is_some());
        assert_eq!(adoption_refusal(&granting(&["delete"], &apply), &apply), None);
    }

    #[test]
    fn reading_the_owners_or_changing_other_metadata_needs_no_delete() {
        for operation in [
            json!({"op": "test", "path": "/metadata/ownerReferences"}),
            json!({"op": "copy", "from": "/metadata/ownerReferences", "path": "/spec"}),
            json!({"op": "add", "path": "/metadata/labels/a"}),
        ] {
            assert_needs(&request("Pod", json_patch(operation), json!({})), &["patch"]);
        }
    }

    #[test]
    fn a_json_patch_that_reads_a_secret_needs_get() {
        let patch = |kind, op| request(kind, json_patch(json!({"op": op, "path": "/data/b"})), json!({}));
        for op in ["test", "copy", "move"] {
            assert_needs(&patch("Secret", op), &["patch", "get"]);
            assert_needs(&patch("ConfigMap", op), &["patch"]);
        }
        for op in ["add", "replace", "remove"] {
            assert_needs(&patch("Secret", op), &["patch"]);
        }
    }

    #[test]
    fn only_a_pattern_covers_a_generated_name() {
        let action = Action::Create(json!({"metadata": {"generateName": "job-"}}));
        let request = WriteRequest { key: key("shop/"), ..request("Pod", action, json!({})) };
        let allowed = ["job-*", "job-", "job-aaaaa", "other-*"].map(|name| {
            let rule = json!({"apiVersion": "v1", "kind": "Pod", "verbs": ["create"], "names": [name]});
            authorize(&authorizer(json!({"kubernetes": [rule]})), &request).is_ok()
        });
        assert_eq!(allowed, [true, false, false, false]);
    }
}
