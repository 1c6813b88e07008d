//! The Rust SDK, through a component that was built with it.

use kubehook_tests::{Workspace, config_map};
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
