//! A plugin's timers. Each is one named task in its inbox, so ticks take turns with events and never pile up.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kubehook_capabilities::Timer;

use super::Links;

const TASK_PREFIX: &str = "timer:";

struct Running {
    timer: Timer,
    due: SystemTime,
    /// Whether it belongs to the version whose `init` or `on-configure` set it.
    is_from_setup: bool,
}

pub struct Timers {
    links: Links,
    running: BTreeMap<String, Running>,
}

impl Timers {
    pub(super) fn new(links: Links) -> Self {
        Self { links, running: BTreeMap::new() }
    }

    /// The timer that a named task stands for, if it is one.
    pub fn name_in(task: &str) -> Option<&str> {
        task.strip_prefix(TASK_PREFIX)
    }

    pub fn apply(&mut self, changes: BTreeMap<String, Option<Timer>>, is_from_setup: bool) {
        for (name, timer) in changes {
            match (timer, self.running.get_mut(&name)) {
                (None, _) => self.cancel(&name),
                (Some(timer), Some(running)) if running.timer == timer => running.is_from_setup = is_from_setup,
                (Some(timer), _) => {
                    let due = self.links.shared.informers.clock().date();
                    self.links.plugin_state.timers.lock().insert(name.clone());
                    self.running.insert(name.clone(), Running { timer, due, is_from_setup });
                    self.arm(&name);
                }
            }
        }
    }

    /// Stops what an earlier version's setup set, unless the new one has set it too.
    pub fn keep_from_setup(&mut self, kept: &BTreeMap<String, Option<Timer>>) {
        let left = self.running.iter().filter(|(name, running)| running.is_from_setup && !kept.contains_key(*name));
        for name in left.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.cancel(&name);
        }
    }

    pub fn cancel_all(&mut self) {
        while let Some((name, _)) = self.running.pop_first() {
            self.cancel(&name);
        }
    }

    /// The timer's call has ended, and will not be repeated.
    pub fn ticked(&mut self, name: &str, armed_for: Option<SystemTime>) {
        // The call may have set its own timer anew.
        if self.due(name) == armed_for {
            self.arm(name);
        }
    }

    pub fn due(&self, name: &str) -> Option<SystemTime> {
        self.running.get(name).map(|running| running.due)
    }

    fn arm(&mut self, name: &str) {
        let now = self.links.shared.informers.clock().date();
        let Some(running) = self.running.get_mut(name) else { return };
        let Some(due) = running.timer.next(running.due, now) else { return self.cancel(name) };
        running.due = due;
        self.links
            .inbox
            .schedule(format!("{TASK_PREFIX}{name}").into(), Some(due.duration_since(now).unwrap_or_default()));
    }

    fn cancel(&mut self, name: &str) {
        self.running.remove(name);
        self.links.plugin_state.timers.lock().remove(name);
        self.links.inbox.cancel(format!("{TASK_PREFIX}{name}").into());
    }
}
