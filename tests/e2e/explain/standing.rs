//! Why nothing happened.

use serde_json::json;

use super::Puppet;

#[track_caller]
fn stands(puppet: &Puppet, subject: &str, state: &str, reason: &str) {
    puppet.explain().until(subject, |explained| {
        explained["now"][0]["state"] == state && explained["now"][0]["reason"].as_str().unwrap().contains(reason)
    });
}

#[test]
fn an_object_that_no_subscription_covers_is_told_why() {
    let puppet = Puppet::start(&json!({}));
    puppet.namespace.put("unlabelled", 1);
    stands(
        &puppet,
        &puppet.subject("ConfigMap", "unlabelled"),
        "unsubscribed",
        "does not match the `labelSelector` role=input",
    );
    stands(&puppet, &puppet.subject("ConfigMap", "none"), "absent", "the object does not exist");
    stands(&puppet, "puppet ConfigMap/elsewhere/a", "unsubscribed", "the host is confined to the namespace");
    stands(
        &puppet,
        &puppet.subject("Pod", "a"),
        "unsubscribed",
        "no subscription covers the kind Pod; the plugin watches [ConfigMap]",
    );
    stands(&puppet, &puppet.subject("ConfigMop", "a"), "unsubscribed", "did you mean ConfigMap?");
}

#[test]
fn a_change_that_a_filter_dropped_is_told_which() {
    let subscription =
        |key: &str, value| json!({"subscriptions": [{"apiVersion": "v1", "kind": "ConfigMap", key: value}]});
    for (settings, after_update, after_delete) in [
        (subscription("changes", json!(["/data/other"])), "nothing differs in `changes` [/data/other]", None),
        (subscription("events", json!(["add"])), "`events` has no update", Some("`events` has no delete")),
    ] {
        let puppet = Puppet::start(&settings);
        let subject = puppet.subject("ConfigMap", "a");
        puppet.namespace.put("a", 1);
        stands(&puppet, &subject, "handled", "has been handled");
        puppet.namespace.put("a", 2);
        stands(&puppet, &subject, "filtered", after_update);
        puppet.namespace.delete("a");
        stands(
            &puppet,
            &subject,
            after_delete.map_or("absent", |_| "filtered"),
            after_delete.unwrap_or("does not exist"),
        );
    }
}

#[test]
fn a_call_that_is_queued_running_retried_or_given_up_says_so() {
    let puppet = Puppet::start(&json!({"limits": {"timeout": "2m"}}));
    stands(&puppet, &puppet.tell("failing", &json!([["fail"]])), "retrying", "the next retry is in ");
    stands(&puppet, &puppet.tell("hopeless", &json!([["give-up"]])), "given-up", "failed permanently");
    stands(&puppet, &puppet.tell("slow", &json!([["sleep", 100_000]])), "running", "as attempt 1");
    stands(&puppet, &puppet.tell("behind", &json!([])), "queued", "still queued");
}
