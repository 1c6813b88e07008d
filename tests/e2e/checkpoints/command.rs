//! `kubehook checkpoint`.

use kubehook_tests::Probe;
use serde_json::{Value, json};

use super::{ELECTED, Site};
use crate::brief;

#[test]
fn show_counts_what_each_subscription_remembers_and_prints_no_content() {
    for (flags, locator) in [("", "plugins"), (ELECTED, "--leader-elect"), ("--checkpoint state", "--checkpoint state")]
    {
        let site = Site::after_one_run(flags);
        let json = site.run(&format!("checkpoint show -o json {locator}")).expect(0, &[]).stdout;
        let summary: Value = serde_json::from_str(&json).unwrap();
        let subscriptions = summary["plugins"][0]["subscriptions"].as_array().unwrap();
        assert_eq!(brief(subscriptions, "name kind objects unfinished"), ["configmaps ConfigMap 2 0"]);
        let table = site.run(&format!("checkpoint show {locator}")).expect(0, &[]).stdout;
        assert!(table.contains("format 1") && table.contains("event-log/configmaps  ConfigMap"), "{table}");
        assert!(!(json + &table).contains("private-value"));
    }
}

#[test]
fn reset_is_refused_while_a_host_runs_and_then_makes_every_add_initial() {
    for (flags, locator, refusal) in
        [("", "plugins", "a running host uses"), (ELECTED, "--leader-elect", "holds the Lease")]
    {
        let site = Site::after_one_run(flags);
        let host = site.start(flags);
        Probe::of(&host).shows("/checkpoint/state", "saved");
        site.run(&format!("checkpoint reset {locator}")).expect(2, &[refusal]);
        host.stop();

        site.here.delete("a");
        site.here.put("c", 1);
        site.run(&format!("checkpoint reset {locator}")).expect(0, &[]);
        site.run(&format!("checkpoint show {locator}")).expect(2, &["there is no checkpoint in"]);
        assert_eq!(
            brief(&site.start(flags).lines_like(json!({}), 2), "event name initial"),
            ["add b true", "add c true"]
        );
    }
}

#[test]
fn resetting_one_plugin_keeps_the_progress_of_the_others() {
    let site = Site::with("event-log", "config: {tag: kept}");
    site.workspace.save("plugins/second.yaml", "module: event-log.wasm\nconfig: {tag: reset}");
    site.here.put("a", 1);
    site.once("");
    site.here.delete("a");
    site.run("checkpoint reset plugins --plugin third").expect(2, &["has no plugin `third`"]);
    site.run("checkpoint reset plugins --plugin second").expect(0, &[]);
    assert_eq!(brief(&site.run("run plugins --once").lines, "tag event name"), ["kept delete a"]);
}

#[test]
fn flags_that_find_no_checkpoint_are_errors_that_say_what_to_pass() {
    let site = Site::with("event-log", "");
    site.run("checkpoint show").expect(2, &["name the host's PLUGINS"]);
    site.run("checkpoint show --checkpoint none").expect(2, &["has no checkpoint"]);
    site.run("checkpoint reset --checkpoint typo").expect(2, &["there is no checkpoint in typo"]);
    assert!(!site.workspace.path("typo").exists());
}
