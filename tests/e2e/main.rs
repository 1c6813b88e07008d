//! The real binary with real components, against a real API server or manifest files.
//!
//! To show that something did not happen, a test makes a later change and waits for that: a plugin's
//! events come in order.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod admission;
mod bad_input;
mod capabilities;
mod cel;
mod checkpoints;
mod cloudevents;
mod compiling;
mod connecting;
mod demo;
mod dispatch;
mod docs;
mod events;
mod explain;
mod faults;
mod files;
mod findings;
mod frozen;
mod grants;
mod harness;
mod inbound;
mod inspect;
mod kubectl_yaml;
mod languages;
mod lifecycle;
mod limits;
mod manifests;
mod misbehaviour;
mod missing_settings;
mod operations;
mod policies;
mod reference;
mod reload;
mod sandbox;
mod schemas;
mod sdk;
mod secret_values;
mod selectors;
mod settled;
mod sharing;
mod shipped;
mod structure;
mod subscriptions;
mod troubleshooting;
mod waiting;
mod wire;

use std::process::Command;

use kubehook_tests::{Cluster, Ended, Host, Namespace};
use serde_json::Value;

/// A namespace of its own in the shared cluster.
fn namespace(prefix: &str) -> Namespace {
    Cluster::shared().api().namespace(prefix)
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let Ended { code, stdout, log, .. } = Host::spawn(command).wait_patiently();
    assert_eq!(code, Some(0), "{command:?}\n{stdout}\n{log}");
    stdout
}

/// Each line as those of `fields` that it has, with spaces between.
fn brief(lines: &[Value], fields: &str) -> Vec<String> {
    let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let of_line = |line: &Value| {
        let values: Vec<_> =
            fields.split(' ').map(|field| &line[field]).filter(|value| !value.is_null()).map(show).collect();
        values.join(" ")
    };
    lines.iter().map(of_line).collect()
}

/// The lines whose `field` is `value`.
fn only(lines: &[Value], field: &str, value: &str) -> Vec<Value> {
    lines.iter().filter(|line| line[field] == value).cloned().collect()
}

/// A manifest file of ConfigMaps with these names.
fn config_maps(names: &[&str]) -> String {
    names.iter().map(|name| format!("{}\n", kubehook_tests::config_map(name, 1))).collect()
}
