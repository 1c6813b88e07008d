//! Decides whether a change ends an object's backoff early.
//!
//! A change that someone else made does. The handler's own write does not, or a handler that writes and then fails
//! would retry at full speed. A write's event can arrive before or after the handler reports the write, so both
//! are recorded, and compared between calls.

use std::collections::VecDeque;

use tokio::time::Instant;

/// How many versions of each sort are kept for one object. More unexplained changes than this count as external.
const MAX_VERSIONS: usize = 32;

#[derive(Default)]
pub struct RetryState {
    /// No change makes the retry due before this time.
    pub not_before: Option<Instant>,
    /// Versions that arrived since the last call started, and that the handler has not reported as its own.
    unexplained: Vec<Box<str>>,
    /// Versions that the handler wrote, and whose events have not arrived.
    own: VecDeque<Box<str>>,
    /// The object was deleted, or something changed that a reconciler depends on.
    has_other_change: bool,
}

impl RetryState {
    pub fn record_update(&mut self, version: &str) {
        match self.own.iter().position(|own| **own == *version) {
            Some(index) => drop(self.own.remove(index)),
            None if self.unexplained.len() <= MAX_VERSIONS => self.unexplained.push(version.into()),
            None => {}
        }
    }

    pub fn record_other_change(&mut self) {
        self.has_other_change = true;
    }

    pub fn record_own_write(&mut self, version: &str) {
        let is_overflowing = self.unexplained.len() > MAX_VERSIONS;
        match self.unexplained.iter().position(|arrived| **arrived == *version) {
            Some(_) if is_overflowing => {}
            Some(index) => drop(self.unexplained.swap_remove(index)),
            None => {
                if self.own.len() == MAX_VERSIONS {
                    self.own.pop_front();
                }
                self.own.push_back(version.into());
            }
        }
    }

    /// Whether the object was deleted or changed by someone else. The answer is final only between calls.
    pub fn has_external_change(&self) -> bool {
        self.has_other_change || !self.unexplained.is_empty()
    }

    pub fn forget_changes(&mut self) {
        self.has_other_change = false;
        self.unexplained.clear();
    }
}
