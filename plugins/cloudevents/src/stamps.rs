//! The id and time of an event, which its first attempt fixes and its retries repeat.
//!
//! An object's version alone would not tell events apart: two resyncs share one, an object can leave a subscription
//! and return unchanged, and a restored cluster uses versions again.

use jiff::Timestamp;
use kubehook_sdk::{Event, Object, Result, state};
use serde::{Deserialize, Serialize};

use crate::change::Verb;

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
    /// The object's UID and version, and the verb. A retry that has merged a later change has another.
    change: String,
    serial: i64,
}

/// The place in `state` of the one event that is under way for a name.
pub struct Slot(String);

impl Slot {
    pub fn of(event: &Event, object: &Object) -> Self {
        Self(format!("unsent/{}/{object}", event.subscription()))
    }

    pub fn stamp(&self, verb: Verb, event: &Event, object: &Object) -> Result<Stamp> {
        let change = format!("{}.{}.{}", object.uid(), object.resource_version(), verb.name());
        let serial = match state::get::<Unsent>(&self.0)? {
            Some(unsent) if unsent.change == change => Some(unsent.serial),
            None if event.attempt() > 1 => None,
            _ => self.claim(&change).inspect_err(|_| self.release()).ok(),
        };
        Ok(match serial {
            Some(serial) => Stamp { id: format!("{change}.{serial}"), time: Timestamp::from_microsecond(serial)? },
            // The state was full at the first attempt. An id without a serial needs no memory.
            None => Stamp { id: change, time: Timestamp::now() },
        })
    }

    /// The event will not be tried again.
    pub fn release(&self) {
        state::delete(&self.0);
    }

    fn claim(&self, change: &str) -> Result<i64> {
        let serial = Timestamp::now().as_microsecond().max(state::get(LAST_SERIAL)?.map_or(0, |last: i64| last + 1));
        state::set(LAST_SERIAL, &serial)?;
        state::set(&self.0, &Unsent { change: change.to_owned(), serial })?;
        Ok(serial)
    }
}
