//! A call into a plugin, and the record of what it did.

use std::sync::Arc;

use kubehook_capabilities::{Dependent, Effects, Failure};
use kubehook_informer::{Change, Event, SubscriptionId};

use crate::inbound::PendingRequest;

/// One of the plugin's exports, with its arguments.
pub enum Call {
    Init(InitArguments),
    Event(EventCall),
    Finalize(EventCall),
    Synced,
    Timer(String),
    Configure {
        /// The event of the ConfigMap that changed.
        event: Event,
        /// The JSON of all the plugin's ConfigMaps.
        config_maps: String,
    },
    Request(Box<PendingRequest>),
}

/// The JSON that an instance starts with. It may hold secrets.
pub struct InitArguments {
    pub config: String,
    pub config_maps: Option<String>,
}

/// An event, and the subscription that delivered it.
#[derive(Clone)]
pub struct EventCall {
    pub subscription: SubscriptionId,
    pub subscription_name: Arc<str>,
    pub event: Event,
    /// Whether the object is resynced when something changes that the call looks up.
    pub follows_lookups: bool,
}

/// A call that has ended. The dispatcher commits it.
#[must_use]
pub struct CallRecord {
    pub call: Call,
    pub result: Result<(), Failure>,
    /// What the call printed, wrote, reported and asked for.
    pub effects: Effects,
}

impl Call {
    /// The handler's name in logs and traces.
    pub fn handler(&self) -> &'static str {
        match self {
            Self::Init(_) => "init",
            Self::Event(call) => call.event.change.kind().as_str(),
            Self::Finalize(_) => "finalize",
            Self::Synced => "synced",
            Self::Timer(_) => "timer",
            Self::Configure { .. } => "configure",
            Self::Request(_) => "request",
        }
    }

    /// The call's object, or the name of its timer.
    pub fn subject(&self) -> Option<String> {
        match self {
            Self::Event(EventCall { event, .. })
            | Self::Finalize(EventCall { event, .. })
            | Self::Configure { event, .. } => Some(event.object.to_string()),
            Self::Timer(name) => Some(name.clone()),
            Self::Init(_) | Self::Synced | Self::Request(_) => None,
        }
    }

    /// What a trace says about an event, beside its kind and object.
    pub fn detail(&self) -> Option<&'static str> {
        let Self::Event(EventCall { event, .. }) = self else { return None };
        match event.change {
            _ if event.merged => Some("merged"),
            Change::Add { initial: true } => Some("initial"),
            Change::Delete { final_state_unknown: true } => Some("final state unknown"),
            Change::Resync { cause } => Some(cause.as_str()),
            _ => None,
        }
    }

    /// Whether the call is `init` or `on-configure`. The timers that those set belong to their version.
    pub fn is_setup(&self) -> bool {
        matches!(self, Self::Init(_) | Self::Configure { .. })
    }

    /// The add, update or resync in which a policy evaluates an object.
    pub fn evaluation(&self) -> Option<&EventCall> {
        match self {
            Self::Event(call) if !call.is_delete() => Some(call),
            _ => None,
        }
    }
}

impl EventCall {
    /// The object to record the call's lookups for.
    pub fn dependent(&self) -> Option<Dependent> {
        self.follows_lookups.then(|| (self.subscription, self.event.object.key().clone()))
    }

    pub fn is_delete(&self) -> bool {
        matches!(self.event.change, Change::Delete { .. })
    }
}
