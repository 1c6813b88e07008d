//! The same test files on a real API server.

use std::sync::LazyLock;

use kubehook_tests::{Cluster, Ended, Host, Workspace, eventually, in_repository};
use rustix::process::Signal;

use super::{assert_reads, errand, errands, one_test};

/// One at a time, so that each can see that nothing is left.
static CLUSTER: LazyLock<parking_lot::Mutex<Cluster>> = LazyLock::new(|| Cluster::start_with_controllers().into());

fn start_on(cluster: &Cluster, workspace: &Workspace, path: &str) -> Host {
    let mut command = workspace.command("test --cluster --kubeconfig");
    Host::spawn(command.arg(cluster.kubeconfig("admin")).arg(path))
}

fn run_on_cluster(workspace: &Workspace, path: &str) -> Ended {
    let cluster = CLUSTER.lock();
    let ended = start_on(&cluster, workspace, path).wait();
    assert_clean(&cluster);
    ended
}

fn assert_clean(cluster: &Cluster) {
    let all = || cluster.kubectl("get namespaces,customresourcedefinitions,clusterroles -o name", "");
    eventually("the test's namespaces are gone", || (!all().contains("kubehook-test")).then_some(()));
    assert!(!all().contains("example.com") && !all().contains("promoted"), "{}", all());
}

#[test]
fn every_shipped_test_that_is_not_memory_only_passes_on_a_cluster() {
    let folders = in_repository("plugins").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let (cluster, workspace) = (CLUSTER.lock(), Workspace::default());
    for folder in folders.chain([in_repository("tests/timelines")]) {
        let ended = start_on(&cluster, &workspace, folder.to_str().unwrap()).wait();
        assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.log);
    }
    assert_clean(&cluster);
}

#[test]
fn the_conformance_suite_passes_on_a_cluster() {
    let ended = run_on_cluster(&Workspace::default(), in_repository("examples/tour").to_str().unwrap());
    assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.log);
}

#[test]
fn a_test_that_needs_the_clock_or_a_fault_is_listed_as_memory_only() {
    let mut tests = one_test(&["expect: {output: []}"]);
    let reasons = [
        ("{advance: 1s}", "it advances the clock"),
        ("crash, start", "the clock decides which calls repeat after its crash"),
        ("compact", "it compacts the history"),
        ("dropWatch", "it drops the watch"),
        ("{failNextWrite: conflict}", "it fails a write"),
        ("{expect: {failures: [x]}}", "it expects a failure that is retried by the clock"),
        ("{apply: {apiVersion: v1, kind: Node, metadata: {name: a}}}", "it has objects outside namespaces"),
    ];
    for (index, (step, _)) in reasons.iter().enumerate() {
        tests += &format!("  - {{name: t{index}, steps: [{step}, {{expect: {{output: []}}}}]}}\n");
    }
    let workspace = errands(&tests);
    let stdout = run_on_cluster(&workspace, ".").expect(0, &[]).stdout;
    assert_reads(&stdout, &reasons.map(|(_, reason)| reason));
    assert_reads(&stdout, &["skip  t0 (memory-only: ", "1 passed, 0 failed, 7 memory-only"]);
    workspace.run("test --cluster --context any -k t0").expect(2, &["every test is memory-only"]);
}

#[test]
fn a_plugin_cannot_write_outside_the_tests_namespaces_and_a_failed_test_is_cleared_too() {
    let workspace = errands(&one_test(&[&errand("promote"), "expect: {output: []}"]));
    assert_reads(&run_on_cluster(&workspace, ".").expect(1, &[]).stdout, &["a test writes only within its namespaces"]);
}

#[test]
fn an_interrupted_test_is_cleared() {
    let (cluster, workspace) = (CLUSTER.lock(), errands(&one_test(&[&errand("copy"), "expect: {output: [never]}"])));
    let run = start_on(&cluster, &workspace, ".");
    eventually("the plugin has written", || {
        cluster.kubectl("get secrets -A", "").contains("kubehook-test").then_some(())
    });
    run.signal(Signal::INT);
    run.wait().expect(2, &["the tests were stopped"]);
    assert_clean(&cluster);
}

#[test]
fn the_current_context_is_not_enough() {
    let (workspace, kubeconfig) =
        (errands(&one_test(&["expect: {output: []}"])), Cluster::shared().kubeconfig("admin"));
    workspace.start_on(&kubeconfig, "test --cluster").wait().expect(2, &["it needs --kubeconfig or --context"]);
    workspace.start_on(&kubeconfig, "test --context test").wait().expect(2, &["tests run in memory, unless --cluster"]);
    workspace.start_on(&kubeconfig, "test --cluster --context test").wait().expect(0, &[]);
}
