//! Checks that the calls for one name follow each other as promise 3 says, apart from replays and allowed repeats.
//!
//! A call that starts from an earlier state than the plugin has reached shows that the host has forgotten the calls
//! in between. The host may forget only the unsaved calls of an earlier term.

use super::{Outcome, Sequence, Step, Violation};
use crate::restarts::call::Action;
use crate::restarts::timeline::Durability;

pub(super) fn check(sequence: &Sequence, outcome: &mut Outcome) {
    let mut walk = Walk { sequence, earlier: &[], previous: None, saved_position: 0, remembered: Vec::new() };
    for (index, step) in sequence.steps.iter().enumerate() {
        walk.earlier = &sequence.steps[..index];
        let result = if deletes_live_object(step) {
            Err(Violation::DeleteOfLiveObject)
        } else if step.call.has_other_reason {
            Err(Violation::WrongReason)
        } else if step.call.has_failed {
            Ok(())
        } else {
            walk.advance(step, outcome)
        };
        if let Err(violation) = result {
            sequence.report(violation, step.life, Some(step), outcome);
        }
    }
}

fn deletes_live_object(step: &Step) -> bool {
    step.call.action == Action::Delete && step.life.deletion.is_none_or(|deletion| step.call.time < deletion.requested)
}

struct Walk<'a> {
    sequence: &'a Sequence<'a>,
    /// Every call before the current one.
    earlier: &'a [Step<'a>],
    /// The last call that succeeded.
    previous: Option<&'a Step<'a>>,
    /// The position of the last call that succeeded and had to be saved.
    saved_position: u64,
    /// The calls that succeeded and that the host has not forgotten, without initial adds.
    remembered: Vec<&'a Step<'a>>,
}

impl<'a> Walk<'a> {
    fn advance(&mut self, step: &'a Step<'a>, outcome: &mut Outcome) -> Result<(), Violation> {
        let previous_in_term = self.previous.replace(step).filter(|previous| previous.term == step.term);
        let lowest = previous_in_term.map_or(self.saved_position, Step::position);
        let in_order = require(step.position() >= lowest, Violation::OutOfOrder);
        if step.is_saved() {
            self.saved_position = step.position();
        }
        if step.call.is_initial {
            let is_replay = previous_in_term.is_none() && self.earlier.iter().any(|earlier| earlier.is_of(step.life));
            return in_order.and(require(is_replay, Violation::IllFormed));
        }
        let forgetting = self.forget_since_start_of(step, outcome);
        let well_formed = require(self.follows(step), Violation::IllFormed);
        self.remembered.push(step);
        in_order.and(forgetting).and(well_formed).and(require(!self.skips_change(step), Violation::LostChange))
    }

    /// Removes the remembered calls that `step` makes again.
    fn forget_since_start_of(&mut self, step: &Step, outcome: &mut Outcome) -> Result<(), Violation> {
        let is_repeated = |earlier: &mut &Step| match step.call.action {
            Action::Add => earlier.position() >= step.life.first_version(),
            Action::Update => earlier.position() > step.call.old_version,
            Action::Delete if earlier.is_of(step.life) => earlier.call.action == Action::Delete,
            Action::Delete => earlier.position() > step.position(),
        };
        let mut result = Ok(());
        while let Some(forgotten) = self.remembered.pop_if(is_repeated) {
            match forgotten.durability {
                _ if forgotten.term == step.term => result = Err(Violation::Repeated),
                Durability::Saved => result = Err(Violation::Repeated),
                Durability::CutOff => outcome.repeats_after_cut_off += 1,
                Durability::BeforeKill(age) => {
                    outcome.repeats_after_kill += 1;
                    outcome.oldest_repeat = outcome.oldest_repeat.max(age);
                }
            }
        }
        result
    }

    /// Whether the plugin has the state that `step` starts from.
    fn follows(&self, step: &Step) -> bool {
        let known = self.remembered.last().filter(|known| known.is_of(step.life));
        let old_version = step.call.old_version;
        let mut earlier = self.earlier.iter().rev().filter(|earlier| earlier.is_of(step.life));
        match step.call.action {
            Action::Add => true,
            Action::Update if step.call.version <= old_version => false,
            Action::Update if known.is_some_and(|known| known.call.version == old_version) => true,
            Action::Update => earlier.any(|Step { call, .. }| {
                // A change can be merged into a replay that is still queued.
                call.is_initial && call.delivers_change() && call.version == old_version
            }),
            // A plugin has seen an object even if its add failed.
            Action::Delete => known.is_some() || earlier.any(|earlier| earlier.call.has_failed),
        }
    }

    /// Whether `step` passes over a change that the host could know of, and does not say so.
    fn skips_change(&self, Step { call, life, .. }: &Step) -> bool {
        let is_skipped = |version: &&u64| call.old_version < **version && **version < call.version;
        let is_in_gap = |version: &u64| self.sequence.gaps.iter().any(|gap| gap.contains(*version));
        call.action != Action::Delete && !call.is_merged && !life.versions.iter().filter(is_skipped).all(is_in_gap)
    }
}

fn require(condition: bool, violation: Violation) -> Result<(), Violation> {
    if condition { Ok(()) } else { Err(violation) }
}
