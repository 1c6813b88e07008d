//! Keeps a plugin's recent calls within a budget.
//!
//! Calls are in three tiers, and each tier drops its oldest call first. The lowest tier that holds more than its
//! reserved share gives way, so failures stay longest, and cannot push out all else.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use kubehook_informer::CallId;
use parking_lot::{Mutex, RwLock};

use super::feed::FeedSender;
use super::past_call::{Comparison, PastCall};

/// One object that keeps failing must not push out the failures of the others.
const MAX_FAILURES_PER_OBJECT: usize = 10;

#[derive(Default)]
pub struct History {
    tiers: Mutex<Tiers>,
    last_sequence: AtomicU64,
    pub(super) feed: RwLock<Option<FeedSender>>,
}

#[derive(Default)]
struct Tiers {
    /// Calls that changed and sent nothing.
    quiet: Tier,
    acted: Tier,
    /// Calls that failed, or whose shadow differed.
    failed: Tier,
    budget: usize,
}

/// Calls with their sizes, oldest first.
#[derive(Default)]
struct Tier {
    calls: VecDeque<(PastCall, usize)>,
    bytes: usize,
}

impl History {
    pub(super) fn next_sequence(&self) -> u64 {
        self.last_sequence.fetch_add(1, Relaxed) + 1
    }

    /// Sets how many bytes the calls may hold.
    pub fn set_budget(&self, budget: usize) {
        let mut tiers = self.tiers.lock();
        tiers.budget = budget;
        tiers.evict();
    }

    /// Keeps a call that has been redacted.
    pub(super) fn add(&self, call: PastCall) {
        self.tiers.lock().add(call);
    }

    /// Notes the backoff of the call that has failed for `item`.
    pub fn note_retry(&self, item: CallId, retry_in: Option<Duration>) {
        let mut tiers = self.tiers.lock();
        if let Some((call, _)) = tiers.failed.calls.iter_mut().rfind(|(call, _)| call.item == Some(item)) {
            call.retry_in = retry_in;
        }
    }

    /// Notes that the shadow did the same as a call, if that call is still kept.
    pub fn note_same(&self, sequence: u64, comparison: Comparison) {
        let Tiers { quiet, acted, failed, .. } = &mut *self.tiers.lock();
        let found = [quiet, acted, failed].into_iter().find_map(|tier| tier.find(sequence).map(|index| (tier, index)));
        if let Some((tier, index)) = found {
            tier.calls[index].0.comparison = Some(Box::new(comparison));
        }
    }

    /// Keeps a redacted call whose shadow differed, in place of its earlier copy.
    pub fn add_compared(&self, mut call: PastCall) {
        let tiers = &mut *self.tiers.lock();
        for tier in [&mut tiers.quiet, &mut tiers.acted, &mut tiers.failed] {
            if let Some(earlier) = tier.find(call.sequence).and_then(|index| tier.remove(index)) {
                call.retry_in = earlier.retry_in;
            }
        }
        tiers.add(call);
    }

    /// The calls that `is_wanted` picks, oldest first.
    pub fn find(&self, is_wanted: impl Fn(&PastCall) -> bool) -> Vec<PastCall> {
        let tiers = self.tiers.lock();
        let all = [&tiers.quiet, &tiers.acted, &tiers.failed].into_iter().flat_map(|tier| &tier.calls);
        let mut calls: Vec<_> = all.map(|(call, _)| call).filter(|call| is_wanted(call)).cloned().collect();
        calls.sort_by_key(|call| call.sequence);
        calls
    }

    /// The number of calls, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        let tiers = self.tiers.lock();
        (tiers.quiet.calls.len() + tiers.acted.calls.len() + tiers.failed.calls.len(), tiers.bytes())
    }

    /// Sends the calls from now on to a shadow too, or to none.
    pub fn set_feed(&self, feed: Option<FeedSender>) {
        *self.feed.write() = feed;
    }
}

impl Tiers {
    fn add(&mut self, mut call: PastCall) {
        let mut size = call.size();
        if size > self.budget / 2 {
            call.shrink();
            size = call.size();
        }
        let tier = if call.outcome.result.is_err() || call.has_differences() {
            self.failed.limit_calls_like(&call);
            &mut self.failed
        } else if call.outcome.has_acted() {
            &mut self.acted
        } else {
            &mut self.quiet
        };
        tier.bytes += size;
        match tier.calls.back() {
            Some((last, _)) if last.sequence > call.sequence => {
                let index = tier.calls.partition_point(|(other, _)| other.sequence < call.sequence);
                tier.calls.insert(index, (call, size));
            }
            _ => tier.calls.push_back((call, size)),
        }
        self.evict();
    }

    fn evict(&mut self) {
        while self.bytes() > self.budget {
            let tier = if self.quiet.bytes > self.budget / 8 {
                &mut self.quiet
            } else if self.acted.bytes > self.budget / 4 {
                &mut self.acted
            } else {
                &mut self.failed
            };
            tier.remove(0);
        }
    }

    fn bytes(&self) -> usize {
        self.quiet.bytes + self.acted.bytes + self.failed.bytes
    }
}

impl Tier {
    fn find(&self, sequence: u64) -> Option<usize> {
        self.calls.binary_search_by_key(&sequence, |(call, _)| call.sequence).ok()
    }

    fn remove(&mut self, index: usize) -> Option<PastCall> {
        let (call, size) = if index == 0 { self.calls.pop_front() } else { self.calls.remove(index) }?;
        self.bytes -= size;
        Some(call)
    }

    /// Makes room for one more call about the object of `call`. The first stays, since it shows how the trouble began.
    fn limit_calls_like(&mut self, call: &PastCall) {
        let Some(object) = call.input.object() else { return };
        let is_alike = |other: &PastCall| {
            other.input.object().is_some_and(|other| other.key() == object.key() && other.kind() == object.kind())
        };
        let alike: Vec<usize> = (0..self.calls.len()).filter(|index| is_alike(&self.calls[*index].0)).collect();
        if alike.len() >= MAX_FAILURES_PER_OBJECT {
            self.remove(alike[1]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use kubehook_capabilities::{Effects, Failure};
    use kubehook_cluster::{Clock, MemoryCluster};
    use kubehook_informer::{Change, Event};
    use serde_json::json;

    use super::*;
    use crate::history::past_call::{Input, Outcome, Subject};

    const BUDGET: usize = 100_000;

    fn history() -> History {
        let history = History::default();
        history.set_budget(BUDGET);
        history
    }

    fn add(history: &History, name: &str, bytes: usize, has_failed: bool) {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "x".repeat(bytes)}});
        let event = Event::new(Change::Add { initial: false }, MemoryCluster::new(Clock::system()).apply(map).unwrap());
        let result = if has_failed { Err(Failure::Retry("no".to_owned())) } else { Ok(()) };
        history.add(PastCall {
            sequence: history.next_sequence(),
            date: SystemTime::UNIX_EPOCH,
            module: "test".into(),
            is_dry_run: false,
            item: None,
            attempt: 1,
            input: Input::Event(Subject { subscription: "maps".into(), event }),
            outcome: Outcome::of(&result, &mut Effects::default()),
            was_called: true,
            retry_in: None,
            comparison: None,
            secrets_generation: 0,
        });
        assert!(history.size().1 <= BUDGET);
    }

    fn sequences(history: &History, name: &str) -> Vec<u64> {
        let calls = history.find(|call| call.input.object().unwrap().key().name() == name);
        calls.iter().map(|call| call.sequence).collect()
    }

    #[test]
    fn a_failure_outlasts_any_number_of_successes() {
        let history = history();
        add(&history, "bad", 1000, true);
        add(&history, "early", 1000, false);
        (0..500).for_each(|_| add(&history, "good", 1000, false));
        assert_eq!(sequences(&history, "bad"), [1]);
        assert_eq!(sequences(&history, "early"), [0; 0]);
    }

    #[test]
    fn failures_leave_room_for_the_newest_success() {
        let history = history();
        (0..500).for_each(|number| add(&history, &format!("bad-{number}"), 1000, true));
        add(&history, "good", 1000, false);
        add(&history, "worse", 1000, true);
        assert_eq!(sequences(&history, "good"), [501]);
    }

    #[test]
    fn an_object_that_keeps_failing_keeps_its_first_failure_and_its_last_nine() {
        let history = history();
        add(&history, "other", 1000, true);
        (0..500).for_each(|_| add(&history, "bad", 1000, true));
        assert_eq!(sequences(&history, "bad"), [2, 493, 494, 495, 496, 497, 498, 499, 500, 501]);
        assert_eq!(sequences(&history, "other"), [1]);
    }

    #[test]
    fn a_call_that_is_too_large_is_kept_without_its_content() {
        let history = history();
        add(&history, "small", 10, false);
        add(&history, "large", BUDGET, false);
        let calls = history.find(|_| true);
        assert_eq!(calls.iter().map(|call| call.outcome.transcript().is_incomplete).collect::<Vec<_>>(), [false, true]);
    }
}
