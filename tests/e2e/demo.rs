//! `make demo`.

use std::process::Command;

use kubehook_tests::{Host, Workspace, in_repository};

use crate::brief;

#[test]
fn the_demo_shows_events_a_live_reload_an_audit_and_a_test_with_no_cluster() {
    let home = Workspace::default();
    let mut demo = Command::new(in_repository("examples/demo/run"));
    let ended = Host::spawn(demo.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path("")))
        .wait()
        .expect(0, &[]);
    let mut events = brief(&ended.lines, "event name tag");
    events.retain(|event| !event.is_empty());
    assert_eq!(
        events,
        [
            "add banner before",
            "add settings before",
            "update settings before",
            "delete banner before",
            "resync settings after"
        ]
    );
    assert!(
        ended.stdout.contains("plugin=require-owner object=Deployment/shop/checkout: finding: fail owner-label (medium): no `owner` label (replicas: 3)")
    );
    assert!(ended.stdout.contains("pod-security/") && ended.stdout.ends_with(" passed, 0 failed"), "{}", ended.stdout);
}
