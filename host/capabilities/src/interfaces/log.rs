//! The `log` interface: log lines.

use tracing::Level;
use wasmtime::Result;

use crate::bindings::kubehook::plugin::log;
use crate::host_state::HostState;

impl log::Host for HostState {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        let level = match level {
            log::Level::Debug => Level::DEBUG,
            log::Level::Info => Level::INFO,
            log::Level::Warn => Level::WARN,
            log::Level::Error => Level::ERROR,
        };
        self.log.write(level, &message);
        Ok(())
    }
}
