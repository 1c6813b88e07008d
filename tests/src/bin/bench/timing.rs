use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

/// Times a whole process `runs` times, and prints a row. A run counts only if `prove` accepts its stdout.
pub fn row(
    label: &str,
    runs: usize,
    command: impl Fn(usize) -> Command,
    prove: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let mut seconds = Vec::new();
    for run in 0..runs {
        let (mut command, started) = (command(run), Instant::now());
        let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        seconds.push(started.elapsed().as_secs_f64());
        prove(&String::from_utf8(output.stdout)?)
            .with_context(|| format!("{label}: {}", String::from_utf8_lossy(&output.stderr)))?;
    }
    seconds.sort_by(f64::total_cmp);
    println!(
        "  {label:<52} {:>7.2} s  ({runs} runs, {:.2} to {:.2})",
        seconds[runs / 2],
        seconds[0],
        seconds[runs - 1]
    );
    Ok(())
}
