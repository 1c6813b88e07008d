//! What many plugins cost while nothing happens.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use super::MANY_PLUGINS;
use crate::Options;
use crate::figures::{Figures, grouped};
use crate::replay::{Replay, interleave};
use crate::report::{Table, Target};
use crate::subject::Subject;

const SETTLING: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(4);

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let subjects = [Subject::name_checks(MANY_PLUGINS)?];
    let results = interleave(&subjects, options.runs(3), |subject| {
        let mut replay = Replay::start(subject, options.pods)?;
        replay.catch_up()?;
        replay.settle()?;
        sleep(SETTLING);
        let before = replay.client.usage()?;
        sleep(WINDOW);
        let after = replay.client.usage()?;
        // It counts only if every plugin was still listening.
        replay.play(&format!("update {}", options.pods / 10))?;
        Ok((after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds))
    })?;

    let percent = Figures::of(&results[0], |share| 100.0 * share);
    let title = format!("Idle for {WINDOW:?}, with {} Pods cached:", grouped(options.pods));
    Table::start(&title, &["", "% of a core", "runs"]).row(&[&subjects[0].name, &percent, &percent.count()]);
    Ok(vec![Target::under(format!("Idle with {MANY_PLUGINS} plugins"), percent.median(), 0.5, "% of a core")])
}
