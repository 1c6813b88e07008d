//! A plugin's timers. Each is one task in its queue, so ticks alternate with events and never pile up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_capabilities::{PluginState, Timer};
use kubehook_cluster::Clock;

use crate::task::{PluginQueue, Task};

struct ScheduledTimer {
    timer: Timer,
    due: SystemTime,
    /// Whether `init` or `on-configure` set the timer. Such a timer ends with its version.
    is_from_setup: bool,
}

pub struct Timers {
    queue: PluginQueue,
    clock: Clock,
    /// Holds the timers' names, which the host functions check against their limit.
    plugin_state: Arc<PluginState>,
    scheduled: BTreeMap<String, ScheduledTimer>,
}

impl Timers {
    pub fn new(queue: PluginQueue, clock: Clock, plugin_state: Arc<PluginState>) -> Self {
        Self { queue, clock, plugin_state, scheduled: BTreeMap::new() }
    }

    /// Sets timers, and cancels those that are `None`. Setting a timer as it already is keeps its next tick.
    pub fn apply(&mut self, changes: BTreeMap<String, Option<Timer>>, is_from_setup: bool) {
        for (name, timer) in changes {
            match (timer, self.scheduled.get_mut(&name)) {
                (None, _) => self.cancel(&name),
                (Some(timer), Some(scheduled)) if scheduled.timer == timer => scheduled.is_from_setup = is_from_setup,
                (Some(timer), _) => {
                    self.plugin_state.timers.lock().insert(name.clone());
                    self.scheduled
                        .insert(name.clone(), ScheduledTimer { timer, due: self.clock.date(), is_from_setup });
                    self.schedule_next(&name);
                }
            }
        }
    }

    /// Cancels the timers that an earlier version's setup set, except those that pass `is_set_again`.
    pub fn cancel_from_setup(&mut self, is_set_again: impl Fn(&str) -> bool) {
        self.cancel_where(|name, scheduled| scheduled.is_from_setup && !is_set_again(name));
    }

    pub fn cancel_all(&mut self) {
        self.cancel_where(|_, _| true);
    }

    /// When the timer's current tick is or was due.
    pub fn due(&self, name: &str) -> Option<SystemTime> {
        self.scheduled.get(name).map(|scheduled| scheduled.due)
    }

    /// Schedules the tick after the one that was due at `finished`, unless its call has set the timer anew.
    pub fn finish_tick(&mut self, name: &str, finished: SystemTime) {
        if self.due(name) == Some(finished) {
            self.schedule_next(name);
        }
    }

    fn schedule_next(&mut self, name: &str) {
        let now = self.clock.date();
        let Some(scheduled) = self.scheduled.get_mut(name) else { return };
        let Some(due) = scheduled.timer.next(scheduled.due, now) else { return self.cancel(name) };
        scheduled.due = due;
        self.queue.schedule(Task::Timer(name.to_owned()), Some(due.duration_since(now).unwrap_or_default()));
    }

    fn cancel_where(&mut self, pick: impl Fn(&str, &ScheduledTimer) -> bool) {
        let picked = self.scheduled.iter().filter(|(name, scheduled)| pick(name, scheduled));
        for name in Vec::from_iter(picked.map(|(name, _)| name.clone())) {
            self.cancel(&name);
        }
    }

    fn cancel(&mut self, name: &str) {
        self.scheduled.remove(name);
        self.plugin_state.timers.lock().remove(name);
        self.queue.cancel(Task::Timer(name.to_owned()));
    }
}
