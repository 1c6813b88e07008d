//! The host's log. Each line carries the plugin's name and the object of the running call.
//!
//! Results belong on stdout: `println!` reaches the host's stdout in whole lines.

use std::fmt::Display;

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
