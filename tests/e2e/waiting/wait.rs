//! What `kubehook wait` does beyond kubectl, and how it fails.

use std::fs;

use kubehook_tests::{Cluster, Host, Workspace};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{PASSWORD, command, patch, secret, start, waiting};
use crate::namespace;

#[test]
fn it_waits_for_an_object_that_does_not_exist_yet_across_a_restart_of_the_api_server() {
    let mut cluster = Cluster::start();
    let namespace = cluster.api().namespace("restart");
    let wait = waiting(&cluster.kubeconfig("admin"), &format!("cm/a -n {namespace} --for jsonpath={{.data.value}}=1"));
    cluster.restart_api_server();
    namespace.put("a", 1);
    assert_eq!(wait.wait().expect(0, &["is down"]).stdout, "configmap/a condition met");
}

#[test]
fn states_that_last_only_a_moment_are_seen() {
    let (namespace, admin) = (namespace("moment"), Cluster::shared().kubeconfig("admin"));
    namespace.put("a", 1);
    let cases = ["cm --for count=2", "cm/b --for present", "cm --for absent", "cm --for count=0"];
    let waits = cases.map(|case| waiting(&admin, &format!("{case} -n {namespace}")));
    namespace.put("b", 1);
    namespace.delete("b");
    namespace.delete("a");
    namespace.put("a", 1);
    let printed = waits.map(|wait| wait.wait().expect(0, &[]).stdout);
    assert_eq!(printed, ["configmap/a condition met\nconfigmap/b condition met", "configmap/b condition met", "", ""]);
}

#[test]
fn the_namespace_is_that_of_the_context() {
    let (namespace, admin) = (namespace("context"), Cluster::shared().kubeconfig("admin"));
    namespace.put("only-here", 1);
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(admin).unwrap()).unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = json!(namespace.name);
    let workspace = Workspace::default();
    workspace.save("kubeconfig", kubeconfig.to_string());
    let wait = "wait cm only-here --for present --timeout 0";
    workspace.run(&format!("{wait} --kubeconfig kubeconfig")).expect(0, &[]);
    start(wait).wait().expect(1, &["configmaps in default", "last seen: no such object"]);
    start(&format!("{wait} -A")).wait().expect(0, &[]);
}

#[test]
fn a_role_for_one_name_is_enough_and_a_forbidden_list_is_an_error() {
    let (namespace, limited) = (namespace("by-name"), Cluster::shared().kubeconfig("limited"));
    let kubectl = |arguments: &str| Cluster::shared().kubectl(&format!("{arguments} -n {namespace}"), "");
    kubectl("create role one --verb=list,watch --resource=configmaps --resource-name=a");
    kubectl("create rolebinding one --role=one --user=limited");
    let run = |arguments: &str| Host::spawn(&mut command(&limited, &format!("{arguments} -n {namespace}"))).wait();
    kubehook_tests::eventually("the role holds", || (run("wait cm/a --for absent").code == Some(0)).then_some(()));

    let wait = waiting(&limited, &format!("cm/a -n {namespace} --for present"));
    namespace.put("a", 1);
    wait.wait().expect(0, &[]);
    for forbidden in ["wait cm/b --for absent --timeout 1h", "watch cm"] {
        run(forbidden).expect(2, &["cannot list configmaps in by-name", "\"limited\" cannot list"]);
    }
}

#[test]
fn a_timeout_shows_the_last_state_and_no_value_of_a_secret() {
    let namespace = namespace("timeout");
    let fail = |arguments: &str, shown: &[&str]| {
        start(&format!("wait {arguments} -n {namespace} --timeout 0")).wait().expect(1, shown).log
    };
    namespace.put_with("a", 1, "finalizers", json!(["example.com/hold"]));
    patch(&namespace, "a", "one\u{1b}[2J\u{9b}");
    namespace.delete("a");
    let log = fail("cm/a --for jsonpath={.data.value}=two", &["timed out", "/a: {.data.value} is \"one"]);
    assert!(!log.contains(['\u{1b}', '\u{9b}']), "{log:?}");
    fail("cm --for delete", &["last seen: 1 object", r#"waits for the finalizers ["example.com/hold"]"#]);

    let spec = json!({"containers": [{"name": "web", "image": "web"}]});
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}));
    let unready = json!({"type": "Ready", "status": "False", "reason": "Slow", "message": "still starting"});
    let status = format!("{}/web/status", namespace.path("v1", "Pod"));
    Cluster::shared().api().send("PATCH", &status, &json!({"status": {"conditions": [unready]}}));
    fail("po/web --for condition=Ready", &["/web: Ready=False (Slow: still starting)"]);
    fail("po/web --for condition=Redy", &["has no condition Redy, only Ready=False"]);

    namespace.apply(&secret("login", PASSWORD));
    let log = fail("secret/login --for jsonpath={.data.password}=d2FudGVk", &["{.data.password} is \"***\""]);
    assert!(!log.contains(PASSWORD) && !log.contains("d2FudGVk"), "{log}");
    start(&format!("wait secret/login -n {namespace} --for jsonpath={{.data.password}}={PASSWORD}"))
        .wait()
        .expect(0, &[]);
    start(&format!("wait cm/b -n {namespace} --for create --timeout 0.2s"))
        .wait()
        .expect(1, &["timed out after 200ms"]);
}

#[test]
fn a_wait_that_is_interrupted_does_not_pass_for_a_success() {
    let wait = waiting(&Cluster::shared().kubeconfig("admin"), "cm/never --for present");
    wait.signal(Signal::TERM);
    assert_eq!(wait.wait().code, None);
}

#[test]
fn a_mistake_in_the_arguments_is_named() {
    for (arguments, message) in [
        ("deploymnet/a --for present", "no kind \"deploymnet\"; did you mean deployment?"),
        ("deployments.v9.apps --for present", "no kind \"deployments.v9.apps\""),
        ("tokenreviews --for present", "cannot watch tokenreviews"),
        ("cm/a cm/b --for present", "two names"),
        ("cm/ --for present", "cannot be a name"),
        ("cm,secret --for present", "is not one kind"),
        ("cm --for ready", "use present, absent"),
        ("cm --for count=-1", "a whole number"),
        ("cm --for condition=", "write condition=Ready"),
        ("cm --for jsonpath={.a", "is not a JSONPath"),
        ("cm --for jsonpath={}", "is not a JSONPath"),
        ("cm --for jsonpath={.a}{.b}", "is not a JSONPath"),
        ("cm --for jsonpath={.a}=", "one = and then a value"),
        ("cm --for jsonpath={.a}==1", "one = and then a value"),
        ("cm --for present --timeout 30", "unit"),
        ("cm --for present -l a=(", "selector"),
        ("cm --for present -A -n a", "cannot be used with"),
    ] {
        start(&format!("wait {arguments}")).wait().expect(2, &[message]);
    }
}

#[test]
fn an_object_that_cannot_be_decoded_is_not_absent() {
    let namespace = namespace("undecodable");
    let admin = Cluster::shared().kubeconfig("admin");
    // JSON that is nested this deeply is valid for the API server, and past the limit of the decoder.
    let deep = format!("{}1{}", "{\"a\": ".repeat(200), "}".repeat(200));
    let revision = format!(
        r#"{{"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {{"name": "deep"}}, "data": {deep}}}"#
    );
    Cluster::shared().kubectl(&format!("create -n {namespace} -f -"), &revision);
    let wait = |condition: &str| {
        let arguments = format!("wait controllerrevisions -n {namespace} --for {condition} --timeout 0");
        Host::spawn(&mut command(&admin, &arguments)).wait()
    };
    wait("absent").expect(1, &["deep: exists"]);
    wait("jsonpath={.data}").expect(1, &["deep cannot be decoded"]);
}

#[test]
fn several_conditions_must_hold_at_once_and_a_delete_may_follow_a_create() {
    let namespace = namespace("several");
    let admin = Cluster::shared().kubeconfig("admin");
    let both = format!("cm -n {namespace} --for jsonpath={{.data.value}}=1 --for count=2");
    let at_once = waiting(&admin, &both);
    let in_turn = waiting(&admin, &format!("cm/b -n {namespace} --for delete --for create"));
    namespace.put("a", 1);
    namespace.put("b", 2);
    start(&format!("wait {both} --timeout 0"))
        .wait()
        .expect(1, &["waiting for jsonpath={.data.value}=1 on configmaps"]);
    namespace.delete("b");
    assert_eq!(in_turn.wait().expect(0, &[]).stdout, "configmap/b condition met");
    namespace.put("c", 1);
    assert_eq!(at_once.wait().expect(0, &[]).stdout, "configmap/a condition met\nconfigmap/c condition met");
}
