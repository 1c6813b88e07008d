use std::borrow::Cow;
use std::sync::Arc;

use kubehook_cluster::Object;
use kubehook_sandbox::Printed;
use tracing::field::display;
use wasmtime::Result;

use super::Host;
use crate::bindings::kubehook::plugin::log::{self, Level};

const MAX_LINES_PER_CALL: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// One instance's way into the host's log.
pub struct Log {
    plugin: Arc<str>,
    object: Option<Object>,
    lines_in_call: usize,
}

impl Log {
    pub fn new(plugin: Arc<str>) -> Self {
        Self { plugin, object: None, lines_in_call: 0 }
    }

    /// Names the object of the call that starts.
    pub fn about(&mut self, object: Object) {
        self.object = Some(object);
    }

    /// Logs what the call wrote to stderr, and how many of its lines were dropped.
    pub fn end_call(&mut self, printed: &Printed) {
        for line in String::from_utf8_lossy(&printed.stderr).lines() {
            self.write(Level::Info, line);
        }
        let dropped =
            std::mem::take(&mut self.lines_in_call).saturating_sub(MAX_LINES_PER_CALL) + printed.dropped_stderr_lines;
        if dropped > 0 {
            let (plugin, object) = (&*self.plugin, self.object.as_ref().map(display));
            tracing::warn!(plugin, object, "dropped {dropped} log lines: one call may log {MAX_LINES_PER_CALL}");
        }
        self.object = None;
    }

    fn write(&mut self, level: Level, message: &str) {
        if level == Level::Debug && !tracing::enabled!(target: "plugin", tracing::Level::DEBUG) {
            return;
        }
        self.lines_in_call += 1;
        if self.lines_in_call <= MAX_LINES_PER_CALL {
            self.emit(level, &clipped(message));
        }
    }

    fn emit(&self, level: Level, message: &str) {
        let (plugin, object) = (&*self.plugin, self.object.as_ref().map(display));
        match level {
            Level::Debug => tracing::debug!(target: "plugin", plugin, object, "{message}"),
            Level::Info => tracing::info!(target: "plugin", plugin, object, "{message}"),
            Level::Warn => tracing::warn!(target: "plugin", plugin, object, "{message}"),
            Level::Error => tracing::error!(target: "plugin", plugin, object, "{message}"),
        }
    }
}

/// As much of a plugin's message as is fit for a log.
pub fn clipped(message: &str) -> Cow<'_, str> {
    match message.floor_char_boundary(MAX_MESSAGE_BYTES) {
        end if end == message.len() => message.into(),
        end => format!("{}… ({} more bytes)", &message[..end], message.len() - end).into(),
    }
}

impl log::Host for Host {
    fn write(&mut self, level: Level, message: String) -> Result<()> {
        self.log.write(level, &message);
        Ok(())
    }
}
