//! The metrics of the plugins' shadows.

use std::fmt;

use kubehook_runtime::{PluginStatus, ShadowState};
use prometheus_client::encoding::DescriptorEncoder;

use super::family::Families;

pub fn encode(plugins: &[PluginStatus], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let shadows =
        plugins.iter().filter_map(|plugin| Some((vec![("plugin", plugin.name.to_string())], plugin.shadow.as_ref()?)));
    let mut metrics = Families::new(encoder, shadows);
    metrics.gauge("kubehook_shadow_running", "Whether the shadow has loaded.", |shadow| {
        shadow.state == ShadowState::Running
    })?;
    metrics.counter("kubehook_shadow_calls", "Calls that the shadow has repeated.", |shadow| shadow.compared)?;
    metrics.counter("kubehook_shadow_differences", "Calls in which the shadow did something else.", |shadow| {
        shadow.differences
    })?;
    metrics.counter(
        "kubehook_shadow_inexact_calls",
        "Calls in which the shadow needed an answer that was not recorded.",
        |shadow| shadow.inexact,
    )?;
    metrics.counter(
        "kubehook_shadow_skipped_calls",
        "Calls that the shadow did not repeat, since it was behind or they were too large.",
        |shadow| shadow.skipped,
    )
}
