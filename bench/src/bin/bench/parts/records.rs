//! What it costs to record each call.
//!
//! The figure compares the medians of runs with and without `limits.records: 0`.

use anyhow::Result;

use crate::Options;
use crate::figures::Figures;
use crate::replay::{Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

/// Single runs differ by more than the target allows.
const RUNS: usize = 41;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let mut without = Subject::kubehook()?.with_settings("config: {every: ARGUMENT}\nlimits: {records: 0}");
    without.name = "`limits.records: 0`".to_owned();
    let subjects = [Subject::kubehook()?, without];
    let results = interleave(&subjects, options.runs(RUNS), |subject| Stream::measure(subject, options.pods))?;

    let table =
        Table::start("With and without records of calls:", &["", "CPU per event, µs", "peak memory, MiB", "runs"]);
    let [with, without] = [0, 1].map(|index| {
        let runs = &results[index];
        let event = Figures::of(runs, Stream::micros_per_event);
        table.row(&[&subjects[index].name, &event, &Figures::of(runs, Stream::peak_mib), &runs.len()]);
        event.median()
    });
    Ok(vec![Target::under("Records: added to the CPU per event", 100.0 * (with / without - 1.0), 5.0, "%")])
}
