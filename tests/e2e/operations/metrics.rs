//! `/metrics`, checked by Prometheus's own parser and linter.

use std::fs::File;
use std::process::{Command, Output};

use kubehook_tests::{Probe, Workspace, component, eventually, revised, tool};
use serde_json::json;

use super::Watched;
use crate::{config_maps, namespace};

fn promlint(workspace: &Workspace, metrics: &str) -> Output {
    workspace.save("metrics.txt", metrics);
    Command::new(tool("promlint")).stdin(File::open(workspace.path("metrics.txt")).unwrap()).output().unwrap()
}

#[track_caller]
fn checked(workspace: &Workspace, probe: &Probe) -> String {
    let metrics = probe.metrics();
    let linted = promlint(workspace, &metrics);
    assert!(linted.status.success(), "{}\n{metrics}", String::from_utf8_lossy(&linted.stderr));
    metrics
}

#[test]
fn promlint_refuses_bad_syntax_and_bad_names() {
    for (metrics, message) in [
        ("calls{plugin=a} 1\n", "parsing error in line 1"),
        ("# HELP calls Calls.\n# TYPE calls counter\ncalls 1\n", r#"should have "_total" suffix"#),
    ] {
        let linted = promlint(&Workspace::default(), metrics);
        let problems = String::from_utf8_lossy(&linted.stderr);
        assert!(!linted.status.success() && problems.contains(message), "{problems}");
    }
}

#[test]
fn promlint_accepts_them_and_they_count_what_happened_without_naming_an_object() {
    let (here, workspace) = (namespace("confidential"), Workspace::with("judge", ""));
    workspace.add("event-log", "subscriptions: [{name: configmaps, fieldSelector: metadata.name=classified-a}]");
    workspace.add("puppet", "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps}]");
    let put = |name: &str, steps: &str, say: &str| {
        here.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"say": say},
            "metadata": {"name": name, "annotations": {"on-add": steps}}}))
    };
    put("classified-a", r#"[["fail", 2]]"#, "fail one\nfail two\nwarn three");
    put("classified-b", r#"[["give-up"]]"#, "pass one");
    put(
        "classified-c",
        r#"[["count", "rolls_total", 3, [["kind", "a \"b\"\n"]]], ["gauge", "level", -1.5]]"#,
        "pass one",
    );
    let Watched { host, probe } =
        Watched::start_in(&workspace, &here, "--leader-elect --lease-duration 1h --renew-deadline 30m");
    for (series, value) in [
        (r#"kubehook_plugin_calls_total{plugin="puppet"}"#, 6.0),
        (r#"kubehook_plugin_failures_total{plugin="puppet",outcome="retry"}"#, 2.0),
        (r#"kubehook_plugin_failures_total{plugin="puppet",outcome="permanent"}"#, 1.0),
        (r#"workqueue_adds_total{name="puppet"}"#, 6.0),
        (r#"workqueue_retries_total{name="puppet"}"#, 2.0),
        (r#"workqueue_work_duration_seconds_count{name="puppet"}"#, 6.0),
        (r#"workqueue_queue_duration_seconds_bucket{name="puppet",le="+Inf"}"#, 6.0),
        ("workqueue_depth", 0.0),
        (r#"kubehook_findings{plugin="judge",result="fail"}"#, 2.0),
        (r#"kubehook_findings{plugin="judge",result="pass"}"#, 2.0),
        (r#"kubehook_informer_objects{resource="configmaps""#, 4.0),
        ("kubehook_informer_relists_total", 0.0),
        (r#"kubehook_custom_rolls_total{kind="a \"b\"\n",plugin="puppet"}"#, 3.0),
        (r#"kubehook_custom_level{plugin="puppet"}"#, -1.5),
        (r#"leader_election_master_status{name="kubehook"}"#, 1.0),
        ("kubehook_ready", 1.0),
    ] {
        probe.measures(series, value);
    }
    assert!(probe.metric(r#"kubehook_plugin_memory_bytes{plugin="puppet"}"#) >= Some(65536.0));
    assert!(probe.metric("kubehook_informer_since_contact_seconds") > Some(0.0));

    here.delete("classified-a");
    put("classified-d", r#"[["no such step"]]"#, "pass one");
    workspace.save("plugins/event-log.wasm", revised("event-log", 1));
    workspace.save("plugins/judge.yaml", "nonsense: 1");
    probe.measures(r#"kubehook_findings{plugin="judge",result="fail"}"#, 0);
    probe.measures(r#"kubehook_plugin_reloads_total{plugin="event-log"}"#, 1);
    probe.measures(r#"kubehook_plugin_stale{plugin="judge"}"#, 1);
    probe.measures(r#"kubehook_plugin_load_failures_total{plugin="judge"}"#, 1);
    probe.measures(r#"kubehook_plugin_failing_objects{plugin="puppet"}"#, 1);
    assert!(probe.metric(r#"kubehook_plugin_traps_total{plugin="puppet"}"#) >= Some(1.0));
    let metrics = checked(&workspace, &probe);
    assert!(!metrics.contains("classified") && !metrics.contains("confidential"), "{metrics}");

    workspace.remove("plugins/puppet.wasm");
    eventually("its series have gone", || (!probe.metrics().contains("puppet")).then_some(()));
    host.stop();
}

#[test]
fn merged_and_dropped_events_and_the_time_of_a_running_call_show() {
    let workspace = Workspace::with("sleeps", "limits: {timeout: 1h, queue: 1}");
    workspace.save("cluster.json", config_maps(&["bad"]));
    let Watched { host: _host, probe } = Watched::on_files(&workspace, "");
    eventually("the call runs", || probe.metric("workqueue_longest_running").filter(|seconds| *seconds > 0.0));
    workspace.save("cluster.json", config_maps(&["bad", "fleeting", "kept"]));
    probe.measures("workqueue_depth", 3);
    workspace.save("cluster.json", config_maps(&["bad"]) + &kubehook_tests::config_map("kept", 2).to_string());
    probe.measures("kubehook_plugin_merged_events_total", 1);
    probe.measures(r#"kubehook_plugin_dropped_events_total{plugin="sleeps",reason="unseen"}"#, 1);
    checked(&workspace, &probe);
}

#[test]
fn no_choice_of_names_by_plugins_spoils_the_scrape() {
    let workspace = Workspace::default();
    workspace.save("puppet.wasm", component("puppet"));
    let first = "[count, a, 1], [count, a_total, 2], [count, a, 4, [[empty, '']]], [gauge, b, 1, [[plugin, other]]]";
    for (name, steps) in [("first", first), ("second", "[gauge, a, 8], [gauge, a_total, 16]")] {
        workspace
            .save(&format!("plugins/{name}.yaml"), format!("module: ../puppet.wasm\nconfig: {{synced: [{steps}]}}"));
    }
    workspace.save("cluster.json", config_maps(&["a"]));
    let Watched { host, probe } = Watched::on_files(&workspace, "");
    host.lines_like(json!({"call": "synced"}), 2);
    let metrics = probe.metrics();
    assert_eq!(
        Vec::from_iter(metrics.lines().filter_map(|line| line.strip_prefix("kubehook_custom_"))),
        [
            r#"a{plugin="second"} 8.0"#,
            r#"a_total{plugin="first"} 7.0"#,
            r#"a_total_gauge{plugin="second"} 16.0"#,
            r#"b{exported_plugin="other",plugin="first"} 1.0"#,
        ]
    );
}
