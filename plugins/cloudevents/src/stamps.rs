//! The time of an event, which its first attempt fixes and its retries repeat.
//!
//! A retry has the same `id`, `time` and data. If the object changes meanwhile, its newest state takes the retry's
//! place, with a new `id`. An event that waits for a retry takes about 250 bytes of the plugin's 16 MiB of state.
//!
//! A repeat after a crash has the same `id`, unless it has merged a later change or is a delete that the host inferred.
//! A repeat has a new `time` and `sequenceid`. A deletion timestamp that the plugin supplied is new too.

use jiff::Timestamp;
use kubehook_sdk::{Event, Object, Result, state};
use serde::{Deserialize, Serialize};

const LAST_SERIAL: &str = "serial";

pub struct Stamp {
    pub id: String,
    pub time: Timestamp,
}

impl Stamp {
    /// It grows with each event, also across restarts as long as the clock does.
    pub fn serial(&self) -> i64 {
        self.time.as_microsecond()
    }
}

#[derive(Serialize, Deserialize)]
struct Unsent {
    /// The event's id. A retry that has merged a later change has another.
    change: String,
    serial: i64,
}

/// The place in `state` of the one event that is under way for a name.
pub struct Slot(String);

impl Slot {
    pub fn of(event: &Event, object: &Object) -> Self {
        Self(format!("unsent/{}/{object}", event.subscription()))
    }

    pub fn stamp(&self, event: &Event) -> Result<Stamp> {
        let id = event.id();
        let serial = match state::get::<Unsent>(&self.0)? {
            Some(unsent) if unsent.change == id => Some(unsent.serial),
            _ => self.claim(&id).inspect_err(|_| self.release()).ok(),
        };
        // While the state is full, each attempt has its own time.
        let time = serial.map_or_else(|| Ok(Timestamp::now()), Timestamp::from_microsecond)?;
        Ok(Stamp { id, time })
    }

    /// The event will not be tried again.
    pub fn release(&self) {
        state::delete(&self.0);
    }

    fn claim(&self, id: &str) -> Result<i64> {
        let serial = next_serial()?;
        state::set(&self.0, &Unsent { change: id.to_owned(), serial })?;
        Ok(serial)
    }
}

/// The time in microseconds, raised above every serial that any instance has taken.
fn next_serial() -> Result<i64> {
    loop {
        let last: Option<i64> = state::get(LAST_SERIAL)?;
        let serial = Timestamp::now().as_microsecond().max(last.map_or(0, |last| last + 1));
        if state::compare_and_swap(LAST_SERIAL, last.as_ref(), Some(&serial))? {
            return Ok(serial);
        }
    }
}
