//! Computes when a timer is next due.

use std::time::{Duration, SystemTime};

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// An interval, or a cron expression in a time zone.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer(Schedule);

#[derive(Clone, Debug, PartialEq)]
enum Schedule {
    Every(Duration),
    Cron(Box<Cron>, TimeZone),
}

impl Timer {
    pub(crate) fn every(interval: Duration) -> Result<Self, String> {
        if interval < SHORTEST_INTERVAL {
            return Err(format!("a timer's interval must be at least {SHORTEST_INTERVAL:?}"));
        }
        Ok(Self(Schedule::Every(interval)))
    }

    pub(crate) fn cron(expression: &str, zone: &str, now: SystemTime) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let cron = parser.parse(expression).map_err(|error| format!("bad cron expression {expression:?}: {error}"))?;
        let zone =
            TimeZone::get(zone).map_err(|_| format!("{zone:?} is not a time zone, such as Europe/Paris or UTC"))?;
        let timer = Self(Schedule::Cron(Box::new(cron), zone));
        timer.next(now, now).map(|_| timer).ok_or_else(|| format!("the cron expression {expression:?} is never due"))
    }

    /// The first tick after `now`, given the date of the last one or of the start.
    pub fn next(&self, last: SystemTime, now: SystemTime) -> Option<SystemTime> {
        match &self.0 {
            Schedule::Every(interval) => {
                let into_interval = now.duration_since(last).unwrap_or_default().as_nanos() % interval.as_nanos();
                now.checked_add(*interval - Duration::from_nanos_u128(into_interval))
            }
            Schedule::Cron(cron, zone) => {
                let from = Timestamp::try_from(last.max(now)).ok()?.to_zoned_datetime(zone.clone());
                cron.find_next_occurrence(&from, false).ok()?.timestamp().try_into().ok()
            }
        }
    }
}
