//! `run --reports` on a real API server, whose definitions refuse any field that is not published.

use kubehook_tests::{Api, Cluster, Namespace, Workspace, eventually};
use serde_json::{Value, json};

use super::{needing, saying, service};
use crate::brief;

const NEWER: [&str; 3] = ["openreports.io/v1alpha1", "Report", "ClusterReport"];
const OLDER: [&str; 3] = ["wgpolicyk8s.io/v1alpha2", "PolicyReport", "ClusterPolicyReport"];

/// The fields and values that the two APIs publish. Only the newer has `source` at the top.
fn schema(has_source: bool) -> Value {
    let of = |kind: &str, names: &str| Value::from_iter(names.split(' ').map(|name| (name, json!({"type": kind}))));
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    let reference = object(of("string", "apiVersion fieldPath kind name namespace resourceVersion uid"), &[]);
    let mut result = of("string", "category message policy rule source");
    result["result"] = json!({"type": "string", "enum": ["pass", "fail", "warn", "error", "skip"]});
    result["severity"] = json!({"type": "string", "enum": ["critical", "high", "medium", "low", "info"]});
    result["timestamp"] = object(of("integer", "seconds nanos"), &["seconds", "nanos"]);
    result["resources"] = json!({"type": "array", "items": reference});
    result["properties"] = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut report = of("string", if has_source { "apiVersion kind source" } else { "apiVersion kind" });
    report["scope"] = reference;
    report["summary"] = object(of("integer", "pass fail warn error skip"), &[]);
    report["results"] = json!({"type": "array", "items": object(result, &["policy"])});
    object(report, &[])
}

fn install(api: &Api, reports @ [api_version, namespaced, cluster_scoped]: [&str; 3]) {
    let (group, version) = api_version.split_once('/').unwrap();
    for (kind, scope) in [(namespaced, "Namespaced"), (cluster_scoped, "Cluster")] {
        let plural = format!("{}s", kind.to_lowercase());
        let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema(reports == NEWER)}}],
        }});
        api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
        let is_served =
            |list: Value| list["resources"].as_array().unwrap().iter().any(|resource| resource["kind"] == kind);
        eventually("reports are served", || {
            api.try_send("GET", &format!("/apis/{api_version}"), &Value::Null)
                .ok()
                .filter(|list| is_served(list.clone()))
        });
    }
}

/// Waits until the reports at `path` have these results, each as `NAME POLICY RULE RESULT`.
#[track_caller]
fn reports_are(api: &Api, path: &str, expected: &[&str]) -> Vec<Value> {
    eventually(&format!("the reports are {expected:?}"), || {
        let reports = api.get(path)["items"].as_array().unwrap().clone();
        let lines = |report: &Value| {
            let (name, results) = (report["scope"]["name"].as_str().unwrap(), report["results"].as_array().unwrap());
            Vec::from_iter(brief(results, "policy rule result").iter().map(|result| format!("{name} {result}")))
        };
        let mut found: Vec<_> = reports.iter().flat_map(lines).collect();
        found.sort();
        (found == expected).then_some(reports)
    })
}

fn path(namespace: &Namespace, [api_version, kind, _]: [&str; 3]) -> String {
    namespace.path(api_version, kind)
}

#[test]
fn reports_follow_the_findings_and_are_written_only_on_change() {
    let (cluster, workspace) = (Cluster::start(), Workspace::with("judge", "config: {}"));
    let (api, user) = (cluster.api(), cluster.kubeconfig("limited"));
    workspace.save("plugins/second.yaml", "{module: judge.wasm, waivers: [{rules: [sour], reason: known}]}");
    workspace.save("plugins/trial.yaml", "{module: judge.wasm, dryRun: true}");
    cluster.kubectl("apply -f -", workspace.run("rbac plugins --reports --user limited").expect(0, &[]).stdout);
    workspace.start_on(&user, "run plugins --reports").wait().expect(2, &["the cluster has neither openreports.io"]);
    install(&api, OLDER);
    install(&api, NEWER);

    let namespace = api.namespace("reported");
    let (sour, path) = (namespace.apply(&saying("a", "fail sour high")), path(&namespace, NEWER));
    namespace.apply(&needing("b", "web"));
    namespace.apply(&saying("gone", "warn w"));
    let host = workspace.start_on(&user, "run plugins --reports");
    let on_a = ["a judge sour fail", "a second sour skip"];
    let others = ["b judge get fail", "b second get fail", "gone judge w warn", "gone second w warn"];
    let first = reports_are(&api, &path, &[&on_a[..], &others].concat());
    let report = first.into_iter().find(|report| report["scope"]["name"] == "a").unwrap();
    let owner = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": sour["metadata"]["uid"]}]);
    assert_eq!(report["metadata"]["ownerReferences"], owner);
    assert_eq!(report["summary"], json!({"error": 0, "fail": 1, "pass": 0, "skip": 1, "warn": 0}));
    assert_eq!(brief(report["results"].as_array().unwrap(), "severity message")[1], "high it says so (waived: known)");

    api.send("PATCH", &format!("{}/a", namespace.path("v1", "ConfigMap")), &json!({"data": {"unrelated": "1"}}));
    namespace.apply(&service("web"));
    reports_are(&api, &path, &[&on_a[..], &others[2..]].concat());
    let log = host.stop().log;
    assert!(log.contains("plugin=trial") && !log.contains("plugin=judge") && !log.contains("cannot"), "{log}");

    // A restart finds out what went meanwhile, and leaves the rest as it is. A rewrite would have a later timestamp.
    namespace.delete("gone");
    let written_at = report["results"][0]["timestamp"]["seconds"].as_u64().unwrap();
    eventually("a second has passed", || {
        (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() > written_at).then_some(())
    });
    let host = workspace.start_on(&user, "run plugins --reports");
    reports_are(&api, &path, &on_a);
    namespace.apply(&saying("later", "pass p"));
    assert!(
        reports_are(&api, &path, &[&on_a[..], &["later judge p pass", "later second p pass"]].concat())
            .contains(&report)
    );

    namespace.delete("later");
    api.send("DELETE", &format!("{path}/{}", report["metadata"]["name"].as_str().unwrap()), &Value::Null);
    reports_are(&api, &path, &on_a);
    workspace.remove("plugins/second.yaml");

    reports_are(&api, &path, &on_a[..1]);
    host.stop();
    reports_are(&api, &path, &on_a[..1]);
}

#[test]
fn the_older_api_serves_if_it_is_alone_and_once_waits_for_its_reports() {
    let settings = "subscriptions: [{name: configmaps}, {name: services}, {apiVersion: v1, kind: Namespace}]";
    let (cluster, workspace) = (Cluster::start(), Workspace::with("judge", settings));
    let api = cluster.api();
    let admin = cluster.kubeconfig("admin");
    install(&api, OLDER);
    let namespace = api.namespace("older");
    let mut many = saying("many", "");
    many["data"] = json!({"sayMany": "1000"});
    namespace.apply(&many);
    api.send(
        "PATCH",
        &format!("/api/v1/namespaces/{namespace}"),
        &json!({"metadata": {"annotations": {"say": "fail wide"}}}),
    );

    for set in ["one", "two"] {
        workspace.start_on(&admin, &format!("run plugins --once --reports --reports-name {set}")).wait().expect(0, &[]);
    }
    let wide = api.get("/apis/wgpolicyk8s.io/v1alpha2/clusterpolicyreports")["items"].take();
    assert_eq!((wide.as_array().unwrap().len(), &wide[0]["results"][0]["rule"]), (2, &json!("wide")));
    let report = api.get(&path(&namespace, OLDER))["items"][0].take();
    assert_eq!((report["results"].as_array().unwrap().len(), &report["summary"]["fail"]), (500, &json!(1000)));

    let may_only_read = "create clusterrole reader --verb list,watch --resource *.*";
    cluster.kubectl(may_only_read, "");
    cluster.kubectl("create clusterrolebinding reader --clusterrole reader --user limited", "");
    let refused = workspace.start_on(&cluster.kubeconfig("limited"), "run plugins --once --reports").wait();
    refused.expect(1, &["cannot apply PolicyReport"]);
}

#[test]
fn shards_keep_reports_apart_and_a_standby_that_takes_over_rewrites_none() {
    let (cluster, workspace) = (Cluster::start(), Workspace::with("judge", "namespaceLocal: true"));
    let (api, path) = (cluster.api(), "/apis/openreports.io/v1alpha1/reports");
    install(&api, NEWER);
    let say = |space: &str, name: &str| {
        api.send("POST", &format!("/api/v1/namespaces/{space}/configmaps"), &saying(name, "fail f"))
    };
    for space in ["north", "south"] {
        api.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": space}}));
        say(space, space);
    }
    say("north", "gone");
    let start = |shard: u32| {
        let times = "--lease-duration 1h --renew-deadline 30m";
        workspace.start_on(&cluster.kubeconfig("admin"), &format!("run plugins --reports --shard {shard}/2 {times}"))
    };
    let (first, _second) = (start(0), start(1));
    let before = reports_are(&api, path, &["gone judge f fail", "north judge f fail", "south judge f fail"]);
    let standby = start(0);
    standby.logged("stands by");

    // What changes while nobody writes is found out at the takeover.
    first.signal(rustix::process::Signal::STOP);
    api.send("DELETE", "/api/v1/namespaces/north/configmaps/gone", &Value::Null);
    say("north", "new");
    api.send(
        "PATCH",
        "/apis/coordination.k8s.io/v1/namespaces/default/leases/kubehook-0-of-2",
        &json!({"spec": {"holderIdentity": ""}}),
    );
    let after = reports_are(&api, path, &["new judge f fail", "north judge f fail", "south judge f fail"]);
    assert_eq!(after.iter().filter(|report| before.contains(report)).count(), 2);
}

#[test]
fn two_hosts_with_default_names_share_a_report_and_each_keeps_only_its_own_results() {
    let cluster = Cluster::start();
    let first = Workspace::with("judge", "{}");
    let second = Workspace::default();
    second.save("plugins/other.wasm", kubehook_tests::component("judge"));
    // This policy has the first host's name, and covers no object.
    second.save("plugins/judge.yaml", "{module: other.wasm, subscriptions: [{name: configmaps, namespaces: [none]}]}");
    second.save("plugins/other.yaml", "{}");
    let api = cluster.api();
    let admin = cluster.kubeconfig("admin");
    install(&api, NEWER);
    let namespace = api.namespace("shared");
    let path = path(&namespace, NEWER);
    namespace.apply(&saying("a", "fail f"));
    let [one, two] = [&first, &second].map(|workspace| workspace.start_on(&admin, "run plugins --reports"));
    two.logged_times(" started: ", 2);
    reports_are(&api, &path, &["a judge f fail", "a other f fail"]);
    for name in ["b", "c", "d"] {
        namespace.apply(&saying(name, "warn w"));
        eventually("both have reported", || {
            let is_whole = |report: &Value| report["scope"]["name"] == name && report["summary"]["warn"] == 2;
            api.get(&path)["items"].as_array().unwrap().iter().any(is_whole).then_some(())
        });
        namespace.delete(name);
    }
    let settled = reports_are(&api, &path, &["a judge f fail", "a other f fail"]);
    assert!(settled[0]["metadata"]["generation"].as_u64().unwrap() <= 5, "{settled:?}");

    // A policy that is removed while its host is down loses its results, and the other host's stay.
    two.stop();
    for file in ["other.yaml", "judge.yaml", "other.wasm"] {
        second.remove(&format!("plugins/{file}"));
    }
    let _two = second.start_on(&admin, "run plugins --reports");
    reports_are(&api, &path, &["a judge f fail"]);
    assert!(!one.stop().log.contains("cannot"));
}

#[test]
fn the_results_of_a_policy_that_does_not_load_stay_with_one_error() {
    let (cluster, workspace) = (Cluster::start(), Workspace::with("judge", "{}"));
    let api = cluster.api();
    let admin = cluster.kubeconfig("admin");
    install(&api, NEWER);
    let namespace = api.namespace("unloaded");
    let path = path(&namespace, NEWER);
    namespace.apply(&saying("a", "fail f"));
    let old = namespace.apply(&saying("old", "fail f"));
    let start = || workspace.start_on(&admin, "run plugins --reports");
    let host = start();
    reports_are(&api, &path, &["a judge f fail", "old judge f fail"]);
    host.stop();
    // The first release's reports do not say which host wrote them.
    let annotations = json!({"kubehook.io/policies": null, "kubehook.io/digest": "0"});
    let report = format!("{path}/kubehook-{}", old["metadata"]["uid"].as_str().unwrap());
    api.send("PATCH", &report, &json!({"metadata": {"annotations": annotations}}));

    workspace.save("plugins/judge.yaml", "subscription: []");
    let kept = ["a judge f fail", "a judge plugin-failed error", "old judge f fail", "old judge plugin-failed error"];
    let host = start();
    let reports = reports_are(&api, &path, &kept);
    assert_eq!(reports[0]["summary"], json!({"error": 1, "fail": 1, "pass": 0, "skip": 0, "warn": 0}));
    host.stop();
    let host = start();
    host.logged("did not load");
    assert_eq!(reports_are(&api, &path, &kept), reports);

    namespace.apply(&saying("old", ""));
    workspace.save("plugins/judge.yaml", "{}");
    reports_are(&api, &path, &["a judge f fail"]);
}
