//! Finalizers that the host keeps for a plugin.

use kubehook_tests::{Cluster, Probe, eventually};
use serde_json::{Value, json};

use super::Stage;
use crate::{brief, only};

const OURS: &str = "puppet.kubehook.io/maps";
const LABELLED: &str = "name: a, labels: {app: web}";

fn settings(subscription: &str, config: &str) -> String {
    format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here], finalizer: true, {subscription}}}]\n\
         allow: {{kubernetes: [{{apiVersion: v1, kind: ConfigMap, verbs: [get, patch, delete]}}]}}\nconfig: {{{config}}}"
    )
}

fn finalizers(stage: &Stage, name: &str) -> Value {
    stage.stored(name)["metadata"]["finalizers"].clone()
}

fn without_updates(stage: &Stage) -> Vec<String> {
    stage.calls("maps").into_iter().filter(|call| !call.starts_with("update")).collect()
}

#[test]
fn it_is_on_the_object_before_the_add_and_comes_off_only_after_success() {
    let live = "[live, v1 ConfigMap $here/a]";
    for mut stage in Stage::both(&settings("", &format!("maps/add: [{live}], maps/finalize: [{live}, [fail, 2]]"))) {
        stage.start();
        stage.put_map("name: a", "1");
        assert_eq!(stage.called("call: add, name: a")["answers"][0]["ok"]["metadata"]["finalizers"], json!([OURS]));
        stage.remove("a");
        let last_try = stage.called("call: finalize, attempt: 3");
        assert_eq!(last_try["answers"][0]["ok"]["metadata"]["finalizers"], json!([OURS]));
        stage.called("call: delete");
        assert_eq!(without_updates(&stage), ["add a", "finalize a", "finalize a", "finalize a", "delete a"]);
        stage.expect(&[("live, v1 ConfigMap $here/a", "= null")]);
    }
}

#[test]
fn it_works_whatever_events_and_changes_the_subscription_asks_for() {
    for filter in ["events: []", "events: [update], changes: [/data]", "metadataOnly: true, events: [resync]"] {
        let mut stage = Stage::real(&settings(filter, ""));
        stage.put_map("name: a", "1");
        stage.start();
        assert_eq!(finalizers(&stage, "a"), json!([OURS]));
        stage.remove("a");
        eventually("the object has gone", || stage.stored("a").is_null().then_some(()));
        stage.ask(&[]);
        assert_eq!(stage.calls("maps"), ["finalize a"], "{filter}");
    }
}

#[test]
fn others_stay_and_after_its_own_is_off_the_plugin_hears_only_the_delete() {
    let mut stage = Stage::real(&settings("", ""));
    stage.put_map("name: a, finalizers: [example.com/hold]", "1");
    stage.start();
    stage.called("call: update");
    stage.remove("a");
    eventually("it is released", || (finalizers(&stage, "a") == json!(["example.com/hold"])).then_some(()));
    stage.get("merge, v1 ConfigMap $here/a, {data: {value: '2'}}");
    stage.get("merge, v1 ConfigMap $here/a, {metadata: {finalizers: null}}");
    stage.called("call: delete");
    assert_eq!(stage.calls("maps"), ["add a", "update a", "finalize a", "delete a"]);
}

#[test]
fn a_deletion_that_began_while_the_host_was_down_is_finalized_with_no_add_before_it() {
    let stage = Stage::real(&settings("", ""));
    stage.put_map("name: a", "1");
    stage.once("").expect(0, &[]);
    stage.remove("a");
    assert_eq!(finalizers(&stage, "a"), json!([OURS]));
    stage.set(&settings("", "maps/add: [[fail]]"));
    let ended = stage.once("").expect(0, &[]);
    assert_eq!(brief(&only(&ended.lines, "name", "a"), "call"), ["finalize"]);
    assert_eq!(stage.stored("a"), Value::Null);
}

#[test]
fn while_the_host_cannot_write_it_the_add_waits_unless_the_object_is_going_anyway() {
    let mut stage = Stage::real(&settings("", ""));
    for command in [
        "role reader --verb get,list,watch --resource configmaps,leases",
        "rolebinding reader --role reader --user limited",
    ] {
        Cluster::shared().kubectl(&stage.fill(&format!("create -n $here {command}")), "");
    }
    stage.put_map("name: a, finalizers: [example.com/hold]", "1");
    stage.start_as("limited", "");
    stage.logged("the host cannot add its finalizer: the API server answered 403");
    assert_eq!(stage.calls("maps"), [""; 0]);
    stage.remove("a");
    stage.called("call: finalize");
    assert_eq!(stage.calls("maps"), ["finalize a"]);
}

#[test]
fn an_object_that_leaves_the_selector_is_finalized_and_released_and_may_come_back() {
    for mut stage in Stage::both(&settings("labelSelector: app", "")) {
        stage.put_map(LABELLED, "1");
        stage.start();
        stage.put_map("name: a", "1");
        stage.called("call: delete");
        assert_eq!(stage.get("live, v1 ConfigMap $here/a")["metadata"]["finalizers"], Value::Null);
        stage.put_map(LABELLED, "1");
        stage.called("call: add, name: a, initial: false");
        assert_eq!(stage.get("live, v1 ConfigMap $here/a")["metadata"]["finalizers"], json!([OURS]));
        stage.remove("a");
        stage.host().lines_like(json!({"call": "delete"}), 2);
        assert_eq!(without_updates(&stage), ["add a", "finalize a", "delete a"].repeat(2));
    }
}

#[test]
fn one_that_a_reload_leaves_outside_the_namespaces_or_the_grant_keeps_its_finalizer_and_is_listed() {
    for narrower in
        [settings("", "").replace("$here", "$there"), settings("", "").replace("verbs", "names: [b], verbs")]
    {
        let mut stage = Stage::real(&settings("", ""));
        stage.put_map("name: a", "1");
        stage.start_as("admin", Probe::FLAG);
        stage.reload(&narrower);
        let probe = Probe::of(stage.host());
        probe.shows("/plugins/0/unhandledObjects/0/key", stage.fill("$here/a"));
        probe.measures("kubehook_plugin_unhandled_objects", 1);
        stage.logged("fix the settings, or run: kubehook release puppet");
        stage.called("call: delete");
        assert_eq!(without_updates(&stage), ["add a", "delete a"]);
        assert_eq!(finalizers(&stage, "a"), json!([OURS]));

        stage.reload(&settings("", ""));
        probe.shows("/plugins/0/unhandled", 0);
    }
}

#[test]
fn one_that_left_the_selector_while_the_host_was_down_is_finalized_and_one_that_it_never_had_is_not() {
    let stage = Stage::real(&settings("labelSelector: app", ""));
    ["a", "b", "stays"].iter().for_each(|name| stage.put_map(&format!("name: {name}, labels: {{app: web}}"), "1"));
    stage.put_map(&format!("name: foreign, finalizers: [{OURS}]"), "1");
    stage.once("").expect(0, &[]);
    stage.put_map("name: a", "1");
    stage.put_map("name: b", "1");
    stage.remove("b");
    stage.set(&settings("labelSelector: app", "maps/finalize: [[fail]]"));
    stage.once("").expect(1, &["finalize failed"]);
    assert_eq!(["a", "b"].map(|name| finalizers(&stage, name)), [json!([OURS]), json!([OURS])]);

    stage.set(&settings("labelSelector: app", ""));
    let ended = stage.once("").expect(0, &["1 in all, such as ConfigMap"]);
    assert_eq!(brief(&only(&ended.lines, "call", "finalize"), "name"), ["a", "b"]);
    assert_eq!([finalizers(&stage, "a"), stage.stored("b")], [Value::Null, Value::Null]);
    assert_eq!(["stays", "foreign"].map(|name| finalizers(&stage, name)), [json!([OURS]), json!([OURS])]);
}

#[test]
fn an_object_that_goes_without_the_finalizer_is_still_finalized_before_its_delete() {
    for mut stage in Stage::both(&settings("", "")) {
        stage.put_map("name: a", "1");
        stage.start();
        stage.expect(&[
            ("merge, v1 ConfigMap $here/a, {metadata: {finalizers: null}}", "ok"),
            ("delete, v1 ConfigMap $here/a", "ok"),
        ]);
        stage.called("call: delete");
        assert_eq!(without_updates(&stage), ["add a", "finalize a", "delete a"]);
    }
}

#[test]
fn when_the_plugin_gives_up_the_finalizer_stays_the_call_is_retried_and_the_delete_still_arrives() {
    let mut stage = Stage::real(&settings("labelSelector: app", "maps/finalize: [[give-up]]"));
    stage.put_map(LABELLED, "1");
    stage.start_as("admin", Probe::FLAG);
    stage.put_map("name: a", "1");
    stage.called("call: finalize, attempt: 3");
    stage.logged("finalize failed, and is retried");
    stage.logged("kubehook release puppet");
    assert_eq!(finalizers(&stage, "a"), json!([OURS]));
    Probe::of(stage.host()).shows("/plugins/0/failingObjects/0/key", stage.fill("$here/a"));

    stage.reload(&settings("labelSelector: app", ""));
    stage.called("call: delete");
    assert_eq!(finalizers(&stage, "a"), Value::Null);
}

#[test]
fn a_dry_run_makes_the_calls_and_neither_adds_nor_releases() {
    let mut stage = Stage::real(&settings("labelSelector: app", ""));
    stage.put_map(LABELLED, "1");
    stage.put_map(&format!("name: dying, labels: {{app: web}}, finalizers: [{OURS}]"), "1");
    stage.put_map(&format!("name: stray, finalizers: [{OURS}]"), "1");
    stage.remove("dying");
    let all = |stage: &Stage| ["a", "dying", "stray"].map(|name| stage.stored(name));
    let before = all(&stage);
    stage.start_as("admin", "--dry-run");
    assert_eq!(all(&stage), before);
    stage.remove("a");
    stage.called("call: delete");
    assert_eq!(stage.calls("maps"), ["add a", "finalize dying", "finalize a", "delete a"]);
}

#[test]
fn one_command_releases_what_a_removed_plugin_or_subscription_has_left() {
    let mut stage = Stage::real(&settings("", ""));
    stage.put_map("name: a, finalizers: [puppet.kubehook.io/other, puppets.kubehook.io/maps]", "1");
    stage.put_map("name: b", "1");
    stage.start();
    stage.reload("");
    stage.logged("run: kubehook release puppet --subscription maps");
    stage.reload(&settings("", ""));
    stage.workspace.remove("plugins/puppet.wasm");
    stage.workspace.remove("plugins/puppet.yaml");
    stage.logged("plugin `puppet` stopped");
    stage.remove("b");

    let release = |flags: &str| {
        let arguments = stage.fill(&format!("release puppet -n $here {flags}"));
        stage.workspace.start_on(&Cluster::shared().kubeconfig("admin"), &arguments).wait().expect(0, &[]).stdout
    };
    assert_eq!(release("--dry-run"), stage.fill("would release ConfigMap/$here/a\nwould release ConfigMap/$here/b"));
    assert_eq!(release("--subscription maps"), stage.fill("released ConfigMap/$here/a\nreleased ConfigMap/$here/b"));
    assert_eq!(stage.stored("b"), Value::Null);
    assert_eq!(release(""), stage.fill("released ConfigMap/$here/a"));
    assert_eq!((release(""), finalizers(&stage, "a")), (String::new(), json!(["puppets.kubehook.io/maps"])));
}

#[test]
fn a_release_that_may_not_look_at_every_kind_fails() {
    let stage = Stage::real("");
    let release =
        stage.workspace.start_on(&Cluster::shared().kubeconfig("limited"), &stage.fill("release puppet -n $here"));
    release.wait().expect(1, &["kinds may still have the finalizer"]);
}

#[test]
fn it_needs_patch_and_holds_only_what_that_covers() {
    let mut stage = Stage::real(&settings("", "").replace("patch, ", ""));
    stage.once("").expect(2, &["it needs more than it is granted", "kind: ConfigMap, verbs: [patch]"]);
    stage.set(&settings("", "").replace("verbs", "names: [a], verbs"));
    ["a", "b"].iter().for_each(|name| stage.put_map(&format!("name: {name}"), "1"));
    stage.start();
    assert_eq!([finalizers(&stage, "a"), finalizers(&stage, "b")], [json!([OURS]), Value::Null]);
    assert_eq!(without_updates(&stage), ["add a"]);
}

#[test]
fn status_lists_the_finalizers_of_a_removed_plugin_until_it_returns_also_after_a_restart() {
    let mut stage = Stage::real(&settings("", ""));
    stage.put_map("name: a", "1");
    stage.start_as("admin", Probe::FLAG);
    let left =
        json!([{"plugin": "puppet", "subscription": "maps", "count": 1, "objects": [{"key": stage.fill("$here/a")}]}]);
    stage.workspace.remove("plugins/puppet.wasm");
    Probe::of(stage.host()).shows("/leftFinalizers", left.clone());
    stage.stop();

    stage.launch(Probe::FLAG);
    let probe = Probe::of(stage.host());
    probe.shows("/leftFinalizers", left);
    probe.measures("kubehook_left_finalizers", 1);
    let advice = "run: kubehook release puppet --subscription maps";
    stage.logged(advice);
    assert!(stage.workspace.run(&format!("status --addr {}", probe.address)).stdout.contains(advice));

    stage.workspace.save("plugins/puppet.wasm", kubehook_tests::component("puppet"));
    probe.shows("/leftFinalizers", json!([]));
}
