//! Whose turn it is, and who waits for a time.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use kubehook_cluster::ObjectKey;
use tokio::time::Instant;

use super::chores::Chore;
use crate::SubscriptionId;

/// Short enough that drawing a ticket takes about as long, and long enough that they never run out.
const NANOS_PER_TICKET: u64 = 50;

/// A place in line. Every change draws one, so calls keep the order of changes across objects.
///
/// Their numbers keep pace with the clock, so a ticket also says how long it has waited, at no cost in memory.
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
    origin: Option<Instant>,
    /// The number of a ticket that would be drawn now, by the clock alone.
    present: u64,
    pub line: BTreeMap<Ticket, Slot>,
    pub retries: BTreeMap<Alarm, Slot>,
    pub timers: BTreeMap<Alarm, Slot>,
    pub requeues: BTreeMap<Alarm, Name>,
    /// Oldest first.
    pub failing_deletes: BTreeMap<Ticket, Name>,
}

impl Schedule {
    pub fn set_time(&mut self, now: Instant) {
        let age = now.saturating_duration_since(*self.origin.get_or_insert(now));
        self.present =
            age.as_secs() * (1_000_000_000 / NANOS_PER_TICKET) + u64::from(age.subsec_nanos()) / NANOS_PER_TICKET;
    }

    pub fn draw(&mut self) -> Ticket {
        let last = self.last_ticket.0;
        self.last_ticket.0 = last.saturating_add(self.present.saturating_sub(last.get()).max(1));
        self.last_ticket
    }

    pub fn waited(&self, ticket: Ticket) -> Duration {
        Duration::from_nanos(self.present.saturating_sub(ticket.0.get()).saturating_mul(NANOS_PER_TICKET))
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
