//! The standard stream, and the same with ten times the Pods.

use anyhow::Result;

use crate::Options;
use crate::figures::{Figures, grouped};
use crate::replay::{ROUNDS, Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let sizes = [options.pods, 10 * options.pods];
    let both = |subject: &Subject| Ok([Stream::measure(subject, sizes[0])?, Stream::measure(subject, sizes[1])?]);
    let runs = interleave(&[Subject::kubehook()?], options.runs(3), both)?.remove(0);

    let title = format!("kubehook with more Pods, and {ROUNDS} updates of each:");
    let table = Table::start(&title, &["Pods", "seconds", "CPU seconds", "peak memory, MiB", "runs"]);
    let [small, large] = [0, 1].map(|size| {
        let usages = || runs.iter().map(|run| run[size].ended);
        let seconds = Figures::of(usages(), |usage| usage.seconds);
        let cpu = Figures::of(usages(), |usage| usage.cpu_seconds);
        let peak = Figures::of(usages(), |usage| usage.peak_mib);
        table.row(&[&grouped(sizes[size]), &seconds, &cpu, &peak, &runs.len()]);
        [seconds.median(), cpu.median(), peak.median()]
    });
    let growth = |(index, what): (usize, &str)| {
        Target::ratio(format!("10 times the Pods: times the {what}"), large[index] / small[index], 11.0)
    };
    Ok(["time", "CPU", "memory"].into_iter().enumerate().map(growth).collect())
}
