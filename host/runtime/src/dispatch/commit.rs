//! The one step in which a call takes effect in the host.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_capabilities::{Failure, Finding, PluginLogger, PluginState, SubscriptionChange, TraceEvent};
use kubehook_informer::{CallId, QueueStats, Subscription};
use tracing::warn;

use super::dependencies::Dependencies;
use super::error::WorkError;
use super::evaluations::Evaluations;
use super::subscriptions::{Arrival, Subscriptions};
use super::timers::Timers;
use crate::inbound::Refusal;
use crate::output::OutputWriter;
use crate::pool::{Call, CallRecord, EventCall};
use crate::stats::StatsRecorder;
use crate::task::PluginQueue;

/// The committer, as the running calls share it. A commit waits only briefly, and never for a plugin.
pub type SharedCommitter = futures::lock::Mutex<Committer>;

/// Owns all that a [`CallRecord`] can change.
pub struct Committer {
    pub queue: PluginQueue,
    pub logger: PluginLogger,
    pub plugin_state: Arc<PluginState>,
    pub stats: StatsRecorder,
    pub output: OutputWriter,
    pub subscriptions: Subscriptions,
    /// The subscriptions to the active version's live configuration.
    pub config_subscriptions: Vec<Subscription>,
    pub timers: Timers,
    pub evaluations: Evaluations,
    pub dependencies: Dependencies,
    /// How many events the queue had dropped when that was last logged.
    pub logged_drops: u64,
}

impl Committer {
    /// Prepares for a call that is about to start.
    pub fn begin(&self, call: &Call, attempt: u32) {
        if self.logger.is_observed() && !matches!(call, Call::Init(_)) {
            let subject = call.subject();
            self.logger.trace(TraceEvent::Called {
                handler: call.handler(),
                subject: subject.as_deref(),
                detail: call.detail(),
                attempt,
            });
        }
        if let Some(call) = call.evaluation().filter(|call| call.follows_lookups) {
            self.dependencies.forget(call.subscription, call.event.object.key());
        }
    }

    /// Applies a record, and returns how its call ended. A failed call has only output, writes and a delay.
    ///
    /// `item` is the item of the queue that the call was made for.
    pub async fn commit(&mut self, record: CallRecord, item: Option<CallId>) -> Result<(), WorkError> {
        let CallRecord { call, result, effects } = record;

        if let Some(evaluation) = call.evaluation() {
            self.commit_evaluation(evaluation, result.is_ok().then_some(effects.findings));
        }
        if !effects.output.is_empty() {
            self.logger.trace(TraceEvent::Printed(&effects.output));
            self.output.write(self.logger.masked_output(effects.output));
        }
        for object in &effects.written {
            self.subscriptions.record_own_write(object);
        }
        if let Some(item) = item.filter(|_| !effects.own_changes.is_empty()) {
            self.queue.record_own_changes(item, &effects.own_changes);
        }
        if let Some((item, delay)) = item.zip(effects.requeue_after) {
            self.queue.requeue_after(item, delay);
        }
        self.timers.apply(effects.timers, call.is_setup());
        if !effects.subscriptions.is_empty() {
            Box::pin(self.change_subscriptions(effects.subscriptions)).await;
        }
        for (subscription, keys) in &effects.resyncs {
            self.subscriptions.resync(subscription, keys);
        }

        if matches!(result, Err(Failure::Fault(_))) {
            self.stats.update(|stats| stats.traps += 1);
        }
        if !matches!(call, Call::Init(_)) {
            self.logger.trace(TraceEvent::Returned);
        }
        let result = result.map_err(|failure| WorkError {
            min_delay: effects.retry_after,
            has_warned: effects.has_warned,
            ..WorkError::new(&call, failure)
        });
        if let Call::Request(pending) = call {
            let may_succeed_later = result.as_ref().is_err_and(WorkError::is_retried);
            let refusal = if may_succeed_later { Refusal::Unavailable } else { Refusal::Failed };
            pending.answer(effects.response.map(|response| *response).ok_or(refusal));
        }
        result
    }

    /// Passes on something that a subscription has waited for.
    pub fn receive(&mut self, arrival: Arrival) {
        // The queue must not look idle before the dependents are in it.
        let _busy = self.queue.expect_events();
        match self.subscriptions.receive(arrival) {
            Some((subscription, objects)) => self.dependencies.invalidate_objects(subscription, &objects),
            None => self.track_subscriptions(),
        }
    }

    /// Makes findings and lookups follow the subscriptions. Call it after any subscription is added, changed or ended.
    pub fn track_subscriptions(&mut self) {
        let routes = self.subscriptions.routes();
        let is_policy = self.subscriptions.is_policy();
        self.evaluations.track(&if is_policy { routes.clone() } else { BTreeMap::new() });
        self.dependencies.track(&routes, is_policy);
    }

    /// Logs the queue's first drop, and then each time that the total has doubled.
    pub fn log_drops(&mut self) {
        let QueueStats { dropped_unseen, shrunk_deletes, .. } = self.queue.stats();
        if dropped_unseen + shrunk_deletes > 2 * self.logged_drops {
            self.logged_drops = dropped_unseen + shrunk_deletes;
            warn!(
                "plugin `{}` is behind by more than limits.queue: so far {dropped_unseen} objects came and went unseen, \
                 and {shrunk_deletes} failing deletes were reduced to their object's identity",
                self.logger.plugin
            );
        }
    }

    async fn change_subscriptions(&mut self, changes: BTreeMap<String, SubscriptionChange>) {
        let refiltered = self.subscriptions.apply(changes).await;
        self.track_subscriptions();
        for (subscription, key) in &refiltered {
            self.dependencies.invalidate_object(*subscription, key);
        }
    }

    /// `findings` are those of a call that has succeeded.
    fn commit_evaluation(&self, call: &EventCall, findings: Option<Vec<Finding>>) {
        let object = &call.event.object;
        let is_policy = self.subscriptions.is_policy();
        if (is_policy || call.follows_lookups) && self.subscriptions.get(call.subscription).is_none() {
            // Another call has ended the subscription meanwhile.
            return self.dependencies.forget(call.subscription, object.key());
        }
        if let Some(findings) = findings.filter(|_| is_policy) {
            self.logger.trace(TraceEvent::Reported(&findings));
            self.evaluations.record(call.subscription, object, findings);
        }
    }
}
