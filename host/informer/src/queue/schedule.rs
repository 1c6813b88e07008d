//! Whose turn it is, and who waits for a time.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use kubehook_cluster::ObjectKey;
use tokio::time::Instant;

use super::chores::Chore;
use crate::SubscriptionId;

/// A place in line. Every change draws one, so calls keep the order of changes across objects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(NonZeroU64);

/// It comes before all that are drawn.
impl Default for Ticket {
    fn default() -> Self {
        Self(NonZeroU64::MIN)
    }
}

/// One name in one subscription.
pub type Name = (SubscriptionId, ObjectKey);

/// Something that takes turns.
#[derive(Clone)]
pub enum Slot {
    Name(Name),
    Chore(Chore),
}

/// A time, made unique.
pub type Alarm = (Instant, Ticket);

/// Where a slot is.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Place {
    #[default]
    Nowhere,
    InLine(Ticket),
    Running,
    /// Its backoff has not passed.
    Waiting(Alarm),
    /// It is not due yet.
    Timed(Alarm),
}

#[derive(Default)]
pub struct Schedule {
    last_ticket: Ticket,
    pub line: BTreeMap<Ticket, Slot>,
    pub retries: BTreeMap<Alarm, Slot>,
    pub timers: BTreeMap<Alarm, Slot>,
    pub requeues: BTreeMap<Alarm, Name>,
    /// Oldest first.
    pub failing_deletes: BTreeMap<Ticket, Name>,
}

impl Schedule {
    pub fn draw(&mut self) -> Ticket {
        self.last_ticket.0 = self.last_ticket.0.saturating_add(1);
        self.last_ticket
    }

    /// Whether nothing in the line comes before `ticket`.
    pub fn has_reached(&self, ticket: Ticket) -> bool {
        self.line.first_key_value().is_none_or(|(first, _)| *first >= ticket)
    }

    pub fn line_up(&mut self, ticket: Ticket, slot: Slot) -> Place {
        self.line.insert(ticket, slot);
        Place::InLine(ticket)
    }

    pub fn line_up_last(&mut self, slot: Slot) -> Place {
        let ticket = self.draw();
        self.line_up(ticket, slot)
    }

    pub fn set_timer(&mut self, time: Instant, slot: Slot) -> Place {
        let alarm = (time, self.draw());
        self.timers.insert(alarm, slot);
        Place::Timed(alarm)
    }

    pub fn wait_until(&mut self, time: Instant, slot: Slot) -> Place {
        let alarm = (time, self.draw());
        self.retries.insert(alarm, slot);
        Place::Waiting(alarm)
    }

    pub fn leave(&mut self, place: &mut Place) {
        match std::mem::take(place) {
            Place::InLine(ticket) => drop(self.line.remove(&ticket)),
            Place::Waiting(alarm) => drop(self.retries.remove(&alarm)),
            Place::Timed(alarm) => drop(self.timers.remove(&alarm)),
            Place::Nowhere | Place::Running => {}
        }
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        let firsts = [self.retries.keys().next(), self.timers.keys().next(), self.requeues.keys().next()];
        firsts.into_iter().flatten().map(|(time, _)| *time).min()
    }
}

/// Removes the earliest entry, if its time has come.
pub fn take_due<T>(alarms: &mut BTreeMap<Alarm, T>, now: Instant) -> Option<T> {
    alarms.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
}
