//! What a plugin can ask of the host, with `puppet` as the plugin. Its steps are in `tests/plugins/examples`.

mod concurrency;
mod configuration;
mod dry_run;
mod finalizers;
mod folders;
mod http;
mod impersonation;
mod leaks;
mod loops;
mod metrics;
mod namespace_selector;
mod own_writes;
mod owners;
mod parity;
mod rbac;
mod reads;
mod reconciling;
mod recording;
mod refusals;
mod resyncs;
mod run_time;
mod status;
mod subresources;
mod swaps;
mod timers;

mod simulation;
mod stage;
pub mod web;

use serde_json::Value;

use self::simulation::Simulation;
use self::stage::Stage;

#[track_caller]
fn yaml(text: &str) -> Value {
    kubehook_cluster::yaml::documents(text)
        .unwrap_or_else(|error| panic!("{error} in:\n{text}"))
        .pop()
        .unwrap_or_default()
}

/// For each step of a call, `ok` or the reason of its problem.
fn outcomes(line: &Value) -> Vec<&str> {
    line["answers"].as_array().unwrap().iter().map(|answer| answer["error"].as_str().unwrap_or("ok")).collect()
}
