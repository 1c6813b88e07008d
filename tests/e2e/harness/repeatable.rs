//! Every run of a test is the same.

use std::collections::BTreeSet;

use super::errands;

const TIMELINE: &str = "
settings:
  config: {hook: 'https://hooks.example.com', cron: '*/7 * * * *'}
  subscriptions:
    - {name: configmaps, resync: 11m, finalizer: true}
    - {apiVersion: v1, kind: Secret, resync: 11m}
    - {apiVersion: v1, kind: Namespace}
  allow:
    kubernetes:
      - {apiVersion: '*', kind: '*', verbs: [create, patch]}
      - {apiVersion: v1, kind: Secret, verbs: [list, watch, create, patch, delete]}
    http: ['https://hooks.example.com']
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: a, name: one, annotations: {do: dice}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: b, name: two, annotations: {do: dice}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: b, name: copy, annotations: {do: copy}}, data: {k: v}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: c, name: post, annotations: {do: post}}}
tests:
  - name: a busy hour
    steps:
      - reply: {status: 503, times: 9}
      - failNextWrite: unavailable
      - advance: 20m
      - dropWatch
      - delete: Namespace/b
      - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: d, name: copy, annotations: {do: copy}}}
      - restoreWatch
      - reload
      - advance: 20m
      - restart
      - advance: 10m
      - crash
      - delete: ConfigMap/a/one
      - failover
      - advance: 10m
      - expect: {failures: [..., '503', ...], absent: [Namespace/b]}
";

#[test]
fn fifty_runs_of_one_timeline_give_the_same_output() {
    let workspace = errands(TIMELINE);
    let outputs: BTreeSet<String> = (0..50).map(|_| workspace.run("test --verbose").expect(0, &[]).stdout).collect();
    assert_eq!(outputs.len(), 1, "{}", outputs.iter().take(2).cloned().collect::<String>());
    for sign in ["one rolled", "attempt 9", "tick at", "finalized two", "(periodic)", "(requeue)", "1:00:"] {
        assert!(outputs.iter().all(|output| output.contains(sign)), "{sign} is not in {outputs:?}");
    }
}
