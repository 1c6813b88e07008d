//! Admission in the status document.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use kubehook_runtime::{AdmissionMode, AdmissionStatus, FailurePolicy, PhaseStats, ReviewOutcome};
use serde::{Deserialize, Serialize};

use crate::admission::AdmissionSnapshot;

/// A host's admission listener and webhooks.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Admission {
    /// How the API server reaches the host. It leaves out the token.
    pub address: String,
    /// The name of the webhook configurations.
    pub name: String,
    /// Whether `/readyz/admission` succeeds.
    pub ready: bool,
    /// How many webhooks the configurations had when they were last read.
    pub webhooks: usize,
    /// When the served certificate ends, in RFC 3339.
    pub certificate_expires: Option<String>,
    /// Why some requests may not be reviewed as the settings say.
    pub error: Option<String>,
}

/// A plugin's part in admission.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginAdmission {
    /// The mode in force, which in a dry run is `warn`.
    pub mode: AdmissionMode,
    /// What becomes of a request that the plugin cannot evaluate.
    pub failure_policy: FailurePolicy,
    /// Whether the host answers reviews. It does not without `--admission-listen`.
    pub answered: bool,
    /// This replica's reviews, by `mutate` and `validate`.
    pub reviews: BTreeMap<String, Reviews>,
}

/// One plugin's reviews in one phase.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reviews {
    /// Their number by `allowed`, `warned`, `mutated`, `refused` and `error`.
    pub decisions: BTreeMap<String, u64>,
    /// How long they took on average.
    pub mean_seconds: Option<f64>,
    /// The first bucket of the histogram that holds 99% of them.
    pub p99_below_seconds: Option<f64>,
}

impl Admission {
    pub(super) fn of(admission: &AdmissionSnapshot) -> Self {
        let end =
            admission.not_after.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND)));
        Self {
            address: admission.address.clone(),
            name: admission.name.clone(),
            ready: admission.not_ready_reasons.is_empty(),
            webhooks: admission.registration.webhooks,
            certificate_expires: end.map(|end| humantime::format_rfc3339_seconds(end).to_string()),
            error: admission.problem(),
        }
    }
}

/// The end of the year 9999, after which RFC 3339 has no form.
const LAST_SECOND: u64 = 253_402_300_799;

impl PluginAdmission {
    pub(super) fn of(status: &AdmissionStatus) -> Self {
        Self {
            mode: status.settings.mode,
            failure_policy: status.settings.failure_policy,
            answered: status.is_answered,
            reviews: status
                .phases
                .iter()
                .map(|(phase, stats)| (phase.as_str().to_owned(), Reviews::of(stats)))
                .collect(),
        }
    }
}

impl Reviews {
    fn of(stats: &PhaseStats) -> Self {
        let total = stats.durations.count();
        let mut counted = 0;
        let p99 = stats.durations.buckets().into_iter().find(|(_, count)| {
            counted += count;
            total > 0 && counted * 100 >= total * 99
        });
        Self {
            decisions: ReviewOutcome::ALL
                .iter()
                .map(|outcome| (outcome.as_str().to_owned(), stats.count(*outcome)))
                .collect(),
            mean_seconds: (total > 0).then(|| stats.durations.sum().as_secs_f64() / total as f64),
            p99_below_seconds: p99.map(|(bound, _)| bound).filter(|bound| bound.is_finite()),
        }
    }
}
