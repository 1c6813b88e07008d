//! Reloads of a Rust plugin under a steady stream of updates.
//!
//! 10,000 Pods are cached, and each save has new bytes, so the module is compiled again. The compiler leaves a core to
//! dispatch. The longest pause in a second with no reload shows the noise.

use std::time::Duration;

use anyhow::{Result, ensure};
use kubehook_tests::{DEADLINE, with_revision};

use super::timing::micros_now;
use crate::Options;
use crate::figures::{Figures, grouped};
use crate::process::Process;
use crate::replay::Replay;
use crate::report::{Table, Target};
use crate::subject::{Subject, rust_plugin};

const UPDATES_PER_SECOND: usize = 1000;
const WINDOW: Duration = Duration::from_secs(1);

/// In milliseconds.
struct Reload {
    longest_pause_before: f64,
    longest_pause: f64,
    pause_at_swap: f64,
    until_new_code: f64,
}

pub fn run(options: &Options) -> Result<Vec<Target>> {
    let module = rust_plugin("stopwatch")?;
    let subject = Subject::plugins("kubehook", &module, 1);
    let replay = Replay::start(&subject, options.pods)?;
    (0..options.pods).try_for_each(|_| replay.client.line().map(drop))?;
    replay.server.write_line(&format!("pace {} {UPDATES_PER_SECOND}", 600 * UPDATES_PER_SECOND))?;
    let mut calls = Calls { last: replay.client.pair()?, last_pause: 0.0, plugin: &replay.client };

    let mut reloads = Vec::new();
    for revision in 1..=options.runs(5) {
        let longest_pause_before = calls.longest_pause_for(WINDOW)?;
        let (bytes, old_instance) = (with_revision(&module, revision as u32), calls.last.1);
        let saved = micros_now();
        subject.workspace.save("plugins/0.wasm", bytes);
        let deadline = saved + DEADLINE.as_micros() as u64;
        let until_swap = calls.longest_pause_until(|(time, instance)| instance != old_instance || time > deadline)?;
        ensure!(calls.last.1 != old_instance, "the plugin was not reloaded within {DEADLINE:?}");
        let until_new_code = (calls.last.0 as f64 - saved as f64) / 1e3;
        let pause_at_swap = calls.last_pause;
        let longest_pause = until_swap.max(calls.longest_pause_for(WINDOW)?);
        reloads.push(Reload { longest_pause_before, longest_pause, pause_at_swap, until_new_code });
    }

    let (size, pods, rate) = (module.len() >> 10, grouped(options.pods), grouped(UPDATES_PER_SECOND));
    let title = format!("Reloads of a Rust plugin of {size} KiB, with {pods} Pods cached and {rate} updates a second:");
    let table = Table::start(&title, &["", "ms", "runs"]);
    let row = |label: &str, figure: fn(&Reload) -> f64| {
        let figures = Figures::of(&reloads, figure);
        table.row(&[&label, &figures, &figures.count()]);
        figures.median()
    };
    let until_new_code = row("From the save to the first update in new code", |reload| reload.until_new_code);
    let pause = row("Longest pause between two updates, compiling included", |reload| reload.longest_pause);
    row("The pause at the swap itself", |reload| reload.pause_at_swap);
    row("Longest pause in a second with no reload", |reload| reload.longest_pause_before);
    Ok(vec![
        Target::under("Reload: longest pause in dispatch", pause, 3.0, "ms"),
        Target::under("Reload: from the save to new code", until_new_code, 500.0, "ms"),
    ])
}

/// What the stopwatch plugin prints: the time of each call, and that at which its instance started.
struct Calls<'a> {
    plugin: &'a Process,
    last: (u64, u64),
    last_pause: f64,
}

impl Calls<'_> {
    fn longest_pause_until(&mut self, is_last: impl Fn((u64, u64)) -> bool) -> Result<f64> {
        let mut longest = 0_f64;
        while !is_last(self.last) {
            let call = self.plugin.pair()?;
            (self.last, self.last_pause) = (call, call.0.saturating_sub(self.last.0) as f64 / 1e3);
            longest = longest.max(self.last_pause);
        }
        Ok(longest)
    }

    fn longest_pause_for(&mut self, window: Duration) -> Result<f64> {
        let end = self.last.0 + window.as_micros() as u64;
        self.longest_pause_until(|(time, _)| time >= end)
    }
}
