use serde_json::json;

use super::installation::{Installation, example};

/// `first` and `second` in base64.
const FIRST: &str = "Zmlyc3Q=";
const SECOND: &str = "c2Vjb25k";

fn source(secret_type: &str, value: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Secret, type: {secret_type}, data: {{token: {value}}},
          metadata: {{namespace: platform, name: registry, annotations: {{mirror.kubehook.io/to: team}}}}}}"
    )
}

fn copy_in(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/secrets/registry")
}

#[test]
fn copies_follow_their_source_and_are_cleaned_up_after_a_restart() {
    let site = Installation::new(&["platform", "other"], &[("mirror", example("mirror"))]);
    ["web", "taken"].iter().for_each(|name| site.add_namespace(name, json!({"team": name})));
    site.kubectl("-n taken create secret generic registry --from-literal=own=1");
    let taken = site.api.get(&copy_in("taken"));
    site.apply(&source("Opaque", FIRST));
    let host = site.run("");
    site.until(&copy_in("web"), "/data/token", FIRST);
    host.logged("Secret taken/registry exists and is not a copy of platform/registry");

    site.add_namespace("late", json!({"team": "late"}));
    site.until(&copy_in("late"), "/data/token", FIRST);
    site.apply(&source("Opaque", SECOND));
    site.until(&copy_in("web"), "/data/token", SECOND);
    site.api.send("PATCH", &copy_in("web"), &json!({"data": {"token": FIRST, "extra": FIRST}, "immutable": true}));
    site.until(&copy_in("web"), "/data", json!({"token": SECOND}));
    site.kubectl("label namespace late team-");
    site.until_gone(&copy_in("late"));
    let mut log = host.stop().log;

    site.kubectl("-n platform delete secret registry");
    site.apply(&source("example.com/token", SECOND));
    let host = site.run("");
    site.until(&copy_in("web"), "/type", "example.com/token");
    log += &host.stop().log;

    site.kubectl("-n platform delete secret registry");
    log += &site.run("--once").wait().expect(0, &[]).log;
    assert_eq!(["web", "other", "taken"].map(|name| site.find(&copy_in(name))), [None, None, Some(taken)]);
    assert!(site.kubectl("-n platform get events").contains("NotMirrored"));
    assert!(![FIRST, SECOND].iter().any(|value| log.contains(value)), "{log}");
}

#[test]
fn one_secret_fills_2000_namespaces_and_no_call_fails() {
    let site = Installation::new(&["platform"], &[("mirror", example("mirror"))]);
    let names: Vec<String> = (0..2000).map(|number| format!("team-{number:04}")).collect();
    names.iter().for_each(|name| site.add_namespace(name, json!({"team": name})));
    let host = site.run("");
    host.logged("plugin `mirror` started");

    site.apply(&source("Opaque", FIRST));
    for name in &names {
        site.until(&copy_in(name), "/data/token", FIRST);
    }
    let log = host.stop().log;
    assert!(!log.contains("failed"), "{log:.4000}");
}
