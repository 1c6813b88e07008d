//! Changes reach `event-log`, in its documented line.

use kubehook_tests::{Cluster, Workspace};
use serde_json::{Value, json};

use crate::{brief, namespace};

fn kubectl_changes_reach_the_log(api_version: &str, kind: &str, plural: &str) {
    let (cluster, namespace) = (Cluster::shared(), namespace("events"));
    let settings = format!(
        "subscriptions: [{{apiVersion: {api_version}, kind: {kind}, namespaces: [{namespace}], resync: 300ms}}]"
    );
    let workspace = Workspace::with("event-log", &settings);
    let host = workspace.start_on(&cluster.kubeconfig("admin"), "run plugins");
    host.logged("plugin `event-log` started");

    let apply = |colour: &str| -> Value {
        let manifest = format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: settings}}, data: {{colour: {colour}}}}}"
        );
        serde_json::from_str(
            &cluster.kubectl(&format!("apply -n {namespace} -o json -f -"), format!("---\n{manifest}")),
        )
        .unwrap()
    };
    let (created, changed) = (apply("red"), apply("blue"));
    let (first, second) = (&created["metadata"]["resourceVersion"], &changed["metadata"]["resourceVersion"]);
    let line = |event: &str, version: &Value, more: Value| {
        let mut line = json!({
            "event": event, "subscription": plural, "apiVersion": api_version, "kind": kind, "namespace": namespace.name,
            "name": "settings", "uid": created["metadata"]["uid"], "resourceVersion": version, "initial": false, "merged": false,
        });
        line.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        line
    };
    assert_eq!(host.line(json!({"event": "add"})), line("add", first, json!({})));
    assert_eq!(host.line(json!({"event": "update"})), line("update", second, json!({"oldResourceVersion": first})));
    let resync = host.line(json!({"event": "resync", "resourceVersion": second}));
    assert_eq!(resync, line("resync", second, json!({"cause": "periodic"})));

    cluster.kubectl(&format!("delete -n {namespace} -f -"), changed.to_string());
    let delete = host.line(json!({"event": "delete"}));
    assert_eq!(delete, line("delete", &delete["resourceVersion"], json!({"finalStateUnknown": false})));

    let mut events = brief(&host.stop().lines, "event");
    events.retain(|event| event != "resync");
    assert_eq!(events, ["add", "update", "delete"]);
}

#[test]
fn a_config_map_is_added_updated_resynced_and_deleted() {
    kubectl_changes_reach_the_log("v1", "ConfigMap", "configmaps");
}

#[test]
fn a_custom_resource_is_added_updated_resynced_and_deleted() {
    Cluster::shared().api().install_widgets("events.example.com");
    kubectl_changes_reach_the_log("events.example.com/v1", "Widget", "widgets");
}

#[test]
fn the_whole_object_is_the_servers_without_managed_fields_whether_listed_or_watched() {
    let namespace = namespace("whole");
    let listed = namespace.put("listed", "<é \"quoted\" \\ \u{1f980}\n>");
    let workspace = Workspace::with("event-log", "config: {object: true, tag: blue}");
    let host = workspace.start_in(&namespace);
    host.line(json!({"name": "listed", "initial": true}));
    let watched = namespace.put("watched", 2);

    for mut stored in [listed, watched] {
        assert!(stored["metadata"].as_object_mut().unwrap().remove("managedFields").is_some());
        assert_eq!(host.line(json!({"name": stored["metadata"]["name"], "tag": "blue"}))["object"], stored);
    }
}

#[test]
fn a_long_list_is_read_in_pages() {
    let namespace = namespace("pages");
    let names: Vec<String> = (0..1001).map(|index| format!("map-{index:04}")).collect();
    names.iter().for_each(|name| drop(namespace.put(name, 1)));

    let workspace = Workspace::with("event-log", "limits: {queue: 1}");
    let cluster = Cluster::shared();
    let ended = workspace
        .start_on(&cluster.kubeconfig("admin"), &format!("run plugins --once -n {namespace}"))
        .wait()
        .expect(0, &[]);
    assert_eq!(brief(&ended.lines, "name"), names);
    assert!(ended.lines.iter().all(|line| line["initial"] == true && line["merged"] == false));
    assert_eq!(cluster.requests(&namespace.name).iter().filter(|request| *request == "list configmaps").count(), 3);
}

#[test]
fn a_recreated_name_is_a_delete_and_then_an_add() {
    let namespace = namespace("recreate");
    let first = namespace.put("a", 1);
    let workspace = Workspace::with("event-log", "");
    let host = workspace.start_in(&namespace);
    host.line(json!({"event": "add"}));
    namespace.delete("a");
    let second = namespace.put("a", 1);

    let [old, new] = [first, second].map(|object| object["metadata"]["uid"].as_str().unwrap().to_owned());
    assert_eq!(
        brief(&host.lines_like(json!({}), 3), "event uid"),
        [format!("add {old}"), format!("delete {old}"), format!("add {new}")]
    );
}
