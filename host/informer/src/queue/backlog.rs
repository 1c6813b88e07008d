//! What is still to be told about one name, and the rules by which it merges.

use std::collections::VecDeque;

use kubehook_cluster::Object;

use super::schedule::Ticket;
use crate::Cause;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Add { initial: bool },
    Update,
    Delete { final_state_unknown: bool },
}

/// One change that waits for its call.
pub struct Step {
    pub ticket: Ticket,
    pub kind: StepKind,
    pub object: Object,
    pub merged: bool,
}

impl Step {
    pub fn is_add(&self) -> bool {
        matches!(self.kind, StepKind::Add { .. })
    }

    pub fn is_delete(&self) -> bool {
        matches!(self.kind, StepKind::Delete { .. })
    }

    fn weight(&self) -> usize {
        usize::from(self.kind != StepKind::Add { initial: true })
    }
}

/// A call that is owed.
pub enum Work {
    Step(Step),
    Resync(Ticket, Cause),
}

/// The steps follow `(add update* delete)*`, from wherever the handler has got to.
#[derive(Default)]
pub struct Backlog {
    steps: VecDeque<Step>,
    /// Not a step, so there is at most one.
    resync: Option<(Ticket, Cause)>,
    /// How many steps count against the queue's limit.
    weight: usize,
    /// A call for this name has failed, and what stands first is its retry.
    retrying: bool,
    /// That call was for the delete itself, and not for a change that the delete has since swallowed.
    delete_failed: bool,
}

/// What became of a pushed step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pushed {
    Queued,
    Merged,
    /// It was the delete of an object that the handler never saw, and took the add with it.
    Cancelled,
}

impl Backlog {
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The place in line of what stands first; `None` if nothing is owed.
    pub fn ticket(&self) -> Option<Ticket> {
        self.steps.front().map(|step| step.ticket).into_iter().chain(self.resync.map(|(ticket, _)| ticket)).min()
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The ticket of the delete that has failed, if one has.
    pub fn failing_delete(&self) -> Option<Ticket> {
        self.steps.front().filter(|_| self.delete_failed).map(|step| step.ticket)
    }

    pub fn request_resync(&mut self, ticket: Ticket, cause: Cause) {
        let (_, standing) = self.resync.get_or_insert((ticket, cause));
        *standing = cause.max(*standing);
    }

    /// Merges a resync into the one that waits, if one does.
    pub fn join_resync(&mut self, cause: Cause) -> bool {
        self.resync.as_mut().map(|(_, standing)| *standing = cause.max(*standing)).is_some()
    }

    /// Appends a step. It merges if the queue is `full`, or if it continues the life of an object that is failing.
    ///
    /// Where adds are not delivered, an update must not disappear into one.
    pub fn push(&mut self, mut step: Step, full: bool, adds_delivered: bool) -> Pushed {
        let merging = full || self.retrying && !self.steps.front().is_some_and(Step::is_delete);
        if step.is_delete() {
            self.resync = None;
        }
        match (step.kind, self.steps.back_mut()) {
            (StepKind::Update, Some(last)) if merging && (adds_delivered || !last.is_add()) => {
                (last.object, last.merged) = (step.object, true);
                return Pushed::Merged;
            }
            (StepKind::Delete { .. }, Some(_)) if merging => {
                while self.steps.back().is_some_and(|last| last.kind == StepKind::Update) {
                    self.pop_back();
                }
                if self.steps.back().is_some_and(Step::is_add) {
                    let add_was_seen = self.retrying && self.steps.len() == 1;
                    self.pop_back();
                    if !add_was_seen {
                        return Pushed::Cancelled;
                    }
                }
                step.merged = true;
                self.push_back(step);
                return Pushed::Merged;
            }
            _ => self.push_back(step),
        }
        Pushed::Queued
    }

    /// Takes what stands first. A change goes before a resync that has failed, since it may be the cure.
    pub fn take(&mut self) -> Option<Work> {
        let retrying = std::mem::take(&mut self.retrying);
        self.delete_failed = false;
        let goes_first = |(ticket, _): &mut (Ticket, Cause)| {
            self.steps.front().is_none_or(|step| !retrying && *ticket < step.ticket)
        };
        if let Some((ticket, cause)) = self.resync.take_if(goes_first) {
            return Some(Work::Resync(ticket, cause));
        }
        let step = self.steps.pop_front()?;
        self.weight -= step.weight();
        Some(Work::Step(step))
    }

    /// Puts back work that failed, merges into it what came since, and returns how many steps merged.
    pub fn put_back(&mut self, failed: Work, adds_delivered: bool) -> u64 {
        let later = std::mem::take(&mut self.steps);
        let resync = self.resync.take();
        (self.weight, self.retrying) = (0, true);
        match failed {
            Work::Step(step) => {
                self.delete_failed = step.is_delete();
                self.push_back(step);
            }
            Work::Resync(ticket, cause) => self.request_resync(ticket, cause),
        }
        let merged = later
            .into_iter()
            .map(|step| self.push(step, false, adds_delivered))
            .filter(|pushed| *pushed == Pushed::Merged);
        let merged = merged.count() as u64;
        if let Some((ticket, cause)) = resync {
            self.request_resync(ticket, cause);
        }
        merged
    }

    fn push_back(&mut self, step: Step) {
        self.weight += step.weight();
        // Most names only ever have one.
        self.steps.reserve_exact(usize::from(self.steps.is_empty()));
        self.steps.push_back(step);
    }

    fn pop_back(&mut self) {
        self.weight -= self.steps.pop_back().map_or(0, |step| step.weight());
    }
}
