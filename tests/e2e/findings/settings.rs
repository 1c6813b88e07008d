//! Overrides, waivers and namespace selectors, as `check`, the log and `status` show them.

use kubehook_tests::{Probe, Workspace};
use serde_json::{Value, json};

use super::{manifests, saying};

/// Each finding of a check on `objects` as its namespace, result and severity.
fn checked(settings: &str, objects: &[Value], code: i32) -> Vec<String> {
    let workspace = Workspace::with("judge", settings);
    workspace.save("app.json", manifests(objects));
    let printed = workspace.run("check plugins -f app.json -o json").expect(code, &[]).stdout;
    let findings: Vec<Value> = serde_json::from_str(&printed).unwrap();
    let describe = |finding: &Value| {
        let parts = [&finding["resource"]["namespace"], &finding["result"], &finding["severity"]];
        parts.map(|part| part.as_str().unwrap_or_default()).join(" ")
    };
    findings.iter().filter(|finding| finding["rule"] == "sour").map(describe).collect()
}

fn sour_in(namespace: &str) -> Value {
    let mut map = saying("a", "fail sour");
    map["metadata"]["namespace"] = namespace.into();
    map
}

#[test]
fn a_waiver_whose_last_name_is_commented_out_stops_the_check() {
    let workspace = Workspace::with("judge", "waivers:\n  - rules: [sour]\n    names:\n    # - b\n    reason: known\n");
    workspace.save("app.json", manifests(&[sour_in("shop")]));
    workspace.run("check plugins -f app.json").expect(2, &["judge.yaml:3: `waivers[].names` has no value"]);
}

#[test]
fn an_override_decides_whether_the_check_fails() {
    let objects = [sour_in("shop")];
    assert_eq!(checked("overrides: [{rules: [s*], result: warn}]", &objects, 0), ["shop warn medium"]);
    assert_eq!(checked("overrides: [{rules: [s*], severity: low}]", &objects, 1), ["shop fail low"]);
    for (entry, message) in [
        ("{rules: [a]}", "an override needs a `result` or a `severity`"),
        ("{result: warn}", "missing field `rules`"),
        ("{rules: [a], result: pass}", "unknown value `pass`"),
    ] {
        Workspace::with("judge", &format!("overrides: [{entry}]")).run("inspect plugins").expect(2, &[message]);
    }
}

#[test]
fn an_object_whose_namespace_is_not_among_the_manifests_is_evaluated_and_not_waived() {
    let namespace =
        |env: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": env, "labels": {"env": env}}});
    let objects = [namespace("prod"), namespace("test"), sour_in("prod"), sour_in("test"), sour_in("missing")];
    let sorted = |settings: &str| {
        let mut findings = checked(settings, &objects, 1);
        findings.sort();
        findings
    };
    assert_eq!(
        sorted("subscriptions: [{name: configmaps, namespaceSelector: env=prod}]"),
        ["missing fail medium", "prod fail medium"]
    );
    assert_eq!(
        sorted("waivers: [{namespaceSelector: env!=prod, reason: not live}]"),
        ["missing fail medium", "prod fail medium", "test skip medium"]
    );
}

#[test]
fn the_log_and_the_status_show_overrides_and_the_waivers_that_cover_nothing() {
    let settings = |result: &str| {
        format!(
            "overrides: [{{rules: [sour], result: {result}, severity: low}}]\n\
             waivers: [{{rules: [salty], reason: used}}, {{rules: [bitter], names: [a*], reason: unused}}]"
        )
    };
    let workspace = Workspace::with("judge", &settings("warn"));
    workspace.save("cluster.json", manifests(&[saying("a", "fail sour\nfail salty")]));
    let host = workspace.start(&format!("run plugins -f cluster.json {}", Probe::FLAG));
    let probe = Probe::of(&host);
    host.logged("finding: warn sour (low)");
    host.logged("a waiver of plugin `judge` covers no finding: rules: [bitter], names: [a*]");
    let status = probe.shows("/plugins/0/unusedWaivers", json!(["rules: [bitter], names: [a*]"]));
    assert_eq!(status["plugins"][0]["findings"], json!({"warn": 1, "skip": 1}));
    let table = workspace.run(&format!("status --addr {}", probe.address)).expect(0, &[]).stdout;
    assert!(table.contains("a waiver covers no finding: rules: [bitter], names: [a*]"), "{table}");

    workspace.save("plugins/judge.yaml", settings("skip"));
    host.logged("finding: skip sour (low)");
    assert!(!host.log().contains("finding cleared") && !host.log().contains("no finding: rules: [salty]"));
    workspace.save("cluster.json", manifests(&[saying("a", "fail bitter")]));
    probe.shows("/plugins/0/unusedWaivers", json!(["rules: [salty]"]));
}
