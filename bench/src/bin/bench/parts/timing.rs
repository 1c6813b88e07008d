//! Clocks.

use std::process::Command;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, Result};

use crate::figures::Figures;

/// Times a whole process `runs` times. A run counts only if `prove` accepts its stdout.
pub fn seconds(runs: usize, command: impl Fn(usize) -> Command, prove: impl Fn(&str) -> Result<()>) -> Result<Figures> {
    let mut times = Vec::new();
    for run in 0..runs {
        let (mut command, started) = (command(run), Instant::now());
        let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        times.push(started.elapsed());
        prove(&String::from_utf8(output.stdout)?)
            .with_context(|| format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)))?;
    }
    Ok(Figures::of(times, |time| time.as_secs_f64()))
}

/// The time as the stopwatch plugin and its peer print it.
pub fn micros_now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
