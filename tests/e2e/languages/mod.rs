//! The SDKs, and `kubehook new` and `kubehook build`.

mod building;
mod conformance;
mod newcomer;
mod packages;
mod pins;
mod together;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use kubehook_tests::{Ended, Host, Workspace, in_repository};

use crate::output_of;

/// Rust code that compiles only if the workload helpers use the same SDK as the plugin.
const USE_OF_WORKLOADS: &str = "
pub fn containers(workload: &Object) -> Result<usize> {
    Ok(kubehook_workloads::PodSpec::of(workload)?.all_containers().count())
}";

fn build(workspace: &Workspace, project: &str) -> Ended {
    Host::spawn(&mut workspace.command_with_toolchains(&format!("build {project}"))).wait_patiently()
}

/// A command line to run in a folder of the workspace, with the tools of `make tools` first on the PATH.
fn toolchain(workspace: &Workspace, folder: &str, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let path = format!("{}:{}", in_repository(".tools/bin").display(), env::var("PATH").unwrap());
    command.args(words).current_dir(workspace.path(folder)).env("PATH", path);
    command.env_remove("CARGO_TARGET_DIR").env_remove("GOROOT").env_remove("MAKEFLAGS");
    command
}

/// Checks that a type checker accepts a template's plugin, and refuses a call of a function that the SDK lacks.
#[track_caller]
fn assert_types_are_found(check: &mut Command, source: &Path) {
    output_of(check);
    let text = fs::read_to_string(source).unwrap();
    let calls = ["deployment.label(", "deployment.Label(", "kh_label("];
    let call = calls.into_iter().find(|call| text.contains(call)).unwrap();
    fs::write(source, text.replace(call, &call.replace('(', "_misspelt("))).unwrap();
    let Ended { code, stdout, log, .. } = Host::spawn(check).wait_patiently();
    let report = stdout + &log;
    assert!(code != Some(0) && report.contains("_misspelt"), "{report}");
    fs::write(source, text).unwrap();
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
