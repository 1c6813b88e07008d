//! The standard stream, and the same with ten times the Pods, which kubehook keeps compressed.
//!
//! Compressing and decompressing are about a fifth of the larger run. Its peak memory has two causes besides the cache.
//! The queue holds two versions of each waiting Pod. A save adds a record of each changed Pod, and then the whole
//! compressed log. Slices of a few thousand records would bound the second.

use anyhow::Result;

use crate::Options;
use crate::figures::{Figures, grouped};
use crate::replay::{ROUNDS, Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let sizes = [options.pods, 10 * options.pods];
    let mut subjects = vec![Subject::kubehook()?];
    subjects.extend((!options.alone).then(Subject::client_go_protobuf));
    let both = |subject: &Subject| Ok([Stream::measure(subject, sizes[0])?, Stream::measure(subject, sizes[1])?]);
    let results = interleave(&subjects, options.runs(3), both)?;

    let title = format!("More Pods, and {ROUNDS} updates of each:");
    let table = Table::start(&title, &["", "Pods", "seconds", "CPU per event, µs", "peak memory, MiB", "runs"]);
    let row = |subject: usize, size: usize| {
        let runs = || results[subject].iter().map(|run| &run[size]);
        let seconds = Figures::of(runs(), |run| run.ended.seconds);
        let event = Figures::of(runs(), Stream::micros_per_event);
        let peak = Figures::of(runs(), Stream::peak_mib);
        table.row(&[&subjects[subject].name, &grouped(sizes[size]), &seconds, &event, &peak, &seconds.count()]);
        [seconds.median(), event.median() * sizes[size] as f64, peak.median()]
    };
    let [small, large] = [row(0, 0), row(0, 1)];
    let growth = |(index, what): (usize, &str)| {
        Target::ratio(format!("10 times the Pods: times the {what}"), large[index] / small[index], 11.0)
    };
    let mut targets = Vec::from_iter(["time", "CPU", "memory"].into_iter().enumerate().map(growth));
    if let Some(peer) = subjects.get(1) {
        let [_, [_, peer_cpu, _]] = [row(1, 0), row(1, 1)];
        let what = format!("CPU per event with {} Pods, as a share of that of {}", grouped(sizes[1]), peer.name);
        targets.push(Target::ratio(what, large[1] / peer_cpu, 0.5));
    }
    Ok(targets)
}
