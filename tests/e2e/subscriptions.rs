//! Each key of a subscription.

use kubehook_tests::{Cluster, Host, Namespace, Workspace, config_map};
use serde_json::{Value, json};

use crate::{brief, namespace};

/// `event-log`, started on the ConfigMaps of a new namespace, with these keys in its subscription.
fn watching(keys: &str) -> (Namespace, Host, Workspace) {
    let namespace = namespace("keys");
    let workspace = Workspace::with(
        "event-log",
        &format!("config: {{object: true}}\nsubscriptions: [{{name: configmaps, {keys}}}]"),
    );
    let host = workspace.start_in(&namespace);
    host.logged("started");
    (namespace, host, workspace)
}

fn events_before_last(host: &Host) -> Vec<String> {
    host.line(json!({"name": "last"}));
    brief(&host.lines(), "event name")
}

#[test]
fn namespaces_can_be_patterns_and_can_be_excluded() {
    let [wanted, excluded, other] = ["glob-a", "glob-private", "unrelated"].map(namespace);
    let settings =
        "subscriptions: [{apiVersion: v1, kind: ConfigMap, namespaces: [glob-*], excludeNamespaces: ['*-private-*']}]";
    let workspace = Workspace::with("event-log", settings);
    excluded.put("listed", 1);
    let host = workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins");
    host.logged("started");
    excluded.put("watched", 1);
    other.put("watched", 1);
    wanted.put("last", 1);
    assert_eq!(events_before_last(&host), ["add last"]);
}

#[test]
fn an_object_comes_and_goes_with_its_labels() {
    let (namespace, host, _workspace) = watching("labelSelector: 'app in (web, api), !legacy'");
    namespace.put_with("other", 1, "labels", json!({"app": "db"}));
    namespace.put_with("a", 1, "labels", json!({"app": "web"}));
    namespace.put_with("a", 1, "labels", json!({"app": "web", "legacy": ""}));
    namespace.put_with("last", 1, "labels", json!({"app": "api"}));
    assert_eq!(events_before_last(&host), ["add a", "delete a", "add last"]);
}

#[test]
fn a_field_selector_is_applied() {
    let (namespace, host, _workspace) = watching("fieldSelector: metadata.name!=hidden");
    namespace.put("hidden", 1);
    namespace.put("last", 1);
    assert_eq!(events_before_last(&host), ["add last"]);
}

#[test]
fn changes_hides_other_updates_and_old_stays_the_version_last_delivered() {
    let (namespace, host, _workspace) = watching("changes: [/data/value]");
    let first = namespace.put("a", 1);
    namespace.put_with("a", 1, "labels", json!({"noise": "yes"}));
    namespace.put("a", 2);
    namespace.put("last", 1);
    assert_eq!(events_before_last(&host), ["add a", "update a", "add last"]);
    assert_eq!(host.line(json!({"event": "update"}))["oldResourceVersion"], first["metadata"]["resourceVersion"]);
}

#[test]
fn events_picks_what_is_delivered() {
    let (namespace, host, _workspace) = watching("events: [delete]");
    namespace.put("last", 1);
    namespace.put("last", 2);
    namespace.delete("last");
    assert_eq!(events_before_last(&host), ["delete last"]);
}

#[test]
fn keep_and_metadata_only_cut_the_object_but_not_its_kind() {
    let mut object = config_map("a", 1);
    (object["data"]["other"], object["immutable"]) = ("x".into(), false.into());
    for (keys, data) in [("keep: [/data/value]", json!({"value": "1"})), ("metadataOnly: true", Value::Null)] {
        let (namespace, watched, workspace) = watching(keys);
        let mut metadata = namespace.apply(&object)["metadata"].take();
        metadata.as_object_mut().unwrap().remove("managedFields");
        let mut expected = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        expected.as_object_mut().unwrap().retain(|_, value| !value.is_null());

        assert_eq!(watched.line(json!({"initial": false}))["object"], expected);
        watched.stop();
        assert_eq!(workspace.start_in(&namespace).line(json!({"initial": true}))["object"], expected);
    }
}

#[test]
fn managed_fields_are_there_when_asked_for() {
    for keys in ["managedFields: true", "keep: [/metadata/managedFields]"] {
        let (namespace, host, _workspace) = watching(keys);
        namespace.put("a", 1);
        assert_eq!(host.line(json!({}))["object"]["metadata"]["managedFields"][0]["manager"], "test");
    }
}

#[test]
fn an_optional_subscription_joins_when_its_kind_is_installed() {
    let namespace = namespace("optional");
    namespace.put("a", 1);
    let settings =
        "subscriptions: [{name: configmaps}, {apiVersion: optional.example.com/v1, kind: Widget, optional: true}]";
    let workspace = Workspace::with("event-log", settings);
    let host = workspace.start_in(&namespace);
    host.line(json!({"kind": "ConfigMap"}));
    host.logged("goes on without its optional subscription `widgets`");

    Cluster::shared().api().install_widgets("optional.example.com");
    namespace.apply(&json!({"apiVersion": "optional.example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}));
    host.line(json!({"event": "add", "subscription": "widgets", "name": "w"}));
}

#[test]
fn a_cluster_scoped_kind_has_no_namespace_and_is_not_confined() {
    let namespace = namespace("scoped");
    let settings = "subscriptions: [{apiVersion: v1, kind: Namespace, fieldSelector: metadata.name=kube-system}]";
    let workspace = Workspace::with("event-log", settings);
    assert_eq!(workspace.start_in(&namespace).line(json!({"name": "kube-system"})).get("namespace"), None);
}

#[test]
fn no_events_keeps_a_cache_and_a_namespace_outside_the_hosts_is_a_warning() {
    let [own, other] = ["own", "other"].map(namespace);
    own.put("a", 1);
    other.put("a", 1);
    let settings = format!(
        "subscriptions: [{{name: configmaps, events: []}}, {{name: far, apiVersion: v1, kind: ConfigMap, namespaces: [{other}]}}]"
    );
    let workspace = Workspace::with("event-log", &settings);
    let host = workspace.start_on(&Cluster::shared().kubeconfig("admin"), &format!("run plugins --once -n {own}"));
    assert_eq!(host.wait().expect(0, &["gets nothing from its subscription `far`"]).stdout, "");
    assert!(Cluster::shared().requests(&own.name).contains(&"list configmaps".to_owned()));
    assert_eq!(Cluster::shared().requests(&other.name).len(), 0);
}
