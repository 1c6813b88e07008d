//! What a plugin did, in the log and in `explain`.

use serde_json::json;

use super::Puppet;
use crate::shipped::webhook::Webhook;

#[test]
fn each_write_that_changes_something_gets_one_log_line() {
    let puppet = Puppet::start(&json!({}));
    let output = |value| puppet.object("ConfigMap", "out", json!({"data": {"value": value}}));
    let target = format!("v1 ConfigMap {}/out", puppet.namespace);
    let steps = json!([["apply", output("1")], ["apply", output("1")], ["apply", output("2")], ["delete", target]]);
    puppet.tell("in", &steps);
    puppet.host.logged("delete ConfigMap/");

    let log = puppet.host.log();
    let lines: Vec<_> =
        log.lines().filter(|line| line.contains("/out")).map(|line| line.split_once("INFO ").unwrap().1).collect();
    let line =
        |verb| format!("plugin=puppet event=add object=ConfigMap/{0}/in: {verb} ConfigMap/{0}/out", puppet.namespace);
    assert_eq!(lines, ["apply", "apply", "delete"].map(line));
}

#[test]
fn a_call_shows_why_it_ran_what_it_read_wrote_and_sent_and_how_it_ended() {
    let webhook = Webhook::start(&[503]);
    let puppet = Puppet::start(&json!({"allow": {"http": [webhook.origin]}}));
    let namespace = &puppet.namespace;
    let output = |value| puppet.object("ConfigMap", "out", json!({"data": {"value": value}}));
    let subject = puppet.tell("in", &json!([["apply", output("1")]]));
    let explain = puppet.explain();
    explain.call_with(&subject, "/handler", "add");
    let steps = json!([
        ["cached", "inputs", format!("{namespace}/none")],
        ["apply", output("2")],
        ["apply", output("2")],
        ["merge", format!("v1 ConfigMap {namespace}/none"), {"data": {}}],
        ["post", format!("{}/hook", webhook.origin), "{}"],
        ["blab"],
        ["fail", 1],
    ]);
    puppet.tell("in", &steps);
    explain.call_with(&subject, "/attempt", 2);

    let call = explain.call_with(&subject, "/outcome", "failed");
    assert_eq!([&call["handler"], &call["why"], &call["error"]], ["update", "the object changed", "not yet"]);
    assert!(call["change"].as_str().unwrap().contains("+     on-update:"), "{call:#}");
    assert!(call["retryAt"].as_str() > call["time"].as_str(), "{call:#}");
    assert_eq!(call["reads"][2], json!({"question": format!("get {namespace}/none from inputs"), "answer": "none"}));
    assert_eq!(
        crate::brief(call["writes"].as_array().unwrap(), "verb result"),
        ["apply changed", "apply unchanged", "patch failed"]
    );
    assert!(call["writes"][0]["diff"].as_str().unwrap().contains("-   value: \"1\"\n+   value: \"2\"\n"), "{call:#}");
    assert_eq!(
        call["requests"],
        json!([{"method": "POST", "url": format!("{}/***", webhook.origin), "bytes": 2, "status": 503, "error": null}])
    );
    assert_eq!(call["logs"][0], json!({"level": "warn", "message": "the word is "}));

    let text = explain.run(&subject).expect(0, &[]).stdout;
    for part in
        ["  why      the object changed", "  outcome  failed: not yet", "  retry    at 2", "now, in `inputs`: version "]
    {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    let last: serde_json::Value =
        serde_json::from_str(&explain.run(&format!("{subject} -o json --last 1")).stdout).unwrap();
    assert_eq!([&last["calls"][0]["attempt"], &last["omittedCalls"]], [2, 2]);
    let written = explain.until(&puppet.subject("configmaps", "out"), |_| true);
    assert_eq!(written["calls"][0]["object"], format!("ConfigMap/{namespace}/in"));
}

#[test]
fn records_stay_within_their_budget_and_a_failure_outlasts_the_successes() {
    let puppet = Puppet::start(&json!({"limits": {"records": "64Ki"}}));
    let failed = puppet.tell("failed", &json!([["give-up"]]));
    let first = puppet.tell("first", &json!([]));
    (0..60).for_each(|number| drop(puppet.tell(&format!("later-{number}"), &json!([]))));
    let explain = puppet.explain();
    explain.call_with(&puppet.subject("ConfigMap", "later-59"), "/outcome", "succeeded");

    assert!(puppet.probe.status()["plugins"][0]["recordBytes"].as_u64().unwrap() <= 64 << 10);
    explain.call_with(&failed, "/outcome", "failed permanently");
    assert!(explain.run(&first).stdout.contains("that call is no longer kept"));
}

#[test]
fn a_mistake_in_the_question_is_named_and_a_plugins_text_cannot_act_on_the_terminal() {
    let puppet = Puppet::start(&json!({"config": {"word": "\u{1b}[2J\n  outcome  forged"}}));
    let explain = puppet.explain();
    explain.run("pupet ConfigMap/a/b").expect(2, &["the host has no plugin `pupet`; did you mean `puppet`?"]);
    explain.run("puppet web").expect(2, &["does not name an object as KIND/NAMESPACE/NAME"]);
    explain.run("puppet ConfigMap/a/b --test").expect(2, &["no call is kept"]);

    let subject = puppet.tell("in", &json!([["blab"]]));
    explain.call_with(&subject, "/handler", "add");
    for flags in ["", "-o json", "--test"] {
        let text = explain.run(&format!("{subject} {flags}")).expect(0, &[]).stdout;
        assert!(text.contains("forged") && !text.contains('\u{1b}') && !text.contains("\n  outcome  forged"), "{text}");
    }
}
