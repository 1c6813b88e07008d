//! The host's log. Each line carries the plugin's name and the object of the running call.
//!
//! The macros of the `log` crate write here too, also from a dependency, and this module exports them. `trace!` is
//! dropped. Install no other logger. A plugin that also depends on `log` must write `::log::info!` or
//! `use kubehook_sdk::log;`, since the prelude makes the name ambiguous.
//!
//! Results belong on stdout: `println!` reaches the host's stdout in whole lines when the call ends. The host logs
//! stderr at the level `info`.

use std::fmt::Display;

pub use log::{debug, error, info, trace, warn};

use crate::bindings::kubehook::plugin::log::{Level, write};

/// Shown only when the administrator asks for it.
pub fn debug(message: impl Display) {
    write(Level::Debug, &message.to_string());
}

/// The ordinary course of things.
pub fn info(message: impl Display) {
    write(Level::Info, &message.to_string());
}

/// Something that a person should look at.
pub fn warn(message: impl Display) {
    write(Level::Warn, &message.to_string());
}

/// Something failed.
pub fn error(message: impl Display) {
    write(Level::Error, &message.to_string());
}

struct HostLogger;

impl log::Log for HostLogger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record<'_>) {
        match record.level() {
            log::Level::Error => error(record.args()),
            log::Level::Warn => warn(record.args()),
            log::Level::Info => info(record.args()),
            log::Level::Debug | log::Level::Trace => debug(record.args()),
        }
    }

    fn flush(&self) {}
}

/// Sends the records of the `log` crate to the host.
pub(crate) fn install() {
    if log::set_logger(&HostLogger).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}
