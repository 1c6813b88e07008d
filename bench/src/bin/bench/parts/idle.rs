//! What many plugins, or many manifest files, cost while nothing happens.
//!
//! Both are measured over 4 s, so the figure for files leaves out the periodic rescan.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::MANY_PLUGINS;
use crate::Options;
use crate::figures::{Figures, grouped, rounded};
use crate::process::Process;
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
        let share = idle_share(&replay.client)?;
        // It counts only if every plugin was still listening.
        replay.play(&format!("update {}", options.pods / 10))?;
        Ok(share)
    })?;

    let percent = Figures::of(&results[0], |share| 100.0 * share);
    let title = format!("Idle for {WINDOW:?}, with {} Pods cached:", grouped(options.pods));
    let table = Table::start(&title, &["", "% of a core", "runs"]);
    table.row(&[&subjects[0].name, &percent, &percent.count()]);
    let files = format!("`run -f` on {} files", grouped(10 * options.pods));
    let on_files = 100.0 * idle_on_files(10 * options.pods)?;
    table.row(&[&files, &rounded(on_files), &1]);
    Ok(vec![
        Target::under(format!("Idle with {MANY_PLUGINS} plugins"), percent.median(), 0.5, "% of a core"),
        Target::under(format!("Idle, {files}"), on_files, 0.5, "% of a core"),
    ])
}

/// The share of a core that a host takes to follow this many files, with a Pod in each.
fn idle_on_files(count: usize) -> Result<f64> {
    let subject = Subject::name_checks(1)?.with_flags("--from manifests");
    let save = |number: usize| {
        let spec = json!({"containers": [{"name": "app", "image": "app"}]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("pod-{number}")}, "spec": spec});
        subject.workspace.save(&format!("manifests/{}/{number}.json", number % 100), pod.to_string());
    };
    (0..count).for_each(save);
    // The host reads a file again while it is too new for its times to be trusted.
    sleep(3 * SETTLING);
    let host = subject.start(&subject.workspace.path("unused"), 1)?;
    (0..count).try_for_each(|_| host.line().map(drop))?;
    sleep(3 * SETTLING);
    let share = idle_share(&host)?;
    // The run counts only if the host was still following the files.
    save(count);
    host.line()?;
    Ok(share)
}

fn idle_share(process: &Process) -> Result<f64> {
    let before = process.usage()?;
    sleep(WINDOW);
    let after = process.usage()?;
    Ok((after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds))
}
