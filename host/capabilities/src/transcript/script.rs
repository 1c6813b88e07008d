//! The answers that a replay is given.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use tokio::time::Instant;

use super::step::{Step, Topic, Transcript};

/// The answers, the clock and the random numbers of one call, for another call to use.
pub struct Script {
    /// Each step, and whether it has been used.
    steps: Vec<(Step, bool)>,
    dates: VecDeque<SystemTime>,
    /// The last date that was read, and when.
    last_date: (SystemTime, Instant),
    pub(super) random: VecDeque<u64>,
    /// The keys that the replay reads from its own key-value store, since its values differ from the recorded ones.
    pub(super) own_keys: Arc<BTreeSet<String>>,
    /// The keys that the replay has written in this call.
    pub(super) written_keys: BTreeSet<String>,
}

impl Script {
    /// `date` is what the clock shows if the recorded call never read it.
    pub fn new(transcript: Transcript, date: SystemTime, own_keys: Arc<BTreeSet<String>>) -> Self {
        Self {
            steps: transcript.steps.into_iter().map(|step| (step, false)).collect(),
            dates: transcript.dates.into(),
            last_date: (date, Instant::now()),
            random: transcript.random.into(),
            own_keys,
            written_keys: BTreeSet::new(),
        }
    }

    /// The recorded step that answers `asked`: the next with the same question, and if possible the same content.
    ///
    /// A read that is repeated more often than it was recorded gets the last answer again.
    pub(super) fn take(&mut self, asked: &Step) -> Option<&Step> {
        let same_question = || self.steps.iter().enumerate().filter(|(_, (step, _))| step.question == asked.question);
        let unused = || same_question().filter(|(_, (_, is_used))| !is_used);
        let is_repeatable = asked.sent.is_none() && matches!(asked.topic, Topic::Read | Topic::State);
        let found = unused().find(|(_, (step, _))| step.sent == asked.sent).or_else(|| unused().next());
        let (index, _) = found.or_else(|| same_question().next_back().filter(|_| is_repeatable))?;
        let (step, is_used) = &mut self.steps[index];
        *is_used = true;
        Some(step)
    }

    /// The next recorded date. After the last, the clock runs on from there.
    pub(super) fn next_date(&mut self) -> SystemTime {
        let Some(date) = self.dates.pop_front() else {
            let (date, read_at) = self.last_date;
            return date + read_at.elapsed();
        };
        self.last_date = (date, Instant::now());
        date
    }
}
