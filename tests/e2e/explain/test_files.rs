//! `explain --test`, and the step `call`. `shipped/replay.rs` does the same with each shipped plugin.

use kubehook_tests::Workspace;
use serde_json::json;

use super::Puppet;
use crate::shipped::webhook::Webhook;

#[test]
fn recorded_calls_replay_with_no_cluster_and_a_changed_expectation_fails() {
    let webhook = Webhook::start(&[503]);
    let puppet = Puppet::start(&json!({"allow": {"http": [webhook.origin]}}));
    let namespace = &puppet.namespace;
    puppet.tell("other", &json!([]));
    let steps = json!([
        ["cached", "inputs", format!("{namespace}/other")],
        ["live-list", "v1", "ConfigMap", {"namespace": namespace.name, "labelSelector": "role=none"}],
        ["create", puppet.object("ConfigMap", "other", json!({}))],
        ["apply", puppet.object("ConfigMap", "out", json!({"data": {"call": "$n"}}))],
        ["apply", puppet.object("Pod", "not-granted", json!({}))],
        ["record", "Seen", "it was seen"],
        ["post", format!("{}/hook", webhook.origin), "{\"a\": 1}"],
        ["fail", 1],
    ]);
    let subject = puppet.tell("in", &steps);
    let explain = puppet.explain();
    explain.call_with(&subject, "/attempt", 2);
    puppet.tell("in", &json!([["unknown"]]));
    explain.call_with(&subject, "/outcome", "trapped");
    namespace.delete("in");
    explain.call_with(&subject, "/handler", "delete");

    let text = explain.replay(&subject);
    for part in [
        "status: 503",
        "error: conflict",
        "error: forbidden",
        "message: not yet",
        "there is no step unknown",
        "body: {a: 1}",
    ] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    let requests = webhook.received(2).len();
    let changed = explain.test("puppet", &text.replace("status: 503", "status: 404"));
    assert!(changed.expect(1, &[]).stdout.contains("the output is not as expected"));
    assert_eq!(webhook.received(2).len(), requests);
}

#[test]
fn a_call_that_ran_into_its_timeout_replays_with_that_failure() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", silent.local_addr().unwrap());
    let puppet = Puppet::start(&json!({"allow": {"http": [origin]}, "limits": {"timeout": "300ms"}}));
    let subject = puppet.tell("in", &json!([["post", origin, "{}"]]));
    puppet.explain().call_with(&subject, "/requests/0/error", "the call ended first");
    let text = puppet.explain().replay(&subject);
    assert!(text.contains("error: never") && text.contains("it took longer than its limit"), "{text}");
}

#[test]
fn a_lookup_with_no_answer_reads_the_objects_of_the_test() {
    let workspace = Workspace::with("puppet", &Puppet::settings(&json!({})));
    let test = r#"
tests:
  - name: a lookup
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: b, labels: {role: input}}, data: {a: "1"}}]
    steps:
      - call:
          handler: add
          object:
            apiVersion: v1
            kind: ConfigMap
            metadata: {namespace: shop, name: a, annotations: {on-add: '[["cached", "inputs", "shop/b"]]'}}
      - expect: {output: [{name: a, answers: [{ok: {data: {a: "1"}}}]}], requeues: []}
"#;
    workspace.save("plugins/puppet.test.yaml", test);
    assert_eq!(workspace.run("test plugins").expect(0, &[]).stdout.lines().last(), Some("1 passed, 0 failed"));
}

#[test]
fn a_mistake_in_a_call_is_named_with_its_line() {
    let workspace = Workspace::with("puppet", "{}");
    let map = "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    for (step, code, message) in [
        ("call: {handler: add}".to_owned(), 1, "the first call needs an `object`"),
        (format!("call: {{handler: update, {map}}}"), 1, "needs `old`"),
        (format!("call: {{handler: resync, cause: whim, {map}}}"), 1, "the `cause` of a resync is one of"),
        (
            format!("call: {{handler: add, {map}, answers: [{{to: x, error: oops}}]}}"),
            1,
            "in the answer to `x`: its `error` is",
        ),
        (format!("call: {{handler: add, {}}}", map.replace("ConfigMap", "Widget")), 1, "add it under `kinds`"),
        (format!("call: {{handler: add, {map}, answer: []}}"), 2, "answer"),
        (format!("resync\n      - call: {{handler: add, {map}}}"), 2, "this `resync` needs a host"),
        ("expect: {requeues: [5m]}".to_owned(), 2, "which only a `call` gives"),
    ] {
        workspace.save(
            "plugins/puppet.test.yaml",
            format!("tests:\n  - name: a\n    steps:\n      - {step}\n      - expect: {{writes: []}}\n"),
        );
        let ended = workspace.run("test plugins").expect(code, &[]);
        let text = ended.stdout + &ended.log;
        assert!(text.contains(message) && text.contains("puppet.test.yaml:4"), "{step}: {text}");
    }
}
