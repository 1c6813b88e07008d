//! Promise 7.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kubehook_tests::{Cluster, Workspace, component, eventually, revised};
use serde_json::{Value, json};

use crate::{brief, namespace, only};

#[test]
fn twenty_reloads_during_two_thousand_writes_lose_repeat_and_reorder_nothing() {
    let (namespace, workspace) = (namespace("reloads"), Workspace::with("event-log", ""));
    let host = workspace.start_in(&namespace);
    host.logged("started");

    // Each reload starts with a hundred writes, and must end before the next hundred begin.
    let (writes, reloads) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let written: Vec<Value> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for revision in 0..20 {
                eventually("it is time to reload", || (writes.load(SeqCst) > revision * 100).then_some(()));
                let module = revised("event-log", revision as u32);
                match revision % 2 {
                    0 => workspace.save("plugins/event-log.wasm", module),
                    _ => fs::write(workspace.path("plugins/event-log.wasm"), module).unwrap(),
                }
                host.logged_times("reloaded", revision + 1);
                reloads.fetch_add(1, SeqCst);
            }
        });
        let write = |index: usize| {
            eventually("the reloads keep up", || (reloads.load(SeqCst) >= index / 100).then_some(()));
            // Slow enough that the writes go on while the new version compiles and is swapped in.
            if reloads.load(SeqCst) == index / 100 {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            writes.fetch_add(1, SeqCst);
            namespace.put(&format!("map-{}", index % 25), index)["metadata"]["resourceVersion"].take()
        };
        (0..2000).map(write).collect()
    });
    namespace.put("last", 1);
    host.line(json!({"name": "last"}));

    let requests = Cluster::shared().requests(&namespace.name);
    assert_eq!(requests.iter().filter(|request| request.starts_with("list")).count(), 1);
    let ended = host.stop();
    assert_eq!(ended.log.matches("reloaded").count(), 20);
    let changes = ended.lines.iter().filter(|line| line["event"] != "resync" && line["name"] != "last");
    assert_eq!(changes.map(|line| line["resourceVersion"].clone()).collect::<Vec<_>>(), written);

    for index in 0..25 {
        let lines = only(&ended.lines, "name", &format!("map-{index}"));
        assert_eq!(lines[0]["event"], "add");
        for [before, line] in lines.array_windows() {
            let base = if line["event"] == "update" { "oldResourceVersion" } else { "resourceVersion" };
            assert_eq!((&line[base], &line["merged"]), (&before["resourceVersion"], &json!(false)), "{line}");
        }
    }
}

#[test]
fn a_reload_keeps_state_retries_and_requeues_then_resyncs_and_calls_synced() {
    let (namespace, workspace) = (namespace("carry"), Workspace::with("scripted", "config: {tag: old}"));
    namespace.put_with("failing", 1, "annotations", json!({"do": "retry"}));
    namespace.put_with("later", 1, "annotations", json!({"do": "requeue 8000"}));
    let host = workspace.start_in(&namespace);
    host.line(json!({"name": "failing", "attempt": 3}));

    workspace.save("plugins/scripted.yaml", "config: {tag: new}");
    host.line(json!({"event": "synced", "tag": "new"}));
    let (old, new) = (only(&host.lines(), "tag", "old"), only(&host.lines(), "tag", "new"));
    assert_eq!(brief(&new[..3], "event name cause"), ["add failing", "resync later reload", "synced"]);
    assert_eq!(new[0]["attempt"], only(&old, "name", "failing").len() + 1);
    assert_eq!(new[0]["calls"], only(&old, "event", "add").len() + 1);
    host.line(json!({"name": "later", "cause": "requeue", "tag": "new"}));
}

#[test]
fn a_new_version_does_not_start_from_state_that_the_old_one_has_since_changed() {
    let (namespace, workspace) = (namespace("draft"), Workspace::with("scripted", "config: {tag: old}"));
    let host = workspace.start_in(&namespace);
    host.logged("started");
    workspace.save("plugins/scripted.yaml", "config: {tag: new, initMillis: 500}");
    let mut value = 0;
    eventually("the new version runs", || {
        value += 1;
        namespace.put("a", value);
        host.log().contains("reloaded").then_some(())
    });
    namespace.put("last", 1);
    host.line(json!({"name": "last", "tag": "new"}));
    let counts: Vec<u64> = host.lines().iter().filter_map(|line| line["calls"].as_u64()).collect();
    assert_eq!(counts, Vec::from_iter(1..=counts.len() as u64));
}

#[test]
fn the_old_version_runs_on_while_the_new_one_cannot() {
    let (namespace, workspace) = (namespace("stale"), Workspace::with("scripted", "config: {tag: old}"));
    let host = workspace.start_in(&namespace);
    host.logged("started");
    let mistakes = [
        ("confg: {}", "did not load: plugins/scripted.yaml:1: unknown key `confg`; did you mean `config`?"),
        ("config: [", "did not load: plugins/scripted.yaml:"),
        ("config: {tga: x}", "did not load: its init failed: bad `config`: unknown key `tga`"),
        ("config: {initRetries: true}", "is waiting: its init failed: the moon is wrong"),
        ("module: typo.wasm", "did not load: plugins/typo.wasm does not exist"),
        ("subscriptions: [{apiVersion: v1, kind: Confgmap}]", "is waiting: subscription `confgmaps` cannot sync"),
    ];
    for (index, (settings, message)) in mistakes.into_iter().enumerate() {
        workspace.save("plugins/scripted.yaml", settings);
        host.logged_times("is stale", index + 1);
        host.logged(&format!("plugin `scripted` is stale, since its new version {message}"));
        namespace.put("a", index);
        host.line(json!({"value": index.to_string(), "tag": "old"}));
    }
    workspace.save("plugins/scripted.yaml", "config: {tag: new}");
    host.line(json!({"event": "resync", "tag": "new"}));
    assert_eq!(only(&host.stop().lines, "event", "add").len(), 1);
}

#[test]
fn plugins_and_settings_can_be_added_and_removed() {
    let (namespace, workspace) = (namespace("files"), Workspace::default());
    namespace.put("a", 1);
    let host = workspace.start_in(&namespace);
    host.logged("plugins holds no plugin");

    workspace.save("plugins/log.wasm", component("event-log"));
    host.line(json!({"event": "add"}));
    workspace.save("plugins/log.yaml", "config: {tag: set}");
    host.line(json!({"event": "resync", "tag": "set"}));
    workspace.save("plugins/log.yaml", "{}");
    host.line(json!({"event": "resync", "tag": null}));
    workspace.remove("plugins/log.wasm");
    host.logged("plugin `log` stopped");
    assert_eq!(host.stop().lines.len(), 3);
}

#[test]
fn a_changed_selector_is_compared_with_what_the_plugin_has_seen() {
    let namespace = namespace("reselect");
    for colour in ["red", "green", "blue"] {
        namespace.put_with(colour, 1, "labels", json!({"colour": colour}));
    }
    let settings =
        |colours: &str| format!("subscriptions: [{{name: configmaps, labelSelector: 'colour in ({colours})'}}]");
    let workspace = Workspace::with("event-log", &settings("red, green"));
    let host = workspace.start_in(&namespace);
    host.lines_like(json!({}), 2);
    workspace.save("plugins/event-log.yaml", settings("green, blue"));
    assert_eq!(
        brief(&host.lines_like(json!({}), 6)[2..], "event name"),
        ["delete red", "add blue", "resync blue", "resync green"]
    );
}

#[test]
fn a_module_outside_the_folder_is_followed_too() {
    let workspace = Workspace::default();
    workspace.save("build/out.wasm", component("event-log"));
    workspace.save("plugins/log.yaml", "module: ../build/out.wasm");
    workspace.save("cluster.json", crate::config_maps(&["a"]));
    let host = workspace.start("run plugins/log.yaml --from cluster.json");
    host.line(json!({"event": "add"}));
    workspace.save("build/out.wasm", revised("event-log", 1));
    host.line(json!({"cause": "reload"}));
}
