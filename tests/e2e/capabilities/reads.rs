//! Reading caches, and reading the cluster.

use serde_json::json;

use super::{Simulation, Stage};

#[test]
fn a_cache_gives_one_object_or_a_sorted_list_by_namespace_and_labels() {
    for mut stage in Stage::both(
        "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$there, $here], events: []}]",
    ) {
        for metadata in [
            "name: c, labels: {app: web}",
            "name: b",
            "name: d, labels: {app: api}",
            "name: a, namespace: $there, labels: {app: web}",
        ] {
            stage.put_map(metadata, "1");
        }
        stage.start();
        assert_eq!(stage.get("cached, maps, $there/a")["data"], json!({"value": "1"}));
        stage.expect(&[
            ("cached, maps, $here/a", "= null"),
            ("cached, maps, elsewhere/a", "= null"),
            ("cached-list, maps", "= [b, c, d, a]"),
            ("cached-list, maps, {limit: 1}", "= [b, c, d, a]"),
            ("cached-list, maps, {limit: 2}", "= [b, c, d, a]"),
            ("cached-list, maps, {namespace: $there}", "= [a]"),
            ("cached-list, maps, {namespace: $here, limit: 1}", "= [b, c, d]"),
            ("cached-list, maps, {namespace: elsewhere}", "= []"),
            ("cached-list, maps, {labelSelector: app=web, limit: 1}", "= [c, a]"),
            ("cached-list, maps, {labelSelector: '!app'}", "= [b]"),
        ]);
    }
}

#[test]
fn an_index_files_objects_by_field_label_or_owner_and_follows_their_changes() {
    let indexes = "{image: {fields: [/spec/containers/*/image]}, app: {label: example.com/app}, owner: owner}";
    let pod = |name: &str, app: &str, owner: &str, images: [&str; 2]| {
        let metadata = json!({"name": name, "labels": {"example.com/app": app}, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": owner, "uid": owner}]});
        let containers = json!([{"name": "first", "image": images[0]}, {"name": "second", "image": images[1]}]);
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}}).to_string()
    };
    for mut stage in
        Stage::both(&format!("subscriptions: [{{apiVersion: v1, kind: Pod, namespaces: [$here], indexes: {indexes}}}]"))
    {
        stage.put(&pod("b", "web", "u1", ["nginx", "envoy"]));
        stage.put(&pod("a", "api", "u1", ["envoy", "envoy"]));
        stage.start();
        stage.expect(&[
            ("cached-list, pods, {index: image, value: envoy, limit: 1}", "= [a, b]"),
            ("cached-list, pods, {index: image, value: nginx}", "= [b]"),
            ("cached-list, pods, {index: image, value: redis}", "= []"),
            ("cached-list, pods, {index: app, value: api}", "= [a]"),
            ("cached-list, pods, {index: owner, value: u1}", "= [a, b]"),
            ("cached-list, pods, {index: owner, value: u1, labelSelector: example.com/app=web}", "= [b]"),
        ]);
        stage.put(&pod("b", "api", "u2", ["redis", "envoy"]));
        stage.called("call: update, name: b");
        stage.expect(&[
            ("cached-list, pods, {index: image, value: nginx}", "= []"),
            ("cached-list, pods, {index: app, value: api}", "= [a, b]"),
            ("cached-list, pods, {index: owner, value: u2}", "= [b]"),
        ]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_objects_pass_in_order_through_a_plugin_of_four_mebibytes() {
    let mut simulation = Simulation::new();
    for index in 0..100_000 {
        let metadata = json!({"namespace": format!("n{}", index % 7), "name": format!("m{index}")});
        simulation.cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).unwrap();
    }
    let settings = "subscriptions: [{apiVersion: v1, kind: ConfigMap, events: []}]\nlimits: {memory: 4Mi, timeout: 90s}\n\
                    config: {synced: [[cached-count, configmaps]]}";
    assert_eq!(simulation.load(settings).await.pop().unwrap()["answers"][0]["ok"], json!([100_000, 100_000]));
}

#[test]
fn live_reads_need_no_subscription_and_lists_are_paged_selected_and_cut_down_to_the_grant() {
    for mut stage in Stage::both(
        "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, list], namespaces: [$here, $there, empty]}]}",
    ) {
        for metadata in ["name: b, labels: {app: web}", "name: c", "name: a, namespace: $there, labels: {app: web}"] {
            stage.put_map(metadata, "1");
        }
        stage.start();
        assert_eq!(stage.get("live, v1 ConfigMap $here/b")["data"], json!({"value": "1"}));
        stage.expect(&[
            ("live, v1 ConfigMap $here/a", "= null"),
            ("live-list, v1, ConfigMap", "= [b, c, a]"),
            ("live-list, v1, ConfigMap, {limit: 1}", "= [b, c, a]"),
            ("live-list, v1, ConfigMap, {namespace: $here, limit: 1}", "= [b, c]"),
            ("live-list, v1, ConfigMap, {labelSelector: app=web}", "= [b, a]"),
            ("live-list, v1, ConfigMap, {fieldSelector: metadata.name=c}", "= [c]"),
        ]);
    }
}
