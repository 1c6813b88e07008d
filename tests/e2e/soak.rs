//! The soak's judge, and a short soak.

use kubehook_tests::World;
use serde_json::{Value, json};

#[test]
fn the_judge_notices_a_missed_repeated_or_misplaced_event() {
    let line = |event: &str, old: &str, version: &str| json!({"event": event, "name": "a", "uid": "u", "oldResourceVersion": old, "resourceVersion": version});
    let judge = |lines: &[&Value]| {
        let mut world = World::default();
        lines.iter().for_each(|line| world.read(line));
        let server = json!({"items": [{"metadata": {"name": "a", "uid": "u", "resourceVersion": "3"}}]});
        (world.ill_formed.len(), world.mismatches(&server).len())
    };
    let [add, second, third, delete] =
        [line("add", "", "1"), line("update", "1", "2"), line("update", "2", "3"), line("delete", "", "4")];
    assert_eq!(judge(&[&add, &second, &third]), (0, 0));
    assert_eq!(judge(&[&add, &second]), (0, 1));
    assert_eq!(judge(&[&add, &third]), (1, 0));
    assert_eq!(judge(&[&add, &add, &second, &third, &third]), (2, 0));
    assert_eq!(judge(&[&add, &second, &third, &delete]), (0, 1));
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
