//! `--shard I/N`.

use std::collections::BTreeSet;

use kubehook_cluster::Shard;
use kubehook_tests::{Cluster, LANGUAGES, Workspace, component, eventually, tour};
use serde_json::{Value, json};

use super::Watched;
use crate::{brief, namespace, only};

/// One namespace for each of two shards, in order.
const OF_TWO: [&str; 2] = ["south", "west"];

fn map_in(namespace: &str, annotations: Value) -> String {
    let metadata = json!({"namespace": namespace, "name": "a", "annotations": annotations});
    format!("{}\n", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
}

#[test]
fn three_shards_handle_shares_that_are_disjoint_not_empty_and_together_whole() {
    let (api, home, workspace) = (Cluster::shared().api(), namespace("shards"), Workspace::default());
    workspace.save("log.wasm", component("event-log"));
    let plugin = |name: &str, selector: &str, more: &str| {
        let subscription = format!("{{name: configmaps, labelSelector: 'sharded, {selector}'}}");
        workspace.save(
            &format!("plugins/{name}.yaml"),
            format!("module: ../log.wasm\nconfig: {{tag: {name}}}\nsubscriptions: [{subscription}]\n{more}"),
        );
    };
    plugin("local", "!local", "namespaceLocal: true");
    let whole = Vec::from_iter((0..6).map(|index| format!("whole-{index}")));
    whole.iter().for_each(|name| plugin(name, &format!("!{name}"), ""));
    let spaces = Vec::from_iter((0..12).map(|index| format!("sharded-{index}")));
    let put = |space: &str, name: &str| {
        let map = json!({"metadata": {"name": name, "labels": {"sharded": ""}}});
        api.send("POST", &format!("/api/v1/namespaces/{space}/configmaps"), &map);
    };
    for space in &spaces {
        api.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": space}}));
        put(space, "listed");
    }
    let times = "--lease-duration 1h --renew-deadline 30m";
    let shards =
        [0, 1, 2].map(|index| Watched::start(&workspace, &format!("--shard {index}/3 --lease {home}/ours {times}")));
    shards.iter().for_each(|shard| shard.probe.ready());
    spaces.iter().for_each(|space| put(space, "watched"));

    let tags = || whole.iter().map(String::as_str).chain(["local"]);
    let expected = tags().flat_map(|tag| {
        spaces.iter().flat_map(move |space| ["listed", "watched"].map(|name| format!("{tag} {space} {name}")))
    });
    let expected = BTreeSet::from_iter(expected);
    let handled = || shards.each_ref().map(|shard| brief(&shard.host.lines(), "tag namespace name"));
    eventually("all is handled", || (BTreeSet::from_iter(handled().concat()) == expected).then_some(()));
    for (index, Watched { host, probe }) in shards.iter().enumerate() {
        let own_spaces = BTreeSet::from_iter(brief(&only(&host.lines(), "tag", "local"), "namespace"));
        let own_plugins = BTreeSet::from_iter(brief(&host.lines(), "tag"));
        assert!(!own_spaces.is_empty() && own_plugins.len() > 1, "{own_spaces:?} {own_plugins:?}");

        // It has one informer for each plugin that it runs, and that of `local` holds only its share.
        let status = probe.status();
        let caches = brief(status["informers"].as_array().unwrap(), "query objects");
        assert_eq!(caches.len(), own_plugins.len(), "{caches:?}");
        let shared_out = format!("configmaps of shard {index}/3 with labels ");
        let cache = caches.iter().find(|cache| cache.starts_with(&shared_out)).unwrap();
        assert!(cache.ends_with(&format!(" {}", 2 * own_spaces.len())), "{cache}");
        assert_eq!(only(status["plugins"].as_array().unwrap(), "state", "elsewhere").len(), 7 - own_plugins.len());
        assert_eq!(brief(&[status["lease"].clone()], "name leader"), [format!("{home}/ours-{index}-of-3 true")]);
    }
    assert_eq!(shards.map(|shard| shard.host.stop().lines.len()).iter().sum::<usize>(), expected.len());
}

#[test]
fn each_shard_looks_up_all_that_is_in_no_namespace_and_one_handles_it_and_another_shards_cache_is_an_error() {
    assert_eq!(OF_TWO.map(|name| Shard::new(0, 2).unwrap().owner_of(name).index()), [0, 1]);
    let [south, west] = OF_TWO;
    let subscriptions = format!(
        "[{{apiVersion: v1, kind: Namespace}}, {{apiVersion: v1, kind: ConfigMap, namespaces: [{south}, {west}]}}]"
    );
    let steps = format!(
        "[[cached-list, namespaces], [cached, configmaps, {south}/a], [cached-list, configmaps, {{namespace: {south}}}], [cached-list, configmaps]]"
    );
    let workspace = Workspace::with(
        "puppet",
        &format!("namespaceLocal: true\nsubscriptions: {subscriptions}\nconfig: {{synced: {steps}}}"),
    );
    let space = |name| {
        format!(
            "{}\n{}",
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            map_in(name, json!({}))
        )
    };
    workspace.save("cluster.json", OF_TWO.map(space).concat());
    for (index, own, into_south) in [(0, south, ""), (1, west, "invalid")] {
        let mut lines =
            workspace.run(&format!("run plugins -f cluster.json --once --shard {index}/2")).expect(0, &[]).lines;
        let answers = lines.pop().unwrap()["answers"].take();
        lines.retain(|line| line["name"] != "default");
        assert_eq!(brief(&lines[1..], "subscription name"), [format!("namespaces {own}"), "configmaps a".to_owned()]);
        assert!(OF_TWO.iter().all(|name| answers[0]["ok"].as_array().unwrap().contains(&json!(name))), "{answers}");
        assert_eq!(brief(&answers.as_array().unwrap()[1..3], "error"), [into_south; 2]);
        assert_eq!(answers[3]["ok"], json!(["a"]));
    }
}

#[test]
fn a_plugin_that_moves_between_shards_starts_afresh_and_is_told_of_no_delete() {
    let workspace = Workspace::with("event-log", "shard: 0");
    workspace.save("cluster.json", OF_TWO.map(|space| map_in(space, json!({}))).concat());
    let Watched { host, probe } = Watched::on_files(&workspace, "--shard 0/2");
    let adds = |count| {
        host.lines_like(json!({"initial": true}), count);
        brief(&host.take_lines(), "event namespace")
    };
    assert_eq!(adds(2), ["add south", "add west"]);
    workspace.save("plugins/event-log.yaml", "namespaceLocal: true");
    assert_eq!(adds(1), ["add south"]);

    // A number past the last shard starts again at 0.
    workspace.save("plugins/event-log.yaml", "{namespaceLocal: true, shard: 3}");
    probe.shows("/plugins/0/reason", "shard 1/2 runs it");
    probe.shows("/informers", json!([]));
    probe.ready();
    workspace.save("plugins/event-log.yaml", "shard: 0");
    assert_eq!(adds(2), ["add south", "add west"]);
    assert_eq!(host.stop().lines.len(), 0);
}

#[test]
fn a_shard_reports_only_its_own_unhandled_objects() {
    let settings = "namespaceLocal: true\nsubscriptions: [{apiVersion: v1, kind: ConfigMap, labelSelector: app, finalizer: true}]\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}";
    let workspace = Workspace::with("puppet", settings);
    let stray = |space: &str| {
        let metadata = json!({"namespace": space, "name": space, "finalizers": ["puppet.kubehook.io/configmaps"]});
        format!("{}\n", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    };
    workspace.save("cluster.json", OF_TWO.map(stray).concat());
    let ended = workspace.run("run plugins -f cluster.json --once --shard 1/2");
    let ended = ended.expect(0, &["1 in all, such as ConfigMap west/west"]);
    assert_eq!(only(&ended.lines, "call", "finalize").len(), 0);
}

#[test]
fn a_plugin_in_each_language_can_declare_itself_namespace_local_and_settings_overrule_it() {
    let workspace = Workspace::default();
    let allow = "config: {hook: 'https://hooks.example.com'}\nallow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [patch]}, \
                 {apiVersion: apps/v1, kind: Deployment, subresource: scale, verbs: [patch]}]}";
    for language in LANGUAGES {
        workspace.save(&format!("plugins/{language}.wasm"), tour(language));
        workspace.save(&format!("plugins/{language}.yaml"), allow);
    }
    workspace.add("pod-security", "namespaceLocal: false");
    let shown = workspace.start("inspect plugins").wait_patiently().expect(0, &[]).stdout;
    assert_eq!(shown.matches("split it by namespace").count(), LANGUAGES.len());
}
