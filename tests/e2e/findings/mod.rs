//! Findings in the log, in reports and in `kubehook check`. How they come and go is in `tests/timelines`.

mod baseline;
mod check;
mod current;
mod formats;
mod reports;
mod repository;
mod settings;

use kubehook_tests::{Ended, Workspace};
use serde_json::{Value, json};

use crate::namespace;

/// A ConfigMap on which `judge` reports these lines.
fn saying(name: &str, lines: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"say": lines}})
}

/// A ConfigMap that `judge` fails unless this Service exists.
fn needing(name: &str, service: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"get": service}})
}

fn service(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"clusterIP": "None"}})
}

fn findings(ended: &Ended) -> Vec<Value> {
    serde_json::from_str(&ended.stdout).unwrap()
}

/// One object on each line.
fn manifests(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

#[test]
fn a_finding_is_logged_when_it_changes_and_only_then() {
    let (namespace, workspace) = (namespace("logged"), Workspace::with("judge", ""));
    let host = workspace.start_in(&namespace);
    let mut map = needing("a", "web");
    namespace.apply(&map);
    host.logged(&format!("object=ConfigMap/{namespace}/a: finding: fail get (medium): no Service for web"));

    map["data"]["unrelated"] = "1".into();
    namespace.apply(&map);
    namespace.apply(&service("web"));
    host.logged("finding cleared: get: no Service for web");
    assert_eq!(host.stop().log.matches("no Service for web").count(), 2);
}

#[test]
fn a_waiver_without_a_reason_or_a_scope_does_not_load() {
    for (waiver, message) in [
        ("{rules: [a]}", "missing field `reason`"),
        ("{rules: [a], reason: ' '}", "a waiver needs a `reason`"),
        ("{reason: all of it}", "a waiver needs `rules`, `kinds`, `namespaces`, `names`, `containers`, `images`"),
        ("{rule: a, reason: b}", "unknown key `rule`; did you mean `rules`?"),
        ("{rules: [a], reason: b, expires: soon}", "\"soon\" is not a day such as 2030-01-31"),
    ] {
        let workspace = Workspace::with("judge", &format!("waivers:\n  - {waiver}"));
        workspace.run("inspect plugins").expect(2, &[&format!("plugins/judge.yaml:2: {message}")]);
    }
}
