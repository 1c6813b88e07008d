//! Kills the host at random moments while objects change, and checks that its checkpoint loses nothing.
//!
//! Four writers create, change and delete ConfigMaps 300 times a second on a real API server. Eight plugins watch
//! them: plain, slow and failing ones, one with a small `limits.checkpoint`, and one with a short queue. The stages are
//! one host with a folder, one leader with Secrets, and two replicas. Outages, partitions and compactions come between
//! the kills.
//!
//! Every call is compared with etcd's own history. The run exits 1 in these cases:
//!
//! - A final state or a delete is missing, outside the window that `docs/guarantees.md` allows.
//! - An object's calls are out of order.
//! - A call repeats that had to be saved.
//! - A repeat that is neither merged nor inferred has a new id.
//!
//! The figures are summed over all plugins, and the count of events leaves out initial adds and repeats. `make test`
//! has a short run, and one with `--checkpoint none` that must fail.

mod call;
mod history;
mod journal;
mod oracle;
mod plan;
mod plugins;
mod replica;
mod report;
mod stage;
mod timeline;
mod writer;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use kubehook_tests::Cluster;

use self::plan::Setup;
use self::report::Report;
use self::stage::{Goal, Stage};

/// Kills the host at random moments while objects change. See docs/soak.md.
#[derive(Parser)]
#[command(bin_name = "soak restarts")]
struct Options {
    /// Kill the host at least this often.
    #[arg(long, default_value_t = 200)]
    kills: usize,
    /// Go on until the plugins have had this many events, not counting replays and repeats.
    #[arg(long, default_value_t = 1_000_000)]
    events: usize,
    /// Repeats the choices of an earlier run, but not its timing.
    #[arg(long, default_value_t = fastrand::u64(..), hide_default_value = true)]
    seed: u64,
    /// A call may repeat if it came this shortly before a crash. This is also the Lease's renew deadline.
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    allowance: Duration,
    /// Run only this stage, with its share of the kills and events.
    #[arg(long)]
    stage: Option<Setup>,
    /// Passed to the host. With `none` the run must fail.
    #[arg(long, value_parser = ["none"])]
    checkpoint: Option<String>,
}

pub fn run(arguments: &[String]) -> ExitCode {
    let options = Options::parse_from(arguments);
    println!("At least {} kills in {} events, with seed {}", options.kills, options.events, options.seed);
    let started = Instant::now();
    let mut cluster = Cluster::start();
    let mut total = Report::default();
    for setup in Setup::ALL.into_iter().filter(|setup| options.stage.is_none_or(|only| only == *setup)) {
        println!("\n{setup}");
        let goal = Goal { kills: setup.share_of(options.kills), events: setup.share_of(options.events) };
        let chance = Rng::with_seed(options.seed.wrapping_add(setup as u64));
        let report = Report::of(&Stage::run(&mut cluster, setup, &options, goal, chance));
        report.print_violations();
        report.print_figures();
        total.add(report);
    }
    println!("\nIn all, after {} s", started.elapsed().as_secs());
    total.print_figures();
    if total.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
