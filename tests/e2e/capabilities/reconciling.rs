//! `reconcile` and `owns`, and the grants that an owned object takes.

use kubehook_tests::Cluster;
use serde_json::json;

use super::{Simulation, Stage, outcomes};
use crate::{brief, only};

const ALLOW: &str = "allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch, create]}, {apiVersion: v1, kind: PodTemplate, verbs: [patch, create]}]}";
const OWNER: &str = "{apiVersion: v1, kind: ConfigMap, name: web, uid: $uid}";

fn child(name: &str, owners: &str, label: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PodTemplate, metadata: {{namespace: $here, name: {name}, ownerReferences: [{owners}], labels: {{v: '{label}'}}}}, \
         template: {{spec: {{containers: [{{name: a, image: a}}]}}}}}}"
    )
}

/// A reconciler of ConfigMaps, which takes these steps in each call.
fn reconciler(owned: &str, steps: &str) -> String {
    format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here], finalizer: true, \
         owns: [{{apiVersion: v1, kind: PodTemplate, {owned}}}]}}]\n{ALLOW}\n\
         config: {{maps/add: &steps [{steps}], maps/update: *steps, maps/resync: *steps}}"
    )
}

#[test]
fn a_child_that_changes_or_goes_wakes_its_owner_and_the_owners_writes_do_not() {
    let steps = format!(
        "[apply, {}], [merge, v1 ConfigMap $here/web, {{data: {{seen: '$n'}}}}]",
        child("web", OWNER, "wanted")
    );
    let mut stage = Stage::real(&reconciler("", &steps));
    stage.start();
    let kubectl = |arguments: &str| Cluster::shared().kubectl(&format!("-n {} {arguments}", stage.here), "");
    let repaired = |count| {
        let calls = stage.host().lines_like(json!({"subscription": "maps"}), count);
        assert_eq!(outcomes(&calls[count - 1]), ["ok", "ok"]);
        assert_eq!(kubectl("get podtemplate web -o jsonpath={.metadata.labels.v}"), "wanted");
    };
    stage.put_map("name: web", "1");
    repaired(1);
    kubectl("label podtemplate web v=changed --overwrite");
    repaired(2);
    kubectl("delete podtemplate web --wait=false");
    repaired(3);
    stage.put_map("name: web", "2");
    repaired(4);
    stage.ask(&[]);
    assert_eq!(stage.calls("maps"), ["add web", "resync web", "resync web", "update web"]);
    assert_eq!(brief(&only(&stage.host().lines(), "call", "resync"), "cause"), ["owned", "owned"]);
}

async fn simulate(owned: &str, steps: &str) -> Simulation {
    let mut simulation = Simulation::new();
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}");
    simulation.load(&reconciler(owned, steps).replace("$here", "default")).await;
    simulation
}

async fn causes_after(simulation: &Simulation, object: &str) -> Vec<String> {
    simulation.put(&object.replace("$here", "default"));
    brief(&simulation.wait("1s").await, "cause")
}

#[tokio::test(start_paused = true)]
async fn only_the_changes_that_an_entry_names_wake_the_owner_that_it_names() {
    let simulation = simulate("changes: [/template]", "").await;
    let owner = OWNER.replace("$uid", "any");
    assert_eq!(causes_after(&simulation, &child("a", &owner, "1")).await, ["owned"]);
    assert!(causes_after(&simulation, &child("a", &owner, "2")).await.is_empty());
    assert!(causes_after(&simulation, &child("b", &owner.replace("ConfigMap", "Secret"), "1")).await.is_empty());
    assert_eq!(causes_after(&simulation, &child("a", "", "2")).await, ["owned"]);
}

#[tokio::test(start_paused = true)]
async fn a_reconciler_is_woken_by_what_it_looked_up_and_by_nothing_else() {
    let simulation = simulate("", "[cached, podtemplates, default/wanted]").await;
    assert!(causes_after(&simulation, &child("other", "", "1")).await.is_empty());
    assert_eq!(causes_after(&simulation, &child("wanted", "", "1")).await, ["lookup"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_a_write_with_no_effect_returns_still_wakes_the_reconciler() {
    let simulation = simulate("", "[sleep, 2000], [merge, v1 ConfigMap default/web, {data: {gone: null}}]").await;
    let edit = |value| {
        let metadata = "{name: web, finalizers: [puppet.kubehook.io/maps]}";
        simulation.put(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{a: '{value}'}}}}"));
    };
    edit(1);
    simulation.sleep("1s").await;
    edit(2);
    assert_eq!(brief(&simulation.wait("10s").await, "call"), ["update", "update"]);
}

#[tokio::test(start_paused = true)]
async fn a_reconciler_gets_its_own_last_write_while_the_cache_lags() {
    let mut simulation = Simulation::with_silent_watches();
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}");
    let steps =
        "[merge, v1 ConfigMap default/web, {metadata: {annotations: {on-resync: '[]'}}}], [resync, maps, default/web]";
    let calls = simulation.load(&reconciler("", steps).replace("$here", "default")).await;
    let resyncs = only(&calls, "call", "resync");
    assert_eq!(resyncs.len(), 1);
    assert_eq!(resyncs[0]["answers"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn two_reconcilers_that_wake_each_other_are_slowed() {
    let mut simulation = Simulation::new();
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}");
    simulation.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: two}}");
    let steps = format!("[cached, podtemplates, default/shared], [apply, {}]", child("shared", "", "$n"));
    simulation.load(&reconciler("", &steps).replace("$here", "default")).await;
    assert!(simulation.log().contains("its writes keep triggering it"), "{}", simulation.log());
}

#[test]
fn with_no_grant_for_delete_an_apply_creates_and_keeps_a_child_and_adopts_nothing() {
    for caches in ["[]", "[{apiVersion: v1, kind: PodTemplate, namespaces: [$here], events: []}]"] {
        for mut stage in Stage::both(&format!("subscriptions: {caches}\n{ALLOW}")) {
            stage.put(&child("foreign", "", "1"));
            stage.start();
            let owner = stage.get("create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: web}}");
            let owner = OWNER.replace("$uid", owner["metadata"]["uid"].as_str().unwrap());
            let answers = stage.expect(&[
                (&format!("apply, {}", child("own", &owner, "1")), "ok"),
                (&format!("apply, {}", child("own", &owner, "2")), "ok"),
                (&format!("apply, {}", child("own", &owner.replace("web", "other"), "2")), "forbidden"),
                (&format!("apply, {}", child("foreign", &owner, "2")), "forbidden"),
            ]);
            assert!(answers[3]["message"].as_str().unwrap().contains("it exists without this owner"), "{answers:?}");
        }
    }
}

#[test]
fn an_object_that_the_cache_does_not_hold_is_not_adopted_either() {
    let caches = "[{apiVersion: v1, kind: PodTemplate, namespaces: [$here], labelSelector: never, events: []}]";
    for mut stage in Stage::both(&format!("subscriptions: {caches}\n{ALLOW}")) {
        stage.put(&child("foreign", "", "1"));
        stage.start();
        stage.expect(&[(&format!("apply, {}", child("foreign", OWNER, "2")), "forbidden")]);
    }
}

#[test]
fn a_subscription_that_contradicts_reconciling_does_not_load() {
    for (keys, problem) in [
        ("reconcile: true, events: [add]", "need add and update"),
        ("reconcile: false, owns: [{apiVersion: v1, kind: Pod}]", "contradict"),
        ("owns: [{apiVersion: v1, kind: Pod, finalizer: true}]", "cannot have `finalizer`"),
        ("owns: [{apiVersion: v1, kind: ConfigMap}]", "two subscriptions are called `configmaps`"),
        ("owns: [{apiVersion: v1, kind: Secret}]", "verbs: [list, watch]"),
    ] {
        let stage = Stage::in_memory(&format!("subscriptions: [{{apiVersion: v1, kind: ConfigMap, {keys}}}]"));
        stage.workspace.run("inspect plugins").expect(2, &[problem]);
    }
}

#[test]
fn a_selector_has_the_same_text_in_each_form_that_objects_hold() {
    let mut stage = Stage::in_memory("{}");
    stage.start();
    stage.expect(&[
        ("selector, {app: web}", "= app=web"),
        ("selector, {matchLabels: {app: web}, matchExpressions: null}", "= app=web"),
        ("selector, {matchExpressions: [{key: app, operator: DoesNotExist}]}", "= '!app'"),
        ("selector, {}", "= ''"),
        ("selector, {matchLables: {app: web}}", "invalid"),
        ("selector, null", "invalid"),
    ]);
}
