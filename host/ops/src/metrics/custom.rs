//! The plugins' own metrics. A duplicate series or family would fail the whole scrape, so equal names are merged.

use std::collections::BTreeMap;
use std::fmt;

use kubehook_capabilities::Sample;
use kubehook_runtime::PluginStatus;
use prometheus_client::encoding::DescriptorEncoder;

use super::family::{Families, Labels};

const HELP: &str = "Set by a plugin.";

pub fn encode(plugins: &[PluginStatus], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let mut families = BTreeMap::<(String, bool), BTreeMap<Labels, f64>>::new();
    for plugin in plugins {
        for sample in &plugin.metrics {
            let series = families.entry((name(sample), sample.is_counter)).or_default();
            *series.entry(labels(&plugin.name, sample)).or_default() += sample.value;
        }
    }
    families.into_iter().try_for_each(|((name, is_counter), series)| {
        let mut metrics = Families::new(encoder, series);
        if is_counter {
            metrics.counter(&name, HELP, |value| *value)
        } else {
            metrics.gauge(&name, HELP, |value| *value)
        }
    })
}

/// Counters end in `_total` once, and gauges never.
fn name(Sample { name, is_counter, .. }: &Sample) -> String {
    let name = format!("kubehook_custom_{name}");
    match name.strip_suffix("_total") {
        Some(stem) if *is_counter => stem.to_owned(),
        Some(_) => name + "_gauge",
        None => name,
    }
}

/// Drops empty labels, which Prometheus treats as absent. Renames a label `plugin` as Prometheus itself would.
fn labels<'a>(plugin: &str, sample: &'a Sample) -> Labels<'a> {
    let own = sample.labels.iter().filter(|(_, value)| !value.is_empty());
    let own = own.map(|(key, value)| (if key == "plugin" { "exported_plugin" } else { key }, value.clone()));
    own.chain([("plugin", plugin.to_owned())]).collect::<BTreeMap<_, _>>().into_iter().collect()
}
