//! `make bench`: what kubehook costs, beside its peers in the same run. See `docs/performance.md`.
//!
//! `make bench ONLY=events FLAGS=--alone` runs one part with no peers. `FLAGS='--baseline OLD/kubehook'` makes 101 runs
//! of `events` beside another build. `BINARY=target/release/kubehook` measures the quick build, in place of that of
//! `make dist`. The benchmark needs Linux, and what `make test` needs.

mod chart;
mod figures;
mod parts;
mod process;
mod replay;
mod report;
mod slow_api;
mod status;
mod subject;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::parts::Part;

/// Prints Markdown tables on stdout, and progress on stderr.
#[derive(Parser)]
struct Options {
    /// The parts to run, if not all.
    parts: Vec<Part>,
    /// The size of the replayed cluster, a multiple of 10. Some parts take ten times as many.
    #[arg(long, default_value_t = 10_000)]
    pods: usize,
    /// Measure nothing more often than this.
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..))]
    runs: Option<u8>,
    /// Leave out client-go, kube-rs, controller-runtime, Kopf, OPA and Kyverno, and the targets that need them.
    #[arg(long)]
    alone: bool,
    /// Another build of kubehook, such as the last release, for `events` to measure beside this one.
    #[arg(long, value_name = "BINARY")]
    baseline: Option<PathBuf>,
}

impl Options {
    fn runs(&self, usual: usize) -> usize {
        self.runs.map_or(usual, |most| usual.min(most.into()))
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.pods > 0 && options.pods.is_multiple_of(10), "--pods must be a multiple of 10");
    let mut targets = Vec::new();
    for part in if options.parts.is_empty() { Part::value_variants() } else { &options.parts } {
        targets.extend(part.run(&options)?);
    }
    report::targets(&targets);
    Ok(())
}
