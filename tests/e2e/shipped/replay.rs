//! Calls to each shipped plugin and to the example operator, recorded on a real API server, replay in the harness.
//!
//! `defaults` acts only at admission, and is replayed in `admission/replay.rs`.

use std::fs;

use kubehook_tests::{Cluster, Probe, Workspace, in_repository};
use serde_json::json;

use super::installation::{Installation, example};
use super::webhook::{PATH, Webhook};
use super::{notify, reloader};
use crate::explain::Explainer;

const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owners}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: 'has(object.metadata.labels)', message: it has no labels}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owners}
spec: {policyName: owners, validationActions: [Audit]}
";

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn the_calls_of_each_shipped_plugin_replay_with_the_same_outcome() {
    let [chat, sink] = [&[503][..], &[400]].map(Webhook::start);
    let policies = ["allowed-registries", "cel", "dangling-refs", "pod-security", "required-labels"];
    let others = ["event-log", "mirror", "reloader", "ttl"];
    let mut plugins: Vec<_> = policies.into_iter().chain(others).map(|name| (name, example(name))).collect();
    let broker = "http://broker-ingress.knative-eventing.svc.cluster.local";
    plugins
        .extend([("notify", chat.settings()), ("cloudevents", example("cloudevents").replace(broker, &sink.origin))]);
    let site = Installation::new(&["kubehook", "platform", "shop"], &plugins);
    site.apply(&chat.secret());
    site.apply(POLICY);
    site.kubectl("-n shop create configmap settings --from-literal=mode=a");
    let host = site.run(Probe::FLAG);
    let probe = Probe::of(&host);
    probe.ready();
    let explain = Explainer { workspace: &site.workspace, probe: &probe };

    notify::crash(&site, "web");
    let workload =
        reloader::workload("Deployment").replace("secret: {secretName: token}", "configMap: {name: missing}");
    site.apply(&workload.replace("image: app,", "image: example.net/app, ports: [{containerPort: 80, hostPort: 80}],"));
    site.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: odd, annotations: {ttl.kubehook.io/after: soon}}}");
    site.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: old, annotations: {ttl.kubehook.io/after: 1s}}}");
    for namespace in ["platform", "shop"] {
        let metadata = format!("{{namespace: {namespace}, name: login, annotations: {{mirror.kubehook.io/to: team}}}}");
        site.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {metadata}, stringData: {{key: for-mirror}}}}"));
    }
    let metadata = "{namespace: platform, name: limits, annotations: {mirror.kubehook.io/to: team}}";
    site.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{most: '3'}}}}"));
    site.add_namespace("team", json!({"team": "a"}));
    explain.call_with("reloader Deployment/shop/web", "/writes/0/result", "changed");
    site.kubectl(r#"-n shop patch configmap settings -p {"data":{"mode":"b"}}"#);

    for (subject, pointer, value, parts) in [
        ("allowed-registries Deployment/shop/web", "/outcome", "succeeded", &["result: fail"][..]),
        ("pod-security Deployment/shop/web", "/outcome", "succeeded", &["result: fail"]),
        ("required-labels Deployment/shop/web", "/outcome", "succeeded", &["result: fail"]),
        (
            "dangling-refs Deployment/shop/web",
            "/outcome",
            "succeeded",
            &["get shop/missing from configmaps", "result: fail"],
        ),
        ("cel Pod/shop/web", "/findings/0/result", "warn", &["it has no labels"]),
        ("event-log Deployment/shop/web", "/handler", "add", &["event: add"]),
        ("reloader Deployment/shop/web", "/logs/0/level", "info", &["reason: Rolled"]),
        ("ttl ConfigMap/shop/odd", "/outcome", "failed permanently", &["permanent: true", "InvalidTTL"]),
        ("ttl ConfigMap/shop/old", "/handler", "delete", &["verb: delete"]),
        ("mirror Secret/shop/login", "/outcome", "failed permanently", &["it is not mirrored"]),
        ("mirror ConfigMap/team/limits", "/handler", "add", &["object: ConfigMap/team/limits"]),
        ("notify Pod/shop/web", "/requests/0/status", "200", &["status: 503", "is crash-looping"]),
        ("cloudevents Deployment/shop/web", "/outcome", "failed permanently", &["status: 400", "permanent: true"]),
    ] {
        explain.call_with(subject, pointer, value.parse::<u16>().map_or_else(|_| json!(value), |status| json!(status)));
        let text = explain.replay(subject);
        assert_holds(&text, parts);
        assert!(!text.contains(PATH) && !text.contains("for-mirror"), "{text}");
    }

    // mirror compares a hash of the Secret's data, which a test with masked data cannot give.
    explain.call_with("mirror Secret/team/login", "/object", "Secret/team/login");
    let text = explain.run("mirror Secret/team/login --test").expect(0, &[]).stdout;
    assert_holds(&text, &["stringData: {key: \"***\"}", "the call depended on a masked value"]);
    assert!(!text.contains("for-mirror") && !text.contains("Zm9yLW1pcnJvcg"), "{text}");
}

#[test]
fn the_calls_of_the_example_operator_replay_and_its_identical_shadow_does_the_same() {
    let api = Webhook::start(&[503]);
    let read = |file: &str| fs::read(in_repository(&format!("examples/database-operator/{file}"))).unwrap();
    let settings = String::from_utf8(read("database-operator.yaml")).unwrap();
    let workspace = Workspace::default();
    let settings = settings.replace("https://databases.example.com", &api.origin).replace("dist/", "") + "shadow: {}\n";
    workspace.save("plugins/database-operator.yaml", settings);
    workspace.save("plugins/database-operator.wasm", read("dist/database-operator.wasm"));
    let cluster = Cluster::start();
    cluster.kubectl("apply -f -", read("crd.yaml"));
    cluster.kubectl("wait --for=condition=Established crd --all", "");
    let host = workspace.start_on(&cluster.kubeconfig("admin"), &format!("run plugins {}", Probe::FLAG));
    let probe = Probe::of(&host);
    let explain = Explainer { workspace: &workspace, probe: &probe };
    let subject = "database-operator Database/default/orders";

    cluster.kubectl(
        "apply -f -",
        "{apiVersion: example.com/v1, kind: Database, metadata: {name: orders}, spec: {image: db}}",
    );
    explain.call_with(subject, "/requests/0/status", 200);
    let password = cluster.kubectl("get secret orders -o go-template={{.data.POSTGRES_PASSWORD|base64decode}}", "");
    cluster.kubectl("delete database orders", "");
    explain.call_with(subject, "/handler", "finalize");

    let text = explain.replay(subject);
    assert_holds(&text, &["status: 503", "permanent: false", "object: Service/default/orders", "method: DELETE"]);
    assert!(text.lines().count() < 250, "{text}");
    assert!(!text.contains(&password) && !explain.run(subject).stdout.contains(&password));
    explain.until(subject, |explained| {
        explained["calls"].as_array().unwrap().iter().all(|call| !call["shadow"].is_null())
    });
    assert_eq!(probe.metric("kubehook_shadow_differences_total"), Some(0.0), "{}", explain.run(subject).stdout);
}
