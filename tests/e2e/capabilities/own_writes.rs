//! Writing to an object that has gone, and reading what one has just written.

use serde_json::{Value, json};

use super::{Simulation, Stage, outcomes};

const GRANT: &str = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, create, patch, delete]}]}";
const APPLY: &str =
    "[apply, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: a}, data: {by: puppet}}]";

#[test]
fn an_apply_to_the_object_of_the_call_does_not_bring_it_back_or_reach_its_successor() {
    let (delete, live) = ("[delete, v1 ConfigMap $here/a]", "[live, v1 ConfigMap $here/a]");
    let create = "[create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: a}}]";
    let others = "[merge, v1 ConfigMap $here/a, {data: {by: puppet}}], [patch, v1 ConfigMap $here/a, []]";
    let steps = format!("[{APPLY}, {delete}, {APPLY}, {live}, {create}, {APPLY}, {others}, {delete}, {live}]");
    let subscriptions = "[{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here]}]";
    for stage in Stage::both(&format!("subscriptions: {subscriptions}\n{GRANT}\nconfig: {{maps/add: {steps}}}")) {
        stage.put_map("name: a", "1");
        let add = stage.once("").expect(0, &[]).lines.remove(1);
        let gone = "not-found";
        assert_eq!(outcomes(&add), ["ok", "ok", gone, "ok", "ok", gone, gone, gone, gone, "ok"]);
        assert_eq!(add["answers"][3]["ok"], Value::Null);
        assert_eq!(add["answers"][9]["ok"]["metadata"], add["answers"][4]["ok"]["metadata"]);
    }
}

#[test]
fn a_get_right_after_a_write_has_that_write() {
    let mut stage = Stage::real(&format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, namespaces: [$here], events: []}}]\n{GRANT}"
    ));
    stage.put_map("name: a", "none");
    stage.start();
    let write = |value| format!("merge, v1 ConfigMap $here/a, {{data: {{value: '{value}'}}}}");
    let steps: Vec<String> =
        (0..40).flat_map(|value| [write(value), "cached, configmaps, $here/a".to_owned()]).collect();
    for (value, pair) in stage.ask(&steps.iter().map(String::as_str).collect::<Vec<_>>()).chunks(2).enumerate() {
        assert_eq!(pair[1]["ok"]["data"]["value"], value.to_string());
    }
}

#[tokio::test(start_paused = true)]
async fn it_does_even_if_the_watch_never_catches_up_and_shows_only_what_the_subscription_would() {
    let mut simulation = Simulation::with_silent_watches();
    for name in ["changed", "deleted", "unlabelled"] {
        simulation.put(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{a: b}}}}}}"));
    }
    let settings = "
subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, labelSelector: a, keep: [/data/kept]}]
config:
  synced:
  - [merge, v1 ConfigMap default/changed, {data: {kept: x, cut: x}}]
  - [delete, v1 ConfigMap default/deleted]
  - [merge, v1 ConfigMap default/unlabelled, {metadata: {labels: null}}]
  - [create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: new, labels: {a: b}}}]
  - [cached, maps, default/changed]
  - [cached, maps, default/deleted]
  - [cached, maps, default/unlabelled]
  - [cached, maps, default/new]
  - [cached-list, maps]";
    let synced = simulation.load(&format!("{settings}\n{GRANT}")).await.pop().unwrap();
    let read = |index: usize| synced["answers"][index].get("ok").unwrap();
    assert_eq!(read(4)["data"], json!({"kept": "x"}));
    assert_eq!([read(5), read(6)], [&Value::Null; 2]);
    assert_eq!(read(7)["metadata"]["name"], "new");
    assert_eq!(*read(8), json!(["changed", "deleted", "unlabelled"]), "the cache itself is behind");
}

#[test]
fn an_object_that_a_write_has_let_go_is_gone_at_once() {
    let mut stage =
        Stage::real(&format!("subscriptions: [{{apiVersion: v1, kind: ConfigMap, namespaces: [$here]}}]\n{GRANT}"));
    let names: Vec<String> = (0..10).map(|index| format!("held-{index}")).collect();
    for name in &names {
        stage.put_map(&format!("name: {name}, finalizers: [example.com/hold]"), "1");
        stage.remove(name);
    }
    stage.start();
    for name in &names {
        stage.expect(&[
            (&format!("merge, v1 ConfigMap $here/{name}, {{metadata: {{finalizers: null}}}}"), "ok"),
            (&format!("cached, configmaps, $here/{name}"), "= null"),
        ]);
    }
}
