//! `admission` in a settings file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a plugin takes part in admission. Its webhooks follow from its subscriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Admission")]
#[non_exhaustive]
pub struct AdmissionSettings {
    /// Whether the plugin's failures and patches take effect. `dryRun: true` counts as `warn`.
    pub mode: AdmissionMode,
    /// What happens under `enforce` to a request that the plugin cannot evaluate, because its call fails or no host
    /// answers.
    #[serde(default)]
    pub failure_policy: FailurePolicy,
}

/// What becomes of a plugin's failures and patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum AdmissionMode {
    /// A failure refuses the request, and a patch changes the object.
    Enforce,
    /// Failures and patches become warnings. No request is refused or changed.
    Warn,
}

impl AdmissionMode {
    /// The mode as settings write it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Warn => "warn",
        }
    }
}

/// What becomes of a request that a plugin cannot evaluate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(inline)]
pub enum FailurePolicy {
    /// The request is refused.
    #[default]
    Fail,
    /// The request is allowed, with a warning if a host is running.
    Ignore,
}

impl AdmissionSettings {
    /// Whether a request that cannot be evaluated is refused.
    pub fn fails_closed(self) -> bool {
        self.mode == AdmissionMode::Enforce && self.failure_policy == FailurePolicy::Fail
    }
}
