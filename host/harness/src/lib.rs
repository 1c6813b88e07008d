//! Tests a plugin over a timeline: the real component, behind the informers, queues, grants and
//! sandbox of production, on an in-memory cluster and a virtual clock.
//!
//! This is `kubehook test` as a library. From `cargo test`:
//!
//! ```no_run
//! kubehook_harness::assert_passes("plugins/mirror");
//! ```
//!
//! For more control, load a [`Suite`] and hand it to a [`Harness`]:
//!
//! ```no_run
//! use kubehook_harness::{Harness, Loader, Sandbox};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let suite = Loader::default().filter("cleans up").load(&["plugins/mirror"])?;
//! let report = Harness::new(Sandbox::new(None)?).run(&suite, |_| ())?;
//! assert!(report.has_passed(), "{report}");
//! # Ok(())
//! # }
//! ```
//!
//! # Stability
//!
//! [`assert_passes`], [`Loader`], [`Harness`], [`Report`] and [`Sandbox::new`] are stable, as the examples above use
//! them. Every other name serves the `kubehook` command, and may change in any release.

mod diff;
mod error;
mod fixture;
mod format;
mod harness;
mod journal;
mod junit;
mod load;
mod pattern;
mod report;
mod run;

use std::path::Path;

pub use error::Error;
pub use format::{settings_schema, test_schema};
pub use harness::Harness;
pub use kubehook_cluster::ConnectOptions;
pub use kubehook_sandbox::Sandbox;
pub use load::{Loader, Suite};
pub use report::{Failure, Outcome, Report, TestStatus};

/// Runs the test files at or below `path` in memory.
///
/// # Panics
///
/// Panics with the report, unless there are tests and all of them pass.
#[track_caller]
pub fn assert_passes(path: impl AsRef<Path>) {
    let run = || {
        let suite = Loader::default().load(&[path])?;
        let sandbox = Sandbox::new(None).map_err(|error| Error(format!("cannot start the WASM engine: {error:#}")))?;
        Harness::new(sandbox).run(&suite, |_| ())
    };
    match run() {
        Ok(report) => assert!(report.has_passed(), "\n{report}"),
        Err(error) => panic!("{error}"),
    }
}
