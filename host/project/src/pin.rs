//! The SDK version that a project pins, with the key `sdk` in `kubehook.toml`.
//!
//! A kubehook binary carries only the SDK of its own version. A build with any other pin fails before it changes a
//! file, so the SDK changes only when the user edits the pin. The pin is in no language's manifest, so that an upgrade
//! is one edit. `run` and `test` ignore the pin, since a host loads the plugins of older SDKs.

use std::cmp::Ordering;
use std::path::Path;

use semver::Version;

use crate::{Error, Result};

/// The version of the built-in SDKs.
pub const SDK_VERSION: &str = env!("CARGO_PKG_VERSION");

/// An exact SDK version.
#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Pin(Version);

impl TryFrom<String> for Pin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`sdk` must be an exact version, such as \"{SDK_VERSION}\""))
    }
}

/// Fails unless the built-in SDK is the pinned one. A project with no pin is built with any SDK, and gets a warning.
pub fn check(pin: Option<&Pin>, project_file: &Path) -> Result<()> {
    let file = project_file.display();
    let setting = format!("`sdk = \"{SDK_VERSION}\"`");
    let Some(Pin(pinned)) = pin else {
        eprintln!("warning: {file} pins no SDK, so this build uses {SDK_VERSION}\n  to pin it, add {setting}");
        return Ok(());
    };
    let Pin(built_in) = Pin::try_from(SDK_VERSION.to_owned()).map_err(Error::Project)?;
    let fix = match pinned.cmp_precedence(&built_in) {
        Ordering::Equal => return Ok(()),
        Ordering::Less => format!(
            "to upgrade, read kubehook's changelog and set {setting} in that file\n\
             to keep the old SDK, build with kubehook {pinned}; this kubehook still runs the result"
        ),
        Ordering::Greater => format!("install kubehook {pinned}, or to downgrade, set {setting} in that file"),
    };
    Err(Error::Project(format!("{file} pins SDK {pinned}, but this kubehook has SDK {SDK_VERSION}\n{fix}")))
}
