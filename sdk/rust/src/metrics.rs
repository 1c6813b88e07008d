//! A plugin's own metrics, with Prometheus' rules for names. They outlive panics and reloads.
//!
//! The number of series is capped, so keep the names of objects out of labels.

use crate::Problem;
use crate::bindings::kubehook::plugin::metrics;

/// Adds to a counter.
pub fn count(name: &str, labels: &[(&str, &str)], amount: f64) -> Result<(), Problem> {
    Ok(metrics::count(name, &owned(labels), amount)?)
}

/// Sets a gauge.
pub fn gauge(name: &str, labels: &[(&str, &str)], value: f64) -> Result<(), Problem> {
    Ok(metrics::gauge(name, &owned(labels), value)?)
}

fn owned(labels: &[(&str, &str)]) -> Vec<(String, String)> {
    labels.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}
