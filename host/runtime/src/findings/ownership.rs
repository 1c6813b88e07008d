//! Decides which of a report's results one host replaces, removes or keeps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::policy_state::PolicyState;
use super::report::{Report, Section, Stamp};
use crate::leadership::Term;

/// What one host has to say about one object.
pub struct Ownership<'a> {
    pub host: &'a str,
    pub term: Option<Term>,
    /// The plugins that the host has, or has had since it started.
    pub policies: BTreeMap<Arc<str>, PolicyState>,
    /// The results of those that have any.
    pub sections: BTreeMap<String, Section>,
    /// Whether the host replaces what another host wrote for a policy of the same name.
    ///
    /// A host takes over at its start and when its findings change, and never because the report changed. So two
    /// hosts that disagree do not rewrite each other.
    pub takes_over: bool,
}

enum Edit<'a> {
    Replace(&'a Section),
    Remove,
    MarkNotLoaded,
}

impl Ownership<'_> {
    /// Whether a report with these stamps needs no write.
    pub fn agrees_with(&self, stamps: &BTreeMap<String, Stamp>) -> bool {
        stamps.keys().chain(self.sections.keys()).all(|policy| self.edit(policy, stamps.get(policy)).is_none())
    }

    pub fn apply_to(&self, report: &mut Report, now: SystemTime) {
        let policies: Vec<String> = report.sections.keys().chain(self.sections.keys()).cloned().collect();
        for policy in policies {
            match self.edit(&policy, report.sections.get(&policy).map(|section| &section.stamp)) {
                Some(Edit::Replace(section)) => drop(report.sections.insert(policy, section.clone())),
                Some(Edit::Remove) => drop(report.sections.remove(&policy)),
                Some(Edit::MarkNotLoaded) => {
                    report.sections.get_mut(&policy).into_iter().for_each(|kept| kept.mark_not_loaded(&policy, now));
                }
                None => {}
            }
        }
    }

    fn edit(&self, policy: &str, stored: Option<&Stamp>) -> Option<Edit<'_>> {
        let current = self.sections.get(policy);
        let Some(stored) = stored else { return current.map(Edit::Replace) };
        let state = self.policies.get(policy);
        let is_own = stored.host == self.host || self.takes_over && state.is_some();
        match (current, state) {
            _ if !is_own => None,
            (Some(current), _) => (current.stamp.digest != stored.digest).then_some(Edit::Replace(current)),
            (None, Some(PolicyState::Failed)) => (!stored.is_not_loaded()).then_some(Edit::MarkNotLoaded),
            (None, Some(PolicyState::Pending)) => None,
            (None, Some(PolicyState::Evaluated(term))) => (*term == self.term).then_some(Edit::Remove),
            (None, Some(PolicyState::Removed) | None) => Some(Edit::Remove),
        }
    }
}
