//! Calls that are about no object. Each waits at most once, and takes its turn with the events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::schedule::{Place, Schedule, Slot};
use crate::{Delivery, Task};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    Synced,
    Named(Arc<str>),
}

#[derive(Default)]
struct Owed {
    place: Place,
    failures: u32,
}

#[derive(Default)]
pub struct Chores(BTreeMap<Chore, Owed>);

impl Chores {
    /// Queues it now, or at `time`, in place of any call for it that waits.
    pub fn request(&mut self, chore: Chore, time: Option<Instant>, schedule: &mut Schedule) {
        self.cancel(&chore, schedule);
        let slot = Slot::Chore(chore.clone());
        let place = match time {
            Some(time) => schedule.set_timer(time, slot),
            None => schedule.line_up_last(slot),
        };
        self.0.insert(chore, Owed { place, failures: 0 });
    }

    pub fn cancel(&mut self, chore: &Chore, schedule: &mut Schedule) {
        if let Some(mut owed) = self.0.remove(chore) {
            schedule.leave(&mut owed.place);
        }
    }

    pub fn clear(&mut self, schedule: &mut Schedule) {
        std::mem::take(&mut self.0).into_values().for_each(|mut owed| schedule.leave(&mut owed.place));
    }

    pub fn moved(&mut self, chore: Chore, place: Place) {
        self.0.entry(chore).or_default().place = place;
    }

    pub fn start(&mut self, chore: &Chore, waited: Duration) -> Delivery {
        let owed = self.0.entry(chore.clone()).or_default();
        owed.place = Place::Running;
        let task = match chore {
            Chore::Synced => Task::Synced,
            Chore::Named(name) => Task::Named(Arc::clone(name)),
        };
        Delivery { task, attempt: owed.failures.saturating_add(1), waited }
    }

    /// `judge` counts the failures, and gives the delay if the call is to be repeated.
    pub fn finish(
        &mut self,
        chore: Chore,
        now: Instant,
        schedule: &mut Schedule,
        judge: impl FnOnce(&mut u32) -> Option<Duration>,
    ) -> Option<Duration> {
        // If it was requested again meanwhile, that call stands for this one.
        let owed = self.0.get_mut(&chore).filter(|owed| owed.place == Place::Running)?;
        let delay = judge(&mut owed.failures);
        match delay {
            Some(delay) => owed.place = schedule.wait_until(now + delay, Slot::Chore(chore)),
            None => drop(self.0.remove(&chore)),
        }
        delay
    }
}
