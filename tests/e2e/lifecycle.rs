//! How `run` starts and ends, and promise 9.

use std::process::Stdio;

use kubehook_tests::{Cluster, Host, Workspace, config_map};
use rustix::process::Signal;
use serde_json::json;

use crate::{brief, config_maps, namespace};

fn ordered(name: &str, order: &str) -> String {
    let mut object = config_map(name, 1);
    object["metadata"]["annotations"] = json!({"do": order});
    object.to_string()
}

#[test]
fn a_signal_lets_the_running_call_finish_and_starts_no_other() {
    for signal in [Signal::TERM, Signal::INT] {
        let workspace = Workspace::with("scripted", "");
        workspace.save("cluster.json", ordered("a", "nap 3000") + &config_maps(&["b"]));
        let host = workspace.start("run plugins --from cluster.json");
        host.logged("napping");
        host.signal(signal);
        assert_eq!(brief(&host.wait().expect(0, &[]).lines, "event name"), ["add a", "woke"]);
    }
}

#[test]
fn a_second_signal_stops_at_once() {
    let workspace = Workspace::with("scripted", "limits: {timeout: 1h}");
    workspace.save("cluster.json", ordered("a", "nap 3000000"));
    let host = workspace.start("run plugins --from cluster.json");
    host.logged("napping");
    host.signal(Signal::TERM);
    host.logged("stopping once");
    host.stop().expect(0, &["stopping at once"]);
}

#[test]
fn after_a_restart_state_is_empty_and_every_object_is_an_initial_add() {
    let (namespace, workspace) = (namespace("restart"), Workspace::with("scripted", ""));
    namespace.put("a", 1);
    for _ in 0..2 {
        let host = workspace.start_in(&namespace);
        assert_eq!(brief(&[host.line(json!({}))], "event initial calls"), ["add true 1"]);
        host.stop();
    }
}

#[test]
fn run_starts_by_naming_the_context_and_the_plugins_that_may_write() {
    let workspace = Workspace::with("event-log", "allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [delete]}]}");
    workspace.add("scripted", "allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [get]}]}");
    let host = workspace.start_in(&namespace("naming"));
    host.logged("started");
    let expected = format!(
        "running on context `test` at https://127.0.0.1:{}; plugins that may write: event-log",
        Cluster::shared().port()
    );
    assert!(host.log().lines().next().unwrap().ends_with(&expected), "{}", host.log());
}

#[test]
fn once_ignores_timers_and_tries_each_object_three_times() {
    let workspace = Workspace::with("scripted", "subscriptions: [{name: maps, resync: 1ms}]");
    workspace.save("cluster.json", ordered("a", "requeue 1") + &ordered("b", "retry 2"));
    let ended = workspace.run("run plugins --once --from cluster.json").expect(0, &[]);
    assert_eq!(brief(&crate::only(&ended.lines, "event", "add"), "name attempt"), ["a 1", "b 1", "b 2", "b 3"]);
    assert_eq!(ended.lines.len(), 5);

    for order in ["retry 3", "give-up"] {
        workspace.save("cluster.json", ordered("a", order));
        workspace
            .run("run plugins --once --from cluster.json")
            .expect(1, &["plugin `scripted` gave up on 1 of its calls"]);
    }
}

#[test]
fn once_exits_2_after_the_others_have_run_if_a_plugin_cannot_load_or_sync() {
    let namespace = namespace("once");
    namespace.put("a", 1);
    let workspace = Workspace::with("event-log", "");
    workspace.add("scripted", "subscriptions: [{apiVersion: v1, kind: Confgmap}]");
    workspace.add("spins-in-init", "limits: {timeout: 300ms}");
    workspace.save("plugins/junk.wasm", "junk");
    let host = workspace
        .start_on(&Cluster::shared().kubeconfig("admin"), &format!("run plugins --once --timeout 5s -n {namespace}"));
    let messages = [
        "plugin `junk` did not load: plugins/junk.wasm: it is not a WASM file",
        "plugin `spins-in-init` did not load: its init failed: it took longer than its limit",
        "plugin `scripted` did not load: after 5s, subscription `confgmaps` cannot sync: the cluster has no kind Confgmap in v1; did you mean ConfigMap?",
    ];
    assert_eq!(brief(&host.wait().expect(2, &messages).lines, "name"), ["a"]);
}

#[test]
fn the_host_ends_when_its_stdout_is_closed_and_says_so_when_it_is_full() {
    let workspace = Workspace::with("event-log", "subscriptions: [{name: configmaps, resync: 20ms}]");
    workspace.save("cluster.json", config_maps(&["a"]));
    let command = || workspace.command("run plugins --from cluster.json");

    let mut child = Host::piped(&mut command());
    drop(child.stdout.take());
    Host::collect(child).wait().expect(0, &[]);

    #[cfg(target_os = "linux")]
    Host::collect(
        command().stdout(std::fs::File::create("/dev/full").unwrap()).stderr(Stdio::piped()).spawn().unwrap(),
    )
    .wait()
    .expect(2, &["cannot write to stdout: No space left"]);
}

#[test]
fn a_signal_that_cuts_a_single_pass_short_is_a_failure() {
    let workspace = Workspace::with("sleeps", "limits: {timeout: 2s}");
    workspace.save("cluster.json", crate::config_maps(&["bad"]));
    let host = workspace.start("run plugins --once -f cluster.json");
    host.logged("started");
    host.signal(rustix::process::Signal::TERM);
    host.wait().expect(1, &["before every object was handled"]);
}
