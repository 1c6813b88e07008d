//! Every `--for` of one command.

use anyhow::Result;
use kubehook_cluster::{Kind, Projection};
use serde_json::Value;

use super::condition::WaitCondition;

/// The conditions of one wait, which ends when all hold at once.
pub struct Conditions {
    all: Vec<WaitCondition>,
    /// The indexes of those that the last check found unmet.
    unmet: Vec<usize>,
}

impl Conditions {
    pub fn new(mut all: Vec<WaitCondition>) -> Self {
        // `create` comes first, so that a `delete` is about the objects that were created.
        all.sort_by_key(|condition| !matches!(condition, WaitCondition::Created(_)));
        Self { unmet: (0..all.len()).collect(), all }
    }

    /// The least of each object that serves every condition.
    pub fn projection(&self) -> Projection {
        let projections = self.all.iter().map(WaitCondition::projection);
        projections
            .max_by_key(|projection| (!projection.is_metadata_only(), projection.managed_fields))
            .unwrap_or_default()
    }

    pub fn are_met(&mut self, objects: &[Value]) -> Result<bool> {
        self.unmet.clear();
        let count = self.all.len();
        for (index, condition) in self.all.iter_mut().enumerate() {
            if condition.is_met(objects)? {
                continue;
            }
            if matches!(condition, WaitCondition::Created(_)) {
                self.unmet.extend(index..count);
                break;
            }
            self.unmet.push(index);
        }
        Ok(self.unmet.is_empty())
    }

    /// The objects to report, given those that were selected when the conditions were met.
    pub fn objects_to_report<'a>(&'a self, objects: &'a [Value]) -> &'a [Value] {
        let reports = self.all.iter().map(|condition| condition.objects_to_report(objects));
        reports.max_by_key(|report| report.len()).unwrap_or(objects)
    }

    /// The unmet conditions, as `--for` spells them.
    pub fn describe(&self, kind: &Kind) -> String {
        self.unmet().map(|condition| condition.describe(kind)).collect::<Vec<_>>().join(" and ")
    }

    pub fn is_blocked_by(&self, object: &Value) -> bool {
        self.unmet().any(|condition| condition.is_blocked_by(object))
    }

    /// The parts of `object` that the unmet conditions are about.
    pub fn state_of(&self, object: &Value) -> String {
        self.unmet().map(|condition| condition.state_of(object)).collect::<Vec<_>>().join("; ")
    }

    fn unmet(&self) -> impl Iterator<Item = &WaitCondition> {
        self.unmet.iter().map(|index| &self.all[*index])
    }
}
