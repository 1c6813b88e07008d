//! A plugin's own counters and gauges.

use serde_json::json;

use super::{Simulation, outcomes};

fn samples(simulation: &Simulation) -> Vec<String> {
    let metrics = simulation.runtime.status().remove(0).metrics;
    metrics
        .iter()
        .map(|sample| format!("{} {:?} {} {}", sample.name, sample.labels, sample.is_counter, sample.value))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn counters_add_up_and_gauges_are_set_across_reloads() {
    let mut simulation = Simulation::new();
    simulation
        .load("config: {synced: [[count, seen, 2, [[a, x], [b, z]]], [count, seen, 1], [gauge, level, 5]]}")
        .await;
    simulation.load("config: {synced: [[count, seen, 0.5, [[b, z], [a, x]]], [gauge, level, -1]]}").await;
    assert_eq!(samples(&simulation), ["level {} false -1", "seen {} true 1", r#"seen {"a": "x", "b": "z"} true 2.5"#]);
}

#[tokio::test(start_paused = true)]
async fn what_prometheus_would_not_take_is_invalid() {
    let mut simulation = Simulation::new();
    let steps = "[count, c, 1], [gauge, c, 1], [count, c, -1], [gauge, g, nan], [count, a-b, 1], [count, c, 1, [[__name__, x]]], \
                 [count, c, 1, [[a, x], [a, z]]]";
    let synced = simulation.load(&format!("config: {{synced: [{steps}]}}")).await.pop().unwrap();
    assert_eq!(outcomes(&synced)[1..], ["invalid"; 6]);
    assert_eq!(samples(&simulation), ["c {} true 1"]);
}

#[tokio::test(start_paused = true)]
async fn past_the_cap_a_new_series_is_refused_and_the_others_go_on() {
    let mut simulation = Simulation::new();
    let steps: Vec<_> =
        (0..=1000).chain([0]).map(|index| json!(["count", "c", 1, [["i", index.to_string()]]])).collect();
    let synced = simulation.load(&json!({"config": {"synced": steps}}).to_string()).await.pop().unwrap();
    assert_eq!(outcomes(&synced)[999..], ["ok", "invalid", "ok"]);
    assert_eq!((samples(&simulation).len(), samples(&simulation)[0].as_str()), (1000, r#"c {"i": "0"} true 2"#));
    assert!(simulation.log().contains("more than 1000 series"));
}
