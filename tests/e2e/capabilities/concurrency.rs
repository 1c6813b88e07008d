//! The instances of a plugin that has `limits.concurrency`.

use serde_json::{Value, json};

use super::{Simulation, Stage};
use crate::{brief, only};

fn settings(limits: &str, config: &str) -> String {
    format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps}}]\nlimits: {{{limits}}}\nconfig: {{{config}}}"
    )
}

fn put_maps(simulation: &Simulation, count: usize) {
    for number in 0..count {
        simulation.put(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: m{number}}}}}"));
    }
}

/// The seconds at which the adds ended, counted from the first.
fn end_times(calls: &[Value]) -> Vec<u64> {
    let times: Vec<_> = only(calls, "call", "add").iter().map(|call| call["time"].as_u64().unwrap()).collect();
    times.iter().map(|time| time - times[0]).collect()
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_run_side_by_side_up_to_the_limit_and_idle_instances_are_retired() {
    let mut simulation = Simulation::new();
    put_maps(&simulation, 7);
    let calls = simulation.load(&settings("concurrency: 3", "maps/add: [[sleep, 2000]]")).await;
    assert_eq!(end_times(&calls), [0, 0, 0, 2, 2, 2, 4]);
    assert_eq!(calls.last().unwrap()["call"], "synced");
    assert_eq!(simulation.runtime.status()[0].stats.instances, 3);
    simulation.sleep("61s").await;
    assert_eq!(simulation.runtime.status()[0].stats.instances, 1);
}

#[tokio::test(start_paused = true)]
async fn a_plugin_that_never_waits_keeps_one_instance() {
    let mut simulation = Simulation::new();
    put_maps(&simulation, 500);
    let calls = simulation.load(&settings("concurrency: 16", "")).await;
    assert_eq!(only(&calls, "call", "add").len(), 500);
    assert_eq!(only(&calls, "call", "init").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn of_calls_that_race_for_a_key_one_wins() {
    let mut simulation = Simulation::new();
    put_maps(&simulation, 4);
    let steps = "maps/add: [[sleep, 1000], [swap, lock, null, held], [sleep, 1000], [swap, lock, free, null]]";
    let calls = simulation.load(&settings("concurrency: 4", steps)).await;
    let won =
        |step: usize| only(&calls, "call", "add").iter().filter(|call| call["answers"][step]["ok"] == true).count();
    assert_eq!(won(1), 1);
    assert_eq!(won(3), 0);
}

#[tokio::test(start_paused = true)]
async fn another_instance_does_not_restore_a_timer_that_a_call_has_cancelled() {
    let mut simulation = Simulation::new();
    simulation
        .load(&settings(
            "concurrency: 2",
            "init: [[every, tick, 60000]], synced: [[cancel, tick]], maps/add: [[sleep, 1000]]",
        ))
        .await;
    put_maps(&simulation, 2);
    assert_eq!(brief(&simulation.wait("5m").await, "call"), ["init", "add", "add"]);
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_leaks_is_retired_before_it_traps() {
    let mut simulation = Simulation::new();
    put_maps(&simulation, 40);
    let calls = simulation.load(&settings("concurrency: 2, memory: 16Mi", "maps/add: [[leak, 1000000]]")).await;
    assert_eq!(only(&calls, "call", "add").len(), 40);
    assert!(only(&calls, "call", "init").len() > 2);
    assert_eq!(simulation.runtime.status()[0].stats.traps, 0);
}

#[tokio::test(start_paused = true)]
async fn every_instance_has_a_new_configuration() {
    let mut simulation = Simulation::new();
    let rules = |value| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: ops, name: rules}}, data: {{a: {value}}}}}")
    };
    simulation.put(&rules("old"));
    put_maps(&simulation, 3);
    let steps = "maps/add: [[sleep, 1000]], maps/resync: [[sleep, 1000]]";
    simulation.load(&(settings("concurrency: 4", steps) + "\nconfigMaps: [{namespace: ops, name: rules}]")).await;
    simulation.put(&rules("new"));
    let resyncs = only(&simulation.wait("10s").await, "call", "resync");
    assert_eq!(resyncs.len(), 4);
    assert!(resyncs.iter().all(|call| call["maps"] == json!({"rules": {"a": "new"}})), "{resyncs:?}");
}

#[test]
fn a_concurrency_outside_its_range_does_not_load() {
    for (value, problem) in [("0", "not a whole number above 0"), ("257", "above the limit of 256")] {
        Stage::in_memory(&format!("limits: {{concurrency: {value}}}"))
            .workspace
            .run("inspect plugins")
            .expect(2, &[problem]);
    }
}
