//! Checks that one change has one id, and that one id has one change.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::{Outcome, Sequence, Violation};
use crate::restarts::call::Action;

/// An action, and the version of the write that it reports.
type Change = (Action, u64);

/// The ids that one plugin has had.
#[derive(Default)]
pub(super) struct Ids(HashMap<String, Change>);

impl Ids {
    pub(super) fn check(&mut self, sequence: &Sequence, outcome: &mut Outcome) {
        let mut first_ids = HashMap::<Change, &str>::new();
        for step in sequence.steps {
            let call = step.call;
            let change = (call.action, step.position());
            if *self.0.entry(call.id.clone()).or_insert(change) != change {
                sequence.report(Violation::SharedId, step.life, Some(step), outcome);
            }
            if call.is_merged || call.is_inferred {
                continue;
            }
            match first_ids.entry(change) {
                Entry::Vacant(entry) => drop(entry.insert(&call.id)),
                Entry::Occupied(first) if *first.get() == call.id => outcome.equal_ids += usize::from(!call.is_initial),
                Entry::Occupied(_) => sequence.report(Violation::ChangedId, step.life, Some(step), outcome),
            }
        }
    }
}
