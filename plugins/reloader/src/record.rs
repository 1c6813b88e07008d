//! What a workload was last seen with. Annotations on the workload hold it, and the state has a copy, since
//! `kubectl replace` and some deployment tools remove annotations.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// On a workload: its [`Baseline`], as JSON.
const BASELINE: &str = "reloader.kubehook.io/baseline";
/// On the Pod template: a count, since any change there starts a rollout.
const ROLLS: &str = "reloader.kubehook.io/rolls";
pub const ROLLS_POINTER: &str = "/spec/template/metadata/annotations/reloader.kubehook.io~1rolls";

/// The digest of each input, by `Kind/name`.
pub type Baseline = BTreeMap<String, String>;

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub struct Record {
    pub baseline: Baseline,
    pub rolls: u64,
}

impl Record {
    /// What the workload's annotations say.
    pub fn annotated(workload: &Object) -> Result<Self> {
        let baseline = workload.annotation(BASELINE).map_or_else(Baseline::new, |json| {
            serde_json::from_str(&json).unwrap_or_else(|_| {
                log::warn(format!("{BASELINE} cannot be read, so it starts again from the present data"));
                Baseline::new()
            })
        });
        let rolls = workload.field::<String>(ROLLS_POINTER)?.and_then(|count| count.parse().ok());
        Ok(Self { baseline, rolls: rolls.unwrap_or_default() })
    }

    /// The copy, if the workload has lost its baseline.
    pub fn lost(workload: &Object) -> Result<Option<Self>> {
        if workload.annotation(BASELINE).is_some() { Ok(None) } else { state::get(&workload.uid()) }
    }

    /// While the state is full, the annotations are the only record.
    pub fn remember(&self, workload: &Object) {
        state::set(&workload.uid(), self).ok();
    }

    pub fn forget(workload: &Object) {
        state::delete(&workload.uid());
    }

    /// The merge patch that turns the annotations of `annotated` into these.
    pub fn patch(&self, annotated: &Self) -> Value {
        let mut patch = json!({"metadata": {"annotations": {BASELINE: json!(self.baseline).to_string()}}});
        if self.rolls != annotated.rolls {
            patch["spec"]["template"]["metadata"]["annotations"][ROLLS] = self.rolls.to_string().into();
        }
        patch
    }
}
