//! What an object's owner sees of a plugin: the status, and the Events of failed calls.

use kubehook_tests::{Cluster, eventually};

use super::Stage;

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None}}";

fn stage_for(verbs: &str) -> [Stage; 2] {
    Stage::both(&format!(
        "subscriptions: [{{apiVersion: v1, kind: Service, namespaces: [$here], events: []}}]
allow:
  kubernetes:
  - {{apiVersion: v1, kind: Service, verbs: [{verbs}]}}
  - {{apiVersion: v1, kind: Service, subresource: status, verbs: [patch]}}"
    ))
}

#[test]
fn a_status_that_the_server_would_drop_is_an_error_and_nothing_is_written() {
    let conditions =
        "[{type: Ready, status: 'True', reason: Up, message: '', lastTransitionTime: '2030-01-01T00:00:00Z'}]";
    for mut stage in stage_for("get, patch, create") {
        stage.put(SERVICE);
        stage.start();
        let whole = |status: &str| {
            format!(
                "apply, {{apiVersion: v1, kind: Service, metadata: {{namespace: $here, name: web}}, status: {status}}}"
            )
        };
        let answers = stage.expect(&[
            (&format!("merge, v1 Service $here/web, {{metadata: {{labels: {{a: b}}}}, status: {{conditions: {conditions}}}}}"), "invalid"),
            (&whole(&format!("{{conditions: {conditions}}}")), "invalid"),
            (&whole("{loadBalancer: {}}"), "ok"),
            (&format!("merge, v1 Service $here/web, {{status: {{conditions: {conditions}}}}}, {{subresource: status}}"), "ok"),
            (&whole(&format!("{{conditions: {conditions}}}")), "ok"),
        ]);
        assert!(answers[0]["message"].as_str().unwrap().contains("to the subresource `status`"), "{answers:?}");
        assert!(answers[4]["ok"]["metadata"]["labels"].is_null());
    }
}

#[test]
fn conditions_are_merged_by_type_and_written_only_if_they_differ() {
    for mut stage in stage_for("get") {
        stage.put(SERVICE);
        stage.start();
        let set = |condition: &str| {
            format!("status, services, $here/web, {{conditions: [{{{condition}, reason: Because, message: text}}]}}")
        };
        let answers = stage.expect(&[
            (&set("type: Ready, status: false"), "= true"),
            (&set("type: Backed, status: true"), "= true"),
            (&set("type: Ready, status: 'False'"), "= false"),
            (&set("type: Ready, status: true"), "= true"),
            (&set("type: Ready, status: maybe"), "invalid"),
            ("live, v1 Service $here/web", "ok"),
        ]);
        let conditions = answers[5]["ok"]["status"]["conditions"].as_array().unwrap();
        assert_eq!(crate::brief(conditions, "type status"), ["Ready True", "Backed True"]);
        assert!(conditions[0]["lastTransitionTime"].is_string());
    }
}

#[test]
fn a_failing_object_gets_one_event_that_counts_and_has_no_secret() {
    let mut stage = Stage::real(
        "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here]}]
configFrom: {word: {secret: {namespace: $here, name: token, key: value}}}
config: {maps/add: [[give-up]], maps/update: [[give-up]]}
allow: {kubernetes: [{apiVersion: v1, kind: Event, verbs: [create, patch]}]}",
    );
    stage.put_secret("name: token", "swordfish");
    stage.start();
    stage.put_map(r#"name: warned, annotations: {on-add: '[["warn", "Refused", "text"], ["give-up"]]'}"#, "1");
    for value in ["1", "2", "3"] {
        stage.put_map("name: web", value);
    }
    let cluster = Cluster::shared();
    let events = eventually("the third failure is counted", || {
        let events = cluster
            .api()
            .get(&format!("/api/v1/namespaces/{}/events?fieldSelector=reason%3DPluginFailed", stage.here))["items"]
            .take();
        (events[0]["count"] == 3).then_some(events)
    });
    assert_eq!(events.as_array().unwrap().len(), 1);
    assert_eq!(events[0]["message"], "plugin `puppet` failed permanently: no use: \"***\"");
    let described = cluster.kubectl(&format!("-n {} describe configmap web", stage.here), "");
    assert!(described.contains("Warning  PluginFailed"), "{described}");
}
