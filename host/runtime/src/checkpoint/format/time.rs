//! The times that a checkpoint can hold.

use std::time::{Duration, SystemTime};

use crate::checkpoint::error::Malformed;

/// The start of the year 10000, which RFC 3339 cannot show.
const END: Duration = Duration::from_secs(253_402_300_800);

pub fn check_time(time: Option<SystemTime>) -> Result<(), Malformed> {
    match time {
        Some(time) if time >= SystemTime::UNIX_EPOCH + END => Err(Malformed::new("it has a time after the year 9999")),
        _ => Ok(()),
    }
}
