//! What a watcher costs a real API server, which writes JSON for kubehook and protobuf for client-go.
//!
//! 1,000 of the replay server's Pods are copied to the real one. A watcher starts, and then each Pod is patched once.
//! The server's CPU time is from its `/metrics`. Each figure is what a watcher adds to a run with none, and the figure
//! for the start includes discovery.

use anyhow::{Context, Result};
use kubehook_tests::{Api, Cluster, Workspace, eventually};
use serde_json::{Value, json};

use crate::Options;
use crate::figures::{Figures, grouped};
use crate::replay::{start_server, start_up};
use crate::report::{Table, Target};
use crate::subject::Subject;

const PODS_PATH: &str = "/api/v1/namespaces/default/pods";
const RUNS: usize = 7;

/// The API server's CPU for each Pod, in µs.
struct Run {
    list: f64,
    update: f64,
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut watchers = vec![None, Some(Subject::kubehook()?)];
    watchers.extend((!options.alone).then(|| Some(Subject::client_go_protobuf())));
    watchers.iter().flatten().try_for_each(|subject| start_up(subject).map(drop))?;
    let cluster = Cluster::start();
    let names = create_pods(&cluster, options.pods / 10)?;

    let mut results = Vec::from_iter(watchers.iter().map(|_| Vec::new()));
    for run in 0..options.runs(RUNS) {
        for (index, (watcher, runs)) in watchers.iter().zip(&mut results).enumerate() {
            runs.push(measure(&cluster, watcher.as_ref(), &names, &format!("{run}-{index}"))?);
        }
    }

    let title = format!("The API server's CPU with {} Pods, in µs for each:", grouped(names.len()));
    let table = Table::start(&title, &["watcher", "start and list", "an update", "an update, less none", "runs"]);
    for (watcher, runs) in watchers.iter().zip(&results) {
        let name = watcher.as_ref().map_or("none", |subject| &subject.name);
        let added = Figures::of(runs.iter().zip(&results[0]), |(run, none)| run.update - none.update);
        let list = Figures::of(runs.iter().zip(&results[0]), |(run, none)| run.list - none.list);
        table.row(&[&name, &list, &Figures::of(runs, |run| run.update), &added, &runs.len()]);
    }
    Ok(Vec::new())
}

/// Copies the replay server's Pods into one namespace, and returns their names.
fn create_pods(cluster: &Cluster, count: usize) -> Result<Vec<String>> {
    let workspace = Workspace::default();
    let kubeconfig = workspace.path("kubeconfig");
    let server = start_server(count, &kubeconfig, None)?;
    server.pair()?;
    let listed = cluster.kubectl_command("get --raw /api/v1/pods").env("KUBECONFIG", kubeconfig).output()?;
    let mut list: Value = serde_json::from_slice(&listed.stdout)?;
    let api = cluster.api();
    eventually("the namespace exists", || api.try_send("GET", "/api/v1/namespaces/default", &Value::Null).ok());
    let create = |pod: &mut Value| {
        let metadata = pod["metadata"].as_object_mut().context("a Pod has no metadata")?;
        metadata.retain(|field, _| !["namespace", "resourceVersion", "uid", "managedFields"].contains(&field.as_str()));
        let name = metadata["name"].as_str().context("a Pod has no name")?.to_owned();
        api.try_send("POST", PODS_PATH, pod)?;
        api.try_send("PATCH", &format!("{PODS_PATH}/{name}/status"), &json!({"status": pod["status"]}))?;
        Ok(name)
    };
    list["items"].as_array_mut().context("the list has no items")?.iter_mut().map(create).collect()
}

/// Starts the watcher, and then updates each Pod once. The watcher prints a line after the list and after the updates.
fn measure(cluster: &Cluster, watcher: Option<&Subject>, names: &[String], value: &str) -> Result<Run> {
    let api = cluster.api();
    let started = cpu_seconds(&api)?;
    let watcher = watcher.map(|subject| subject.start(&cluster.kubeconfig("admin"), names.len())).transpose()?;
    let wait = || watcher.as_ref().map(|watcher| watcher.pair()).transpose();
    wait()?;
    let listed = cpu_seconds(&api)?;
    for name in names {
        api.try_send("PATCH", &format!("{PODS_PATH}/{name}"), &json!({"metadata": {"annotations": {"run": value}}}))?;
    }
    wait()?;
    let updated = cpu_seconds(&api)?;
    let micros_each = |seconds: f64| seconds * 1e6 / names.len() as f64;
    Ok(Run { list: micros_each(listed - started), update: micros_each(updated - listed) })
}

fn cpu_seconds(api: &Api) -> Result<f64> {
    let metrics = api.get("/metrics");
    let mut lines = metrics.as_str().unwrap_or_default().lines();
    let value = lines.find_map(|line| line.strip_prefix("process_cpu_seconds_total "));
    Ok(value.context("the API server does not report its CPU time")?.parse()?)
}
