//! What a kubehook process says about itself.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use kubehook_tests::{DEADLINE, Probe};
use serde_json::Value;

use crate::process::Process;

/// An answer costs the host CPU, so it is not asked often.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Waits until the host has synced its caches.
pub fn wait_until_ready(host: &Process) -> Result<()> {
    poll(host, "become ready", |probe| probe.ask("GET", "/readyz").0 == 200)
}

/// Waits until the host has saved the progress that it has made so far. A host with no checkpoint has nothing to save.
///
/// A failed save or lost history is an error, since the run would then have measured less than the whole work.
pub fn wait_until_saved(host: &Process) -> Result<()> {
    let is_zero = |figure: &Value| figure.as_f64().unwrap_or_default() == 0.0;
    let mut status = Value::Null;
    let started = Instant::now();
    poll(host, "save its checkpoint", |probe| {
        let waited = started.elapsed().as_secs_f64();
        status = probe.status();
        let checkpoint = &status["checkpoint"];
        let has_only_later_changes =
            checkpoint["state"] == "saving" && checkpoint["ageSeconds"].as_f64() < Some(waited);
        checkpoint.is_null() || checkpoint["state"] == "saved" || has_only_later_changes
    })?;
    let mut plugins = status["plugins"].as_array().into_iter().flatten();
    ensure!(is_zero(&status["checkpoint"]["errors"]), "a save failed:\n{:.8000}", host.log());
    ensure!(plugins.all(|plugin| is_zero(&plugin["checkpoint"]["historyGaps"])), "history was lost:\n{status:#}");
    Ok(())
}

/// Counts the instances of all plugins. It is an error if a plugin runs at another concurrency than the given one.
pub fn instances(host: &Process, concurrency: usize) -> Result<u64> {
    let status = Probe::from_log(&host.log()).context("kubehook does not listen")?.status();
    let mut count = 0;
    for plugin in status["plugins"].as_array().context("/status has no plugins")? {
        ensure!(plugin["concurrency"] == concurrency, "the concurrency is not {concurrency}:\n{plugin:#}");
        count += plugin["instances"].as_u64().context("/status has no instances")?;
    }
    Ok(count)
}

fn poll(host: &Process, what: &str, mut is_done: impl FnMut(&Probe) -> bool) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < DEADLINE {
        if Probe::from_log(&host.log()).is_some_and(|probe| is_done(&probe)) {
            return Ok(());
        }
        sleep(POLL_INTERVAL);
    }
    bail!("kubehook did not {what} within {DEADLINE:?}. Its log:\n{:.8000}", host.log())
}
