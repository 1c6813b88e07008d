//! Secrets need a grant.

use kubehook_tests::{Cluster, Namespace, Workspace};
use serde_json::json;

use crate::{brief, namespace, only};

const SECRETS: &str =
    "config: {object: true}\nsubscriptions: [{apiVersion: v1, kind: Secret}, {name: configmaps, namespaces: [";

fn put_secret(namespace: &Namespace, name: &str, value: &str) {
    namespace.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}}),
    );
}

/// Settings that watch all Secrets under this grant, and the ConfigMaps of `home`.
fn granting(home: &Namespace, scope: &str) -> String {
    format!(
        "{SECRETS}{home}]}}]\nallow: {{kubernetes: [{{apiVersion: v1, kind: Secret, verbs: [list, watch], {scope}}}]}}"
    )
}

#[test]
fn without_a_grant_the_plugin_does_not_load_and_the_error_has_the_yaml_that_mends_it() {
    let namespace = namespace("ungranted");
    put_secret(&namespace, "token", "x");
    let settings =
        format!("subscriptions: [{{apiVersion: v1, kind: Secret, namespaces: [{namespace}], metadataOnly: true}}]\n");
    let workspace = Workspace::with("event-log", &settings);
    let run = || workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins --once").wait();

    let refused = run().expect(2, &["it needs more than it is granted", "add this to plugins/event-log.yaml:"]);
    assert_eq!((refused.lines.len(), Cluster::shared().requests(&namespace.name).len()), (0, 0));

    let advice: Vec<&str> = refused.log.lines().skip_while(|line| *line != "  allow:").map(|line| &line[2..]).collect();
    workspace.save("plugins/event-log.yaml", settings + &advice.join("\n"));
    assert_eq!(brief(&run().expect(0, &[]).lines, "name"), ["token"]);
}

#[test]
fn a_grant_that_falls_short_is_refused() {
    let subscription = "subscriptions: [{apiVersion: v1, kind: Secret, namespaces: [a]}]\nallow:\n  kubernetes:\n  - apiVersion: v1\n    ";
    for rule in [
        "kind: Secret\n    verbs: [get, list]",
        "kind: ConfigMap\n    verbs: [list, watch]",
        "kind: Secret\n    verbs: [list, watch]\n    namespaces: [b]",
        "kind: Secret\n    verbs: [list, watch]\n    namespaces: []",
        "kind: Secret\n    verbs: [list, watch]\n    namespaces:",
        "kind: Secret\n    verbs: [list, watch]\n    excludeNamespaces: ['*']",
    ] {
        Workspace::with("event-log", &format!("{subscription}{rule}"))
            .run("inspect plugins")
            .expect(2, &["needs more than it is granted"]);
    }
}

#[test]
fn a_subscription_is_cut_down_to_its_grant() {
    let [granted, other] = ["granted", "other"].map(namespace);
    for (namespace, name) in [(&granted, "tls-a"), (&granted, "password"), (&other, "tls-b")] {
        put_secret(namespace, name, "x");
    }
    let workspace =
        Workspace::with("event-log", &granting(&granted, &format!("namespaces: [{granted}], names: [tls-*]")));
    let ended = workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins --once").wait().expect(0, &[]);
    assert_eq!(brief(&ended.lines, "name"), ["tls-a"]);
    assert!(
        Cluster::shared().requests(&granted.name).contains(&"list secrets".to_owned()),
        "it must not list all namespaces"
    );
}

#[test]
fn a_narrower_grant_takes_hold_even_though_the_new_version_does_not_load() {
    let [kept, revoked] = ["kept", "revoked"].map(namespace);
    put_secret(&revoked, "token", "old");
    let workspace = Workspace::with("event-log", &granting(&kept, &format!("namespaces: [{kept}, {revoked}]")));
    let host = workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins");
    let known = host.line(json!({"name": "token"}));

    workspace.save("plugins/event-log.yaml", granting(&kept, &format!("namespaces: [{kept}]")) + "\ntypo: 1");
    assert_eq!(host.line(json!({"event": "delete"}))["object"], known["object"]);
    put_secret(&revoked, "token", "new");
    put_secret(&kept, "mine", "x");
    host.line(json!({"name": "mine"}));

    workspace.save("plugins/event-log.yaml", format!("{SECRETS}{kept}]}}]"));
    host.line(json!({"event": "delete", "name": "mine"}));
    put_secret(&kept, "mine", "y");
    kept.put("last", 1);
    host.line(json!({"name": "last"}));
    assert_eq!(
        brief(&only(&host.stop().lines, "kind", "Secret"), "event name"),
        ["add token", "delete token", "add mine", "delete mine"]
    );
}

#[test]
fn a_secret_loses_the_annotation_that_repeats_its_data() {
    let (cluster, namespace) = (Cluster::shared(), namespace("applied"));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": {"note": "kept"}}, "stringData": {"key": "hunter2"}});
    assert!(cluster.kubectl(&format!("apply -n {namespace} -o json -f -"), secret.to_string()).contains("hunter2"));
    let workspace = Workspace::with("event-log", &granting(&namespace, ""));
    assert_eq!(
        workspace.start_in(&namespace).line(json!({"name": "a"}))["object"]["metadata"]["annotations"],
        json!({"note": "kept"})
    );
}

#[test]
fn a_manifest_cannot_grant_itself_what_it_needs() {
    let message = r#"- {apiVersion: v1, kind: Secret, verbs: [get], namespaces: ["ops"], names: ["token"]}"#;
    Workspace::with("typed", "").run("inspect plugins").expect(2, &[message]);
}
