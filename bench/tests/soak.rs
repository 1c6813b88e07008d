//! The soak's oracle, and short soaks.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

use kubehook_tests::World;
use serde_json::{Value, json};

#[test]
fn the_oracle_notices_a_missed_repeated_or_misplaced_event() {
    let line = |event: &str, old: &str, version: &str| json!({"event": event, "name": "a", "uid": "u", "oldResourceVersion": old, "resourceVersion": version});
    let evaluate = |lines: &[&Value]| {
        let mut world = World::default();
        lines.iter().for_each(|line| world.read(line));
        let server = json!({"items": [{"metadata": {"name": "a", "uid": "u", "resourceVersion": "3"}}]});
        (world.ill_formed.len(), world.mismatches(&server).len())
    };
    let [add, second, third, delete] =
        [line("add", "", "1"), line("update", "1", "2"), line("update", "2", "3"), line("delete", "", "4")];
    assert_eq!(evaluate(&[&add, &second, &third]), (0, 0));
    assert_eq!(evaluate(&[&add, &second]), (0, 1));
    assert_eq!(evaluate(&[&add, &third]), (1, 0));
    assert_eq!(evaluate(&[&add, &add, &second, &third, &third]), (2, 0));
    assert_eq!(evaluate(&[&add, &second, &third, &delete]), (0, 1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_soak_ends_with_no_mismatch() {
    let mut soak = std::process::Command::new(env!("CARGO_BIN_EXE_soak"));
    let output = soak.args(["faults", "15", "1"]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("\n0 mismatches"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// The exit code of a short `soak restarts`, and what it printed. The allowance leaves room for a busy machine.
#[cfg(target_os = "linux")]
fn short_restart_soak(flags: &str) -> (Option<i32>, String) {
    let arguments = format!("restarts --kills 7 --events 1000 --seed 1 --allowance 4s {flags}");
    let soak = std::process::Command::new(env!("CARGO_BIN_EXE_soak")).args(arguments.split_whitespace()).output();
    let output = soak.unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_soak_of_restarts_loses_nothing() {
    let (code, report) = short_restart_soak("");
    assert!(code == Some(0) && report.contains(" 0 violations"), "{report}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_same_soak_loses_deletes_with_no_checkpoint() {
    let (code, report) = short_restart_soak("--checkpoint none");
    assert!(code == Some(1) && report.contains("\nLostDelete: "), "{report}");
}
