//! The incidents that have been posted. The state has the time at which each was last seen.

use std::time::Duration;

use jiff::Timestamp;
use kubehook_sdk::prelude::*;

use crate::trouble::EVENTS;

const MAX_OPEN: usize = 10_000;

pub struct Incidents {
    /// An incident ends once it has not been seen for this long.
    pub cooldown: Duration,
}

impl Incidents {
    pub fn is_past(&self, time: Timestamp) -> bool {
        Duration::try_from(Timestamp::now().duration_since(time)).is_ok_and(|age| age >= self.cooldown)
    }

    pub fn is_open(&self, incident: &str) -> Result<bool> {
        Ok(last_seen(incident)?.is_some_and(|time| !self.is_past(time)))
    }

    pub fn is_remembered(&self, incident: &str) -> Result<bool> {
        Ok(last_seen(incident)?.is_some())
    }

    pub fn note(&self, incident: &str, seen: Timestamp) -> Result<()> {
        state::set(incident, &seen.as_millisecond())
    }

    /// Forgets those that have ended.
    pub fn sweep(&self) -> Result<()> {
        for incident in remembered() {
            if let Some(seen) = last_seen(&incident)?.filter(|seen| self.is_past(*seen)) {
                // Another call may have just opened it again.
                state::compare_and_swap(&incident, Some(&seen.as_millisecond()), None)?;
            }
        }
        Ok(())
    }

    /// At the limit, forgets the one that has been quiet for longest.
    pub fn make_room(&self) -> Result<()> {
        let open = remembered();
        if open.len() >= MAX_OPEN {
            let dated = open.iter().map(|incident| Ok((last_seen(incident)?, incident)));
            dated.collect::<Result<Vec<_>>>()?.iter().min().inspect(|(_, quietest)| state::delete(quietest));
        }
        Ok(())
    }
}

fn remembered() -> Vec<String> {
    EVENTS.into_iter().flat_map(state::keys).collect()
}

fn last_seen(incident: &str) -> Result<Option<Timestamp>> {
    Ok(state::get(incident)?.and_then(|milliseconds| Timestamp::from_millisecond(milliseconds).ok()))
}
