//! The metrics of admission.

use std::fmt;

use kubehook_runtime::ReviewOutcome;
use prometheus_client::encoding::DescriptorEncoder;

use super::family::{Families, Labels};
use crate::snapshot::Snapshot;

pub fn encode(host: &Snapshot, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let mut metrics = Families::new(encoder, host.admission.iter().map(|admission| (Labels::new(), admission)));
    metrics.gauge("kubehook_admission_ready", "Whether /readyz/admission succeeds.", |admission| {
        admission.not_ready_reasons.is_empty()
    })?;
    metrics.gauge("kubehook_admission_healthy", "Whether the webhooks are as the settings say.", |admission| {
        admission.problem().is_none()
    })?;
    metrics.gauge("kubehook_admission_webhooks", "Webhooks that are registered.", |admission| {
        admission.registration.webhooks
    })?;
    let certificates = host.admission.iter().filter_map(|admission| Some((Labels::new(), admission.not_after?)));
    Families::new(encoder, certificates).gauge(
        "kubehook_admission_certificate_expiration_timestamp_seconds",
        "When the served certificate expires.",
        |not_after| *not_after,
    )?;

    let phases = || {
        host.plugins.iter().flat_map(|plugin| {
            let phases = plugin.admission.iter().flat_map(|admission| &admission.phases);
            phases.map(|(phase, stats)| {
                (vec![("plugin", plugin.name.to_string()), ("phase", phase.as_str().to_owned())], stats)
            })
        })
    };
    let decisions = phases().flat_map(|(labels, stats)| {
        ReviewOutcome::ALL.map(|outcome| {
            ([labels.clone(), vec![("decision", outcome.as_str().to_owned())]].concat(), stats.count(outcome))
        })
    });
    Families::new(encoder, decisions).counter(
        "kubehook_admission_reviews",
        "Reviews that this replica answered. The decision is allowed, warned, mutated, refused or error.",
        |count| *count,
    )?;
    let mut metrics = Families::new(encoder, phases());
    metrics.histogram(
        "kubehook_admission_review_duration_seconds",
        "How long reviews took, without the network.",
        |stats| stats.durations,
    )
}
