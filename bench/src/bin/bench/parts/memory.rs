//! Peak memory in a large cluster, after the first list and after a relist.
//!
//! The cost of a cached Pod includes its keys, and its entry in one plugin's queue.

use anyhow::Result;

use crate::Options;
use crate::figures::{Figures, grouped};
use crate::replay::{Replay, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let pods = 10 * options.pods;
    let mut subjects = vec![Subject::kubehook()?];
    if !options.alone {
        subjects.extend([Subject::client_go_protobuf(), Subject::kube_rs(), Subject::client_go_json().at_most(1)]);
    }
    let results = interleave(&subjects, options.runs(3), |subject| {
        let mut replay = Replay::start(subject, pods)?;
        replay.catch_up()?;
        let listed = replay.settle()?;
        // Only a watch can expire, and a watch starts only once a list has ended. Updates prove both.
        let tenth = pods / 10;
        replay.play(&format!("update {tenth}"))?;
        replay.play(&format!("expire {tenth}"))?;
        replay.play(&format!("update {tenth}"))?;
        let relisted = replay.settle()?;
        Ok((listed.peak_mib, relisted.peak_mib))
    })?;

    let title = format!("Peak memory with {} Pods, in MiB:", grouped(pods));
    let table = Table::start(&title, &["", "after the list", "after a relist", "runs"]);
    let mut peaks = Vec::new();
    for (subject, runs) in subjects.iter().zip(&results) {
        let (listed, relisted) = (Figures::of(runs, |run| run.0), Figures::of(runs, |run| run.1));
        table.row(&[&subject.name, &listed, &relisted, &runs.len()]);
        peaks.push((listed.median(), relisted.median()));
    }

    let (listed, relisted) = peaks[0];
    let beside_best_peer = peaks[1..].iter().map(|peer| peer.0).reduce(f64::min).map(|best| {
        let what = format!("Peak memory with {} Pods, as a share of the best peer's", grouped(pods));
        Target::ratio(what, listed / best, 1.0 / 10.0)
    });
    let relist = Target::under("Peak memory in a relist, over that of the list", relisted / listed, 1.3, "times");
    let peak = Target::under(format!("Peak memory with {} Pods", grouped(pods)), listed, 250.0, "MiB");
    Ok([peak].into_iter().chain(beside_best_peer).chain([relist]).collect())
}
