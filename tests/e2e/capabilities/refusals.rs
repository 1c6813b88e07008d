//! A call that is not granted, or makes no sense, is an error value and a log line.

use kubehook_tests::{Cluster, Workspace, stand_in};
use parking_lot::Mutex;
use serde_json::json;

use super::{Stage, outcomes};

const CREATE: &str = "create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: new}}";
const APPLY: &str = "apply, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: applied}}";
const SUBSCRIBE: &str = "subscribe, {apiVersion: v1, kind: ConfigMap, namespaces: [$here], events: []}";

/// Each step, and the verbs that it needs.
const NEEDS: [(&str, &[&str]); 8] = [
    ("live, v1 ConfigMap $here/a", &["get"]),
    ("live-list, v1, ConfigMap, {namespace: $here}", &["list"]),
    (SUBSCRIBE, &["list", "watch"]),
    (CREATE, &["create"]),
    (APPLY, &["create", "patch"]),
    ("merge, v1 ConfigMap $here/a, {data: {merged: x}}", &["patch"]),
    ("patch, v1 ConfigMap $here/a, [{op: add, path: /data/patched, value: x}]", &["patch"]),
    ("delete, v1 ConfigMap $here/new", &["delete"]),
];

fn granting(scope: &str) -> String {
    let verbs = "verbs: [get, list, watch, create, patch, delete]";
    format!("allow: {{kubernetes: [{{{verbs}, {scope}}}]}}")
}

#[test]
fn with_no_grant_every_call_that_reaches_out_is_refused_and_logged_and_nothing_changes() {
    for mut stage in Stage::both("subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here]}]")
    {
        stage.put_map("name: a", "1");
        stage.put_secret("name: token", "x");
        stage.start();
        stage.expect(&NEEDS.map(|(step, _)| (step, "forbidden")));
        stage.expect(&[
            ("merge, v1 Service $here/a, {status: {}}, {subresource: status}", "forbidden"),
            ("record, Seen, hello", "forbidden"),
            ("kinds", "forbidden"),
            ("live, v1 Secret $here/token", "forbidden"),
            ("subscribe, {apiVersion: v1, kind: Secret}", "forbidden"),
            ("cached, secrets, $here/token", "invalid"),
        ]);
        for refused in [
            "get ConfigMap $here/a",
            "list any ConfigMap in $here",
            "create ConfigMap $here/new",
            "patch ConfigMap $here/applied",
            "delete ConfigMap $here/new",
            "patch the status of Service $here/a",
            "create Event $here/",
            "list the cluster's kinds",
            "get Secret $here/token",
            "list any Secret",
        ] {
            stage.logged(&format!("may not {refused}"));
        }
        stage.logged(r#"add {apiVersion: v1, kind: ConfigMap, verbs: [delete], namespaces: ["$here"]} under allow.kubernetes in plugins/puppet.yaml"#);
        stage.put_map("name: last", "1");
        stage.called("name: last");
        assert_eq!(stage.calls("maps"), ["add a", "add last"]);
        stage.stop();
    }
}

#[test]
fn each_call_needs_its_verbs_and_no_others() {
    let mut stage = Stage::real("");
    stage.put_map("name: a", "1");
    stage.start();
    for missing in ["get", "list", "watch", "create", "patch", "delete", "update"] {
        let verbs: Vec<_> =
            ["get", "list", "watch", "create", "patch", "delete"].into_iter().filter(|verb| *verb != missing).collect();
        stage.reload(&format!("allow: {{kubernetes: [{{apiVersion: v1, kind: ConfigMap, verbs: {verbs:?}}}]}}"));
        let refused: Vec<_> =
            stage.ask(&NEEDS.map(|(step, _)| step)).iter().map(|answer| answer["error"] == "forbidden").collect();
        assert_eq!(refused, NEEDS.map(|(_, verbs)| verbs.contains(&missing)), "without {missing}");
    }
    stage.stop();
}

#[test]
fn a_grant_reaches_no_other_kind_namespace_or_subresource() {
    let mut stage = Stage::real(&granting("apiVersion: v1, kind: ConfigMap, namespaces: [$here]"));
    stage.put_map("name: a", "1");
    stage.start();
    stage.expect(&NEEDS.map(|(step, _)| (step, "ok")));
    for scope in [
        "apiVersion: v1, kind: Pod",
        "apiVersion: apps/v1, kind: '*'",
        "apiVersion: v1, kind: ConfigMap, namespaces: [$there]",
        "apiVersion: v1, kind: ConfigMap, excludeNamespaces: [here-*]",
        "apiVersion: v1, kind: ConfigMap, names: []",
        "apiVersion: v1, kind: ConfigMap, subresource: status",
    ] {
        stage.reload(&granting(scope));
        stage.expect(&NEEDS.map(|(step, _)| (step, "forbidden")));
    }
    stage.logged(r#"its grant covers {apiVersion: v1, kind: ConfigMap, verbs: [get, list, watch, create, patch, delete], namespaces: ["$there"]}"#);

    stage.reload(&granting("apiVersion: v1, kind: Service"));
    stage.expect(&[("merge, v1 Service $here/a, {}, {subresource: status}", "forbidden")]);
    stage.stop();
}

#[test]
fn a_grant_by_name_cuts_down_gets_lists_writes_and_generated_names() {
    for mut stage in Stage::both(&granting("apiVersion: v1, kind: ConfigMap, names: [a, mine-*]")) {
        ["a", "ab", "mine-1"].iter().for_each(|name| stage.put_map(&format!("name: {name}"), "1"));
        stage.start();
        stage.expect(&[
            ("live, v1 ConfigMap $here/a", "ok"),
            ("live, v1 ConfigMap $here/ab", "forbidden"),
            ("live-list, v1, ConfigMap, {namespace: $here, limit: 1}", "= [a, mine-1]"),
            ("merge, v1 ConfigMap $here/ab, {}", "forbidden"),
            ("merge, v1 ConfigMap $here/a, {metadata: {name: ab}}", "invalid"),
            ("delete, v1 ConfigMap $here/ab", "forbidden"),
            (CREATE, "forbidden"),
            ("create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, generateName: a}}", "forbidden"),
            ("create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, generateName: mine-}}", "ok"),
        ]);
    }
}

#[test]
fn a_wildcard_leaves_out_secrets_and_a_grant_for_namespaces_what_is_in_none() {
    for mut stage in Stage::both(&granting("apiVersion: '*', kind: '*', namespaces: [$here]")) {
        stage.start();
        stage.expect(&[
            (CREATE, "ok"),
            ("live, v1 Secret $here/a", "forbidden"),
            ("live-list, v1, Secret", "forbidden"),
            ("subscribe, {apiVersion: v1, kind: Secret}", "forbidden"),
            ("create, {apiVersion: v1, kind: Secret, metadata: {namespace: $here, name: a}}", "forbidden"),
            ("live, v1 Namespace $here", "forbidden"),
            ("live, v1 Namespace $here/$here", "invalid"),
            ("live-list, v1, Namespace", "forbidden"),
            ("subscribe, {apiVersion: v1, kind: Namespace}", "forbidden"),
            ("delete, v1 Namespace $there", "forbidden"),
            ("delete, v1 Namespace $here/$there", "invalid"),
            ("create, {apiVersion: v1, kind: Namespace, metadata: {namespace: $here, name: a}}", "invalid"),
        ]);
    }
}

#[test]
fn a_cache_of_secrets_shows_only_what_is_granted_now() {
    let settings = |names: &str| {
        format!(
            "subscriptions: [{{apiVersion: v1, kind: Secret, namespaces: [$here], events: [], indexes: {{type: {{fields: [/type]}}}}}}]\n\
             allow: {{kubernetes: [{{apiVersion: v1, kind: Secret, verbs: [list, watch], names: [{names}]}}]}}"
        )
    };
    let mut stage = Stage::real(&settings("a, b"));
    ["a", "b", "c"].iter().for_each(|name| stage.put_secret(&format!("name: {name}"), "x"));
    stage.start();
    assert_eq!(stage.get("cached, secrets, $here/b")["data"]["value"], "eA==");
    stage.expect(&[("cached, secrets, $here/c", "= null"), ("cached-list, secrets", "= [a, b]")]);

    stage.set(&(settings("a") + "\ntypo: 1"));
    stage.logged("is stale");
    stage.expect(&[
        ("cached, secrets, $here/b", "= null"),
        ("cached-list, secrets", "= [a]"),
        ("cached-list, secrets, {index: type, value: Opaque}", "= [a]"),
    ]);
}

#[test]
fn a_host_that_is_confined_to_a_namespace_confines_every_grant() {
    let mut stage = Stage::real(&granting("apiVersion: v1, kind: ConfigMap"));
    stage.put_map("name: inside", "1");
    stage.put_map("name: outside, namespace: $there", "1");
    stage.start_as("admin", "-n $here");
    stage.expect(&[
        ("live-list, v1, ConfigMap", "= [inside]"),
        ("live-list, v1, ConfigMap, {namespace: $there}", "forbidden"),
        ("live, v1 ConfigMap $there/outside", "forbidden"),
        ("delete, v1 ConfigMap $there/outside", "forbidden"),
        ("subscribe, {apiVersion: v1, kind: ConfigMap, namespaces: [$there]}", "forbidden"),
    ]);
    stage.logged("the host is confined to the namespace $here");
}

#[test]
fn the_yaml_in_a_load_error_is_all_that_the_plugin_needs() {
    let subscriptions = "subscriptions: [{apiVersion: v1, kind: Secret, finalizer: true, namespaces: [a, b-*]}]\n";
    for (plugin, settings) in [("puppet", subscriptions), ("demanding", "")] {
        let workspace = Workspace::with(plugin, settings);
        workspace.save("cluster.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
        workspace.save("plugins/out/file", "");
        let run = || workspace.run("run plugins --once --from cluster.yaml");
        let log = run().expect(2, &["it needs more than it is granted"]).log;
        let advice: Vec<&str> = log.lines().skip_while(|line| *line != "  allow:").map(|line| &line[2..]).collect();
        let save = |advice: &[&str]| {
            workspace.save(&format!("plugins/{plugin}.yaml"), settings.to_owned() + &advice.join("\n"))
        };
        for (index, line) in advice.iter().enumerate().filter(|(_, line)| line.contains("- ")) {
            save(&[&advice[..index], &advice[index + 1..]].concat());
            run().expect(2, &[line.trim()]);
        }
        save(&advice);
        run().expect(0, &[]);
    }
}

#[test]
fn settings_that_drop_the_subscription_to_a_kind_drop_the_needs_on_it() {
    let needs =
        |settings| Workspace::with("demanding", settings).run("inspect plugins").expect(2, &["kind: Secret"]).log;
    assert!(needs("subscriptions: [{name: deployments, namespaces: [a]}]").contains("kind: Deployment"));
    assert!(!needs("subscriptions: []").contains("kind: Deployment"));
}

#[test]
fn deleting_the_last_entry_of_a_list_takes_the_grant_away() {
    for blank in ["allow:\n  kubernetes:\n  http:\n  files:\n", "allow:\n", "allow:\ntypo: 1"] {
        let mut stage = Stage::in_memory(&granting("apiVersion: v1, kind: ConfigMap"));
        stage.start();
        stage.get(CREATE);
        stage.workspace.save("plugins/puppet.yaml", blank);
        stage.logged(if blank.contains("typo") { "is stale" } else { "reloaded" });
        stage.expect(&[(CREATE, "forbidden")]);
    }
}

#[test]
fn a_name_that_could_lead_elsewhere_is_refused_before_any_request() {
    static REQUESTS: Mutex<Vec<stand_in::Request>> = Mutex::new(Vec::new());
    let mut steps = Vec::new();
    let mut gets = Vec::new();
    for bad in ["a/b", "..", "../secrets/a", "a?watch=1", "a%2Fb", ".", "a\nb"] {
        for (namespace, name) in [("default", bad), (bad, "a")] {
            let object =
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}});
            let target = format!("v1 ConfigMap {namespace}/{name}");
            steps.extend([json!(["create", object]), json!(["apply", object])]);
            gets.push(json!(["live", target]));
            steps.extend([json!(["merge", target, {}]), json!(["patch", target, []]), json!(["delete", target])]);
        }
        steps.push(json!(["live-list", "v1", "ConfigMap", {"namespace": bad}]));
        steps.push(json!(["subscribe", {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": [bad]}]));
        steps.push(json!(["live-list", format!("apps/v1/{bad}"), "ConfigMap"]));
        steps.push(json!(["live-list", "v1", bad]));
    }
    // Such a role can exist, so a miss could be untrue.
    steps.push(json!(["live", "rbac.authorization.k8s.io/v1 Role default/a..b"]));
    let refusals = steps.len();
    steps.extend(gets);
    let settings =
        format!("subscriptions: []\nconfig: {}\n{}", json!({"synced": steps}), granting("apiVersion: '*', kind: '*'"));
    let workspace = Workspace::with("puppet", &settings);
    let kubeconfig = stand_in::serve_everything(&workspace, |request, reply| {
        REQUESTS.lock().push(request);
        reply.list(1, &[])
    });
    let ended = workspace.start_on(&kubeconfig, "run plugins --once").wait().expect(0, &[r#""a/b" cannot be a name"#]);
    let line = ended.lines.last().unwrap();
    assert_eq!(outcomes(line)[..refusals], vec!["invalid"; refusals]);
    assert_eq!(line["answers"].as_array().unwrap()[refusals..], vec![json!({"ok": null}); steps.len() - refusals]);
    assert_eq!(*REQUESTS.lock(), [stand_in::Request::Discovery], "only the host's own greeting");
}

#[test]
fn a_call_that_makes_no_sense_is_invalid_and_says_why() {
    let settings = "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here]}]\n";
    let steps = [
        ("create, 7", "is not an apiVersion"),
        ("create, {apiVersion: v1, kind: ConfigMap}", "the object has no metadata.name"),
        ("create, {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a ConfigMap needs a namespace"),
        ("apply, {apiVersion: v1, kind: ConfigMap, metadata: {generateName: a}}", "an apply needs metadata.name"),
        ("merge, v1 ConfigMap $here/a, [], {uid: x}", "must be JSON objects"),
        ("merge, v1 ConfigMap $here/a, {metadata: 1}, {uid: x}", "must be JSON objects"),
        ("merge, v1 ConfigMap $here/a, {}, {forse: true}", "unknown field `forse`"),
        ("merge, v1 ConfigMap $here/a, {}, {subresource: exec}", "no plugin can use the subresource `exec`"),
        ("patch, v1 ConfigMap $here/a, {}", "an array of operations"),
        ("delete, v1 ConfigMap $here/a, {subresource: status}", "a subresource cannot be deleted"),
        ("record, two words, x", "one short word"),
        ("cached-list, maps, {limit: 0}", "from 1 to 1000"),
        ("cached-list, maps, {index: nope, value: x}", "has no index `nope`"),
        ("cached-list, maps, {index: nope}", "both `index` and `value`"),
        ("cached-list, maps, {fieldSelector: a=b}", "takes no `fieldSelector`"),
        ("cached-list, maps, {labelSelector: 'a in ('}", "bad selection"),
        ("live-list, v1, ConfigMap, {index: a, value: b}", "only a cache has indexes"),
        ("live-page, v1, ConfigMap, {}, junk", "not the token of a page"),
        ("resync, nope, $here/a", "there is no subscription `nope`"),
        ("unsubscribe, maps", "only they can change it"),
        ("admit, maps, [$here/a]", "no filtered subscription `maps`"),
        ("subscribe, {apiVersion: v1, kind: Pod, finalizer: true}", "can have a finalizer"),
        ("subscribe, {kind: Pod}", "needs `apiVersion` and `kind`"),
        ("every, fast, 0", "at least 10ms"),
        ("cron, c, '* * *', UTC", "bad cron expression"),
        ("cron, c, '0 0 30 2 *', UTC", "is never due"),
        ("cron, c, '0 0 * * *', Mars/Olympus", "is not a time zone"),
    ];
    for mut stage in Stage::both(&(settings.to_owned() + &granting("apiVersion: '*', kind: '*'"))) {
        stage.start();
        for (answer, (_, why)) in stage.expect(&steps.map(|(step, _)| (step, "invalid"))).iter().zip(steps) {
            assert!(answer["message"].as_str().unwrap().contains(why), "{why:?} is not in {answer}");
            stage.logged(why);
        }
        stage.expect(&[("live, v1 ConfigMop $here/a", "not-found")]);
        stage.logged("did you mean ConfigMap?");
        stage.stop();
    }
}

#[test]
fn a_version_that_may_never_run_cannot_read_or_write() {
    let steps = format!("[[{CREATE}], [live, v1 ConfigMap $here/a], [cached-list, orders], [resync, orders, $here/a]]");
    let stage = Stage::real(&format!("config: {{init: {steps}}}\n{}", granting("apiVersion: v1, kind: ConfigMap")));
    let ended = stage.once("").expect(0, &["do not work in `init` or `on-configure`"]);
    assert_eq!(outcomes(&ended.lines[0]), ["invalid"; 4]);
    assert_eq!(Cluster::shared().kubectl(&stage.fill("get configmaps -n $here -o name"), ""), "");
}
