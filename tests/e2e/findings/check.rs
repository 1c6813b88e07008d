//! What `kubehook check` looks at, and how it ends.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use kubehook_tests::{Cluster, Ended, Host, Workspace, config_map};
use serde_json::{Value, json};

use super::{findings, manifests, needing, saying, service};
use crate::{brief, namespace};

fn check(workspace: &Workspace, input: &str, flags: &str) -> Ended {
    let mut child = Host::piped(&mut workspace.command(&format!("check plugins -f - -o json {flags}")));
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    Host::collect(child).wait()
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
    let found = findings(&ended.expect(1, &[]));
    assert_eq!(brief(&found, "rule result"), ["r fail", "other-namespace skip"]);
    assert_eq!(found[0]["resource"]["namespace"], "shop");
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
    assert!(sarif.stdout.contains(&format!(r#""uri":"ConfigMap/{namespace}/a""#)), "{}", sarif.stdout);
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

#[test]
fn each_object_of_a_name_is_evaluated_beside_the_objects_of_its_own_folder() {
    let workspace = Workspace::with("judge", "");
    for (folder, app, said) in [("a", "web", "pass a"), ("b", "other", "fail b"), ("c", "web", "warn c")] {
        let mut web = service("web");
        web["metadata"]["labels"] = json!({"app": app});
        let mut selecting = config_map("selects", 1);
        selecting["data"]["select"] = "app=web".into();
        workspace.save(&format!("envs/{folder}/all.json"), manifests(&[selecting, web, saying("own", said)]));
    }
    workspace.save("envs/d/twice.json", manifests(&[saying("own", "fail one"), saying("own", "fail two")]));
    workspace.save("envs/e/equal.json", manifests(&[saying("own", "fail two")]));
    let ended = workspace.run("check plugins envs -o json").expect(1, &["9 objects evaluated"]);
    let expected = [
        "envs/a/all.json 3 a",
        "envs/b/all.json 1 select",
        "envs/b/all.json 3 b",
        "envs/c/all.json 3 c",
        "envs/d/twice.json 1 one",
        "envs/d/twice.json 2 two",
        "envs/e/equal.json 1 two",
    ];
    assert_eq!(brief(&findings(&ended), "file line rule"), expected);
}

#[test]
fn a_policy_or_settings_that_would_not_be_used_stop_the_check() {
    let input = manifests(&[config_map("a", 1)]);
    let kyverno = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}}";
    for (file, content, message) in [
        ("registries.yaml", "config: {registries: [a]}", "registries.wasm is not beside it"),
        ("registries.yaml", "{}", "registries.wasm is not beside it"),
        ("judge.ymal", "config: {}", "the settings of judge are read from judge.yaml"),
        ("judge.yaml.txt", "config: {}", "the settings of judge are read from judge.yaml"),
        ("labels.yaml", kyverno, "it is a Kyverno policy"),
        ("labels.rego", "package main", "it is a Rego policy"),
    ] {
        let workspace = Workspace::default();
        workspace.save("plugins/judge.wasm", kubehook_tests::component("judge"));
        for (other, content) in [("README.md", "# Ours"), ("judge.test.yaml", "config: {}"), ("map.json", &input)] {
            workspace.save(&format!("plugins/{other}"), content);
        }
        check(&workspace, &input, "").expect(0, &["policies: judge\n"]);
        workspace.save(&format!("plugins/{file}"), content);
        check(&workspace, &input, "").expect(2, &[&format!("plugins/{file} would not be used"), message]);
    }
}

#[test]
fn a_policy_gets_real_answers_to_its_reads_and_any_other_request_is_an_error() {
    let scanner = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", scanner.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in scanner.incoming().map(Result::unwrap) {
            let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            sender.send(Vec::from_iter(head).remove(0)).ok();
            stream.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").ok();
        }
    });
    let workspace = Workspace::with("judge", &format!("allow: {{http: ['{url}']}}"));
    let asking = |method: &str| {
        let mut map = config_map(&method.to_lowercase(), 1);
        map["data"]["ask"] = format!("{method} {url}/scan").into();
        map
    };
    let ended = check(&workspace, &manifests(&["GET", "HEAD", "POST"].map(asking)), "").expect(1, &[]);
    assert_eq!(brief(&findings(&ended), "line rule result"), ["1 ask fail", "2 ask fail", "3 request-not-sent error"]);
    let mut requests = Vec::from_iter(requests.try_iter());
    requests.sort();
    assert_eq!(requests, ["GET /scan HTTP/1.1", "HEAD /scan HTTP/1.1"]);
}

#[test]
fn a_waiver_that_covers_nothing_is_a_warning() {
    let waivers = "waivers: [{rules: [a], reason: used}, {rules: [typo], reason: idle}, {rules: [b], reason: old, expires: 2020-01-01}]";
    let ended = check(&Workspace::with("judge", waivers), &manifests(&[saying("a", "fail a")]), "").expect(0, &[]);
    let expected = [
        "warn plugins/judge.yaml the waiver for rules: [typo] matches no finding; its reason is: idle",
        "warn plugins/judge.yaml the waiver for rules: [b] has expired; its reason is: old",
    ];
    assert_eq!(brief(&findings(&ended)[1..], "result file message"), expected);
}

#[test]
fn a_namespace_that_the_cluster_lacks_is_no_pass() {
    let (workspace, admin) = (Workspace::with("judge", ""), Cluster::shared().kubeconfig("admin"));
    workspace.start_on(&admin, "check plugins -n shpo").wait().expect(2, &["the cluster has no namespace shpo"]);
}

#[test]
fn over_a_cluster_manifests_land_where_kubectl_puts_them_and_lookups_see_all_that_the_user_may() {
    let (home, other, workspace) = (namespace("home"), namespace("other"), Workspace::with("judge", ""));
    let mut far = service("far");
    far["spec"]["ports"] = json!([{"port": 48213}]);
    other.apply(&far);
    home.apply(&service("near"));
    let mut by_port = config_map("by-port", 1);
    by_port["data"]["port"] = "48213".into();
    let input =
        manifests(&[needing("by-name", "near"), by_port, saying("said", "warn one"), saying("said", "warn two")]);

    let cluster = Cluster::shared();
    let mut kubeconfig: Value = std::fs::read_to_string(cluster.kubeconfig("admin")).unwrap().parse().unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = home.to_string().into();
    workspace.save("kubeconfig", kubeconfig.to_string());
    for flags in [String::new(), format!("-n {home}")] {
        let ended = check(&workspace, &input, &format!("--over-cluster --kubeconfig kubeconfig {flags}"));
        let found = findings(&ended.expect(0, &[]));
        assert_eq!(brief(&found, "rule"), ["one", "two"]);
        assert_eq!(found[0]["resource"]["namespace"], home.to_string());
    }

    for what in ["serviceaccount ci", "role ci --verb=list,watch --resource=configmaps,services"] {
        cluster.kubectl(&format!("create {what} -n {home}"), "");
    }
    cluster.kubectl(&format!("create rolebinding ci --role=ci --serviceaccount={home}:ci -n {home}"), "");
    let confined = cluster.kubeconfig_of(&home.to_string(), "ci");
    let ended = check(&workspace, &input, &format!("--over-cluster --kubeconfig {} -n {home}", confined.display()));
    let found = findings(&ended.expect(1, &[&format!("lookups see the cluster's services in {home} only")]));
    assert_eq!(brief(&found, "rule"), ["port", "one", "two"]);
}

#[test]
fn over_a_cluster_a_manifest_is_not_left_to_a_live_owner() {
    let (namespace, workspace) = (namespace("live-owner"), Workspace::with("pod-security", ""));
    let container = json!({"name": "app", "image": "app"});
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "hostPID": true, "containers": [container]}}});
    namespace.apply(&json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 * * *", "jobTemplate": {"spec": spec}},
    }));
    let uid = &Cluster::shared().api().get(&namespace.path("batch/v1", "CronJob"))["items"][0]["metadata"]["uid"];
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "uid": uid, "controller": true});
    let metadata = json!({"name": "mine", "ownerReferences": [owner]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
    let flags =
        format!("--over-cluster -n {namespace} --kubeconfig {}", Cluster::shared().kubeconfig("admin").display());
    let ended = check(&workspace, &manifests(&[job]), &flags).expect(1, &[]);
    assert_eq!(brief(&findings(&ended), "rule result"), ["host-namespaces fail"]);
}
