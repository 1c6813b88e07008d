//! A plugin's shadow, in the document that `/status` serves.

use kubehook_runtime::{ShadowState, ShadowStatus};
use serde::{Deserialize, Serialize};

/// A version that repeats the live version's calls. The counts start again when either changes.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Shadow {
    /// `loading`, `running` or `failed`.
    pub state: String,
    /// Why the shadow has failed, or what its comparisons cannot show.
    pub reason: Option<String>,
    /// The module's name, version and digest.
    pub module: Option<String>,
    /// The calls that the shadow has repeated.
    pub compared: u64,
    /// The calls in which the shadow needed an answer that the live call's record lacks.
    pub inexact: u64,
    /// The calls in which the shadow did something else.
    pub differences: u64,
    /// The calls that the shadow did not repeat, since it was behind or they were too large.
    pub skipped: u64,
    /// The last difference of each of the last ten objects, oldest first.
    pub last_differences: Vec<ShadowDifference>,
}

/// A call in which a shadow did something else.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ShadowDifference {
    /// The time of the live call, in RFC 3339.
    pub time: String,
    /// The handler, such as `update`.
    pub handler: String,
    /// The object as `Kind/namespace/name`, or the name of a timer.
    pub object: Option<String>,
    /// What differs, such as `apply Service/shop/web` or `findings`.
    pub about: Vec<String>,
    /// Whether the live call's record had every answer.
    pub exact: bool,
}

impl Shadow {
    pub(super) fn of(shadow: &ShadowStatus) -> Self {
        let (state, reason) = match &shadow.state {
            ShadowState::Loading => ("loading", None),
            ShadowState::Running => ("running", shadow.note.clone()),
            ShadowState::Failed(why) => ("failed", Some(why.clone())),
        };
        let difference = |difference: &kubehook_runtime::ShadowDifference| ShadowDifference {
            time: humantime::format_rfc3339_seconds(difference.date).to_string(),
            handler: difference.handler.to_owned(),
            object: difference.subject.clone(),
            about: difference.about.clone(),
            exact: difference.is_exact,
        };
        Self {
            state: state.to_owned(),
            reason,
            module: shadow.module.clone(),
            compared: shadow.compared,
            inexact: shadow.inexact,
            differences: shadow.differences,
            skipped: shadow.skipped,
            last_differences: shadow.last_differences.iter().map(difference).collect(),
        }
    }
}
