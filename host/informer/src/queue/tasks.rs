//! Calls that are about no object. Each key is queued at most once, in one order with the events.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::context::{QueueContext, RetryDelay};
use super::schedule::{Entry, Position, Schedule, TaskId};
use crate::event::Outcome;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskKey<K> {
    Synced,
    Custom(K),
}

struct Task<K> {
    key: TaskKey<K>,
    position: Position,
    failures: u32,
}

pub struct Tasks<K> {
    ids: BTreeMap<TaskKey<K>, TaskId>,
    by_id: BTreeMap<TaskId, Task<K>>,
    /// The keys of the running calls. A task can be replaced during its call.
    running: BTreeMap<TaskId, TaskKey<K>>,
}

impl<K: Ord + Clone> Tasks<K> {
    pub fn new() -> Self {
        Self { ids: BTreeMap::new(), by_id: BTreeMap::new(), running: BTreeMap::new() }
    }

    /// Queues the task now, or at `time`, in place of any task with the same key.
    pub fn insert(&mut self, key: TaskKey<K>, time: Option<Instant>, schedule: &mut Schedule) {
        self.remove(&key, schedule);
        let id = TaskId(schedule.next_sequence());
        let position = match time {
            Some(time) => schedule.delay_until(time, Entry::Task(id)),
            None => schedule.push_ready(Entry::Task(id)),
        };
        self.ids.insert(key.clone(), id);
        self.by_id.insert(id, Task { key, position, failures: 0 });
    }

    pub fn remove(&mut self, key: &TaskKey<K>, schedule: &mut Schedule) {
        if let Some(mut task) = self.ids.remove(key).and_then(|id| self.by_id.remove(&id)) {
            schedule.remove(&mut task.position);
        }
    }

    pub fn clear(&mut self, schedule: &mut Schedule) {
        self.ids.clear();
        self.running.clear();
        for mut task in std::mem::take(&mut self.by_id).into_values() {
            schedule.remove(&mut task.position);
        }
    }

    pub fn is_synced(&self, id: TaskId) -> bool {
        self.ids.get(&TaskKey::Synced) == Some(&id)
    }

    /// Whether a call is running for the key of this task.
    pub fn is_key_running(&self, id: TaskId) -> bool {
        self.by_id.get(&id).is_some_and(|task| self.running.values().any(|key| *key == task.key))
    }

    pub fn set_position(&mut self, id: TaskId, position: Position) {
        if let Some(task) = self.by_id.get_mut(&id) {
            task.position = position;
        }
    }

    /// Marks the task as running, and returns its key and attempt.
    pub fn start(&mut self, id: TaskId) -> Option<(TaskKey<K>, u32)> {
        let task = self.by_id.get_mut(&id)?;
        task.position = Position::Running;
        self.running.insert(id, task.key.clone());
        Some((task.key.clone(), task.failures.saturating_add(1)))
    }

    /// Ends the task's call, and returns the delay if the call is to be repeated.
    pub fn finish(
        &mut self,
        id: TaskId,
        outcome: Outcome,
        now: Instant,
        delay: impl FnOnce(u32) -> RetryDelay,
        context: &mut QueueContext,
    ) -> Option<RetryDelay> {
        self.running.remove(&id);
        // A task that was replaced or cancelled during its call has gone, and is not retried.
        let task = self.by_id.get_mut(&id)?;
        task.failures = task.failures.saturating_add(1);
        if !context.record_outcome(outcome, task.failures) {
            self.ids.remove(&task.key);
            self.by_id.remove(&id);
            return None;
        }
        let delay = delay(task.failures);
        task.position = context.schedule.retry_at(now + delay.backoff, Entry::Task(id));
        Some(delay)
    }
}
