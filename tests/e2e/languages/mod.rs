//! The SDKs, and `kubehook new` and `kubehook build`.

mod building;
mod conformance;
mod newcomer;
mod together;

use std::env;
use std::process::Command;

use kubehook_tests::{Ended, Host, Workspace, in_repository, tool};

/// `kubehook` with the user's environment, which compilers need to find their caches and registries.
/// Go, Node.js and Python are those that `make tools` installs. `new` and `build` read no kubeconfig.
fn with_toolchains(workspace: &Workspace, arguments: &str) -> Command {
    let mut command = Command::new(in_repository("target/release/kubehook"));
    command.args(arguments.split_whitespace()).current_dir(workspace.path(""));
    command.env_remove("CARGO_TARGET_DIR").env_remove("KUBEHOOK_SDK").env_remove("MAKEFLAGS");
    let mut folders = Vec::from_iter(["go", "node", "python3"].map(|name| tool(name).parent().unwrap().to_owned()));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    command.env("PATH", env::join_paths(folders).unwrap()).env_remove("GOROOT");
    command
}

fn build(workspace: &Workspace, project: &str) -> Ended {
    Host::spawn(&mut with_toolchains(workspace, &format!("build {project}"))).wait_patiently()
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
