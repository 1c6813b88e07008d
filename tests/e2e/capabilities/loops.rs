//! A plugin whose writes trigger it, and one that writes a lot.

use super::{Simulation, Stage, outcomes};
use crate::only;

const PATCH_MAPS: &str = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [create, patch, delete]}]}";
const WRITE_A: &str = "[merge, v1 ConfigMap default/a, {data: {count: '$n'}}]";

/// Runs a loop around the ConfigMap `a` for ten minutes, and returns how many calls it had.
async fn calls_in_ten_minutes(config: &str) -> usize {
    let mut simulation = Simulation::new();
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    simulation.put("{apiVersion: v1, kind: Pod, metadata: {name: owner}}");
    let subscriptions = "[{apiVersion: v1, kind: ConfigMap, name: maps}, {apiVersion: v1, kind: Pod}]";
    let at_once = simulation.load(&format!("subscriptions: {subscriptions}\n{PATCH_MAPS}\nconfig: {config}")).await;
    assert!(simulation.log().contains("ConfigMap default/a for another"), "{}", simulation.log());
    let later = simulation.wait("10m").await;
    assert!(later.len() >= 10, "it is slowed, not stopped");
    at_once.len() + later.len()
}

#[test]
fn a_write_that_triggers_itself_is_slowed_and_named_while_other_objects_go_on() {
    let mut stage = Stage::real(&format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, namespaces: [$here]}}]\n{PATCH_MAPS}"
    ));
    stage.start();
    let steps = r#"'[["merge", "v1 ConfigMap $here/a", {"data": {"count": "$n"}}]]'"#;
    stage.put_map(&format!("name: a, annotations: {{on-add: {steps}, on-update: {steps}}}"), "1");
    stage.logged("may not patch ConfigMap $here/a for another");
    stage.logged("its writes keep triggering it");
    stage.put_map("name: b", "1");
    stage.expect(&[("merge, v1 ConfigMap $here/b, {data: {value: '2'}}", "ok")]);
    assert!(only(&stage.stop().lines, "name", "a").len() < 35);
}

#[tokio::test(start_paused = true)]
async fn a_loop_ends_up_at_two_turns_a_minute() {
    assert!(calls_in_ten_minutes(&format!("{{maps/add: [{WRITE_A}], maps/update: [{WRITE_A}]}}")).await < 60);
}

#[tokio::test(start_paused = true)]
async fn so_does_one_that_doubles_with_each_turn() {
    let twice = format!("[{WRITE_A}, [merge, v1 ConfigMap default/a, {{data: {{again: '$n'}}}}]]");
    assert!(calls_in_ten_minutes(&format!("{{maps/add: {twice}, maps/update: {twice}}}")).await < 100);
}

#[tokio::test(start_paused = true)]
async fn so_does_one_in_which_a_child_wakes_its_owner() {
    let wake = "[[resync, pods, default/owner]]";
    assert!(
        calls_in_ten_minutes(&format!("{{maps/add: {wake}, maps/update: {wake}, pods/resync: [{WRITE_A}]}}")).await
            < 120
    );
}

#[tokio::test(start_paused = true)]
async fn so_does_one_that_deletes_and_creates() {
    let create = "[[create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: a}}]]";
    assert!(
        calls_in_ten_minutes(&format!("{{maps/add: [[delete, v1 ConfigMap default/a]], maps/delete: {create}}}")).await
            < 60
    );
}

#[tokio::test(start_paused = true)]
async fn answering_many_changes_from_outside_is_no_loop() {
    let mut simulation = Simulation::new();
    let config = "{maps/update: [[merge, v1 ConfigMap default/a, {data: {seen: x}}]]}";
    simulation
        .load(&format!(
            "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps}}]\n{PATCH_MAPS}\nconfig: {config}"
        ))
        .await;
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    simulation.calls().await;
    for value in 0..100 {
        simulation
            .put(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{value: '{value}'}}}}"));
        assert_eq!(simulation.calls().await.iter().flat_map(outcomes).collect::<Vec<_>>(), ["ok"; 2]);
    }
    assert_eq!(simulation.log(), "");
}

#[tokio::test(start_paused = true)]
async fn after_a_burst_writes_go_out_at_the_rate_of_their_limit() {
    let mut simulation = Simulation::new();
    (0..100).for_each(|name| simulation.put(&format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p{name}}}}}")));
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    let settings = format!(
        "subscriptions: [{{apiVersion: v1, kind: Pod}}]\nlimits: {{writes: 2}}\nconfig: {{pods/add: [{WRITE_A}]}}"
    );
    let adds = only(&simulation.load(&format!("{settings}\n{PATCH_MAPS}")).await, "call", "add");
    let seconds = |index: usize| adds[index]["time"].as_u64().unwrap() - adds[0]["time"].as_u64().unwrap();
    assert_eq!([9, 11, 99].map(seconds), [0, 1, 45]);
}

#[test]
fn two_plugins_that_undo_each_others_writes_are_slowed() {
    // Each plugin gets only the other's changes.
    let fighter = |own: &str, other: &str| {
        let write = format!("[[merge, v1 ConfigMap $here/a, {{data: {{{own}: '$n'}}}}]]");
        format!(
            "module: puppet.wasm\n{PATCH_MAPS}\nconfig: {{maps/add: {write}, maps/update: {write}}}\n\
             subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here], changes: [/data/{other}]}}]"
        )
    };
    let mut stage = Stage::real(&fighter("ping", "pong"));
    stage.workspace.save("plugins/second.yaml", stage.fill(&fighter("pong", "ping")));
    stage.start();
    stage.host().logged_times(" started: ", 2);
    stage.put_map("name: a", "1");
    stage.logged("its writes keep triggering it, directly or through another plugin");
    assert!(only(&stage.stop().lines, "name", "a").len() < 100);
}
