//! Sends changes as CloudEvents, and takes status updates and resync requests.
//!
//! After a restart, the receiver gets one event for each object that was created, changed or deleted meanwhile. A
//! recreated object is a delete and then an add. An object that came and went is an add and a delete, while the API
//! server still has that history. With `initial: true`, every object that was sent before, or that changed settings
//! newly cover, first gets an add with its current state.

mod binding;
mod catalog;
mod change;
mod knative;
mod ocm;
mod owed_response;
mod refusal;
mod requests;
mod settings;
mod sink;
mod stamps;

use kubehook_sdk::inbound::{Request, Response};
use kubehook_sdk::prelude::*;

use crate::change::{Change, Verb};
use crate::owed_response::OwedResponse;
use crate::settings::{Profile, Settings};
use crate::sink::Sink;
use crate::stamps::Slot;

struct CloudEvents {
    settings: Settings,
    sink: Sink,
}

impl CloudEvents {
    fn send(&mut self, verb: Verb, event: &Event, object: &Object) -> Result<()> {
        let slot = Slot::of(event, object);
        let change = Change { verb, object, stamp: slot.stamp(event)? };
        let source = self.settings.source.clone().unwrap_or_else(cluster::url);
        let outgoing = match (self.settings.profile, verb) {
            // Knative has no type for a resync, and whoever asked for one speaks OCM.
            (Profile::Ocm, _) | (_, Verb::Resync) => ocm::describe(&change, source, self.settings.data)?,
            (Profile::Knative, _) => knative::describe(&change, source, self.settings.data)?,
        };
        let sent = self.sink.post(outgoing);
        if sent.as_ref().err().is_none_or(Error::is_permanent) {
            slot.release();
        }
        sent?;
        Ok(metrics::count("events_sent_total", &[("change", verb.name())], 1.0)?)
    }
}

impl Plugin for CloudEvents {
    fn manifest() -> Manifest {
        Manifest::new("cloudevents").concurrency(16).watch("v1", "ConfigMap")
    }

    fn new(config: Config) -> Result<Self> {
        let settings = Settings::parse(&config)?;
        Ok(Self { sink: Sink::new(&settings), settings })
    }

    fn on_add(&mut self, event: &Event, object: &Object) -> Result<()> {
        if !event.is_initial() || self.settings.sends_initial() {
            self.send(Verb::Add, event, object)
        } else if event.is_merged() {
            // A full queue has folded a later change into this add, and that change is news.
            self.send(Verb::Update, event, object)
        } else {
            Ok(())
        }
    }

    fn on_update(&mut self, event: &Event, _: &Object, object: &Object) -> Result<()> {
        self.send(Verb::Update, event, object)
    }

    fn on_delete(&mut self, event: &Event, object: &Object) -> Result<()> {
        OwedResponse::of(&event.subscription(), &object.key()).remove();
        if event.is_unsubscribed() {
            // The object may still exist, and a receiver would destroy its copy.
            Slot::of(event, object).release();
            return Ok(());
        }
        self.send(Verb::Delete, event, object)
    }

    fn on_resync(&mut self, event: &Event, object: &Object) -> Result<()> {
        let owed = OwedResponse::of(&event.subscription(), &object.key());
        let requests = owed.requests();
        let was_requested = requests.is_some() || event.cause().as_deref() == Some("requested");
        if !was_requested && self.settings.profile != Profile::Ocm {
            return Ok(());
        }
        let sent = self.send(Verb::Resync, event, object);
        if sent.as_ref().err().is_none_or(Error::is_permanent) {
            owed.settle(requests.as_ref());
        }
        sent
    }

    fn on_request(&mut self, request: &Request) -> Result<Response> {
        Ok(requests::serve(request).unwrap_or_else(Response::from))
    }
}

kubehook_sdk::export!(CloudEvents);
