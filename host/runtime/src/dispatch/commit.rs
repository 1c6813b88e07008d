//! The one step in which a call takes effect in the host.

use std::collections::BTreeMap;

use kubehook_capabilities::{Failure, PluginLogger, SubscriptionChange, TraceEvent};

use super::dependencies::Dependencies;
use super::error::WorkError;
use super::evaluations::Evaluations;
use super::subscriptions::Subscriptions;
use super::timers::Timers;
use crate::inbound::Refusal;
use crate::output::OutputWriter;
use crate::pool::{Call, CallRecord, EventCall};
use crate::stats::StatsRecorder;
use crate::task::PluginQueue;

/// Owns all that a [`CallRecord`] can change.
pub struct Committer {
    pub queue: PluginQueue,
    pub logger: PluginLogger,
    pub stats: StatsRecorder,
    pub output: OutputWriter,
    pub subscriptions: Subscriptions,
    pub timers: Timers,
    pub evaluations: Evaluations,
    pub dependencies: Dependencies,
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
        if let Some(evaluation) = self.evaluation_in(call) {
            self.dependencies.start_recording(evaluation.subscription, evaluation.event.object.key());
        }
    }

    /// Applies a record, and returns how its call ended. A failed call has only output, writes and a delay.
    pub async fn commit(&mut self, record: CallRecord) -> Result<(), WorkError> {
        let CallRecord { call, result, effects } = record;

        if let Some(evaluation) = self.evaluation_in(&call) {
            self.dependencies.stop_recording();
            if result.is_ok() {
                self.logger.trace(TraceEvent::Reported(&effects.findings));
                self.evaluations.record(evaluation.subscription, &evaluation.event.object, effects.findings);
            }
        }
        if !effects.output.is_empty() {
            self.logger.trace(TraceEvent::Printed(&effects.output));
            self.output.write(self.logger.masked_output(effects.output));
        }
        for object in &effects.written {
            self.subscriptions.record_own_write(object);
        }
        if let Some(delay) = effects.requeue_after {
            self.queue.requeue_after(delay);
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
        let result =
            result.map_err(|failure| WorkError { min_delay: effects.retry_after, ..WorkError::new(&call, failure) });
        if let Call::Request(pending) = call {
            let may_succeed_later = result.as_ref().is_err_and(WorkError::is_retried);
            let refusal = if may_succeed_later { Refusal::Unavailable } else { Refusal::Failed };
            pending.answer(effects.response.map(|response| *response).ok_or(refusal));
        }
        result
    }

    /// Makes findings and lookups follow the subscriptions. Call it after any subscription is added, changed or ended.
    pub fn track_subscriptions(&mut self) {
        let routes = self.subscriptions.policy_routes();
        self.evaluations.track(&routes);
        self.dependencies.track(&routes);
    }

    async fn change_subscriptions(&mut self, changes: BTreeMap<String, SubscriptionChange>) {
        let refiltered = self.subscriptions.apply(changes).await;
        self.track_subscriptions();
        for (subscription, key) in &refiltered {
            self.dependencies.invalidate_object(*subscription, key);
        }
    }

    fn evaluation_in<'a>(&self, call: &'a Call) -> Option<&'a EventCall> {
        call.evaluation().filter(|_| self.subscriptions.is_policy())
    }
}
