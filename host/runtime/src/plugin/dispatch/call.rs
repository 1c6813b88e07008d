//! One call into the plugin, and how its failure is reported.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use kubehook_capabilities::{CallResult, Failure, Instance, TraceEvent};
use kubehook_informer::{Change, Event, Outcome};
use tracing::{error, warn};

use super::Dispatcher;
use crate::plugin::{Links, LoadError};

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Event(&'a Arc<str>, &'a Event),
    Finalize(&'a Arc<str>, &'a Event),
    Synced,
    Timer(&'a str),
    /// The event of the ConfigMap or Secret that changed, and the JSON of all ConfigMaps.
    Configure(&'a Event, &'a str),
    /// A request, and the place for its answer.
    Request(&'a Request<Bytes>, &'a OnceLock<Response<Bytes>>),
}

/// A call, or the host's work around one, that did not succeed.
pub struct Failed {
    pub handler: &'static str,
    pub subject: Option<String>,
    pub failure: Failure,
    pub retry_after: Duration,
}

impl Call<'_> {
    fn handler(self) -> &'static str {
        match self {
            Self::Event(_, event) => event.change.kind().as_str(),
            Self::Finalize(..) => "finalize",
            Self::Synced => "synced",
            Self::Timer(_) => "timer",
            Self::Configure(..) => "configure",
            Self::Request(..) => "request",
        }
    }

    fn subject(self) -> Option<String> {
        match self {
            Self::Event(_, event) | Self::Finalize(_, event) | Self::Configure(event, _) => {
                Some(event.object.to_string())
            }
            Self::Timer(name) => Some(name.to_owned()),
            Self::Synced | Self::Request(..) => None,
        }
    }

    fn detail(self) -> Option<&'static str> {
        let Self::Event(_, event) = self else { return None };
        match event.change {
            _ if event.merged => Some("merged"),
            Change::Add { initial: true } => Some("initial"),
            Change::Delete { final_state_unknown: true } => Some("final state unknown"),
            Change::Resync { cause } => Some(cause.as_str()),
            _ => None,
        }
    }

    pub fn failed(self, failure: Failure) -> Failed {
        Failed { handler: self.handler(), subject: self.subject(), failure, retry_after: Duration::ZERO }
    }
}

impl Failed {
    pub fn is_retried(&self) -> bool {
        self.failure.outcome() == Outcome::Retry
    }

    pub(super) fn report(&self, links: &Links, attempt: u32, retry_in: Option<Duration>) {
        let logger = &links.logger;
        let (plugin, handler, object) = (&*logger.plugin, self.handler, self.subject.as_deref());
        let message = &logger.sanitize(&self.failure.to_string());
        logger.trace(TraceEvent::Failed { handler, subject: object, message, permanent: retry_in.is_none() });
        let about = object.map(|object| format!(" for {object}")).unwrap_or_default();
        links.note_error(&format!("{handler} failed{about}: {message}"));
        match retry_in {
            Some(delay) => warn!(plugin, object, attempt, "{handler} failed, and is retried in {delay:.0?}: {message}"),
            None => error!(plugin, object, attempt, "{handler} failed for good: {message}"),
        }
    }
}

impl Dispatcher {
    pub(super) async fn call(&mut self, call: Call<'_>, attempt: u32) -> Result<(), Failed> {
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            None => Box::pin(self.fresh_instance()).await.map_err(|failure| call.failed(failure))?,
        };
        let logger = &self.links.logger;
        if logger.is_observed() {
            let (handler, subject, detail) = (call.handler(), call.subject(), call.detail());
            logger.trace(TraceEvent::Called { handler, subject: subject.as_deref(), detail, attempt });
        }
        let case = self.case(call).inspect(|(id, event)| self.verdicts.open(*id, &event.object));
        let CallResult { result, mut effects } = match call {
            Call::Event(subscription, event) => instance.on_event(subscription, event, attempt).await,
            Call::Finalize(subscription, event) => instance.on_finalize(subscription, event, attempt).await,
            Call::Synced => instance.on_synced().await,
            Call::Timer(name) => instance.on_timer(name).await,
            Call::Configure(_, json) => instance.on_configure(json).await,
            Call::Request(request, _) => instance.on_request(request).await,
        };
        if let Some((id, event)) = case {
            self.verdicts.close();
            if result.is_ok() {
                logger.trace(TraceEvent::Reported(&effects.findings));
                self.verdicts.enter(id, &event.object, std::mem::take(&mut effects.findings));
            }
        }
        if let (Call::Request(_, place), Some(response)) = (call, effects.response.take()) {
            place.set(*response).ok();
        }
        let retry_after = effects.retry_after;
        self.apply(effects, matches!(call, Call::Configure(..))).await;
        self.links.logger.trace(TraceEvent::Returned);
        match result {
            Err(Failure::Fault(_)) => self.links.stats.lock().traps += 1,
            _ => self.instance = Some(instance),
        }
        result.map_err(|failure| Failed { retry_after, ..call.failed(failure) })
    }

    async fn fresh_instance(&mut self) -> Result<Instance, Failure> {
        let current = self.current.as_ref().ok_or_else(|| Failure::Retry("no version has loaded".to_owned()))?;
        let (instance, effects) = current.prepared.start(self.links.state.clone(), &current.inputs).await;
        self.apply(effects, true).await;
        // Whatever `init` said, the object itself has not been tried.
        instance.map_err(|failure| Failure::Retry(LoadError::in_init(&failure).to_string()))
    }
}
