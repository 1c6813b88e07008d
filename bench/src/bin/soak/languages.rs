//! One instance of the tour in each language, for many calls. Its memory and its cost per call must stay flat.
//!
//! The calls are spread over 1,000 objects, and each makes a lookup and a finding. Three in twenty also read every part
//! of the object, use `state`, or fail. The run exits 1 unless the best of the last three tenths is within 1.5 times
//! the CPU, and 4 MiB, of the worst of the first three. `soak languages 1000000 python` runs one language.

use std::process::ExitCode;
use std::sync::mpsc;

use kubehook_tests::stand_in::{Request, serve};
use kubehook_tests::{Host, LANGUAGES, Workspace, in_repository, tour};
use parking_lot::Mutex;
use serde_json::json;

const OBJECTS: u64 = 1000;
const TENTHS: u64 = 10;
/// Between them they read every part of an object, use `state`, and fail. None traps, which would hide a leak.
const ERRANDS: [&str; 3] = ["describe", "remember", "refuse"];
const ERRAND_EVERY: u64 = 20;
const MOST_SLOWDOWN: f64 = 1.5;
const MOST_GROWTH_MIB: f64 = 4.0;

struct Sample {
    micros_per_call: f64,
    memory: f64,
}

pub fn run(calls: u64, only: &[String]) -> ExitCode {
    let rounds = calls.div_ceil(TENTHS * OBJECTS);
    println!("\n{} calls on one instance, in tenths", rounds * TENTHS * OBJECTS);
    let mut verdict = ExitCode::SUCCESS;
    for language in if only.is_empty() { LANGUAGES.to_vec() } else { only.iter().map(String::as_str).collect() } {
        let samples = measure(language, rounds);
        let row = |figure: fn(&Sample) -> f64| String::from_iter(samples.iter().map(|s| format!("{:>7.1}", figure(s))));
        println!(
            "{language:<6} µs {}\n      MiB {}",
            row(|sample| sample.micros_per_call),
            row(|sample| sample.memory)
        );
        if !is_flat(&samples) {
            println!("{language} is not flat");
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}

/// Compares the best of the last three tenths with the worst of the first three, since collectors work in cycles.
fn is_flat(samples: &[Sample]) -> bool {
    let early = |figure: fn(&Sample) -> f64| samples.iter().take(3).map(figure).fold(f64::MIN, f64::max);
    let late = |figure: fn(&Sample) -> f64| samples.iter().rev().take(3).map(figure).fold(f64::MAX, f64::min);
    late(|sample| sample.micros_per_call) <= MOST_SLOWDOWN * early(|sample| sample.micros_per_call)
        && late(|sample| sample.memory) <= MOST_GROWTH_MIB + early(|sample| sample.memory)
}

fn measure(language: &str, rounds: u64) -> Vec<Sample> {
    let (_workspace, host, next_round) = start(language);
    let mut calls = 0;
    let mut sample = |_| {
        let before = host.cpu_seconds();
        for _ in 0..rounds {
            next_round.send(()).unwrap();
            calls += OBJECTS;
            host.line(json!({"calls": calls}));
            host.take_lines();
        }
        Sample {
            micros_per_call: (host.cpu_seconds() - before) * 1e6 / (rounds * OBJECTS) as f64,
            memory: host.memory(),
        }
    };
    let samples = (0..TENTHS).map(&mut sample).collect();
    let log = host.stop().log;
    assert_eq!(log.lines().find(|line| line.contains("is retried")), None, "{language} may have had a fresh instance");
    samples
}

/// A host, and the way to have its server change every object once.
fn start(language: &str) -> (Workspace, Host, mpsc::Sender<()>) {
    let workspace = Workspace::default();
    workspace.save("plugins/tour.yaml", std::fs::read(in_repository("examples/tour/tour.yaml")).unwrap());
    workspace.save("plugins/rust/dist/tour.wasm", tour(language));
    workspace.compile();
    let (next_round, wanted) = mpsc::channel();
    let wanted = Mutex::new(wanted);
    let kubeconfig = serve(&workspace, move |request, reply| {
        let Request::Watch(mut version) = request else { return reply.list(1, &[]) };
        reply.begin("200 OK")?;
        reply.flush()?;
        for () in wanted.lock().iter() {
            for index in 0..OBJECTS {
                version += 1;
                reply.event("MODIFIED", &object(index, version))?;
            }
            reply.flush()?;
        }
        Ok(())
    });
    let host = workspace.start_on(&kubeconfig, "run plugins");
    host.logged("synced");
    (workspace, host, next_round)
}

/// Each call makes a lookup and a finding.
fn object(index: u64, version: u64) -> String {
    let errand = ERRANDS.get((index % ERRAND_EVERY) as usize).unwrap_or(&"");
    let annotations = format!(r#"{{"do":"{errand}","needs":"absent","note":"thé {index}"}}"#);
    format!(
        r#"{{"metadata":{{"name":"map-{index}","namespace":"default","uid":"{index}","resourceVersion":"{version}","annotations":{annotations}}},"data":{{"version":"{version}"}}}}"#
    )
}
