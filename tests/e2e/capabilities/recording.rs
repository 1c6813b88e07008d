//! Kubernetes Events, and the name under which a plugin writes.

use kubehook_tests::{Cluster, Workspace};
use serde_json::json;

use super::{Stage, outcomes};
use crate::{brief, only};

fn recording(kind: &str, verbs: &str) -> Stage {
    let steps = "[[record, Rolled, it has rolled], [record, Rolled, it has rolled], [warn, Stuck, it is stuck]]";
    Stage::real(&format!(
        "subscriptions: [{{apiVersion: v1, name: about, {kind}}}]\nconfig: {{about/add: {steps}}}\n\
         allow: {{kubernetes: [{{apiVersion: v1, kind: Event, verbs: [{verbs}]}}]}}"
    ))
}

fn events(stage: &Stage, arguments: &str) -> Vec<String> {
    let list: serde_json::Value =
        Cluster::shared().kubectl(&stage.fill(&format!("get events -o json {arguments}")), "").parse().unwrap();
    let mut events = brief(list["items"].as_array().unwrap(), "type reason count");
    events.sort();
    events
}

#[test]
fn kubectl_describe_shows_an_event_and_a_repeat_raises_its_count() {
    let stage = recording("kind: ConfigMap, namespaces: [$here]", "create, patch");
    stage.put_map("name: a.b", "1");
    stage.once("").expect(0, &[]);
    let described = Cluster::shared().kubectl(&stage.fill("describe configmap a.b -n $here"), "");
    for line in ["kubehook/puppet  it has rolled", "kubehook/puppet  it is stuck"] {
        assert!(described.contains(line), "{described}");
    }
    assert_eq!(events(&stage, "-n $here"), ["Normal Rolled 2", "Warning Stuck 1"]);
}

#[test]
fn one_about_a_cluster_scoped_object_goes_to_default_and_without_patch_each_is_new() {
    let stage = recording("kind: Namespace, fieldSelector: metadata.name=$here", "create");
    assert_eq!(outcomes(&only(&stage.once("").lines, "call", "add")[0]), ["ok"; 3]);
    let events = events(&stage, "-n default --field-selector involvedObject.name=$here");
    assert_eq!(events, ["Normal Rolled 1", "Normal Rolled 1", "Warning Stuck 1"]);
}

#[test]
fn each_plugin_is_a_field_manager_of_its_own() {
    let mut stage =
        Stage::real("allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch]}]}");
    stage.put_map("name: a", "1");
    stage.start();
    let apply = |data: &str| {
        format!("apply, {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: $here, name: a}}, data: {data}}}")
    };
    stage.expect(&[(&(apply("{value: '2'}") + ", {force: false}"), "conflict"), (&apply("{first: x}"), "ok")]);
    assert_eq!(stage.get(&apply("{second: x}"))["data"], json!({"value": "1", "second": "x"}));
    let managers = brief(stage.stored("a")["metadata"]["managedFields"].as_array().unwrap(), "manager");
    assert!(managers.contains(&"kubehook/puppet".to_owned()), "{managers:?}");
    assert_eq!(stage.get(&apply("{value: '2'}"))["data"], json!({"value": "2"}));
}

#[test]
fn an_object_gets_25_events_of_a_type_at_once_and_then_one_in_five_minutes() {
    let again = "[record, Rolled, again], ".repeat(30);
    let test = format!(
        "settings:
  module: plugins/puppet.wasm
  subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps}}]
  config: {{maps/add: [{again}[warn, Stuck, once]], maps/update: [{again}]}}
  allow: {{kubernetes: [{{apiVersion: v1, kind: Event, verbs: [create, patch]}}]}}
tests:
  - name: spam
    objects: &map {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}
    steps:
      - expect: {{writes: [{{verb: create}}, {}, {{verb: create}}]}}
      - advance: 5m
      - patch: {{<<: *map, data: {{a: b}}}}
      - expect: {{writes: [{{body: {{count: 31}}}}]}}",
        ["{verb: patch}"; 24].join(", ")
    );
    let workspace = Workspace::with("puppet", "");
    workspace.save("spam.test.yaml", test);
    let ended = workspace.run("test spam.test.yaml");
    assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.log);
}
