//! Subscriptions that a plugin opens as it goes.

use kubehook_tests::{Cluster, eventually};

use super::Stage;

const WATCH_MAPS: &str =
    "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [list, watch], namespaces: [$here, $there]}]}";
const SUBSCRIBE: &str = "subscribe, {apiVersion: v1, kind: ConfigMap, name: maps}";

#[test]
fn the_kinds_are_those_that_the_cluster_serves_and_a_grant_reaches() {
    let settings = "allow: {kubernetes: [{apiVersion: batch/v1, kind: '*', verbs: [list, watch]}, \
        {apiVersion: v1, kind: Node, verbs: [get]}, {apiVersion: v1, kind: Namespace, verbs: [get], namespaces: [a]}, \
        {apiVersion: batch/v1, kind: Job, verbs: [delete], namespaces: [a]}, {apiVersion: absent.example/v1, kind: Nothing, verbs: [get]}]}";
    for mut stage in Stage::both(settings) {
        stage.start();
        stage.expect(&[(
            "kinds",
            "= ['batch/v1 cronjobs list,watch', 'batch/v1 jobs list,watch,delete', 'v1 nodes get']",
        )]);
    }
}

#[test]
fn a_subscription_delivers_from_its_opening_across_a_reload_until_it_is_ended() {
    for mut stage in Stage::both(WATCH_MAPS) {
        stage.put_map("name: a", "1");
        stage.start();
        stage.get(SUBSCRIBE);
        stage.called("call: add, name: a, initial: true");
        stage.get(SUBSCRIBE);
        stage.put_map("name: a", "2");
        stage.called("call: update, name: a");

        stage.reload(&format!("{WATCH_MAPS}\nconfig: {{word: new}}"));
        stage.called("call: resync, name: a, cause: reload, word: new");
        stage.put_map("name: b, namespace: $there", "1");
        stage.called("call: add, name: b, initial: false");
        stage.expect(&[("cached-list, maps", "= [a, b]"), ("unsubscribe, maps", "ok")]);
        if stage.is_real {
            let requests = || Cluster::shared().requests(&stage.there);
            eventually("the watch has ended", || (requests().len() >= 3).then_some(()));
            assert_eq!(requests(), ["end of watch configmaps", "list configmaps", "watch configmaps"]);
        }
        stage.put_map("name: a", "3");
        stage.expect(&[("cached-list, maps", "invalid")]);
        assert_eq!(stage.calls("maps"), ["add a", "update a", "resync a", "add b"]);
    }
}

#[test]
fn a_filtered_subscription_holds_what_is_admitted_even_after_a_reload() {
    for mut stage in Stage::both(WATCH_MAPS) {
        ["a", "b", "c"].iter().for_each(|name| stage.put_map(&format!("name: {name}"), "1"));
        stage.start();
        stage.expect(&[
            (&format!("{SUBSCRIBE}, filtered"), "ok"),
            ("admit, maps, [$here/a, $here/later, outside/a]", "ok"),
        ]);
        stage.called("call: add, name: a, initial: true");
        stage.put_map("name: b", "2");
        stage.put_map("name: later", "1");
        stage.called("call: add, name: later");

        stage.reload(&WATCH_MAPS.replace("list", "get, list"));
        stage.called("call: resync, name: later");
        stage.expect(&[("admit, maps, [$here/b]", "ok"), ("dismiss, maps, [$here/a, $here/c]", "ok")]);
        stage.expect(&[("cached-list, maps", "= [b, later]"), ("cached, maps, $here/a", "= null")]);
        assert_eq!(stage.calls("maps"), ["add a", "add later", "resync a", "resync later", "delete a", "add b"]);
    }
}

#[test]
fn a_changed_selector_or_a_narrower_grant_is_a_difference_and_not_a_replay() {
    for mut stage in Stage::both(WATCH_MAPS) {
        for metadata in ["name: a", "name: b, labels: {app: web}", "name: c, namespace: $there, labels: {app: web}"] {
            stage.put_map(metadata, "1");
        }
        stage.start();
        stage.get(SUBSCRIBE);
        stage.host().lines_like(serde_json::json!({"subscription": "maps"}), 3);
        stage
            .get("subscribe, {apiVersion: v1, kind: ConfigMap, name: maps, labelSelector: app, events: [add, delete]}");
        stage.called("call: delete, name: a");
        stage.reload(&WATCH_MAPS.replace(", $there", ""));
        stage.called("call: delete, name: c");
        stage.until("cached-list, maps", |answer| answer["ok"] == serde_json::json!(["b"]));
        assert_eq!(stage.calls("maps")[3..], ["delete a", "delete c"]);
    }
}

#[test]
fn a_call_that_fails_opens_nothing() {
    let mut stage = Stage::in_memory(WATCH_MAPS);
    stage.put_map("name: a", "1");
    stage.start();
    assert_eq!(stage.ask(&[SUBSCRIBE, "give-up"]), [serde_json::json!({"ok": null})]);
    stage.expect(&[("cached-list, maps", "invalid")]);
    assert_eq!(stage.calls("maps"), [""; 0]);
}

#[test]
fn a_single_run_waits_for_what_init_or_a_handler_subscribes_to() {
    for handler in ["init", "synced"] {
        for stage in Stage::both(&format!("{WATCH_MAPS}\nconfig: {{{handler}: [[{SUBSCRIBE}]]}}")) {
            stage.put_map("name: a", "1");
            assert_eq!(crate::brief(&crate::only(&stage.once("").expect(0, &[]).lines, "call", "add"), "name"), ["a"]);
        }
    }
}
