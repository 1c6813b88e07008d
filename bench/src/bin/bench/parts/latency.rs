//! From a write on a real API server to the handler. kubehook and client-go, in both formats, watch the same writes.
//!
//! The server is on loopback, and shares the cores. Each patch carries the time at which it was sent.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kubehook_tests::{Api, Cluster, eventually};
use serde_json::json;

use super::timing::micros_now;
use crate::Options;
use crate::figures::{Figures, grouped};
use crate::process::Process;
use crate::report::{Table, Target};
use crate::subject::{Subject, rust_plugin};

const PODS_PATH: &str = "/api/v1/namespaces/default/pods";
const PER_SECOND: usize = 200;
const WRITES: usize = 10 * PER_SECOND;
/// Each has a Pod of its own. With this many, a slow answer does not hold up the next write.
const WRITERS: usize = 20;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut subjects = vec![Subject::plugins("kubehook", &rust_plugin("stopwatch")?, 1)];
    if !options.alone {
        subjects.push(Subject::client_go("client-go, protobuf", &["-protobuf", "-stopwatch"]));
        subjects.push(Subject::client_go("client-go, JSON", &["-stopwatch"]));
    }
    let cluster = Cluster::start();
    let api = cluster.api();
    create_pods(&api);
    let start = |subject: &Subject| {
        let watcher = subject.start(&cluster.kubeconfig("admin"), 1)?;
        (0..WRITERS).try_for_each(|_| watcher.line().map(drop))?;
        Ok(watcher)
    };
    let watchers = subjects.iter().map(start).collect::<Result<Vec<_>>>()?;
    // A second of writes warms up the server and the watchers.
    Run::measure(&api, &watchers, PER_SECOND)?;
    let runs = (0..options.runs(5)).map(|_| Run::measure(&api, &watchers, WRITES)).collect::<Result<Vec<_>>>()?;

    let rate = Figures::of(&runs, |run| run.writes_per_second);
    let title = format!("From write to handler in ms, over {} writes at {rate} a second:", grouped(WRITES));
    let table = Table::start(&title, &["", "median", "p99", "runs"]);
    for (index, subject) in subjects.iter().enumerate() {
        let percentile = |percent| Figures::of(&runs, |run| run.delays[index].percentile(percent));
        table.row(&[&subject.name, &percentile(50), &percentile(99), &runs.len()]);
    }
    let beside_peer = |peer: usize| {
        let excess = Figures::of(&runs, |run| run.delays[0].percentile(99) - run.delays[peer].percentile(99));
        let what = format!("p99 from write to handler, less that of {}", subjects[peer].name);
        Target::under(what, excess.median(), 1.0, "ms")
    };
    Ok((1..subjects.len()).map(beside_peer).collect())
}

fn create_pods(api: &Api) {
    let containers = json!([{"name": "app", "image": "registry.example.com/shop/checkout:2.14.3"}]);
    for writer in 0..WRITERS {
        let pod = json!({"metadata": {"name": format!("pod-{writer}")}, "spec": {"containers": containers}});
        // The API server makes this namespace a moment after it is ready.
        eventually("a Pod is created", || api.try_send("POST", PODS_PATH, &pod).ok());
    }
}

struct Run {
    writes_per_second: f64,
    /// In milliseconds, for each watcher.
    delays: Vec<Figures>,
}

impl Run {
    fn measure(api: &Api, watchers: &[Process], writes: usize) -> Result<Self> {
        let started = Instant::now();
        let mut written: Vec<u64> = thread::scope(|scope| {
            let writers =
                Vec::from_iter((0..WRITERS).map(|writer| scope.spawn(move || write(api, writer, writes, started))));
            writers.into_iter().flat_map(|writer| writer.join().expect("a write failed")).collect()
        });
        let writes_per_second = writes as f64 / started.elapsed().as_secs_f64();
        written.sort_unstable();
        let delays = watchers.iter().map(|watcher| delays(watcher, &written)).collect::<Result<_>>()?;
        Ok(Self { writes_per_second, delays })
    }
}

/// Makes one writer's share of the writes. Each carries the time at which it was sent, and those are returned.
fn write(api: &Api, writer: usize, writes: usize, started: Instant) -> Vec<u64> {
    let send = |turn: usize| {
        thread::sleep(Duration::from_secs_f64(turn as f64 / PER_SECOND as f64).saturating_sub(started.elapsed()));
        let now = micros_now();
        let patch = json!({"metadata": {"annotations": {"written": now.to_string()}}});
        api.send("PATCH", &format!("{PODS_PATH}/pod-{writer}"), &patch);
        now
    };
    (writer..writes).step_by(WRITERS).map(send).collect()
}

fn delays(watcher: &Process, written: &[u64]) -> Result<Figures> {
    let mut calls = written.iter().map(|_| watcher.pair()).collect::<Result<Vec<_>>>()?;
    calls.sort_by_key(|(_, written)| *written);
    ensure!(calls.iter().map(|(_, written)| written).eq(written), "the calls are not one for each write");
    Ok(Figures::of(calls, |(handled, written)| (handled as f64 - written as f64) / 1e3))
}
