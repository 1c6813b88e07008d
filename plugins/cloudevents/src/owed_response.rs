//! The resync responses that have been requested and not sent.
//!
//! A resync's cause does not show them all, since `reload` replaces `requested`.

use kubehook_sdk::{Key, state};
use serde_json::Value;

/// The place in `state` that counts the unanswered requests for one object.
pub struct OwedResponse(String);

impl OwedResponse {
    pub fn of(subscription: &str, key: &Key) -> Self {
        Self(format!("owed/{subscription}/{key}"))
    }

    /// While the state is full, only the resync's cause shows the request.
    pub fn add(&self) {
        let earlier = self.requests().and_then(|count| count.as_u64()).unwrap_or_default();
        state::set(&self.0, &(earlier + 1)).ok();
    }

    pub fn requests(&self) -> Option<Value> {
        state::get(&self.0).ok().flatten()
    }

    /// Marks `requests` as answered. If another has come since they were read, a response stays owed.
    pub fn settle(&self, requests: Option<&Value>) {
        state::compare_and_swap(&self.0, requests, None).ok();
    }

    pub fn remove(&self) {
        state::delete(&self.0);
    }
}
