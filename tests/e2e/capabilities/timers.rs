//! Intervals and cron.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Simulation, Stage, outcomes};
use crate::only;

/// Each tick as its timer and the day and time in UTC.
fn ticks(calls: &[Value]) -> Vec<String> {
    let show = |call: &Value| {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(call["time"].as_u64().unwrap());
        format!("{} {}", call["name"].as_str().unwrap(), &humantime::format_rfc3339_seconds(time).to_string()[5..16])
    };
    only(calls, "call", "timer").iter().map(show).collect()
}

fn order(simulation: &Simulation, name: &str, steps: Value) {
    let metadata = json!({"name": name, "annotations": {"on-add": steps.to_string()}});
    simulation
        .cluster
        .apply(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}))
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_interval_ticks_until_it_is_changed_or_cancelled() {
    let mut simulation = Simulation::new();
    simulation.load("config: {synced: [[every, t, 600000]]}").await;
    assert_eq!(ticks(&simulation.wait("25m").await), ["t 03-27T00:10", "t 03-27T00:20"]);
    order(&simulation, "same", json!([["every", "t", 600_000]]));
    assert_eq!(ticks(&simulation.wait("10m").await), ["t 03-27T00:30"]);
    order(&simulation, "faster", json!([["every", "t", 120_000]]));
    order(&simulation, "failed", json!([["cancel", "t"], ["every", "other", 1000], ["give-up"]]));
    assert_eq!(ticks(&simulation.wait("5m").await), ["t 03-27T00:37", "t 03-27T00:39"]);
    order(&simulation, "cancel", json!([["cancel", "t"], ["every", "never", u64::MAX]]));
    assert_eq!(ticks(&simulation.wait("1h").await), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn cron_keeps_to_its_time_zone_when_the_clocks_change() {
    let mut simulation = Simulation::new();
    let timers = "[cron, nine, '0 9 * * *', Europe/Paris], [cron, skipped, '30 2 * * *', Europe/Paris], [cron, monday, '15 6 * * MON', Asia/Kolkata]";
    simulation.load(&format!("config: {{init: [{timers}]}}")).await;
    let calls = simulation.wait("4days").await;
    let of = |name| ticks(&only(&calls, "name", name)).join(" ").replace(&format!("{name} "), "");
    assert_eq!(of("nine"), "03-27T08:00 03-28T08:00 03-29T07:00 03-30T07:00");
    assert_eq!(of("skipped"), "03-27T01:30 03-28T01:30 03-29T01:00 03-30T00:30");
    assert_eq!(of("monday"), "03-30T00:45");
}

#[tokio::test(start_paused = true)]
async fn a_reload_keeps_timers_and_their_times_except_those_that_only_the_old_init_set() {
    let mut simulation = Simulation::new();
    simulation
        .load("config: {init: [[every, kept, 600000], [every, old, 600000]], synced: [[every, handler, 720000]]}")
        .await;
    simulation.wait("5m").await;
    simulation.load("config: {init: [[every, kept, 600000], [every, new, 600000]]}").await;
    assert_eq!(ticks(&simulation.wait("11m").await), ["kept 03-27T00:10", "handler 03-27T00:12", "new 03-27T00:15"]);
}

#[tokio::test(start_paused = true)]
async fn ticks_do_not_pile_up_behind_one_that_fails() {
    let mut simulation = Simulation::new();
    simulation.load("config: {init: [[every, t, 60000]], timer: [[fail]]}").await;
    let retries = simulation.wait("10h 30s").await.len();
    assert!((120..260).contains(&retries), "{retries}");
    let mut calls = simulation.load("config: {init: [[every, t, 60000]]}").await;
    calls.extend(simulation.wait("2m").await);
    assert_eq!(ticks(&calls), ["t 03-27T10:00", "t 03-27T10:01", "t 03-27T10:02"]);
}

#[tokio::test(start_paused = true)]
async fn a_plugin_has_at_most_a_thousand_timers() {
    let mut simulation = Simulation::new();
    let steps: Vec<_> = (0..=1000).chain([0]).map(|index| json!(["every", index.to_string(), 60_000])).collect();
    let calls = simulation.load(&json!({"config": {"init": steps}}).to_string()).await;
    assert_eq!(outcomes(&calls[0])[999..], ["ok", "invalid", "ok"]);
    assert_eq!(simulation.wait("61s").await.len(), 1000);
}

#[test]
fn a_timer_can_write_and_a_single_run_does_not_wait_for_one() {
    let create = "[create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: tick-$n}}]";
    let grant = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [create]}]}";
    let mut stage = Stage::real(&format!("{grant}\nconfig: {{init: [[every, t, 50]], timer: [{create}]}}"));
    assert_eq!(ticks(&stage.once("").expect(0, &[]).lines), [""; 0]);
    stage.start();
    for tick in stage.host().lines_like(json!({"call": "timer"}), 3) {
        assert!(!stage.stored(tick["answers"][0]["ok"]["metadata"]["name"].as_str().unwrap()).is_null());
    }
}
