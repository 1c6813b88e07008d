//! Admission in the table of `kubehook status`.

use std::time::Duration;

use kubehook_cluster::text::{one_line, printable};
use kubehook_ops::status::{Admission, PluginAdmission, Reviews};

pub fn host_lines(admission: &Admission) -> String {
    let Admission { address, name, ready, webhooks, certificate_expires, error, .. } = admission;
    let state = if *ready { "ready" } else { "not ready" };
    let certificate =
        certificate_expires.as_ref().map(|end| format!(", certificate until {end:.10}")).unwrap_or_default();
    let error = error.as_ref().map(|error| format!("  {}\n", printable(error))).unwrap_or_default();
    one_line(&format!("admission at {address}: {state}, webhooks in {name}: {webhooks}{certificate}")) + "\n" + &error
}

pub fn plugin_notes(admission: &PluginAdmission) -> Vec<String> {
    if !admission.answered {
        return vec!["it reviews nothing, since the host has no --admission-listen".to_owned()];
    }
    if admission.reviews.is_empty() {
        return vec!["it reviews nothing, since its subscriptions are exempt, absent or not granted".to_owned()];
    }
    let mode = admission.mode.as_str();
    admission.reviews.iter().map(|(phase, reviews)| format!("{phase} ({mode}): {}", summary(reviews))).collect()
}

fn summary(reviews: &Reviews) -> String {
    let counts = reviews
        .decisions
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(decision, count)| format!("{count} {decision}"));
    let duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let mean = reviews.mean_seconds.map(|seconds| format!("mean {:.1?}", duration(seconds)));
    let p99 = reviews.p99_below_seconds.map(|seconds| format!("p99 below {:?}", duration(seconds)));
    let parts: Vec<String> = counts.chain(mean).chain(p99).collect();
    if parts.is_empty() { "no reviews yet".to_owned() } else { parts.join(", ") }
}
