//! Long runs of the real binary. `make soak` and `make soak-memory` start them; they need Linux.
//!
//! `make soak` takes about 20 minutes for `languages`, 5 for `faults` and 12 for `restarts`. `CALLS`, `DURATION` and
//! `KILLS` change their lengths. `SEED` repeats the choices of a run, but not its timing. Memory is the host's
//! `RssAnon`.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod faults;
mod languages;
mod reloads;
mod restarts;
mod stuck;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |index: usize| arguments.get(index).and_then(|text| text.parse::<u64>().ok());
    match (arguments.first().map(String::as_str), number(1)) {
        (Some("faults"), Some(seconds)) => return faults::run(seconds, number(2).unwrap_or_else(|| fastrand::u64(..))),
        (Some("languages"), Some(calls)) => return languages::run(calls, &arguments[2..]),
        (Some("reloads"), Some(count)) => reloads::run(count),
        (Some("restarts"), _) => return restarts::run(&arguments),
        (Some("stuck"), Some(updates)) => stuck::run(updates),
        _ => {
            eprintln!(
                "usage: soak faults SECONDS [SEED] | languages CALLS [LANGUAGE…] | reloads COUNT | stuck UPDATES \
                 | restarts [--help]"
            );
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
