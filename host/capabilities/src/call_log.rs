//! The log lines of one call.

use kubehook_cluster::Object;
use kubehook_sandbox::CapturedOutput;
use tracing::Level;

use crate::transcript::Recorder;
use crate::{PLUGIN_TARGET, PluginLogger};

const MAX_LINES_PER_CALL: usize = 1000;

/// Writes an instance's log lines with the object of the running call, and limits their number per call.
pub struct CallLog {
    logger: PluginLogger,
    recorder: Recorder,
    object: Option<Object>,
    lines_in_call: usize,
}

impl CallLog {
    pub fn new(logger: PluginLogger, recorder: Recorder) -> Self {
        Self { logger, recorder, object: None, lines_in_call: 0 }
    }

    /// Sets the object that the lines of the starting call name.
    pub fn begin_call(&mut self, object: Object) {
        self.object = Some(object);
    }

    /// Logs what the call wrote to stderr, and how many of its lines were dropped.
    pub fn end_call(&mut self, printed: &CapturedOutput) {
        // A secret may span lines.
        for line in self.logger.masked(&String::from_utf8_lossy(&printed.stderr)).lines() {
            self.write(Level::INFO, line);
        }
        let dropped =
            std::mem::take(&mut self.lines_in_call).saturating_sub(MAX_LINES_PER_CALL) + printed.dropped_stderr_lines;
        if dropped > 0 && !self.logger.is_silent() {
            let plugin = &*self.logger.plugin;
            let object = self.object.as_ref().map(tracing::field::display);
            tracing::warn!(plugin, object, "dropped {dropped} log lines: one call may log {MAX_LINES_PER_CALL}");
        }
        self.object = None;
    }

    pub fn write(&mut self, level: Level, message: &str) {
        if self.recorder.is_on() {
            self.recorder.note_log(level, &self.logger.masked(message));
        }
        if level == Level::DEBUG
            && !self.logger.is_observed()
            && !tracing::enabled!(target: PLUGIN_TARGET, Level::DEBUG)
        {
            return;
        }
        self.lines_in_call += 1;
        if self.lines_in_call <= MAX_LINES_PER_CALL {
            self.logger.log(level, self.object.as_ref(), message);
        }
    }
}
