//! The metrics of the host's checkpoint, and of each plugin's share.

use std::fmt;

use prometheus_client::encoding::DescriptorEncoder;

use super::family::{Families, Labels};
use crate::snapshot::Snapshot;

pub fn encode(host: &Snapshot, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let mut metrics = Families::new(encoder, host.checkpoint.iter().map(|checkpoint| (Labels::new(), checkpoint)));
    metrics.gauge("kubehook_checkpoint_bytes", "The size of the checkpoint.", |checkpoint| checkpoint.bytes)?;
    metrics.gauge(
        "kubehook_checkpoint_age_seconds",
        "How long the oldest unsaved progress has waited.",
        |checkpoint| checkpoint.age.as_secs_f64(),
    )?;
    metrics.counter("kubehook_checkpoint_errors", "Loads and saves that failed.", |checkpoint| checkpoint.errors)?;

    let shares =
        host.plugins.iter().filter_map(|plugin| Some((vec![("plugin", plugin.name.to_string())], plugin.checkpoint?)));
    let mut metrics = Families::new(encoder, shares);
    metrics.gauge("kubehook_plugin_checkpoint_bytes", "The plugin's share of the checkpoint.", |share| share.bytes)?;
    metrics.gauge(
        "kubehook_plugin_checkpoint_age_seconds",
        "How long the plugin's oldest unsaved progress has waited.",
        |share| share.age.as_secs_f64(),
    )?;
    metrics.counter(
        "kubehook_plugin_checkpoint_history_gaps",
        "Subscriptions that went on without all the changes that they had missed.",
        |share| share.history_gaps,
    )?;
    metrics.counter(
        "kubehook_plugin_checkpoint_expired_records",
        "Objects that were forgotten after a day outside every subscription.",
        |share| share.expired_records,
    )
}
