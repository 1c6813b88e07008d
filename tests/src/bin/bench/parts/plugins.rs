//! Many plugins on one kind, beside one.

use anyhow::Result;

use super::MANY_PLUGINS;
use crate::Options;
use crate::figures::Figures;
use crate::replay::{Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let subjects = [Subject::name_checks(1)?, Subject::name_checks(MANY_PLUGINS)?];
    let results = interleave(&subjects, options.runs(3), |subject| Stream::measure(subject, options.pods))?;

    let columns = ["", "CPU per event, µs", "updates alone, µs", "peak memory, MiB", "runs"];
    let table = Table::start("Plugins that read only the name:", &columns);
    let [(one_cpu, one_peak), (many_cpu, many_peak)] = [0, 1].map(|index| {
        let runs = &results[index];
        let (event, peak) = (Figures::of(runs, Stream::micros_per_event), Figures::of(runs, Stream::peak_mib));
        table.row(&[&subjects[index].name, &event, &Figures::of(runs, Stream::micros_per_update), &peak, &runs.len()]);
        (event.median(), peak.median())
    });
    let each_more = (many_peak - one_peak) / (MANY_PLUGINS - 1) as f64;
    Ok(vec![
        Target::ratio(format!("{MANY_PLUGINS} plugins: times the CPU of one"), many_cpu / one_cpu, 2.0),
        Target::under(format!("{MANY_PLUGINS} plugins: memory for each more"), each_more, 2.0, "MiB"),
    ])
}
