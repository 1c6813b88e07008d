//! CPU per event beside every peer, and the chart of it.
//!
//! The chart goes to `target/bench/chart.svg`. The kernel's share of kubehook's CPU is in reading the socket and
//! supplying pages.

use anyhow::Result;
use kubehook_tests::in_repository;

use crate::Options;
use crate::chart::{self, Panel};
use crate::figures::{Figures, grouped};
use crate::replay::{ROUNDS, Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

const CHART: &str = "target/bench/chart.svg";
const RUNS: usize = 5;
/// Single runs differ by a third, so it takes this many to tell whether two builds differ by 5%.
const RUNS_WITH_BASELINE: usize = 101;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut subjects = vec![Subject::kubehook()?];
    let mut limits = Vec::new();
    if let Some(binary) = &options.baseline {
        subjects.push(Subject::baseline(binary)?);
        limits.push(1.05);
    }
    if !options.alone {
        let peers = [Subject::client_go_protobuf(), Subject::kube_rs(), Subject::client_go_json()];
        subjects.extend(peers.map(|peer| peer.at_most(RUNS)));
        limits.extend([1.0 / 4.0, 1.0 / 3.0, 1.0 / 5.0]);
        subjects.push(Subject::kopf().at_most(1));
    }
    let runs = if options.baseline.is_some() { RUNS_WITH_BASELINE } else { RUNS };
    let results = interleave(&subjects, options.runs(runs), |subject| Stream::measure(subject, options.pods))?;

    let stream = format!("{} Pods, then {} updates", grouped(options.pods), grouped(ROUNDS * options.pods));
    let columns = ["", "CPU per event, µs", "updates alone, µs", "peak memory, MiB", "runs"];
    let table = Table::start(&format!("{stream}:"), &columns);
    let mut cpu = Panel { title: "CPU per event", unit: "µs", figures: Vec::new() };
    let mut memory = Panel { title: "Peak memory", unit: "MiB", figures: Vec::new() };
    for (subject, runs) in subjects.iter().zip(&results) {
        let (event, peak) = (Figures::of(runs, Stream::micros_per_event), Figures::of(runs, Stream::peak_mib));
        table.row(&[&subject.name, &event, &Figures::of(runs, Stream::micros_per_update), &peak, &runs.len()]);
        cpu.figures.push(event.median());
        memory.figures.push(peak.median());
    }

    let beside_peer = |(limit, peer): (f64, usize)| {
        let what = format!("CPU per event, as a share of that of {}", subjects[peer].name);
        Target::ratio(what, cpu.figures[0] / cpu.figures[peer], limit)
    };
    let targets = limits.into_iter().zip(1..).map(beside_peer).collect();
    if !options.alone && options.baseline.is_none() {
        let names = Vec::from_iter(subjects.iter().map(|subject| subject.name.as_str()));
        let caption = format!("{stream}. Each keeps a cache and checks every image. Less is better.");
        std::fs::write(in_repository(CHART), chart::draw(&names, &[cpu, memory], &caption))?;
        eprintln!("  wrote {CHART}");
    }
    Ok(targets)
}
