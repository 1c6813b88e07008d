//! Compares the calls that the plugins printed with etcd's history and with the timeline of faults.

mod completeness;
mod evidence;
mod gaps;
mod ids;
mod order;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use self::gaps::Gap;
use super::call::{Action, Call};
use super::history::{History, Life};
use super::plugins::{PLUGINS, Plugin};
use super::timeline::{Durability, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// The last state of a live object never came as a change.
    LostFinalState,
    /// An object that the plugin had seen got no delete, outside the window.
    LostDelete,
    /// An object came and went with no call, although its history was there.
    LostObject,
    /// A change was skipped by an event that is not marked as merged, although its history was there.
    LostChange,
    DeleteOfLiveObject,
    /// A delete gave another reason than `deleted`, although no plugin has a selector and no setting changes.
    WrongReason,
    /// A call showed a version that its object never had.
    UnknownVersion,
    /// A call showed an older version than an earlier call that had to be saved.
    OutOfOrder,
    /// A call that had to be saved was made again.
    Repeated,
    /// An update or a delete does not follow from what the plugin had, or an initial add is not a replay.
    IllFormed,
    /// A repeat that is neither merged nor inferred has a new id.
    ChangedId,
    /// Two different changes have one id.
    SharedId,
}

/// Each count is summed over the plugins.
#[derive(Default)]
pub struct Outcome {
    /// The evidence for each violation.
    pub violations: BTreeMap<Violation, Vec<String>>,
    pub final_states: usize,
    pub deletes: usize,
    pub deletes_in_window: usize,
    pub unseen_in_gap: usize,
    pub unseen_past_limit: usize,
    pub repeats_after_kill: usize,
    /// The longest time from a repeated call to the SIGKILL that followed it.
    pub oldest_repeat: Duration,
    pub repeats_after_cut_off: usize,
    pub equal_ids: usize,
}

impl Outcome {
    pub fn add(&mut self, other: Self) {
        for (violation, evidence) in other.violations {
            self.violations.entry(violation).or_default().extend(evidence);
        }
        self.final_states += other.final_states;
        self.deletes += other.deletes;
        self.deletes_in_window += other.deletes_in_window;
        self.unseen_in_gap += other.unseen_in_gap;
        self.unseen_past_limit += other.unseen_past_limit;
        self.repeats_after_kill += other.repeats_after_kill;
        self.oldest_repeat = self.oldest_repeat.max(other.oldest_repeat);
        self.repeats_after_cut_off += other.repeats_after_cut_off;
        self.equal_ids += other.equal_ids;
    }
}

/// A call, with what the history and the timeline say about it.
struct Step<'a> {
    call: &'a Call,
    life: &'a Life,
    /// The process, and the index of its term.
    term: (usize, usize),
    durability: Durability,
}

impl Step<'_> {
    /// The version of the change that the call reports. An inferred delete shows an older version than that.
    fn position(&self) -> u64 {
        match (self.call.action, self.life.deletion) {
            (Action::Delete, Some(deletion)) => deletion.version,
            _ => self.call.version,
        }
    }

    fn is_of(&self, life: &Life) -> bool {
        std::ptr::eq(self.life, life)
    }

    fn is_saved(&self) -> bool {
        self.durability == Durability::Saved
    }
}

/// The calls of one plugin for one name, in order.
struct Sequence<'a> {
    plugin: &'a Plugin,
    timeline: &'a Timeline,
    gaps: &'a [Gap],
    lives: &'a [&'a Life],
    steps: &'a [Step<'a>],
}

/// `calls` must be in the order in which they were made.
pub fn check(history: &History, timeline: &Timeline, calls: &[Call]) -> Outcome {
    let mut outcome = Outcome::default();
    let mut lives = BTreeMap::<&str, Vec<&Life>>::new();
    history.lives.iter().for_each(|life| lives.entry(&life.name).or_default().push(life));
    for (index, plugin) in PLUGINS.iter().enumerate() {
        let mut steps = BTreeMap::<&str, Vec<Step>>::new();
        for call in calls.iter().filter(|call| call.plugin == index) {
            let Some(life) = history.life_at(call.version).filter(|life| life.name == call.name) else {
                let evidence = format!("plugin {}, {}: {call}", plugin.name, call.name);
                outcome.violations.entry(Violation::UnknownVersion).or_default().push(evidence);
                continue;
            };
            let term = (call.process, timeline.term_at(call.process, call.time));
            let durability = timeline.durability(call.process, call.time);
            steps.entry(&call.name).or_default().push(Step { call, life, term, durability });
        }

        let gaps = gaps::of_plugin(index, history, timeline, calls);
        let mut ids = ids::Ids::default();
        for (name, lives) in &lives {
            let steps = steps.get(name).map_or(&[][..], Vec::as_slice);
            let sequence = Sequence { plugin, timeline, gaps: &gaps, lives, steps };
            completeness::check(&sequence, &mut outcome);
            order::check(&sequence, &mut outcome);
            ids.check(&sequence, &mut outcome);
        }
    }
    outcome
}
