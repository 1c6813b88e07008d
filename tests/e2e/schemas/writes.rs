//! What schemas and defaults mean for a test file, and for `run --from`.

use kubehook_tests::{Workspace, component};

const AUTOSCALER: &str = "
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec: {scaleTargetRef: {kind: Deployment, name: api}, maxReplicas: 4, behavior: {}}
";

#[test]
fn a_run_that_needs_a_conversion_that_the_cluster_lacks_fails_and_says_why() {
    let settings =
        "subscriptions: [{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler}]\nconfig: {object: true}";
    let workspace = Workspace::with("event-log", settings);
    workspace.save("api.yaml", AUTOSCALER);
    let ended = workspace.run("run plugins --once -f api.yaml");
    assert_eq!(ended.expect(2, &["cannot convert HorizontalPodAutoscaler/default/api from autoscaling/v2"]).stdout, "");
}

#[test]
fn a_test_keeps_its_own_odd_objects_and_expects_objects_as_it_would_write_them() {
    let tests = |expected: &str| {
        format!(
            "
tests:
  - name: it
    objects:
      - apiVersion: v1
        kind: Pod
        metadata: {{name: web}}
        spec: {{colour: red, hostPID: false, containers: [{{name: app, image: app, resources: {{limits: {{cpu: 0.5}}}}}}]}}
    steps:
      - expect:
          objects: [{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {expected}}}]
"
        )
    };
    let workspace = Workspace::default();
    workspace.save("plugins/event-log.wasm", component("event-log"));
    for (expected, code) in [
        ("{colour: red, dnsPolicy: ClusterFirst, containers: [{resources: {requests: {cpu: 500m}}}]}", 0),
        ("{hostPID: false, dnsPolicy: null, containers: [{resources: {limits: {cpu: 0.5}, requests: {}}}]}", 0),
        ("{hostPID: true}", 1),
        ("{colour: null}", 1),
        ("{containers: [{resources: {limits: {cpu: 0.6}}}]}", 1),
    ] {
        workspace.save("plugins/event-log.test.yaml", tests(expected));
        workspace.run("test").expect(code, &[]);
    }
}

#[test]
fn a_test_refuses_a_plugins_write_with_an_unknown_field() {
    let workspace = Workspace::default();
    workspace.save("plugins/puppet.wasm", component("puppet"));
    workspace.save(
        "plugins/puppet.test.yaml",
        "
settings:
  subscriptions: [{name: orders}]
  allow: {kubernetes: [{apiVersion: v1, kind: Service, verbs: [create]}]}
  config:
    synced:
      - [create, {apiVersion: v1, kind: Service, metadata: {namespace: default, name: a}, spec: {prots: [{port: 80}]}}]
      - [create, {apiVersion: v1, kind: Service, metadata: {namespace: default, name: b}, spec: {ports: [{port: 80}]}}]
tests:
  - name: it
    objects: [{apiVersion: v1, kind: Namespace, metadata: {name: default}}]
    steps:
      - expect:
          writes: [{object: Service/a, error: invalid}, create Service/b]
          objects: [{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {ports: [{targetPort: 80}]}}]
",
    );
    workspace.run("test").expect(0, &[]);
}
