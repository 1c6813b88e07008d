//! CPU per event, with the checkpoint in its default folder. Each figure includes the save after the last event.

use anyhow::Result;

use super::with_and_without;
use crate::Options;
use crate::figures::{Figures, grouped, rounded};
use crate::replay::{Replay, Stream, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

const RUNS: usize = 21;
const STEADY_RUNS: usize = 5;
const STEADY_PER_SECOND: usize = 1000;
const MOST_RATIO: f64 = 1.3;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let subjects = with_and_without("image_check")?;
    let pods = options.pods;
    let stream = |subject: &Subject| Ok(Stream::measure(subject, pods)?.micros_per_event());
    let streams = interleave(&subjects, options.runs(RUNS), stream)?;
    let steady = interleave(&subjects, options.runs(STEADY_RUNS), |subject| steady_micros(subject, pods))?;

    let title = format!("CPU per event in µs, with {} Pods and the checkpoint in a folder:", grouped(pods));
    let table = Table::start(&title, &["", &subjects[0].name, &subjects[1].name, "ratio", "runs"]);
    let compare = |load: &str, results: &[Vec<f64>]| {
        let [with, without] = [0, 1].map(|index| Figures::of(&results[index], |micros| *micros));
        let ratio = with.median() / without.median();
        table.row(&[&load, &with, &without, &rounded(ratio), &with.count()]);
        Target::ratio(format!("Checkpoint: times the CPU per event of none, {load}"), ratio, MOST_RATIO)
    };
    Ok(vec![
        compare("in the stream", &streams),
        compare(&format!("at {} updates a second", grouped(STEADY_PER_SECOND)), &steady),
    ])
}

/// The stream is so fast that one save covers several changes to a Pod. Here each change is to another Pod.
fn steady_micros(subject: &Subject, pods: usize) -> Result<f64> {
    let mut replay = Replay::start(subject, pods)?;
    replay.catch_up()?;
    let before = replay.settle()?;
    // A plugin prints its tally after each tenth of the Pods.
    let updates = 5 * pods.div_ceil(10);
    replay.play(&format!("pace {updates} {STEADY_PER_SECOND}"))?;
    let after = replay.settle()?;
    Ok((after.cpu_seconds - before.cpu_seconds) * 1e6 / updates as f64)
}
