//! `namespaceSelector` on an API server. How objects come and go with it is in `tests/timelines`.

use kubehook_tests::{Cluster, Workspace};
use serde_json::json;

use super::Stage;

fn label(stage: &Stage, namespace: &str, value: &str) {
    Cluster::shared().kubectl(&stage.fill(&format!("label namespace {namespace} $here={value} --overwrite")), "");
}

#[test]
fn a_confined_host_follows_its_namespace_with_only_the_rights_that_rbac_prints() {
    let mut stage =
        Stage::real("subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaceSelector: $here=on}]");
    let printed = stage.workspace.run(&stage.fill("rbac plugins -n $here --name $here --user limited")).expect(0, &[]);
    Cluster::shared().kubectl("apply -f -", printed.stdout);
    stage.put_map("name: a", "1");
    stage.start_as("limited", "-n $here");
    stage.expect(&[("cached-list, maps", "= []")]);

    label(&stage, "$here", "on");
    stage.called("call: add, name: a, initial: false");
    stage.expect(&[("cached-list, maps", "= [a]")]);
    label(&stage, "$here", "off");
    stage.called("call: delete, name: a");
    stage.expect(&[("cached-list, maps", "= []")]);
    assert_eq!(stage.calls("maps"), ["add a", "delete a"]);
}

#[test]
fn at_run_time_it_needs_a_grant_to_watch_namespaces() {
    let subscribe = "subscribe, {apiVersion: v1, kind: ConfigMap, name: maps, namespaceSelector: $here=on}";
    let allow = |more: &str| {
        format!("allow: {{kubernetes: [{{apiVersion: v1, kind: ConfigMap, verbs: [list, watch]}}{more}]}}")
    };
    let mut stage = Stage::real(&allow(""));
    stage.put_map("name: a", "1");
    stage.put_map("name: b, namespace: $there", "1");
    label(&stage, "$here", "on");
    stage.start();
    stage.expect(&[(subscribe, "forbidden")]);

    stage.reload(&allow(", {apiVersion: v1, kind: Namespace, verbs: [list, watch]}"));
    stage.get(subscribe);
    stage.called("call: add, name: a, initial: true");
    label(&stage, "$there", "on");
    stage.called("call: add, name: b, initial: false");
    assert_eq!(stage.calls("maps"), ["add a", "add b"]);
}

#[test]
fn an_entry_of_owns_has_its_owners_selector_and_a_child_that_arrives_wakes_its_owner() {
    let settings = |owned: &str| {
        format!(
            "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps, namespaceSelector: $here, \
             owns: [{{apiVersion: v1, kind: Service, {owned}}}]}}]"
        )
    };
    let mut stage = Stage::real(&settings(""));
    let inspected = stage.workspace.run("inspect plugins").expect(0, &[]).stdout;
    assert_eq!(inspected.matches(&stage.fill("namespaceSelector: $here\n")).count(), 2, "{inspected}");

    stage.set(&settings("namespaceSelector: $here=on"));
    label(&stage, "$here", "off");
    stage.put_map("name: web", "1");
    let owner =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "web", "uid": stage.stored("web")["metadata"]["uid"]});
    let metadata = json!({"name": "web", "ownerReferences": [owner]});
    stage.put(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}})
            .to_string(),
    );
    stage.start();
    label(&stage, "$here", "on");
    stage.called("call: resync, name: web, cause: owned");
}

#[test]
fn it_is_refused_on_a_kind_that_is_in_no_namespace() {
    let workspace = Workspace::with("event-log", "subscriptions: [{apiVersion: v1, kind: Node, namespaceSelector: a}]");
    workspace.save("cluster.json", crate::config_maps(&["a"]));
    let ended = workspace.run("run plugins --once -f cluster.json");
    assert_ne!(ended.code, Some(0));
    assert!(ended.log.contains("has `namespaceSelector`, but a Node is in no namespace"), "{}", ended.log);
}
