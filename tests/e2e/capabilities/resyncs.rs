//! Resyncs that a plugin asks for.

use serde_json::json;

use super::{Simulation, Stage};
use crate::{brief, only};

#[test]
fn a_plugin_has_objects_resynced_by_name_selector_or_index_once_each() {
    let subscription = "{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here], events: [add], indexes: {value: {fields: [/data/value]}}}";
    for mut stage in Stage::both(&format!("subscriptions: [{subscription}]")) {
        for (metadata, value) in [
            ("name: a", "1"),
            ("name: b, labels: {app: web}", "1"),
            ("name: c, labels: {app: web}", "2"),
            ("name: d", "2"),
        ] {
            stage.put_map(metadata, value);
        }
        stage.start();
        stage.expect(&[
            ("resync, maps, $here/a", "ok"),
            ("resync, maps, $here/a", "ok"),
            ("resync, maps, $here/absent", "ok"),
        ]);
        stage.get("resync-selected, maps, {labelSelector: app=web}");
        stage.ask(&["resync-selected, maps", "give-up"]);
        stage.get("resync-selected, maps, {index: value, value: '2'}");
        stage.ask(&[]);
        let resyncs = only(&stage.stop().lines, "call", "resync");
        assert_eq!(brief(&resyncs, "name cause"), ["a", "b", "c", "c", "d"].map(|name| format!("{name} requested")));
    }
}

#[tokio::test(start_paused = true)]
async fn one_object_that_fails_for_ever_holds_up_none_of_a_large_fan_out() {
    let mut simulation = Simulation::new();
    simulation.put(r#"{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {on-resync: '[["fail"]]'}}}"#);
    for index in 0..2000 {
        simulation
            .cluster
            .apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{index}")}}))
            .unwrap();
    }
    let calls = simulation
        .load(
            "subscriptions: [{apiVersion: v1, kind: Pod, events: [add]}]\nconfig: {synced: [[resync-selected, pods]]}",
        )
        .await;
    let resyncs = only(&calls, "call", "resync");
    assert_eq!(resyncs.iter().filter(|call| call["name"] != "a" && call["time"] == calls[0]["time"]).count(), 2000);
    let retries = simulation.wait("1h").await;
    assert!((20..50).contains(&retries.len()) && retries.iter().all(|call| call["name"] == "a"), "{retries:?}");
}

#[test]
fn a_single_run_ends_even_if_an_object_keeps_asking_for_itself() {
    let again = "[[resync, maps, $here/a]]";
    let stage = Stage::in_memory(&format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps}}]\nconfig: {{maps/add: {again}, maps/resync: {again}}}"
    ));
    stage.put_map("name: a", "1");
    assert_eq!(only(&stage.once("").expect(0, &[]).lines, "call", "resync").len(), 10);
}
