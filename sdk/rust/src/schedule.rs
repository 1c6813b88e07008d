//! Calls that a plugin asks for. Each but [`retry_after`] takes effect if the running call succeeds.
//!
//! Timers that `new` or `on_configure` sets last as long as that version. Others outlive reloads.
//! Setting a timer as it already is leaves its time alone, and ticks that were missed do not pile up.

use std::time::Duration;

use crate::bindings::kubehook::plugin::schedule;
use crate::{Key, Problem, Selection};

/// Resyncs one object of a subscription, if it is there, with the cause `requested`.
pub fn resync(subscription: &str, key: &Key) -> Result<(), Problem> {
    Ok(schedule::resync(subscription, &key.to_wit())?)
}

/// Resyncs the selected objects of a subscription. Each is a call of its own, with its own timeout and retries.
pub fn resync_selected(subscription: &str, selection: Selection) -> Result<(), Problem> {
    Ok(schedule::resync_selected(subscription, &selection.into_json())?)
}

/// Has [`on_timer`](crate::Plugin::on_timer) called with `name` at this interval.
pub fn every(name: &str, interval: Duration) -> Result<(), Problem> {
    Ok(schedule::every(name, interval.as_millis().try_into().unwrap_or(u64::MAX))?)
}

/// Has [`on_timer`](crate::Plugin::on_timer) called with `name` by a cron expression of five fields,
/// in a time zone such as `Europe/Paris` or `UTC`.
pub fn cron(name: &str, expression: &str, time_zone: &str) -> Result<(), Problem> {
    Ok(schedule::cron(name, expression, time_zone)?)
}

/// Stops a timer, if there is one of that name.
pub fn cancel(name: &str) -> Result<(), Problem> {
    Ok(schedule::cancel(name)?)
}

/// If the running call fails and is retried, the retry waits at least this long, even if the object changes or goes.
///
/// The longest request counts, up to 10 minutes. A reload or a restart ends the wait.
pub fn retry_after(delay: Duration) {
    schedule::retry_after(delay.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX));
}
