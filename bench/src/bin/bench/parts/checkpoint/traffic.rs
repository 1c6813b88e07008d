//! The bytes that a checkpoint in Secrets writes into etcd, as etcd reports them.
//!
//! Snapshots can be too far apart for a run to see one. So the target is checked against an upper bound: what was
//! written during the run, and the whole checkpoint once more. That holds however often the host takes a snapshot.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use kubehook_tests::EtcdWrite;

use super::group::{CHANGES_PER_SECOND, Group};
use crate::figures::{grouped, rounded};
use crate::report::{Table, Target};
use crate::status::wait_until_saved;

/// How many of each hundred Pods change during the run. The upper bound is loose for a much shorter run.
const CHANGED_PERCENT: usize = 60;
/// etcd's watch may report a write a little after the host has its answer.
const REPORTING_DELAY: Duration = Duration::from_secs(1);

pub fn run(group: &Group) -> Result<Target> {
    let changes = group.pods * CHANGED_PERCENT / 100;
    let seconds = changes as f64 / CHANGES_PER_SECOND as f64;
    eprintln!("  {seconds} s of changes");
    let first_writes = take_writes(group);
    group.begin_changes(changes)?;
    group.wait_for_calls(changes)?;
    wait_until_saved(&group.leader)?;
    let writes = take_writes(group);
    ensure!(!writes.is_empty(), "the host wrote no Secret");

    let written = kilobytes(&writes);
    let latest = HashMap::<_, _>::from_iter(first_writes.iter().chain(&writes).map(|write| (&write.name, write)));
    let stored = kilobytes(latest.into_values());
    let upper_bound = (written + stored) / seconds;

    let pods = grouped(group.pods);
    let title = format!("Secrets in etcd, with {pods} Pods and {CHANGES_PER_SECOND} changes a second for {seconds} s:");
    let table = Table::start(&title, &["", "measured"]);
    table.row(&[&"Written before the changes, KB", &rounded(kilobytes(&first_writes))]);
    table.row(&[&"Stored at the end, KB", &rounded(stored)]);
    table.row(&[&"Writes a second", &rounded(writes.len() as f64 / seconds)]);
    table.row(&[&"Written during the changes, KB/s", &rounded(written / seconds)]);
    table.row(&[&"… with the whole checkpoint written once more, KB/s", &rounded(upper_bound)]);
    Ok(Target::under("Checkpoint: into etcd, with a snapshot", upper_bound, 100.0, "KB/s"))
}

fn take_writes(group: &Group) -> Vec<EtcdWrite> {
    sleep(REPORTING_DELAY);
    group.secrets.take()
}

/// etcd stores the whole Secret for each write, however little of it has changed.
fn kilobytes<'a>(writes: impl IntoIterator<Item = &'a EtcdWrite>) -> f64 {
    writes.into_iter().filter_map(|write| write.bytes).sum::<usize>() as f64 / 1e3
}
