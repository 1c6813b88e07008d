//! What `/status` says about the checkpoint.

use kubehook_runtime::checkpoint::{CheckpointState, CheckpointStatus, PluginCheckpointStatus};
use serde::{Deserialize, Serialize};

/// A host's checkpoint.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Checkpoint {
    /// The folder or the Secret.
    pub location: String,
    /// `standby`, `loading`, `saved`, `saving` or `failing`.
    pub state: String,
    /// The checkpoint's size.
    pub bytes: usize,
    /// The time of the last save, in RFC 3339.
    pub saved_at: Option<String>,
    /// How long the oldest unsaved progress has waited. A crash would repeat the calls of that time.
    pub age_seconds: f64,
    /// Loads and saves that failed.
    pub errors: u64,
    /// Why the last load or save failed, unless one has succeeded since.
    pub error: Option<String>,
}

/// One plugin's share of the checkpoint.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginCheckpoint {
    /// The size of the plugin's share.
    pub bytes: usize,
    /// How long the plugin's oldest unsaved progress has waited.
    pub age_seconds: f64,
    /// How often a subscription went on without all the changes that it had missed.
    pub history_gaps: u64,
    /// Objects that were forgotten, because no subscription had covered them for a day.
    pub expired_records: u64,
}

impl Checkpoint {
    pub(super) fn of(status: &CheckpointStatus) -> Self {
        let state = match status.state {
            CheckpointState::Standby => "standby",
            CheckpointState::Loading => "loading",
            CheckpointState::Saved => "saved",
            CheckpointState::Saving => "saving",
            CheckpointState::Failing => "failing",
        };
        Self {
            location: status.location.clone(),
            state: state.to_owned(),
            bytes: status.bytes,
            saved_at: status.saved_at.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            age_seconds: status.age.as_secs_f64(),
            errors: status.errors,
            error: status.error.as_ref().map(ToString::to_string),
        }
    }
}

impl PluginCheckpoint {
    pub(super) fn of(status: &PluginCheckpointStatus) -> Self {
        Self {
            bytes: status.bytes,
            age_seconds: status.age.as_secs_f64(),
            history_gaps: status.history_gaps,
            expired_records: status.expired_records,
        }
    }
}
