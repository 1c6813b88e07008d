//! One grant must not amount to another.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::Stage;

const OWNERS: &str = "ownerReferences: [{apiVersion: v1, kind: Pod, name: gone, uid: gone}]";

#[test]
fn without_get_a_write_returns_only_identity_and_its_error_only_a_reason() {
    for mut stage in Stage::both("allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [create, patch]}]}") {
        stage.put_map("name: a, labels: {classified: x}", "classified");
        stage.start();
        let answers = stage.expect(&[
            ("merge, v1 ConfigMap $here/a, {}", "ok"),
            ("patch, v1 ConfigMap $here/a, []", "ok"),
            ("apply, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: a}}", "ok"),
            ("merge, v1 ConfigMap $here/a, {metadata: {labels: {bad: 7}}}", "invalid"),
        ]);
        for answer in &answers[..3] {
            let (uid, version) = (&answer["ok"]["metadata"]["uid"], &answer["ok"]["metadata"]["resourceVersion"]);
            let metadata = json!({"namespace": stage.here, "name": "a", "uid": uid.as_str().unwrap(), "resourceVersion": version.as_str().unwrap()});
            assert_eq!(answer["ok"], json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        }
        assert_eq!(answers[3]["message"], stage.fill("cannot patch ConfigMap $here/a: invalid"));
        stage.logged("metadata.labels");
    }
}

#[test]
fn a_secret_cannot_be_read_through_a_patch_and_no_error_quotes_it() {
    let mut stage = Stage::real("allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [patch, delete]}]}");
    stage.put_secret("name: a", "hunter2");
    stage.start();
    stage.expect(&[
        ("patch, v1 Secret $here/a, [{op: test, path: /data/value, value: eA==}]", "forbidden"),
        ("patch, v1 Secret $here/a, [{op: copy, from: /data, path: /metadata/annotations}]", "forbidden"),
        ("patch, v1 Secret $here/a, [{op: move, from: /data, path: /metadata/annotations}]", "forbidden"),
        ("patch, v1 Secret $here/a, [{op: add, path: /data/more, value: eA==}]", "ok"),
        ("patch, v1 Secret $here/a, [{op: add, path: /nonsense, value: 1}]", "invalid"),
        ("merge, v1 Secret $here/a, {nonsense: 1}", "invalid"),
        ("merge, v1 Secret $here/a, {type: 7}", "invalid"),
        ("delete, v1 Secret $here/a", "= null"),
    ]);
    let ended = stage.stop();
    assert!(!(ended.stdout + &ended.log).contains("aHVudGVyMg"));
}

#[test]
fn an_apply_needs_create_unless_it_is_pinned_to_an_object_that_exists() {
    for mut stage in Stage::both("allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, patch]}]}") {
        stage.put_map("name: a", "1");
        stage.start();
        let uid = stage.get("live, v1 ConfigMap $here/a")["metadata"]["uid"].take();
        let apply = |name: &str, options: &str| {
            format!(
                "apply, {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: $here, name: {name}}}}}, {options}"
            )
        };
        stage.expect(&[
            (&apply("a", "{}"), "forbidden"),
            (&apply("a", &format!("{{uid: {uid}}}")), "ok"),
            (&apply("b", &format!("{{uid: {uid}}}")), "not-found"),
            (&apply("b", "{uid: ''}"), "forbidden"),
            ("live, v1 ConfigMap $here/b", "= null"),
        ]);
        stage.logged("an apply with no `uid` may create the object");
    }
}

#[test]
fn setting_owners_needs_delete_even_through_the_status() {
    let mut stage = Stage::real(
        "allow: {kubernetes: [{apiVersion: v1, kind: Service, verbs: [create, patch]}, \
         {apiVersion: v1, kind: Service, subresource: status, verbs: [patch]}]}",
    );
    let service = |metadata: &str| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{namespace: $here, {metadata}}}, spec: {{clusterIP: None}}}}"
        )
    };
    stage.put(&service("name: a"));
    stage.start();
    stage.expect(&[
        (&format!("merge, v1 Service $here/a, {{metadata: {{{OWNERS}}}}}"), "forbidden"),
        (&format!("merge, v1 Service $here/a, {{metadata: {{{OWNERS}}}}}, {{subresource: status}}"), "forbidden"),
        ("merge, v1 Service $here/a, {metadata: {ownerReferences: null}}", "forbidden"),
        (&format!("apply, {}", service(&format!("name: a, {OWNERS}"))), "forbidden"),
        ("patch, v1 Service $here/a, [{op: add, path: /metadata/ownerReferences/-, value: {}}]", "forbidden"),
        (
            &format!("patch, v1 Service $here/a, [{{op: replace, path: /metadata, value: {{name: a, {OWNERS}}}}}]"),
            "forbidden",
        ),
        (&format!("create, {}", service(&format!("name: b, {OWNERS}"))), "ok"),
    ]);
    stage.logged("whoever sets an object's owners can have it deleted");
}

#[test]
fn the_token_of_a_live_page_does_not_name_what_the_grant_hides() {
    for mut stage in Stage::both("allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list], names: [mine]}]}")
    {
        ["hidden", "mine"].iter().for_each(|name| stage.put_secret(&format!("name: {name}"), "x"));
        stage.start();
        let token = stage.get("live-page, v1, Secret, {namespace: $here, limit: 1}");
        let token = token.as_str().unwrap();
        let decoded = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        assert!(!format!("{token}{}", String::from_utf8_lossy(&decoded)).contains("hidden"), "{token}");
    }
}
