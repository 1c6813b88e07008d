//! Adds the calls of one version to its plugin's history.

use std::sync::Arc;

use kubehook_capabilities::transcript::Transcript;
use kubehook_capabilities::{Failure, Masker};
use kubehook_cluster::Clock;
use kubehook_informer::CallId;

use super::past_call::{Input, Outcome, PastCall, Subject};
use super::store::History;
use crate::pool::{Call, CallRecord, EventCall};

pub struct CallRecorder {
    pub history: Arc<History>,
    /// Identifies the load that made the version.
    pub load: u64,
    /// The version's label.
    pub module: Arc<str>,
    pub is_dry_run: bool,
    /// What the version's first `init` asked, for that of a shadow. It is never shown.
    pub init: Transcript,
    pub masker: Masker,
    pub clock: Clock,
}

impl CallRecorder {
    /// Records a call of the dispatcher, and takes its transcript.
    pub fn record(&self, record: &mut CallRecord, attempt: u32, item: Option<CallId>) {
        let input = match &record.call {
            Call::Event(call) => Input::Event(subject(call)),
            Call::Finalize(call) => Input::Finalize(subject(call)),
            Call::Synced => Input::Synced,
            Call::Timer(name) => Input::Timer(name.clone()),
            Call::Request(pending) => Input::Request(Some(Arc::new(pending.request.clone()))),
            Call::Init(_) | Call::Configure { .. } => Input::Setup,
        };
        self.add(self.past_call(input, Outcome::of(&record.result, &mut record.effects), attempt, item));
    }

    /// Records a call at admission.
    pub fn record_review(&self, input: Input, outcome: Outcome) {
        self.add(self.past_call(input, outcome, 1, None));
    }

    /// Records that the host has failed in its own steps for an event.
    pub fn record_host_failure(&self, call: &EventCall, failure: &Failure, attempt: u32, item: Option<CallId>) {
        let call = self.past_call(Input::Event(subject(call)), Outcome::failed(failure.clone()), attempt, item);
        self.add(PastCall { was_called: false, ..call });
    }

    fn past_call(&self, input: Input, outcome: Outcome, attempt: u32, item: Option<CallId>) -> PastCall {
        PastCall {
            sequence: self.history.next_sequence(),
            date: self.clock.date(),
            module: Arc::clone(&self.module),
            is_dry_run: self.is_dry_run,
            item,
            attempt,
            input,
            outcome,
            was_called: true,
            retry_in: None,
            comparison: None,
            secrets_generation: 0,
        }
    }

    fn add(&self, mut call: PastCall) {
        let feed = self.history.feed.read();
        let feed = feed.as_ref().filter(|feed| feed.load == self.load && call.was_called);
        let raw = feed.map(|feed| (feed, call.clone()));
        // A call is found by its object, or by one that it has written.
        let is_named = call.input.object().is_some_and(|object| !object.key().name().is_empty());
        if is_named || call.outcome.transcript().steps.iter().any(|step| step.write().is_some()) {
            call.redact(&self.masker);
            self.history.add(call);
        }
        // The shadow's comparison must find the call in the history.
        if let Some((feed, raw)) = raw {
            feed.offer(raw);
        }
    }
}

fn subject(call: &EventCall) -> Subject {
    Subject { subscription: Arc::clone(&call.subscription_name), event: call.event.clone() }
}
