//! The `schedule` interface: requested resyncs, timers, and the delay of a retry.

use std::time::Duration;

use kubehook_cluster::Object;

use super::reads::Selection;
use crate::bindings::kubehook::plugin::{schedule, types};
use crate::host_state::{HostResult, HostState};
use crate::problem::{self, Problem};
use crate::transcript::OpenStep;
use crate::{CacheView, Timer};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(600);
const MAX_TIMERS: usize = 1000;
const MAX_TIMER_NAME_BYTES: usize = 512;

impl schedule::Host for HostState {
    fn resync(&mut self, subscription: String, key: types::Key) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("resync {} in {subscription}", problem::key_text(&key)));
        let select = |view: &CacheView| {
            let key = problem::key(&key)?;
            Ok(Vec::from_iter(view.informer_for(&key).and_then(|informer| informer.get(key.namespace(), key.name()))))
        };
        let requested = step.request_now(|| self.request_resyncs(subscription, select));
        self.reply(requested)
    }

    fn resync_selected(&mut self, subscription: String, selection: String) -> HostResult<()> {
        let select = |view: &CacheView| view.page(&Selection::parse(&selection)?.to_list_filter()?, None, usize::MAX);
        let step = self.recorder.schedule(|| format!("resync {subscription}{}", problem::options_text(&selection)));
        let requested = step.request_now(|| self.request_resyncs(subscription, select));
        self.reply(requested)
    }

    fn every(&mut self, name: String, milliseconds: u64) -> HostResult<()> {
        let period = Duration::from_millis(milliseconds);
        let step =
            self.recorder.schedule(|| format!("set the timer {name} to every {}", humantime::format_duration(period)));
        self.set_timer(step, name, Timer::every(period))
    }

    fn cron(&mut self, name: String, expression: String, time_zone: String) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("set the timer {name} to {expression} in {time_zone}"));
        self.set_timer(step, name, Timer::cron(&expression, &time_zone, self.context.informers.clock().date()))
    }

    fn cancel(&mut self, name: String) -> HostResult<()> {
        let step = self.recorder.schedule(|| format!("cancel the timer {name}"));
        self.effects.timers.remove(&name);
        if self.context.plugin_state.timers.lock().contains(&name) {
            self.effects.timers.insert(name, None);
        }
        self.reply(step.end(Ok(())))
    }

    fn retry_after(&mut self, milliseconds: u64) -> wasmtime::Result<()> {
        self.effects.delay_retry(Duration::from_millis(milliseconds).min(MAX_RETRY_DELAY));
        Ok(())
    }
}

impl HostState {
    fn request_resyncs(
        &mut self,
        subscription: String,
        select: impl FnOnce(&CacheView) -> Result<Vec<Object>, Problem>,
    ) -> Result<(), Problem> {
        self.check_setup_is_over()?;
        let plugin_state = &self.context.plugin_state;
        let trigger = self.trigger();
        let objects = select(&*plugin_state.caches.synced(&subscription)?)?;
        let keys = self.effects.resyncs.entry(subscription).or_default();
        let mut write_tracker = plugin_state.write_tracker.lock();
        for object in objects {
            write_tracker.record_resync_request(object.kind(), object.key(), trigger);
            keys.insert(object.key().clone());
        }
        Ok(())
    }

    fn set_timer(&mut self, step: OpenStep, name: String, timer: Result<Timer, String>) -> HostResult<()> {
        let checked = timer.and_then(|timer| self.check_timer_limits(&name).map(|()| timer));
        let set = checked.map(|timer| drop(self.effects.timers.insert(name, Some(timer))));
        self.reply(step.end(set.map_err(Problem::invalid)))
    }

    fn check_timer_limits(&self, name: &str) -> Result<(), String> {
        let running = self.context.plugin_state.timers.lock();
        let count = running.len() + self.effects.timers.keys().filter(|name| !running.contains(*name)).count();
        match name {
            _ if !self.has_hooks => Err("a plugin with timers must export kubehook:plugin/hooks".to_owned()),
            _ if name.len() > MAX_TIMER_NAME_BYTES => {
                Err(format!("a timer's name cannot be longer than {MAX_TIMER_NAME_BYTES} bytes"))
            }
            _ if count >= MAX_TIMERS && !running.contains(name) && !self.effects.timers.contains_key(name) => {
                Err(format!("a plugin cannot have more than {MAX_TIMERS} timers"))
            }
            _ => Ok(()),
        }
    }
}
