//! The same operator on kubehook, controller-runtime and Kopf. Each run has a real API server of its own.
//!
//! For each Database, the operator adds a finalizer, creates a Secret, a Service and a `StatefulSet`, calls an outside
//! API that takes 300 ms, and sets two conditions. Each implementation runs 16 calls at once.
//!
//! - The API server and etcd are on loopback, on the same cores. The 200 Databases exist before the operator starts. No
//!   operator uses leader election.
//! - Time is from the start of the process until a watch has seen every Database done. CPU, memory and requests are
//!   counted until the operator has made no request for a second, and kubehook has saved its checkpoint.
//! - kubehook's compile cache is warm, except in the row for the first start. Building the module and the Go program is
//!   never counted.
//! - Requests are counted from the audit log, and include discovery, lists, watches and failures. Four of
//!   controller-runtime's are streaming lists, which the tests' etcd is too old for.
//! - A repair is from the request that deletes a Service until a watch sees the new one, while the outside calls of ten
//!   more Databases hang. A run's figure is the median of five.
//! - Lines are those that are neither blank nor a comment, in the project's format for each language. They leave out
//!   YAML, and the Go methods that `controller-gen` would generate.
//! - A run counts only if every child, owner reference, condition and outside call is right, and a deleted Database is
//!   finalized.
//!
//! The peers are in `bench/operator`:
//!
//! - controller-runtime uses `Owns` and `CreateOrUpdate`, with no client-side rate limit. It filters Databases by
//!   generation, and patches the status only if that changed. By default a reconcile can read a status from before its
//!   own write, and repeat the outside call. So a second row has the experimental `EnableReadYourWritesConsistency`.
//! - Kopf has synchronous handlers on 16 threads, with the official Kubernetes client. A change of a child annotates
//!   its Database.

mod audit;
mod expected;
mod run;
mod watch;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;

use anyhow::{Context, Result};
use kubehook_tests::in_repository;

use self::run::{DATABASES, DELAY, HANGING_CALLS, Run};
use crate::Options;
use crate::figures::{Figures, grouped};
use crate::report::{Table, Target};
use crate::subject::{Subject, module};

const RUNS: usize = 5;
/// The peers have the same number in their source.
const CONCURRENCY: usize = 16;
/// The example's own settings, with another outside API.
const SETTINGS: &str = "
config: {api: 'ARGUMENT'}
allow:
  kubernetes:
    - {apiVersion: example.com/v1, kind: Database, verbs: [patch]}
    - {apiVersion: example.com/v1, kind: Database, subresource: status, verbs: [patch]}
    - {apiVersion: v1, kind: Secret, verbs: [list, watch, create]}
    - {apiVersion: v1, kind: Service, verbs: [create, patch]}
    - {apiVersion: apps/v1, kind: StatefulSet, verbs: [create, patch]}
    - {apiVersion: v1, kind: Event, verbs: [create]}
  http: ['ARGUMENT']";

const KUBEHOOK_SOURCES: &[&str] = &["examples/database-operator/src/lib.rs"];
const CONTROLLER_RUNTIME_SOURCES: &[&str] = &[
    "bench/operator/controller-runtime/main.go",
    "bench/operator/controller-runtime/reconciler.go",
    "bench/operator/controller-runtime/types.go",
];
const KOPF_SOURCES: &[&str] = &["bench/operator/kopf/databases.py"];

/// One implementation of the operator, and its runs so far.
struct Operator {
    subject: Subject,
    lines_of_code: usize,
    runs: Vec<Run>,
}

impl Operator {
    fn new(subject: Subject, sources: &[&str]) -> Result<Self> {
        let lines_of_code = sources.iter().map(|path| lines_of_code(path)).sum::<Result<_>>()?;
        Ok(Self { subject, lines_of_code, runs: Vec::new() })
    }

    fn figures(&self, figure: impl Fn(&Run) -> f64) -> Figures {
        Figures::of(&self.runs, figure)
    }
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let module = module("target/wasm32-wasip2/plugin/database_operator.wasm")?;
    let kubehook = Subject::plugins("kubehook", &module, 1).with_settings(SETTINGS).with_concurrency(CONCURRENCY);
    let mut operators = vec![Operator::new(kubehook, KUBEHOOK_SOURCES)?];
    if !options.alone {
        let default = Subject::controller_runtime_operator("controller-runtime", &[]);
        let tuned =
            Subject::controller_runtime_operator("controller-runtime, read-your-writes", &["-read-your-writes"]);
        operators.push(Operator::new(default, CONTROLLER_RUNTIME_SOURCES)?);
        operators.push(Operator::new(tuned.at_most(3), CONTROLLER_RUNTIME_SOURCES)?);
        operators.push(Operator::new(Subject::kopf_operator().at_most(1), KOPF_SOURCES)?);
    }

    // This run fills the compile cache for the others.
    eprintln!("  kubehook, compiling the module first");
    let cold = Run::measure(&operators[0].subject)?;
    for run in 1..=options.runs(RUNS) {
        for operator in operators.iter_mut().filter(|operator| run <= operator.subject.most_runs) {
            eprintln!("  {}, run {run}", operator.subject.name);
            operator.runs.push(Run::measure(&operator.subject)?);
        }
    }
    print_costs(&operators, cold);
    print_requests(&operators);
    let controller_runtimes = operators.get(1..3).unwrap_or_default();
    Ok(targets(&operators[0], controller_runtimes))
}

fn print_costs(operators: &[Operator], cold: Run) {
    let title = format!("{DATABASES} Databases, {CONCURRENCY} at once, with an outside API that takes {DELAY:?}:");
    let columns = ["", "seconds", "CPU seconds", "peak memory, MiB", "API requests", "repair, ms", "lines", "runs"];
    let table = Table::start(&title, &columns);
    let row = |name: &str, runs: &[Run], lines_of_code: usize| {
        let figures = [Run::seconds, Run::cpu_seconds, Run::peak_mib, Run::request_count, Run::repair_millis]
            .map(|figure| Figures::of(runs, figure));
        let [seconds, cpu, peak, requests, repair] = &figures;
        table.row(&[&name, seconds, cpu, peak, requests, repair, &lines_of_code, &runs.len()]);
    };
    for operator in operators {
        row(&operator.subject.name, &operator.runs, operator.lines_of_code);
    }
    row("kubehook, compiling the module first", &[cold], operators[0].lines_of_code);
}

fn print_requests(operators: &[Operator]) {
    let runs = Vec::from_iter(operators.iter().map(|operator| &operator.runs[0]));
    let names = operators.iter().map(|operator| operator.subject.name.as_str());
    let table = Table::start("The requests of each one's first run:", &Vec::from_iter([""].into_iter().chain(names)));
    let row = |label: &str, count: &dyn Fn(&Run) -> usize| {
        let cells = Vec::from_iter([label.to_owned()].into_iter().chain(runs.iter().map(|run| grouped(count(run)))));
        table.row(&Vec::from_iter(cells.iter().map(|cell| cell as &dyn Display)));
    };
    for label in BTreeSet::from_iter(runs.iter().flat_map(|run| run.requests.keys())) {
        row(label, &|run| run.requests.get(label).copied().unwrap_or_default());
    }
    row("Calls to the outside API", &|run| run.outside_calls);
}

fn targets(kubehook: &Operator, peers: &[Operator]) -> Vec<Target> {
    let repair = format!("Operator: a repair while {HANGING_CALLS} calls hang");
    let mut targets = vec![
        Target::under(format!("Operator: {DATABASES} Databases"), kubehook.figures(Run::seconds).median(), 10.0, "s"),
        Target::under(repair, kubehook.figures(Run::repair_millis).median(), 1000.0, "ms"),
    ];
    for peer in peers {
        let share = |what: &str, figure: fn(&Run) -> f64| {
            let ratio = kubehook.figures(figure).median() / peer.figures(figure).median();
            Target::ratio(format!("Operator: {what}, as a share of that of {}", peer.subject.name), ratio, 1.0)
        };
        targets.push(share("time", Run::seconds));
        targets.push(share("CPU", Run::cpu_seconds));
        targets.push(share("API requests", Run::request_count));
    }
    targets
}

/// Counts the lines that are neither blank nor a comment. A Python docstring must fit on one line.
fn lines_of_code(path: &str) -> Result<usize> {
    let source = fs::read_to_string(in_repository(path)).with_context(|| format!("cannot read {path}"))?;
    let is_comment = |line: &str| ["//", "# ", "\"\"\""].iter().any(|start| line.starts_with(start));
    Ok(source.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line)).count())
}
