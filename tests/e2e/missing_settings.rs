//! Settings that are removed, late or unreadable never widen a plugin.

use kubehook_tests::{Host, Probe, Workspace, component};
use serde_json::json;

use crate::brief;

const SETTINGS: &str = "plugins/event-log.yaml";
const CONFINED: &str = "subscriptions: [{name: configmaps, namespaces: [shop]}]";
const GRANTED: &str = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get]}]}";

/// Saves the ConfigMap `payroll/wages`, and these in `shop`.
fn save_cluster(workspace: &Workspace, names: &[&str]) {
    let in_namespace = |namespace: &str, name: &str| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}}).to_string()
    };
    let in_shop: String = names.iter().map(|name| in_namespace("shop", name) + "\n").collect();
    workspace.save("cluster.json", in_shop + &in_namespace("payroll", "wages"));
}

fn start(workspace: &Workspace) -> (Host, Probe) {
    save_cluster(workspace, &["prices"]);
    let host = workspace.start(&format!("run plugins -f cluster.json {}", Probe::FLAG));
    let probe = Probe::of(&host);
    (host, probe)
}

/// The names of the objects that were added, once `last` has been.
fn adds_until(host: Host, last: &str) -> Vec<String> {
    host.line(json!({"event": "add", "name": last}));
    brief(&crate::only(&host.stop().lines, "event", "add"), "name")
}

#[test]
fn a_plugin_pauses_with_its_queue_while_its_settings_are_gone_or_their_grants_cannot_be_read() {
    let settings = format!("{CONFINED}\n{GRANTED}");
    for (content, reason) in [
        (None, "has been removed or emptied"),
        (Some("# nothing".to_owned()), "has been removed or emptied"),
        (Some(settings.replace("allow", "alow")), "unknown key `alow`"),
        (Some(settings.replace("verbs", "vrebs")), "vrebs"),
    ] {
        let workspace = Workspace::with("event-log", &settings);
        let (host, probe) = start(&workspace);
        host.line(json!({"name": "prices"}));
        match content {
            Some(content) => workspace.save(SETTINGS, content),
            None => workspace.remove(SETTINGS),
        }
        probe.shows("/plugins/0/state", "paused");
        probe.not_ready(reason);
        host.logged("is paused, and keeps its queue");
        save_cluster(&workspace, &["prices", "stock"]);
        probe.shows("/plugins/0/queue", 1);
        assert_eq!(host.lines().len(), 1);

        workspace.save(SETTINGS, &settings);
        assert_eq!(adds_until(host, "stock"), ["prices", "stock"]);
    }
}

#[test]
fn empty_braces_take_the_settings_away_on_purpose() {
    let workspace = Workspace::with("event-log", CONFINED);
    let (host, _) = start(&workspace);
    host.line(json!({"name": "prices"}));
    workspace.save(SETTINGS, "{}");
    assert_eq!(adds_until(host, "wages"), ["prices", "wages"]);
}

#[test]
fn a_new_module_waits_for_settings_that_are_copied_after_it() {
    let workspace = Workspace::default();
    let (host, probe) = start(&workspace);
    workspace.save("plugins/event-log.wasm", component("event-log"));
    workspace.save("plugins/marker.yaml", "config: {}");
    host.logged("marker.yaml is ignored");
    assert_eq!(probe.status()["plugins"], json!([]));
    workspace.save(SETTINGS, CONFINED);
    assert_eq!(adds_until(host, "prices"), ["prices"]);
}

#[test]
fn a_module_does_not_start_alone_when_the_settings_that_named_it_go() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("plugins/shop.yaml", format!("module: event-log.wasm\n{CONFINED}"));
    let (host, probe) = start(&workspace);
    host.line(json!({"name": "prices"}));
    workspace.remove("plugins/shop.yaml");
    host.logged("event-log.wasm does not run, since no settings name it any more");
    probe.shows("/plugins", json!([]));
}

#[test]
fn a_file_that_is_not_yaml_changes_nothing_and_lets_no_module_start_alone() {
    let workspace = Workspace::with("event-log", &format!("{CONFINED}\n{GRANTED}"));
    let (host, probe) = start(&workspace);
    host.line(json!({"name": "prices"}));
    workspace.save(SETTINGS, "dryRun: true\nconfig: {");
    probe.shows("/plugins/0/state", "stale");
    save_cluster(&workspace, &["prices", "stock"]);
    assert_eq!(adds_until(host, "stock"), ["prices", "stock"]);

    workspace.remove(SETTINGS);
    workspace.save("plugins/shop.yaml", "module: event-log.wasm\nconfig: {");
    let ended = workspace.run("run plugins --once -f cluster.json");
    assert_eq!(ended.expect(2, &["plugins/shop.yaml:", "may have been meant for this one"]).stdout, "");
}

#[test]
fn settings_that_miss_their_module_by_a_typo_keep_it_from_starting_unconfined() {
    for (file, settings) in [("audit", format!("modul: event-log.wasm\n{CONFINED}")), ("evnt-log", CONFINED.to_owned())]
    {
        let workspace = Workspace::default();
        workspace.save("plugins/event-log.wasm", component("event-log"));
        workspace.save(&format!("plugins/{file}.yaml"), settings);
        save_cluster(&workspace, &["prices"]);
        let ended = workspace.run("run plugins --once -f cluster.json");
        assert_eq!(ended.expect(2, &[&format!("plugins/{file}.yaml belongs to no module")]).stdout, "");
    }
}
