//! Promises 2, 4, 5 and 6, as a plugin sees them.

use kubehook_tests::{Cluster, Host, Namespace, Workspace};
use serde_json::json;

use crate::{brief, namespace, only};

fn scripted(settings: &str) -> (Namespace, Host, Workspace) {
    let (namespace, workspace) = (namespace("dispatch"), Workspace::with("scripted", settings));
    let host = workspace.start_in(&namespace);
    host.line(json!({"event": "synced"}));
    (namespace, host, workspace)
}

fn order(namespace: &Namespace, name: &str, value: u32, order: &str) {
    namespace.put_with(name, value, "annotations", json!({"do": order}));
}

#[test]
fn a_plugin_gets_nothing_until_all_its_caches_have_synced_then_adds_then_synced() {
    let namespace = namespace("synced");
    namespace.put("a", 1);
    let workspace =
        Workspace::with("scripted", "subscriptions: [{name: maps}, {apiVersion: synced.example.com/v1, kind: Widget}]");
    workspace.add("event-log", "config: {tag: other}");
    let host = workspace.start_in(&namespace);
    host.logged("plugin `scripted` is waiting: subscription `widgets` cannot sync: the cluster has no kind Widget");
    namespace.put("b", 1);
    host.line(json!({"tag": "other", "name": "b"}));
    assert_eq!(only(&host.lines(), "tag", "").len(), 0);

    Cluster::shared().api().install_widgets("synced.example.com");
    host.line(json!({"event": "synced"}));
    assert_eq!(brief(&only(&host.lines(), "tag", ""), "event name initial"), ["add a true", "add b true", "synced"]);
}

#[test]
fn a_failing_object_is_retried_alone_and_its_later_changes_merge_into_the_retry() {
    let (namespace, host, _workspace) = scripted("");
    namespace.put("a", 1);
    order(&namespace, "a", 2, "retry");
    host.line(json!({"name": "a", "attempt": 3}));
    host.logged(&format!("plugin=scripted object=ConfigMap/{namespace}/a attempt=2: update failed, and is retried in"));
    namespace.put("b", 1);
    host.line(json!({"name": "b", "attempt": 1}));

    namespace.put("a", 3);
    let cured = host.line(json!({"name": "a", "value": "3"}));
    assert_eq!(brief(&[cured], "event old merged"), ["update 1 true"]);
    namespace.put("a", 4);
    assert_eq!(brief(&[host.line(json!({"value": "4"}))], "old merged attempt"), ["3 false 1"]);
}

#[test]
fn a_permanent_failure_is_logged_and_not_repeated() {
    let (namespace, host, _workspace) = scripted("");
    order(&namespace, "a", 1, "give-up");
    host.logged(&format!(
        "ERROR plugin=scripted object=ConfigMap/{namespace}/a attempt=1: add failed permanently: no use"
    ));
    order(&namespace, "b", 1, "retry 3");
    host.line(json!({"name": "b", "attempt": 4}));
    namespace.put("a", 2);
    host.line(json!({"value": "2"}));
    assert_eq!(brief(&only(&host.lines(), "name", "a"), "event old"), ["add", "update 1"]);
}

#[test]
fn after_a_trap_a_fresh_instance_repeats_the_call_with_the_state_intact() {
    let (namespace, host, _workspace) = scripted("");
    namespace.put("a", 1);
    order(&namespace, "b", 1, "panic-once");
    assert_eq!(brief(&host.lines_like(json!({"event": "add"}), 3), "name attempt calls"), ["a 1 1", "b 1 2", "b 2 3"]);
    host.logged("just once");
}

#[test]
fn a_slow_plugin_delays_no_other() {
    let (namespace, host, workspace) = scripted("limits: {timeout: 1h}");
    workspace.add("event-log", "config: {tag: other}");
    order(&namespace, "a", 1, "nap 3000000");
    host.logged("napping");
    namespace.put("b", 1);
    host.line(json!({"tag": "other", "name": "b"}));
    assert_eq!(brief(&only(&host.lines(), "tag", ""), "event name"), ["synced"]);
}

#[test]
fn past_the_queue_limit_changes_merge_and_only_unseen_objects_are_dropped() {
    let (namespace, host, _workspace) = scripted("limits: {queue: 2, timeout: 1m}");
    namespace.put("hot", 0);
    namespace.put("doomed", 0);
    host.line(json!({"name": "doomed"}));
    order(&namespace, "slow", 1, "nap 5000");
    host.logged("napping");
    (1..=5).for_each(|value| drop(namespace.put("hot", value)));
    namespace.put("fleeting", 1);
    namespace.delete("fleeting");
    namespace.delete("doomed");

    host.line(json!({"event": "delete"}));
    assert_eq!(
        brief(&host.lines()[5..], "event name old value merged"),
        ["update hot 0 1 false", "update hot 1 5 true", "delete doomed 0 false"]
    );
    host.logged("1 objects came and went unseen");
}

#[test]
fn a_call_can_ask_to_see_its_object_again() {
    let (namespace, host, _workspace) = scripted("");
    order(&namespace, "never", 1, &format!("requeue {}", u64::MAX));
    host.line(json!({"name": "never"}));
    order(&namespace, "a", 1, "requeue 50");
    assert_eq!(host.line(json!({"event": "resync"}))["name"], "a");
    assert_eq!(host.line(json!({"event": "resync"}))["cause"], "requeue");
}

#[test]
fn a_plugin_can_tell_leaving_its_selector_from_deletion() {
    let (namespace, host, _workspace) = scripted("subscriptions: [{name: maps, labelSelector: watched}]");
    for name in ["left", "deleted"] {
        namespace.put_with(name, 1, "labels", json!({"watched": ""}));
    }
    namespace.put("left", 1);
    namespace.delete("deleted");
    assert_eq!(
        brief(&host.lines_like(json!({"event": "delete"}), 2), "name stillExists"),
        ["left true", "deleted false"]
    );
}

#[test]
fn log_lines_carry_plugin_and_object_and_cannot_forge_a_record() {
    let (namespace, host, _workspace) = scripted("");
    order(&namespace, "a", 1, "log \u{1b}[2Jone\nERROR two");
    order(&namespace, "b", 1, "stderr three");
    host.logged(&format!(" WARN plugin=scripted object=ConfigMap/{namespace}/a: \\u{{1b}}[2Jone\n  ERROR two\n"));
    host.logged(&format!(" INFO plugin=scripted object=ConfigMap/{namespace}/b: three\n"));
}
