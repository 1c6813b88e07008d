//! Garbage collection in the in-memory cluster. The tests' API server has no collector to compare with.

use super::Stage;

fn stage() -> Stage {
    let mut stage = Stage::in_memory(
        "allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [get, list, create, patch, delete]}]}",
    );
    stage.start();
    stage
}

/// Creates a ConfigMap, and returns a reference to it.
fn create(stage: &Stage, name: &str, owners: &[&str], metadata: &str) -> String {
    let metadata = format!("namespace: $here, name: {name}, ownerReferences: [{}], {metadata}", owners.join(", "));
    let created = stage.get(&format!("create, {{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}}}"));
    format!("{{apiVersion: v1, kind: ConfigMap, name: {name}, uid: {}}}", created["metadata"]["uid"])
}

const LIST: &str = "live-list, v1, ConfigMap";

#[test]
fn an_object_goes_with_its_last_owner_and_waits_for_its_finalizers() {
    let stage = stage();
    let [first, second] = ["first", "second"].map(|name| create(&stage, name, &[], ""));
    let child = create(&stage, "child", &[&first], "finalizers: [example.com/hold]");
    create(&stage, "grandchild", &[&child], "");
    create(&stage, "shared", &[&first, &second], "");
    stage.expect(&[
        ("delete, v1 ConfigMap $here/first", "ok"),
        (LIST, "= [child, grandchild, second, shared]"),
        ("merge, v1 ConfigMap $here/child, {metadata: {finalizers: null}}", "ok"),
        (LIST, "= [second, shared]"),
        ("delete, v1 ConfigMap $here/second", "ok"),
        (LIST, "= []"),
    ]);
}

#[test]
fn an_orphan_stays_and_loses_its_reference() {
    let stage = stage();
    create(&stage, "child", &[&create(&stage, "owner", &[], "")], "");
    stage.expect(&[("delete, v1 ConfigMap $here/owner, {orphan: true}", "ok"), (LIST, "= [child]")]);
    assert!(stage.get("live, v1 ConfigMap $here/child")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_namespace_takes_its_objects_with_it_and_takes_no_new_ones() {
    let stage = stage();
    let create =
        |metadata| format!("create, {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: doomed, {metadata}}}}}");
    stage.expect(&[
        ("create, {apiVersion: v1, kind: Namespace, metadata: {name: doomed}}", "ok"),
        (&create("name: plain"), "ok"),
        (&create("name: held, finalizers: [example.com/hold]"), "ok"),
        ("delete, v1 Namespace doomed", "ok"),
        (LIST, "= [held]"),
        (&create("name: late"), "forbidden"),
        ("merge, v1 ConfigMap doomed/held, {metadata: {finalizers: null}}", "ok"),
        ("live, v1 Namespace doomed", "= null"),
    ]);
}
