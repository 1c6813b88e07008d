//! Says where one object stands.

use kubehook_cluster::ObjectKey;
use tokio::time::Instant;

use super::SubscriptionQueue;
use crate::event::EventKind;
use crate::queue::object_state::ObjectState;
use crate::queue::schedule::Position;
use crate::queue::stats::{ObjectStatus, ObjectWork, Skipped};

impl SubscriptionQueue {
    pub fn has_name(&self, name: &str) -> bool {
        self.filter.name.as_deref() == Some(name)
    }

    pub fn describe(&self, key: &ObjectKey, now: Instant) -> Option<ObjectStatus> {
        let state = self.objects.get(key)?;
        let work = match state.pending.as_ref().map(|pending| pending.position).unwrap_or_default() {
            Position::Running => Some(ObjectWork::Running),
            Position::Backoff((time, _)) => Some(ObjectWork::RetryIn(time.saturating_duration_since(now))),
            Position::Ready(_) | Position::Delayed(_) => Some(ObjectWork::Queued),
            Position::Unscheduled => {
                (state.reserved_add().is_some() || self.round.contains(key)).then_some(ObjectWork::Queued)
            }
        };
        Some(ObjectStatus {
            work,
            failures: state.failures(),
            is_given_up: self.given_up.contains(key),
            requeue_in: self.requeues.get(key).map(|(time, _)| time.saturating_duration_since(now)),
            skipped: if work.is_none() { self.skipped(state) } else { None },
        })
    }

    fn skipped(&self, state: &ObjectState) -> Option<Skipped> {
        let finished = &state.finished.as_ref()?.open();
        let latest = &state.latest.as_ref()?.open();
        match self.filter.wants(EventKind::Update) {
            _ if finished.is_same_version(latest) => None,
            false => Some(Skipped::ByEvents),
            true if !self.filter.is_relevant(finished, latest) => Some(Skipped::ByChanges),
            true => Some(Skipped::OwnChange),
        }
    }
}
