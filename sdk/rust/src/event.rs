use std::time::Duration;

use ref_cast::{RefCastCustom, ref_cast_custom};
use serde::Serialize;

use crate::bindings::kubehook::plugin::events;
use crate::{Error, Finding, Result};

/// Why an object has left a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeleteReason {
    /// The object no longer exists.
    Deleted,
    /// The object has changed, and no longer matches the subscription's selectors.
    Unselected,
    /// The subscription or a grant has changed, and no longer covers the object.
    Unsubscribed,
}

/// The circumstances of a call.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct Event(events::Event);

impl Event {
    #[ref_cast_custom]
    pub(crate) fn lent(event: &events::Event) -> &Self;

    /// The name of the subscription that the object belongs to.
    pub fn subscription(&self) -> String {
        self.0.subscription()
    }

    /// Identifies the event, in the form of a UUID. A repeat has the same id, also after a restart or a failover.
    pub fn id(&self) -> String {
        self.0.id()
    }

    /// Whether this add is no news: the object was handled before a restart, or existed when the subscription began.
    pub fn is_initial(&self) -> bool {
        self.0.initial()
    }

    /// Whether this event stands for several changes, or may do so because a relist found it.
    pub fn is_merged(&self) -> bool {
        self.0.merged()
    }

    /// Whether this is a delete that the host inferred, so that the object may have changed before it went.
    pub fn is_final_state_unknown(&self) -> bool {
        self.0.final_state_unknown()
    }

    /// For a delete, why the object has left. With a selector on the subscription, it can cost one request.
    pub fn delete_reason(&self) -> Result<Option<DeleteReason>> {
        Ok(self.0.delete_reason().map_err(Error::retry)?.map(|reason| match reason.as_str() {
            "deleted" => DeleteReason::Deleted,
            "unselected" => DeleteReason::Unselected,
            _ => DeleteReason::Unsubscribed,
        }))
    }

    /// Whether this is a delete with the reason [`DeleteReason::Unsubscribed`]. It never makes a request.
    pub fn is_unsubscribed(&self) -> bool {
        self.0.unsubscribed()
    }

    /// For a resync, why: `periodic`, `requeue`, `requested`, `configuration`, `lookup`, `owned` or `reload`.
    /// There may be more later.
    pub fn cause(&self) -> Option<String> {
        self.0.cause()
    }

    pub(crate) fn is_reevaluation(&self) -> bool {
        self.0.reevaluation()
    }

    /// 1, plus the number of calls in a row that have failed for this object.
    pub fn attempt(&self) -> u32 {
        self.0.attempt()
    }

    /// Asks the cluster whether the object exists now. In a delete, true means that it only left the subscription.
    pub fn still_exists(&self) -> Result<bool> {
        self.0.still_exists().map_err(Error::retry)
    }

    /// Reports a finding on this call's object. If the call succeeds, its findings replace the earlier ones.
    ///
    /// The object is evaluated again whenever a change matches what the call looked up in a [`cache`](crate::cache).
    pub fn report(&self, finding: Finding) {
        self.0.report(&serde_json::to_string(&finding).unwrap_or_default());
    }

    /// If this call succeeds, has the object resynced after `delay`, in place of any earlier such request.
    pub fn requeue_after(&self, delay: Duration) {
        self.0.requeue_after(delay.as_millis().try_into().unwrap_or(u64::MAX));
    }
}
