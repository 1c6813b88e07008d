//! The events of a plugin that reports findings.

use kubehook_informer::{Change, Event, SubscriptionId};

use super::Dispatcher;
use super::call::{Call, Failed};
use crate::plugin::SNAPSHOT_ATTEMPTS;
use crate::plugin::route::Route;

impl Dispatcher {
    /// The queue lets more through than the plugin may have asked for, so that no finding outlives its cause.
    pub(super) async fn judge(
        &mut self,
        id: SubscriptionId,
        route: &Route,
        event: &Event,
        is_called: bool,
        attempt: u32,
    ) -> Result<(), Failed> {
        let is_delete = matches!(event.change, Change::Delete { .. });
        if is_delete {
            self.verdicts.strike(id, &event.object);
        } else if !is_called {
            self.verdicts.review(id, &event.object);
        }
        let result = match (route.view.spec.finalizer, is_called) {
            (true, _) => self.guard(route, event, is_called, attempt).await,
            (false, true) => self.call(Call::Event(&route.name, event), attempt).await,
            (false, false) => Ok(()),
        };
        if let Err(failed) = &result
            && !is_delete
            && (!failed.is_retried() || attempt >= SNAPSHOT_ATTEMPTS)
        {
            self.verdicts.enter_failure(id, &event.object, &self.links.logger.sanitize(&failed.failure.to_string()));
        }
        result
    }

    /// The subscription and the event, if the call is one that gives a verdict.
    pub(super) fn case<'a>(&self, call: Call<'a>) -> Option<(SubscriptionId, &'a Event)> {
        match call {
            Call::Event(name, event)
                if self.subscriptions.are_judged() && !matches!(event.change, Change::Delete { .. }) =>
            {
                Some((self.subscriptions.id(name)?, event))
            }
            _ => None,
        }
    }

    pub(super) fn follow_subscriptions(&mut self) {
        self.verdicts.follow(self.subscriptions.judged());
    }
}
