//! The Rust SDK, through a component that was built with it.

use kubehook_tests::{Host, Workspace, config_map, in_repository};
use serde_json::json;

#[test]
fn an_object_can_be_read_in_every_way() {
    let workspace = Workspace::with("typed", crate::inspect::TYPED_GRANT);
    let mut object = config_map("a", "größe \"1\"");
    (object["metadata"]["labels"], object["metadata"]["annotations"]) = (json!({"app": "web"}), json!({"a/b": "\n"}));
    workspace.save("cluster.json", object.to_string());
    let expected = json!({
        "display": "default/a",
        "openapi": {"value": "größe \"1\""},
        "own": "größe \"1\"",
        "missing": null,
        "misfit": "cannot decode /data/value: invalid type: string, expected u32 at line 1 column 15",
        "badPointer": "\"data\" is not a JSON pointer: it must start with `/`, as in /spec/replicas",
        "labels": {"app": "web"},
        "label": "web",
        "annotations": {"a/b": "\n"},
        "keys": ["seen/a", "seen/b"],
    });
    assert_eq!(workspace.run("run plugins --once --from cluster.json").expect(0, &[]).lines, [expected]);
}

#[test]
fn the_database_operator_passes_its_timelines() {
    let workspace = Workspace::default();
    let ended =
        Host::spawn(workspace.command("test").arg(in_repository("examples/database-operator"))).wait_patiently();
    assert_eq!(ended.stdout.lines().last(), Some("7 passed, 0 failed"), "{}{}", ended.stdout, ended.log);
}
