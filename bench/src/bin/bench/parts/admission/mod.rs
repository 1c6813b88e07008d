//! The same AdmissionReviews and the same rule, on kubehook, OPA and a controller-runtime webhook.
//!
//! The part takes about two minutes. The rule is that every container, init container and ephemeral container has an
//! image from one of three registries.
//!
//! - The reviews are a seeded mix of 1,000, for Pods of two to four containers, with `managedFields`. They average
//!   6.4 KB, and 87 are refused. 33 are updates that add an ephemeral container, and the others are creations.
//! - The generator sends them over TLS and HTTP/1.1 with keep-alive, straight to each listener on loopback. Each
//!   connection sends its next review when it has the last answer. The generator shares the cores, so it lowers every
//!   server's reviews per second.
//! - A run lasts 3 s, on connections that are open already. Each server is started for each number of connections, and
//!   warmed up by one run. Then the servers take turns.
//! - CPU is the server's user and system time during a run. Memory is its peak since it started, with kubehook's
//!   compile cache warm.
//! - A run counts only if every answer has the right UID and decision, and each refusal names the image.
//!
//! Each server has a P-256 certificate, logs to a file, and is at its defaults apart from the following:
//!
//! - kubehook enforces the shipped `allowed-registries`, on a real API server that has no workloads. It parses each
//!   image reference, and logs each refusal.
//! - OPA is `opa run --server` with `bench/admission/policy.rego`, which compares prefixes. `--log-level error` turns
//!   off its log of each request.
//! - controller-runtime has a typed validator that compares prefixes, in the library's webhook server with no manager.

mod load;
mod webhook;

use std::fs;

use anyhow::{Context, Result};
use kubehook_tests::Cluster;
use serde_json::json;

use self::load::Run;
use self::webhook::Webhook;
use crate::Options;
use crate::figures::{Figures, rounded};
use crate::report::{Table, Target};

const CONNECTIONS: [usize; 2] = [1, 64];
const RUNS: usize = 5;
/// The rule: every image of a Pod starts with one of these.
const PREFIXES: [&str; 3] = ["registry.example.com/", "images.example.org/shop/", "docker.io/library/"];

/// One server's runs at one number of connections.
struct Measured {
    name: &'static str,
    runs: Vec<Run>,
    peak_mib: f64,
}

impl Measured {
    fn figures(&self, figure: fn(&Run) -> f64) -> Figures {
        Figures::of(&self.runs, figure)
    }
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let cluster = Cluster::start();
    cluster.api().send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": load::NAMESPACE}}));
    let mut targets = Vec::new();
    for connections in CONNECTIONS {
        let measured = measure(options, &cluster, connections)?;
        let setting = format!("{connections} connection{}", if connections == 1 { "" } else { "s" });
        print(&setting, &measured);
        targets.extend(targets_of(&setting, &measured));
    }

    // The cluster's folder takes over 100 MB. A failed run keeps it for its logs.
    let kubeconfig = cluster.kubeconfig("admin");
    drop(cluster);
    fs::remove_dir_all(kubeconfig.parent().context("the cluster has no folder")?)?;
    Ok(targets)
}

/// Starts new servers, so that their peak memory belongs to this number of connections.
fn measure(options: &Options, cluster: &Cluster, connections: usize) -> Result<Vec<Measured>> {
    let mut webhooks = vec![Webhook::kubehook(cluster)?];
    if !options.alone {
        webhooks.extend([Webhook::opa()?, Webhook::controller_runtime()?]);
    }
    for webhook in &webhooks {
        eprintln!("  {}, {connections} at once, warming up", webhook.name);
        Run::measure(webhook, connections)?;
    }
    let mut measured =
        Vec::from_iter(webhooks.iter().map(|webhook| Measured { name: webhook.name, runs: Vec::new(), peak_mib: 0.0 }));
    for run in 1..=options.runs(RUNS) {
        for (webhook, measured) in webhooks.iter().zip(&mut measured) {
            eprintln!("  {}, {connections} at once, run {run}", webhook.name);
            measured.runs.push(Run::measure(webhook, connections)?);
            measured.peak_mib = webhook.process.usage()?.peak_mib;
        }
    }
    Ok(measured)
}

fn print(setting: &str, measured: &[Measured]) {
    let columns = ["", "CPU per review, µs", "reviews per second", "p50, ms", "p99, ms", "peak memory, MiB", "runs"];
    let table = Table::start(&format!("Admission reviews over {setting}:"), &columns);
    for server in measured {
        let figures = [Run::cpu_micros, Run::per_second, Run::p50_millis, Run::p99_millis];
        let [cpu, rate, p50, p99] = &figures.map(|figure| server.figures(figure));
        table.row(&[&server.name, cpu, rate, p50, p99, &rounded(server.peak_mib), &server.runs.len()]);
    }
}

fn targets_of(setting: &str, measured: &[Measured]) -> Vec<Target> {
    let [kubehook, opa, controller_runtime] = measured else { return Vec::new() };
    let cpu = |server: &Measured| server.figures(Run::cpu_micros).median();
    let p99 = |server: &Measured| server.figures(Run::p99_millis).median();
    let cpu_share = |peer: &Measured, limit| {
        let what = format!("Admission, {setting}: CPU per review, as a share of that of {}", peer.name);
        Target::ratio(what, cpu(kubehook) / cpu(peer), limit)
    };
    let p99_share = p99(kubehook) / p99(opa).min(p99(controller_runtime));
    vec![
        cpu_share(opa, 1.0 / 5.0),
        cpu_share(controller_runtime, 1.0),
        Target::ratio(format!("Admission, {setting}: p99, as a share of the best peer's"), p99_share, 1.0),
    ]
}
