//! What a shadow has found so far.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::history::{Comparison, PastCall};

const MAX_LISTED: usize = 10;

/// One shadow at one moment. The counts start again with each change to it, or to the live version.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ShadowStatus {
    /// How far the shadow has got.
    pub state: ShadowState,
    /// The module's name, version and digest, once it has compiled.
    pub module: Option<String>,
    /// What the comparisons cannot show, if the shadow would subscribe otherwise.
    pub note: Option<String>,
    /// The calls that the shadow has repeated.
    pub compared: u64,
    /// The compared calls in which the shadow needed an answer that the live call's record lacks.
    pub inexact: u64,
    /// The compared calls in which the shadow did something else.
    pub differences: u64,
    /// The calls that the shadow did not repeat, since it was behind or they were too large.
    pub skipped: u64,
    /// The last ten objects with a difference, oldest first.
    pub last_differences: VecDeque<ShadowDifference>,
}

/// Whether a shadow repeats calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ShadowState {
    /// The shadow waits for the live version, or is being compiled and started.
    #[default]
    Loading,
    /// The shadow repeats calls.
    Running,
    /// The shadow does not run, for this reason.
    Failed(String),
}

/// A call in which a shadow did something else.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShadowDifference {
    /// When the live call ended.
    pub date: SystemTime,
    /// The handler, such as `update`.
    pub handler: &'static str,
    /// The call's object, or the name of its timer.
    pub subject: Option<String>,
    /// What differs.
    pub about: Vec<String>,
    /// Whether the live call's record had every answer.
    pub is_exact: bool,
}

/// Clones share one status.
#[derive(Clone, Default)]
pub struct ShadowMonitor {
    status: Arc<Mutex<ShadowStatus>>,
    pub(super) skipped: Arc<AtomicU64>,
}

impl ShadowMonitor {
    pub fn status(&self) -> ShadowStatus {
        ShadowStatus { skipped: self.skipped.load(Relaxed), ..self.status.lock().clone() }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut ShadowStatus)) {
        change(&mut self.status.lock());
    }

    /// Counts a comparison, and returns the number of differences so far.
    pub(super) fn count(&self, call: &PastCall, comparison: &Comparison) -> u64 {
        let mut status = self.status.lock();
        status.compared += 1;
        status.inexact += u64::from(!comparison.exact);
        if !comparison.differences.is_empty() {
            let subject = call.input.subject_text();
            status.differences += 1;
            status.last_differences.retain(|other| other.subject != subject);
            if status.last_differences.len() == MAX_LISTED {
                status.last_differences.pop_front();
            }
            status.last_differences.push_back(ShadowDifference {
                date: call.date,
                handler: call.input.handler(),
                subject,
                about: comparison.differences.iter().map(|difference| difference.about.clone()).collect(),
                is_exact: comparison.exact,
            });
        }
        status.differences
    }
}
