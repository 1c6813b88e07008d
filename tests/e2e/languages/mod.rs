//! The SDKs, and `kubehook new` and `kubehook build`.

mod building;
mod conformance;
mod newcomer;
mod together;

use std::process::Command;

use kubehook_tests::{Ended, Host, Workspace};

fn build(workspace: &Workspace, project: &str) -> Ended {
    Host::spawn(&mut workspace.command_with_toolchains(&format!("build {project}"))).wait_patiently()
}

/// Runs `kubehook test`, and returns how many passed, which must be all.
#[track_caller]
fn passing(command: &mut Command) -> usize {
    let Ended { code, stdout, log, .. } = Host::spawn(command).wait_patiently();
    assert_eq!(code, Some(0), "{stdout}{log}");
    stdout.lines().last().unwrap().strip_suffix(" passed, 0 failed").unwrap().parse().unwrap()
}

/// A test for each of some languages, named after it.
macro_rules! for_each {
    ($check:ident: $($language:ident),+) => {
        mod $check {
            $(#[test]
            fn $language() {
                super::$check(stringify!($language));
            })+
        }
    };
}
use for_each;
