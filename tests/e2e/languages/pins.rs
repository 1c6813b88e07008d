//! The SDK version that `kubehook.toml` pins.

use std::fs;

use kubehook_tests::{Ended, Host, Workspace, in_repository};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A build that accepts the pin goes on to look for the compiler.
const PIN_ACCEPTED: &str = "`go` cannot be run";

fn with_pin(line: &str) -> Workspace {
    let workspace = Workspace::default();
    workspace.save("kubehook.toml", format!("name = 'hello'\nlanguage = 'go'\n{line}"));
    workspace
}

fn build_without_compiler(workspace: &Workspace) -> Ended {
    Host::spawn(workspace.command("build").env("PATH", workspace.path("plugins"))).wait()
}

#[test]
fn an_older_pin_stops_the_build_until_the_fix_that_the_error_names_is_made() {
    let workspace = with_pin("sdk = '0.0.9'");
    let advice = [&format!("pins SDK 0.0.9, but this kubehook has SDK {VERSION}"), "build with kubehook 0.0.9"];
    let log = build_without_compiler(&workspace).expect(2, &advice).log;
    assert!(!workspace.path(".kubehook").exists());

    let fix = log.split('`').nth(1).unwrap();
    let log = build_without_compiler(&with_pin(fix)).expect(2, &[PIN_ACCEPTED]).log;
    assert!(!log.contains("warning"), "{log}");
}

#[test]
fn a_newer_pin_names_the_kubehook_to_install() {
    build_without_compiler(&with_pin("sdk = '99.0.0'")).expect(2, &["install kubehook 99.0.0"]);
}

#[test]
fn a_pin_is_an_exact_version() {
    for pin in ["0.1", "^0.1.0", "latest", ""] {
        build_without_compiler(&with_pin(&format!("sdk = '{pin}'"))).expect(2, &["line 3", "must be an exact version"]);
    }
}

#[test]
fn a_project_of_the_first_release_has_no_pin_and_is_built_with_a_warning() {
    let workspace = Workspace::default();
    workspace.save("kubehook.toml", fs::read(in_repository("tests/frozen/kubehook.toml")).unwrap());
    let warning = format!("to pin it, add `sdk = \"{VERSION}\"`");
    build_without_compiler(&workspace).expect(2, &["pins no SDK", &warning, "`python3` cannot be run"]);
}

#[test]
fn the_sdk_of_a_checkout_overrides_the_pin() {
    let workspace = with_pin("sdk = '0.0.9'");
    let mut build = workspace.command("build --sdk");
    build.arg(in_repository("sdk")).env("PATH", workspace.path("plugins"));
    Host::spawn(&mut build).wait().expect(2, &[PIN_ACCEPTED]);
}
