//! Mistakes in the flags, the settings and the tests of admission.

use kubehook_tests::{Workspace, in_repository};

use super::ENFORCE;

const MUTATE: &str = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [mutate]}]}\n";

#[test]
fn flags_that_cannot_work_are_exit_2() {
    let workspace = Workspace::with("judge", ENFORCE);
    let listen = "--admission-listen 127.0.0.1:0";
    for (flags, message) in [
        (format!("{listen} --admission-url https://127.0.0.1:1 --shard 0/2"), "cannot be used with '--shard"),
        (format!("{listen} --admission-url https://127.0.0.1:1 --dry-run"), "cannot be used with '--dry-run"),
        (format!("{listen} --admission-url http://127.0.0.1:1"), "only https"),
        (format!("{listen} --admission-service hooks"), "NAMESPACE/NAME"),
        (listen.to_owned(), "--admission-url"),
        ("--admission-service ops/hooks".to_owned(), "--admission-listen"),
    ] {
        workspace.run(&format!("run plugins {flags}")).expect(2, &[message]);
    }
}

#[test]
fn settings_that_would_enforce_nothing_do_not_load() {
    let released = std::fs::read(in_repository("tests/frozen/plugins/event-log.wasm")).unwrap();
    for (plugin, settings, message) in [
        ("judge", "admission:".to_owned(), "`admission` has no value"),
        ("judge", "admission: {mode: enforced}".to_owned(), "enforce"),
        ("judge", format!("{ENFORCE}subscriptions: [{{name: services}}]"), "none of its subscriptions has adds"),
        ("event-log", ENFORCE.to_owned(), "it reports no findings, and is not granted `mutate`"),
        ("event-log", format!("{ENFORCE}{MUTATE}"), "does not export kubehook:plugin/mutation"),
    ] {
        let workspace = Workspace::with(plugin, &settings);
        if plugin == "event-log" {
            workspace.save("plugins/event-log.wasm", &released);
        }
        workspace.run("inspect plugins").expect(2, &[message]);
    }
}

#[test]
fn a_test_fails_on_a_refusal_that_it_does_not_expect_and_on_a_patch_that_never_ends() {
    for (settings, data, message) in [
        (ENFORCE.to_owned(), "say: fail owner", "the request was refused, which the test does not expect"),
        (format!("{ENFORCE}{MUTATE}"), "mutate: always", "not idempotent: on its own result it changes /data/count"),
        ("{}".to_owned(), "a: b", "a `submit` needs `admission"),
    ] {
        let workspace = Workspace::with("judge", &settings);
        let submit =
            format!("submit: {{apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{{data}}}}}}}");
        workspace
            .save("plugins/judge.test.yaml", format!("tests: [{{name: it, steps: [{submit}, expect: {{logs: []}}]}}]"));
        let report = workspace.run("test").expect(1, &[]).stdout;
        assert!(report.contains(message), "{report}");
    }
}

#[test]
fn a_check_fails_on_an_object_that_a_plugin_cannot_mutate_whatever_its_failure_policy() {
    let workspace = Workspace::with("judge", &format!("admission: {{mode: enforce, failurePolicy: Ignore}}\n{MUTATE}"));
    workspace.save("map.yaml", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {mutate: rename}}");
    let report = workspace.run("check plugins map.yaml").expect(1, &[]).stdout;
    assert!(report.contains("it could not mutate the object"), "{report}");
}

#[test]
fn a_check_mutates_under_a_namespace_selector_only_if_the_manifests_have_that_namespace() {
    let subscriptions = "subscriptions: [{name: configmaps, namespaceSelector: tier=prod}]";
    let workspace = Workspace::with("judge", &format!("{ENFORCE}{MUTATE}{subscriptions}"));
    workspace.save(
        "app/map.yaml",
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a}, data: {mutate: once}}",
    );
    let is_mutated = || workspace.run("check plugins app").expect(0, &[]).stdout.contains("`judge` changed 1 object");
    assert!(!is_mutated());
    workspace
        .save("app/shop.yaml", "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: prod}}}");
    assert!(is_mutated());
}

#[test]
fn the_test_in_the_manual_passes() {
    let manual = std::fs::read_to_string(in_repository("docs/admission.md")).unwrap();
    let mut examples = manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let workspace = Workspace::with("pod-security", ENFORCE);
    workspace.save("plugins/pod-security.test.yaml", examples.find(|example| example.starts_with("tests:")).unwrap());
    assert!(workspace.run("test").expect(0, &[]).stdout.ends_with("1 passed, 0 failed"));
}
