//! The resync responses that have been requested and not sent.
//!
//! A resync's cause does not show them all, since `reload` replaces `requested`.

use kubehook_sdk::{Key, state};

/// The place in `state` that says whether a response is owed for one object.
pub struct OwedResponse(String);

impl OwedResponse {
    pub fn of(subscription: &str, key: &Key) -> Self {
        Self(format!("owed/{subscription}/{key}"))
    }

    /// While the state is full, only the resync's cause shows the request.
    pub fn add(&self) {
        state::set(&self.0, &true).ok();
    }

    pub fn exists(&self) -> bool {
        matches!(state::get(&self.0), Ok(Some(true)))
    }

    pub fn remove(&self) {
        state::delete(&self.0);
    }
}
