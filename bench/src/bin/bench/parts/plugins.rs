//! Many plugins on one kind, beside one. Also one that may run many calls at once, and never waits.
//!
//! Each plugin reads only the name. The modules differ, so they share no compiled code. The plugin that never waits
//! should keep one instance, and cost what it does at the default concurrency.
//!
//! Two changes would reach the targets for each further plugin:
//!
//! - Each plugin compresses and saves its own copy of what it handled. Its records could instead refer by UID and
//!   version to bodies that the host saves once.
//! - The rest of the cost has no peak: finding the object's queue entry is 9% of it, copying 6%, the plugin's code 5%,
//!   and no other function 4%. A WIT export that takes a batch, with one log of changes for all plugins, would share
//!   that work and the backlog's memory. Deadlines, retries and traps would then need to find the event at fault.

use anyhow::Result;

use super::MANY_PLUGINS;
use crate::Options;
use crate::figures::Figures;
use crate::replay::{Replay, Stream, interleave};
use crate::report::{Table, Target};
use crate::status::instances;
use crate::subject::Subject;

const CONCURRENCY: usize = 16;
const RUNS: usize = 3;
/// Single runs differ by a third, so the two subjects that should cost the same get more.
const RUNS_OF_ONE_PLUGIN: usize = 21;

struct Run {
    stream: Stream,
    /// The instances of all plugins, at the end of the run.
    instances: u64,
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    // Each instance keeps its own tally, so a run also fails if a second instance takes any event.
    let mut concurrent = Subject::name_checks(1)?.with_concurrency(CONCURRENCY);
    concurrent.name += &format!(", `limits.concurrency: {CONCURRENCY}`");
    let subjects = [Subject::name_checks(1)?, concurrent, Subject::name_checks(MANY_PLUGINS)?.at_most(RUNS)];
    let results = interleave(&subjects, options.runs(RUNS_OF_ONE_PLUGIN), |subject| {
        let mut replay = Replay::start(subject, options.pods)?;
        let stream = Stream::play(&mut replay, options.pods)?;
        Ok(Run { stream, instances: instances(&replay.client, subject.concurrency.unwrap_or(1))? })
    })?;

    let columns = ["", "CPU per event, µs", "updates alone, µs", "peak memory, MiB", "instances", "runs"];
    let table = Table::start("Plugins that read only the name:", &columns);
    let [(one_cpu, one_peak), (concurrent_cpu, _), (many_cpu, many_peak)] = [0, 1, 2].map(|index| {
        let runs = &results[index];
        let event = Figures::of(runs, |run| run.stream.micros_per_event());
        let update = Figures::of(runs, |run| run.stream.micros_per_update());
        let peak = Figures::of(runs, |run| run.stream.peak_mib());
        let instances = runs.iter().map(|run| run.instances).max().unwrap_or_default();
        table.row(&[&subjects[index].name, &event, &update, &peak, &instances, &runs.len()]);
        (event.median(), peak.median())
    });
    let each_more = |many: f64, one: f64| (many - one) / (MANY_PLUGINS - 1) as f64;
    let never_waits = format!("A plugin that never waits, at concurrency {CONCURRENCY}: times the CPU at 1");
    Ok(vec![
        Target::ratio(never_waits, concurrent_cpu / one_cpu, 1.05),
        Target::under("Each more plugin: CPU per event", each_more(many_cpu, one_cpu), 3.5, "µs"),
        Target::under("Each more plugin: memory", each_more(many_peak, one_peak), 1.5, "MiB"),
    ])
}
