//! Lets one call at a time post an incident. The state has the time at which each claim was taken.

use jiff::Timestamp;
use kubehook_sdk::prelude::*;

const PREFIX: &str = "posting/";
/// A call that traps, or whose host crashes, never releases its claim.
const LIFETIME_MILLISECONDS: i64 = 60_000;

/// The right to post an incident, until it is dropped.
pub struct Claim {
    key: String,
    taken_at: i64,
}

impl Claim {
    /// `None` while another call has the claim.
    pub fn take(incident: &str) -> Result<Option<Self>> {
        let key = format!("{PREFIX}{incident}");
        let taken_at = Timestamp::now().as_millisecond();
        release_if_expired(&key)?;
        // While the state is full, posts go on without a claim, since only they can make room.
        let is_taken = state::compare_and_swap(&key, None, Some(&taken_at)).unwrap_or(true);
        Ok(is_taken.then(|| Self { key, taken_at }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        state::compare_and_swap(&self.key, Some(&self.taken_at), None).ok();
    }
}

/// Releases the claims that have expired.
pub fn sweep() -> Result<()> {
    state::keys(PREFIX).iter().try_for_each(|key| release_if_expired(key))
}

fn release_if_expired(key: &str) -> Result<()> {
    let oldest = Timestamp::now().as_millisecond() - LIFETIME_MILLISECONDS;
    if let Some(taken_at) = state::get::<i64>(key)?.filter(|taken_at| *taken_at <= oldest) {
        state::compare_and_swap(key, Some(&taken_at), None)?;
    }
    Ok(())
}
