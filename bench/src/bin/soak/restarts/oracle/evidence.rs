//! Describes a violation with the writes and the calls around it.

use std::fmt::Write;

use super::{Outcome, Sequence, Step, Violation};
use crate::restarts::history::Life;

const CALLS_BEFORE: usize = 10;
const CALLS_AFTER: usize = 3;

impl Sequence<'_> {
    /// Records a violation for `life`. `culprit` is the call that broke the rule, unless a missing call did.
    pub(super) fn report(&self, violation: Violation, life: &Life, culprit: Option<&Step>, outcome: &mut Outcome) {
        let mut text = format!("plugin {}, {}\n  written at {:?}", self.plugin.name, life.name, life.versions);
        if let Some(deletion) = life.deletion {
            let requested = humantime::format_rfc3339_millis(deletion.requested);
            write!(text, ", deleted at {} ({requested})", deletion.version).unwrap();
        }
        write!(text, "\n  compacted: {:?}", self.gaps).unwrap();

        let is_culprit = |step: &Step| culprit.is_some_and(|culprit| std::ptr::eq(culprit, step));
        let last_until_life = || self.steps.iter().rposition(|step| step.life.first_version() <= life.first_version());
        let centre = self.steps.iter().position(is_culprit).or_else(last_until_life).unwrap_or(0);
        for step in self.steps.iter().take(centre + 1 + CALLS_AFTER).skip(centre.saturating_sub(CALLS_BEFORE)) {
            let Step { call, durability, .. } = step;
            write!(text, "\n  {} {call}; {durability:?}", if is_culprit(step) { '>' } else { ' ' }).unwrap();
            if let Some((end, ending)) = self.timeline.end_of_term(call.process, call.time) {
                write!(text, ", {ending:?} at {}", humantime::format_rfc3339_millis(end)).unwrap();
            }
        }
        outcome.violations.entry(violation).or_default().push(text);
    }
}
