//! Checks that each object's final state or delete has arrived.

use super::{Outcome, Sequence, Step, Violation};
use crate::restarts::call::Action;
use crate::restarts::history::Life;

pub(super) fn check(sequence: &Sequence, outcome: &mut Outcome) {
    let mut by_life = Vec::from_iter(sequence.steps);
    by_life.sort_by_key(|step| step.life.first_version());
    let mut rest = by_life.as_slice();
    for life in sequence.lives {
        let count = rest.iter().take_while(|step| step.is_of(life)).count();
        let steps = rest.split_off(..count).unwrap();
        let violation = match life.deletion {
            None => check_live(life, steps, outcome),
            Some(_) => check_deleted(sequence, life, steps, outcome),
        };
        if let Some(violation) = violation {
            sequence.report(violation, life, None, outcome);
        }
    }
}

/// A replay does not count, since a plugin that forwards changes ignores it.
fn check_live(life: &Life, steps: &[&Step], outcome: &mut Outcome) -> Option<Violation> {
    let last_change = steps.iter().rfind(|step| step.call.delivers_change());
    if last_change.is_none_or(|step| step.call.version != life.last_version()) {
        return Some(Violation::LostFinalState);
    }
    outcome.final_states += 1;
    None
}

fn check_deleted(sequence: &Sequence, life: &Life, steps: &[&Step], outcome: &mut Outcome) -> Option<Violation> {
    let is_hidden = sequence.gaps.iter().any(|gap| gap.hides(life));
    match steps.last() {
        Some(last) if last.call.action == Action::Delete && !last.call.has_failed => outcome.deletes += 1,
        // The window: a crash came before any call for the object had to be saved, and its history was compacted.
        Some(_) if is_hidden && !steps.iter().any(|step| step.is_saved()) => outcome.deletes_in_window += 1,
        Some(_) => return Some(Violation::LostDelete),
        None if is_hidden => outcome.unseen_in_gap += 1,
        None if sequence.plugin.overflows => outcome.unseen_past_limit += 1,
        None => return Some(Violation::LostObject),
    }
    None
}
