//! The `metrics` interface: counters and gauges.

use crate::bindings::kubehook::plugin::metrics;
use crate::host_state::{HostResult, HostState};
use crate::metrics::MetricKind;
use crate::problem::Problem;

impl metrics::Host for HostState {
    fn count(&mut self, name: String, labels: Vec<(String, String)>, amount: f64) -> HostResult<()> {
        self.reply(
            self.context
                .plugin_state
                .metrics
                .update(name, labels, MetricKind::Counter, amount)
                .map_err(Problem::invalid),
        )
    }

    fn gauge(&mut self, name: String, labels: Vec<(String, String)>, value: f64) -> HostResult<()> {
        self.reply(
            self.context.plugin_state.metrics.update(name, labels, MetricKind::Gauge, value).map_err(Problem::invalid),
        )
    }
}
