//! A piece of work that did not succeed, and how that is reported.

use std::time::Duration;

use kubehook_capabilities::{Failure, PluginLogger, TraceEvent};
use kubehook_informer::Outcome;
use tracing::{error, warn};

use crate::pool::Call;
use crate::stats::StatsRecorder;

/// The failure of a call, or of the host's own steps around a call.
pub struct WorkError {
    pub handler: &'static str,
    /// The object, or the name of the timer.
    pub subject: Option<String>,
    pub failure: Failure,
    /// The shortest delay before a retry, whatever changes meanwhile.
    pub min_delay: Duration,
    /// Whether the plugin has recorded a Warning of its own on the object.
    pub has_warned: bool,
}

impl WorkError {
    pub fn new(call: &Call, failure: Failure) -> Self {
        Self { handler: call.handler(), subject: call.subject(), failure, min_delay: Duration::ZERO, has_warned: false }
    }

    pub fn is_retried(&self) -> bool {
        self.failure.outcome() == Outcome::Retry
    }

    /// Writes the failure to the trace, the status and the log. `retry_in` is `None` if there is no further attempt.
    pub fn report(&self, logger: &PluginLogger, stats: &StatsRecorder, attempt: u32, retry_in: Option<Duration>) {
        let plugin = &*logger.plugin;
        let handler = self.handler;
        let object = self.subject.as_deref();
        let message = &logger.sanitize(&self.failure.to_string());

        logger.trace(TraceEvent::Failed { handler, subject: object, message, permanent: retry_in.is_none() });
        let about = object.map(|object| format!(" for {object}")).unwrap_or_default();
        stats.record_error(&format!("{handler} failed{about}: {message}"));
        match retry_in {
            Some(delay) => warn!(plugin, object, attempt, "{handler} failed, and is retried in {delay:.0?}: {message}"),
            None => error!(plugin, object, attempt, "{handler} failed permanently: {message}"),
        }
    }
}
