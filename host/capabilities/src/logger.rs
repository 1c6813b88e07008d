//! Logs and traces everything by or about one plugin, and masks its secrets.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use kubehook_cluster::Object;
use parking_lot::{Mutex, RwLock};
use tracing::Level;
use tracing::field::display;

use crate::Finding;

/// The `tracing` target of a plugin's own lines.
pub const PLUGIN_TARGET: &str = "plugin";
/// The text that replaces a secret value.
pub const MASK: &str = "***";
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_MASKED_TOKENS: usize = 1000;

/// Something that a plugin did, or that was done to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum TraceEvent<'a> {
    /// A call starts.
    Called {
        /// The handler's name, such as `add` or `timer`.
        handler: &'a str,
        /// The call's object, or the name of its timer.
        subject: Option<&'a str>,
        /// Further detail, such as a resync's cause.
        detail: Option<&'a str>,
        /// The number of this attempt, counted from 1.
        attempt: u32,
    },
    /// The last call has ended.
    Returned,
    /// Whole lines for stdout.
    Printed(&'a [u8]),
    /// A log line, from the plugin or about something that it asked for.
    Logged(Level, &'a str),
    /// The findings that the last call reported.
    Reported(&'a [Finding]),
    /// A write was held back, because the plugin's writes keep triggering it.
    Throttled,
    /// A call failed, or a version did not load.
    Failed {
        /// As in [`Called`](Self::Called), or `load`.
        handler: &'a str,
        /// As in [`Called`](Self::Called).
        subject: Option<&'a str>,
        /// The reason for the failure.
        message: &'a str,
        /// Whether the failure is permanent, and so is not retried.
        permanent: bool,
    },
}

/// A callback that receives each [`TraceEvent`] as it happens.
pub type Observer = Arc<dyn Fn(TraceEvent<'_>) + Send + Sync>;

/// Writes one plugin's lines to the log and to an observer. Clones share their list of secrets.
#[derive(Clone)]
pub struct PluginLogger {
    /// The plugin's name.
    pub plugin: Arc<str>,
    observer: Option<Observer>,
    is_silent: bool,
    /// The values to mask, longest first, since one may contain another.
    secrets: Arc<RwLock<Vec<String>>>,
    /// Those of `secrets` that are tokens, oldest first.
    tokens: Arc<Mutex<VecDeque<String>>>,
}

impl PluginLogger {
    /// A logger that knows no secrets yet.
    pub fn new(plugin: Arc<str>, observer: Option<Observer>) -> Self {
        Self { plugin, observer, is_silent: false, secrets: Arc::default(), tokens: Arc::default() }
    }

    /// A logger that masks the same secrets, and writes nothing.
    #[must_use]
    pub fn silenced(&self) -> Self {
        Self { observer: None, is_silent: true, ..self.clone() }
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.is_silent
    }

    pub(crate) fn has_secrets(&self) -> bool {
        !self.secrets.read().is_empty()
    }

    /// Masks `value` from now on, as it is and as JSON would quote it.
    pub fn add_secret(&self, value: &str) {
        let quoted = serde_json::Value::from(value.trim()).to_string();
        let mut secrets = self.secrets.write();
        for form in [value.trim(), &quoted[1..quoted.len() - 1]] {
            if !form.is_empty() && !secrets.iter().any(|known| known == form) {
                secrets.push(form.to_owned());
            }
        }
        secrets.sort_by_key(|secret| Reverse(secret.len()));
    }

    /// Masks a token that was issued to the plugin, until a thousand newer ones have been.
    pub(crate) fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.lock();
        self.add_secret(token);
        tokens.push_back(token.to_owned());
        if tokens.len() > MAX_MASKED_TOKENS
            && let Some(oldest) = tokens.pop_front().filter(|oldest| !tokens.contains(oldest))
        {
            self.secrets.write().retain(|secret| *secret != oldest);
        }
    }

    /// Returns `text` with each secret masked.
    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mask = |text: Cow<'a, str>, secret: &String| {
            if text.contains(secret) { text.replace(secret, MASK).into() } else { text }
        };
        self.secrets.read().iter().fold(text.into(), mask)
    }

    /// Returns a call's output with each secret masked. Bytes that are not UTF-8 stay as they are.
    pub fn masked_output(&self, output: Vec<u8>) -> Vec<u8> {
        if !self.has_secrets() {
            return output;
        }
        let mut masked = Vec::with_capacity(output.len());
        for chunk in output.utf8_chunks() {
            masked.extend_from_slice(self.masked(chunk.valid()).as_bytes());
            masked.extend_from_slice(chunk.invalid());
        }
        masked
    }

    /// Masks the secrets in a message, and truncates it for the log.
    pub fn sanitize(&self, message: &str) -> String {
        let message = self.masked(message);
        match message.floor_char_boundary(MAX_MESSAGE_BYTES) {
            end if end == message.len() => message.into_owned(),
            end => format!("{}… ({} more bytes)", &message[..end], message.len() - end),
        }
    }

    /// Whether an observer receives the events from [`trace`](Self::trace).
    pub fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Tells the observer, if there is one.
    pub fn trace(&self, event: TraceEvent<'_>) {
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// Logs one line, and tells the observer.
    pub fn log(&self, level: Level, object: Option<&Object>, message: &str) {
        if self.is_silent {
            return;
        }
        let plugin = &*self.plugin;
        let object = object.map(display);
        let message = self.sanitize(message);
        self.trace(TraceEvent::Logged(level, &message));
        match level {
            Level::ERROR => tracing::error!(target: PLUGIN_TARGET, plugin, object, "{message}"),
            Level::WARN => tracing::warn!(target: PLUGIN_TARGET, plugin, object, "{message}"),
            Level::INFO => tracing::info!(target: PLUGIN_TARGET, plugin, object, "{message}"),
            _ => tracing::debug!(target: PLUGIN_TARGET, plugin, object, "{message}"),
        }
    }
}
