//! `admission` in a settings file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Has the API server ask the plugin before it stores an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Admission")]
#[non_exhaustive]
pub struct AdmissionSettings {
    /// What becomes of the plugin's failures and patches.
    pub mode: AdmissionMode,
    /// What becomes of a request that the plugin cannot evaluate.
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
    /// Both are warnings. No request is ever refused or changed.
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
    /// The request is allowed, with a warning.
    Ignore,
}

impl AdmissionSettings {
    /// Whether a request that cannot be evaluated is refused.
    pub fn fails_closed(self) -> bool {
        self.mode == AdmissionMode::Enforce && self.failure_policy == FailurePolicy::Fail
    }
}
