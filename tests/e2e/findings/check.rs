//! What `kubehook check` looks at, and how it ends.

use std::io::Write;

use kubehook_tests::{Cluster, Ended, Host, Workspace, config_map};
use serde_json::{Value, json};

use super::{manifests, needing, saying, service};
use crate::{brief, namespace};

fn check(workspace: &Workspace, input: &str, flags: &str) -> Ended {
    let mut child = Host::piped(&mut workspace.command(&format!("check plugins -f - -o json {flags}")));
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    Host::collect(child).wait()
}

fn findings(ended: &Ended) -> Vec<Value> {
    serde_json::from_str(&ended.stdout).unwrap()
}

#[test]
fn the_exit_code_follows_the_worst_finding_and_fail_on() {
    let workspace = Workspace::with("judge", "");
    for (said, flags, code) in [
        ("pass a\nwarn b critical", "", 0),
        ("fail a info", "", 1),
        ("fail a medium", "--fail-on high", 0),
        ("fail a high", "--fail-on high", 1),
        ("fail a critical", "--fail-on never", 0),
        ("error a info", "--fail-on never", 1),
    ] {
        let ended = check(&workspace, &manifests(&[saying("a", said)]), flags).expect(code, &[]);
        assert_eq!(findings(&ended).len(), said.lines().count());
    }
}

#[test]
fn a_plugin_that_crashes_or_does_not_load_is_never_a_pass() {
    let (workspace, mut broken) = (Workspace::with("judge", ""), config_map("bad", 1));
    broken["data"]["trouble"] = "panic".into();
    let input = manifests(&[broken, saying("good", "warn w")]);
    let found = findings(&check(&workspace, &input, "--fail-on never").expect(1, &[]));
    assert_eq!(brief(&found, "rule result"), ["plugin-failed error", "w warn"]);
    assert!(found[0]["resource"]["name"] == "bad" && found[0]["message"].as_str().unwrap().contains("out of order"));

    let input = manifests(&[config_map("bad", 1)]);
    workspace.add("panics", "");
    let found = findings(&check(&workspace, &input, "").expect(1, &[]));
    assert_eq!(brief(&found, "policy result message"), ["panics error it gave up on 1 of its calls; see the log"]);

    workspace.save("plugins/panics.wasm", "junk");
    let found = findings(&check(&workspace, &input, "").expect(2, &["it is not a WASM file"]));
    assert_eq!(brief(&found, "policy rule result resource"), ["panics plugin-failed error"]);
}

#[test]
fn nothing_to_check_and_nothing_to_check_with_are_errors() {
    let (workspace, input) = (Workspace::with("judge", ""), manifests(&[config_map("a", 1)]));
    for empty in ["", "---\n# Source: chart/templates/off.yaml\n---\n", "Error: the chart is broken\n"] {
        check(&workspace, empty, "").expect(2, &["the input holds no Kubernetes object"]);
    }
    check(&Workspace::default(), &input, "").expect(2, &["holds no plugin"]);
    check(&Workspace::with("event-log", ""), &input, "").expect(2, &["none of these plugins reports findings"]);
}

#[test]
fn with_a_namespace_objects_that_name_none_are_in_it() {
    let (workspace, mut elsewhere) = (Workspace::with("judge", ""), saying("b", "fail r"));
    elsewhere["metadata"]["namespace"] = "other".into();
    let ended = check(&workspace, &manifests(&[saying("a", "fail r"), elsewhere.clone()]), "-n shop");
    let found = findings(&ended.expect(1, &["1 of the objects are not checked"]));
    assert_eq!(Vec::from_iter(found.iter().map(|finding| &finding["resource"]["namespace"])), ["shop"]);
    check(&workspace, &manifests(&[elsewhere]), "-n shop").expect(2, &["no object in the namespace shop"]);
}

#[test]
fn manifests_that_share_a_uid_keep_their_own_findings() {
    let mut copies = [saying("a", "fail one"), saying("b", "fail two")];
    copies.iter_mut().for_each(|copy| copy["metadata"]["uid"] = "the-same".into());
    let ended = check(&Workspace::with("judge", ""), &manifests(&copies), "").expect(1, &[]);
    assert_eq!(brief(&findings(&ended), "rule"), ["one", "two"]);
}

#[test]
fn a_cluster_is_audited_with_no_writes() {
    let (namespace, workspace) = (namespace("audited"), Workspace::with("judge", ""));
    let allow = "allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [create, patch, delete]}, {apiVersion: v1, kind: Event, verbs: [create]}]}";
    workspace.add("errands", allow);
    namespace.apply(&needing("a", "web"));
    namespace.put_with("b", 1, "annotations", json!({"do": "copy"}));
    let command = format!("check plugins -o json -n {namespace}");
    let ended =
        workspace.start_on(&Cluster::shared().kubeconfig("admin"), &command).wait().expect(1, &["would apply Secret"]);
    assert_eq!(brief(&findings(&ended), "rule file"), ["get"]);
    assert_eq!(Cluster::shared().api().get(&namespace.path("v1", "Secret"))["items"], json!([]));
    let sarif = workspace.start_on(&Cluster::shared().kubeconfig("admin"), &command.replace("json", "sarif")).wait();
    assert!(sarif.stdout.contains(&format!(r#""uri": "ConfigMap/{namespace}/a""#)), "{}", sarif.stdout);
}

#[test]
fn manifests_over_a_cluster_see_its_objects_and_replace_those_of_their_name() {
    let (namespace, workspace) = (namespace("overlaid"), Workspace::with("judge", ""));
    let mut labelled = service("relabelled");
    labelled["metadata"]["labels"] = json!({"app": "old"});
    for object in [service("live"), labelled, saying("replaced", "fail old"), saying("untouched", "fail live")] {
        namespace.apply(&object);
    }
    let mut selecting = config_map("selects", 1);
    selecting["data"]["select"] = "app=old".into();
    let files = [
        needing("on-live", "live"),
        needing("on-new", "new"),
        service("new"),
        service("relabelled"),
        saying("replaced", "fail new"),
        selecting,
    ];
    let flags = format!("-n {namespace} --kubeconfig {}", Cluster::shared().kubeconfig("admin").display());

    let ended = check(&workspace, &manifests(&files), &format!("{flags} --over-cluster")).expect(1, &[]);
    assert_eq!(brief(&findings(&ended), "rule line"), ["new 5", "select 6"]);
    check(&workspace, &manifests(&files), &flags).expect(2, &["--over-cluster lays the manifests over that cluster"]);
    assert_eq!(Cluster::shared().api().get(&namespace.path("v1", "Service"))["items"].as_array().unwrap().len(), 2);
}
