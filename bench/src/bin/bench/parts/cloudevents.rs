//! The `cloudevents` plugin with a slow receiver: at its default concurrency, and with one call at a time.
//!
//! 160 Pods on the replay server are updated at once. A run counts only if the receiver gets each Pod once.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::Options;
use crate::figures::Figures;
use crate::replay::start_server;
use crate::report::{Table, Target};
use crate::slow_api::SlowApi;
use crate::status::{wait_until_ready, wait_until_saved};
use crate::subject::{Subject, module};

const EVENTS: usize = 160;
const DELAY: Duration = Duration::from_millis(200);
const SETTINGS: &str = "
subscriptions: [{apiVersion: v1, kind: Pod}]
config: {sink: 'ARGUMENT'}
allow: {http: ['ARGUMENT']}";

struct Run {
    events_per_second: f64,
    most_in_flight: usize,
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let module = module("target/plugins/cloudevents.wasm")?;
    let default = Subject::plugins("Default settings", &module, 1).with_settings(SETTINGS);
    let serial =
        Subject::plugins("`limits.concurrency: 1`", &module, 1).with_settings(SETTINGS).with_concurrency(1).at_most(1);

    let title = format!("cloudevents, with {EVENTS} updates and a receiver that takes {DELAY:?}:");
    let table = Table::start(&title, &["", "events a second", "most at once", "runs"]);
    let row = |subject: &Subject| {
        let count = options.runs(5).min(subject.most_runs);
        let runs = (0..count).map(|_| measure(subject)).collect::<Result<Vec<_>>>()?;
        let rate = Figures::of(&runs, |run| run.events_per_second);
        let most_in_flight = runs.iter().map(|run| run.most_in_flight).max().unwrap_or_default();
        table.row(&[&subject.name, &rate, &most_in_flight, &count]);
        anyhow::Ok(rate.median())
    };
    let speedup = row(&default)? / row(&serial)?;
    Ok(vec![Target::at_least("cloudevents: times the rate of one call at a time", speedup, 10.0)])
}

/// Updates each Pod once, and times that until the receiver answers the last event.
fn measure(subject: &Subject) -> Result<Run> {
    let kubeconfig = subject.workspace.path("kubeconfig");
    let server = start_server(EVENTS, &kubeconfig, None)?;
    server.line()?;
    let receiver = SlowApi::start(DELAY)?;
    let host = subject.start(&kubeconfig, &receiver.url)?;
    wait_until_ready(&host)?;
    wait_until_saved(&host)?;

    let started = Instant::now();
    server.write_line(&format!("update {EVENTS}"))?;
    let calls = (0..EVENTS).map(|_| receiver.next_call()).collect::<Result<Vec<_>>>();
    let elapsed = started.elapsed() + DELAY;
    let calls = calls.with_context(|| format!("kubehook did not send every event. Its log:\n{:.8000}", host.log()))?;

    let mut uids = HashSet::new();
    for call in &calls {
        let pod: Value = serde_json::from_str(&call.body)?;
        ensure!(pod["spec"].is_object(), "an event does not hold a whole Pod: {pod}");
        ensure!(uids.insert(pod["metadata"]["uid"].to_string()), "a Pod was sent twice: {pod}");
    }
    let most_in_flight = calls.iter().map(|call| call.in_flight).max().unwrap_or_default();
    Ok(Run { events_per_second: EVENTS as f64 / elapsed.as_secs_f64(), most_in_flight })
}
