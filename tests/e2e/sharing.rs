//! Promise 1, counted in the API server's audit log.

use kubehook_tests::{Cluster, Namespace, Workspace, component, eventually};
use serde_json::json;

use crate::namespace;

#[track_caller]
fn expect_requests(namespace: &Namespace, expected: &[&str]) {
    let requests =
        || Some(Cluster::shared().requests(&namespace.name)).filter(|requests| requests.len() >= expected.len());
    assert_eq!(eventually("the requests are in the audit log", requests), expected);
}

#[test]
fn ten_plugins_on_one_kind_make_one_list_and_one_watch() {
    let (namespace, workspace) = (namespace("ten"), Workspace::default());
    namespace.put_with("before", 1, "labels", json!({"app": "web", "tier": "a"}));
    workspace.save("plugins/event-log.wasm", component("event-log"));
    // The same objects, however they are spelled and whichever events are wanted.
    let spellings = [
        "labelSelector: 'app=web,tier'",
        "labelSelector: 'tier, app in (web)', resync: 1h",
        "matchLabels: {app: web}, matchExpressions: [{key: tier, operator: Exists}], events: [add]",
    ];
    for index in 0..10 {
        let subscription = format!("{{apiVersion: v1, kind: ConfigMap, {}}}", spellings[index % 3]);
        workspace.save(
            &format!("plugins/log-{index}.yaml"),
            format!("module: event-log.wasm\nconfig: {{tag: {index}}}\nsubscriptions: [{subscription}]"),
        );
    }
    let host = workspace.start_in(&namespace);
    host.lines_like(json!({"name": "before"}), 10);
    namespace.put_with("after", 1, "labels", json!({"app": "web", "tier": "a"}));
    for tag in 0..10 {
        host.line(json!({"name": "after", "tag": tag}));
    }

    expect_requests(&namespace, &["list configmaps", "watch configmaps"]);
    assert_eq!(host.stop().lines.len(), 20, "a module that settings name must not also run alone");
}

#[test]
fn the_watch_stops_when_its_last_subscriber_leaves() {
    let (namespace, workspace) = (namespace("leave"), Workspace::with("event-log", ""));
    workspace.save("plugins/second.wasm", component("event-log"));
    let host = workspace.start_in(&namespace);
    host.logged_times("started", 2);

    workspace.remove("plugins/second.wasm");
    host.logged("plugin `second` stopped");
    namespace.put("a", 1);
    host.line(json!({"name": "a"}));
    expect_requests(&namespace, &["list configmaps", "watch configmaps"]);

    workspace.remove("plugins/event-log.wasm");
    expect_requests(&namespace, &["end of watch configmaps", "list configmaps", "watch configmaps"]);
    assert_eq!(host.stop().lines.len(), 1);
}

#[test]
fn a_changed_subscription_starts_and_stops_only_the_informers_that_it_must() {
    let [dropped, kept, added] = ["dropped", "kept", "added"].map(namespace);
    for namespace in [&dropped, &kept, &added] {
        namespace.put("a", 1);
    }
    let settings = |a: &Namespace, b: &Namespace| {
        format!("subscriptions: [{{apiVersion: v1, kind: ConfigMap, namespaces: [{a}, {b}]}}]")
    };
    let workspace = Workspace::with("event-log", &settings(&dropped, &kept));
    let host = workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins");
    host.lines_like(json!({"event": "add"}), 2);
    expect_requests(&dropped, &["list configmaps", "watch configmaps"]);

    workspace.save("plugins/event-log.yaml", settings(&kept, &added));
    host.line(json!({"event": "delete", "namespace": dropped.name, "finalStateUnknown": true}));
    host.line(json!({"event": "add", "namespace": added.name, "initial": true}));
    host.line(json!({"event": "resync", "namespace": kept.name, "cause": "reload"}));

    expect_requests(&dropped, &["end of watch configmaps", "list configmaps", "watch configmaps"]);
    expect_requests(&kept, &["list configmaps", "watch configmaps"]);
    expect_requests(&added, &["list configmaps", "watch configmaps"]);
    assert_eq!(crate::brief(&crate::only(&host.stop().lines, "namespace", &kept.name), "event"), ["add", "resync"]);
}
