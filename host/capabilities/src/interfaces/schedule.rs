use std::time::Duration;

use kubehook_cluster::Object;

use super::reads::Selection;
use super::{Answer, Host};
use crate::bindings::kubehook::plugin::{schedule, types};
use crate::problem::{self, Problem};
use crate::{CacheView, Timer};

const MAX_TIMERS: usize = 1000;
const MAX_TIMER_NAME_BYTES: usize = 512;

impl schedule::Host for Host {
    fn resync(&mut self, subscription: String, key: types::Key) -> Answer<()> {
        let asked = self.ask_for_resyncs(subscription, |view| {
            let key = problem::key(&key)?;
            Ok(Vec::from_iter(view.informer_for(&key).and_then(|informer| informer.get(key.namespace(), key.name()))))
        });
        self.answer(asked)
    }

    fn resync_selected(&mut self, subscription: String, selection: String) -> Answer<()> {
        let select = |view: &CacheView| view.page(&Selection::parse(&selection)?.in_cache()?, None, usize::MAX);
        let asked = self.ask_for_resyncs(subscription, select);
        self.answer(asked)
    }

    fn every(&mut self, name: String, milliseconds: u64) -> Answer<()> {
        self.set_timer(name, Timer::every(Duration::from_millis(milliseconds)))
    }

    fn cron(&mut self, name: String, expression: String, time_zone: String) -> Answer<()> {
        self.set_timer(name, Timer::cron(&expression, &time_zone, self.context.informers.clock().date()))
    }

    fn cancel(&mut self, name: String) -> Answer<()> {
        self.effects.timers.remove(&name);
        if self.context.plugin_state.timers.lock().contains(&name) {
            self.effects.timers.insert(name, None);
        }
        Ok(Ok(()))
    }
}

impl Host {
    fn ask_for_resyncs(
        &mut self,
        subscription: String,
        select: impl FnOnce(&CacheView) -> Result<Vec<Object>, Problem>,
    ) -> Result<(), Problem> {
        self.check_started()?;
        let (plugin_state, echo) = (&self.context.plugin_state, self.echo());
        let objects = select(&*plugin_state.caches.synced(&subscription)?)?;
        let (keys, mut write_tracker) =
            (self.effects.resyncs.entry(subscription).or_default(), plugin_state.write_tracker.lock());
        for object in objects {
            write_tracker.resync_asked(object.kind(), object.key(), echo);
            keys.insert(object.key().clone());
        }
        Ok(())
    }

    fn set_timer(&mut self, name: String, timer: Result<Timer, String>) -> Answer<()> {
        let checked = timer.and_then(|timer| self.check_room_for(&name).map(|()| timer));
        let set = checked.map(|timer| drop(self.effects.timers.insert(name, Some(timer))));
        self.answer(set.map_err(Problem::invalid))
    }

    fn check_room_for(&self, name: &str) -> Result<(), String> {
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
