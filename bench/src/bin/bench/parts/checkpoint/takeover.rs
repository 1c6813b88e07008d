//! The time that a standby takes to go on where the leader stopped, while Pods keep changing.

use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use rustix::process::Signal;

use super::group::{CHANGES_PER_SECOND, Group};
use crate::Options;
use crate::figures::{Figures, grouped, rounded};
use crate::parts::timing::micros_now;
use crate::report::{Table, Target};
use crate::status::wait_until_saved;

const STOPS: usize = 3;
/// A crash is measured once, since the standby then waits for the Lease to expire.
const CRASHES: usize = 1;
/// By this time after a crash, etcd has reported the dead leader's last renewal.
const LAST_RENEWAL: Duration = Duration::from_secs(2);

/// In seconds.
struct Takeover {
    until_first_call: f64,
    /// Until there have been as many calls as there are Pods.
    until_all_calls: f64,
}

pub struct Takeovers {
    /// From the SIGTERM, so they include the old leader's last save.
    stops: Vec<Takeover>,
    /// From the standby's write to the Lease, since the wait for that depends only on the Lease's duration.
    crashes: Vec<Takeover>,
}

pub fn measure(group: &mut Group, options: &Options) -> Result<Takeovers> {
    group.begin_changes(3600 * CHANGES_PER_SECOND)?;
    let mut repeat = |runs, signal| (0..options.runs(runs)).map(|_| take_over(group, signal)).collect::<Result<_>>();
    Ok(Takeovers { stops: repeat(STOPS, Signal::TERM)?, crashes: repeat(CRASHES, Signal::KILL)? })
}

fn take_over(group: &mut Group, signal: Signal) -> Result<Takeover> {
    let standby = group.start_standby()?;
    // Dropping the old leader would kill it before it has finished.
    let old_leader = std::mem::replace(&mut group.leader, standby);
    let mut began = micros_now();
    old_leader.signal(signal)?;
    if signal == Signal::KILL {
        sleep(LAST_RENEWAL);
        group.leases.take();
    }
    let first_call = group.wait_for_calls(1)?;
    let last_call = group.wait_for_calls(group.pods - 1)?;
    wait_until_saved(&group.leader)?;
    if signal == Signal::KILL {
        let acquired = group.leases.take().first().context("nobody wrote the Lease")?.reported;
        began = acquired.duration_since(UNIX_EPOCH)?.as_micros() as u64;
    }
    let seconds_until = |time: u64| (time as f64 - began as f64) / 1e6;
    Ok(Takeover { until_first_call: seconds_until(first_call), until_all_calls: seconds_until(last_call) })
}

pub fn compare(pods: usize, with: &Takeovers, without: &Takeovers) -> Vec<Target> {
    let title =
        format!("A takeover in seconds, with {} Pods and {CHANGES_PER_SECOND} changes a second:", grouped(pods));
    let table = Table::start(&title, &["", "default", "`--checkpoint none`", "added", "runs"]);
    let target = |start: &str, runs: [&[Takeover]; 2]| {
        let row = |end: &str, figure: fn(&Takeover) -> f64| {
            let [with, without] = runs.map(|runs| Figures::of(runs, figure));
            let added = with.median() - without.median();
            table.row(&[&format!("After {start}, until {end}"), &with, &without, &rounded(added), &with.count()]);
            added
        };
        let first = row("the first call", |run| run.until_first_call);
        let all = row("as many calls as Pods", |run| run.until_all_calls);
        Target::under(format!("Checkpoint: added to a takeover after {start}"), first.max(all), 2.0, "s")
    };
    vec![target("SIGTERM", [&with.stops, &without.stops]), target("SIGKILL", [&with.crashes, &without.crashes])]
}
