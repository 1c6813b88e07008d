//! Runs `kubehook` under a cap on its memory, and within the tests' deadline.
//!
//! The cap is on resident memory, which the test watches. A limit on address space would count what wasmtime reserves.

use std::fs;
use std::io::{self, Read};
use std::process::Command;

use kubehook_tests::{Ended, Host, Workspace, eventually};

/// Enough for the binary, a small plugin and any input that is refused at once.
pub const SMALL: u64 = 250;

/// Runs `kubehook`, and fails as soon as it has used more than `mebibytes`.
#[track_caller]
pub fn run(workspace: &Workspace, arguments: &str, mebibytes: u64) -> Ended {
    run_command(&mut workspace.command(arguments), io::empty(), mebibytes)
}

/// Like [`run`], for any command and with this on its stdin.
#[track_caller]
pub fn run_command(command: &mut Command, mut input: impl Read + Send + 'static, mebibytes: u64) -> Ended {
    let mut child = Host::piped(command);
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || io::copy(&mut input, &mut stdin));
    let status = format!("/proc/{}/status", child.id());
    let host = Host::collect(child);
    eventually("the host exits", || match peak_kibibytes(&fs::read_to_string(&status).unwrap()) {
        Some(peak) if peak >> 10 > mebibytes => panic!("it took more than {mebibytes} MiB:\n{}", host.log()),
        Some(_) => None,
        None => Some(()),
    });
    host.wait()
}

/// A process that has ended has no such line.
fn peak_kibibytes(status: &str) -> Option<u64> {
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok())
}

#[test]
#[should_panic(expected = "it took more than 1 MiB")]
fn a_process_past_its_cap_fails_the_test() {
    run(&Workspace::default(), "run plugins --from plugins", 1);
}
