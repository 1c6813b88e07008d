//! `kubehook rbac`.

use kubehook_tests::{Cluster, Workspace, eventually};
use serde_json::{Value, json};

use super::Stage;
use crate::namespace;

/// Each rule as its role, verbs, resource and names, and each binding as its subject.
fn summary(workspace: &Workspace, flags: &str) -> Vec<String> {
    let printed = workspace.run(&format!("rbac plugins {flags}")).expect(0, &[]).stdout;
    Cluster::shared().kubectl("apply --dry-run=server -f -", &printed);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let list = |value: &Value| value.as_array().into_iter().flatten().map(text).collect::<Vec<_>>().join(",");
    let mut lines = Vec::new();
    for document in kubehook_cluster::yaml::documents::<Value>(&printed).unwrap() {
        let role = format!("{}/{}", text(&document["metadata"]["namespace"]), text(&document["metadata"]["name"]));
        lines.extend(document.get("subjects").map(|subjects| format!("{role} for {}", text(&subjects[0]["name"]))));
        for rule in document["rules"].as_array().into_iter().flatten() {
            let [verbs, resource, group, names] =
                ["verbs", "resources", "apiGroups", "resourceNames"].map(|key| list(&rule[key]));
            lines.push(
                format!("{role} {verbs} {} {names}", format!("{resource}.{group}").trim_end_matches('.'))
                    .trim_end()
                    .to_owned(),
            );
        }
    }
    lines
}

#[test]
fn a_plugin_that_only_watches_gets_list_and_watch_whatever_it_is_granted() {
    let allow = "allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [get, list, watch, create, patch, delete]}]}";
    let subscriptions = "subscriptions: [{name: configmaps}, {apiVersion: v1, kind: Node}, {apiVersion: apps/v1, kind: Deployment, namespaces: [default]}]";
    let workspace = Workspace::with("event-log", &format!("{allow}\n{subscriptions}"));
    let deployments = "default/kubehook list,watch deployments.apps";
    assert_eq!(summary(&workspace, ""), ["/kubehook list,watch configmaps", "/kubehook list,watch nodes", deployments]);
    assert_eq!(
        summary(&workspace, "-n default --name x --service-account default/robot"),
        [
            "/x list,watch nodes",
            "/x for robot",
            "default/x list,watch configmaps",
            "default/x list,watch deployments.apps",
            "default/x for robot"
        ]
    );
}

#[test]
fn rules_keep_to_the_namespaces_names_and_subresources_of_their_grants() {
    let settings = "
subscriptions: [{apiVersion: v1, kind: Pod, finalizer: true}]
serviceAccount: default/robot
configMaps: [{namespace: default, name: rules}]
allow:
  kubernetes:
  - {apiVersion: v1, kind: Pod, verbs: [patch], namespaces: [default]}
  - {apiVersion: v1, kind: Secret, verbs: [get, create, update], namespaces: [default], names: [a]}
  - {apiVersion: apps/v1, kind: Deployment, subresource: status, verbs: [patch], namespaces: [team-*]}
  - {apiVersion: v1, kind: Node, verbs: [delete], namespaces: [default]}
  - {apiVersion: v1, kind: Service, verbs: [delete], names: []}";
    assert_eq!(
        summary(&Workspace::with("puppet", settings), ""),
        [
            "/kubehook get,list,watch pods",
            "default/kubehook list,watch configmaps rules",
            "default/kubehook patch pods",
            "default/kubehook impersonate serviceaccounts robot",
            "/kubehook:default:robot patch deployments/status.apps",
            "/kubehook:default:robot for robot",
            "default/kubehook:default:robot patch pods",
            "default/kubehook:default:robot create secrets",
            "default/kubehook:default:robot get secrets a",
            "default/kubehook:default:robot for robot",
        ]
    );
}

#[test]
fn it_warns_of_a_guessed_plural_and_of_a_wildcard_that_takes_in_secrets_and_refuses_what_would_not_load() {
    let allow = "allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [get]}, {apiVersion: a.test/v1, kind: Mouse, verbs: [delete]}]}";
    Workspace::with("puppet", allow).run("rbac plugins").expect(0, &["mouses.a.test is a guess", "includes Secrets"]);
    assert_eq!(
        Workspace::with("demanding", "").run("rbac plugins").expect(2, &["plugin `demanding` would not load"]).stdout,
        ""
    );
}

#[test]
fn a_user_who_holds_only_what_it_prints_can_do_all_that_the_plugin_is_granted() {
    let settings = "
subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps, namespaces: [$here], labelSelector: app, finalizer: true}]
configMaps: [{namespace: $there, name: rules}]
configFrom: {word: {secret: {namespace: $there, name: token, key: value}}}
allow:
  kubernetes:
  - {apiVersion: v1, kind: ConfigMap, verbs: [create, patch, delete], namespaces: [$here]}
  - {apiVersion: v1, kind: Event, verbs: [create, patch], namespaces: [$here]}
  - {apiVersion: v1, kind: Secret, verbs: [get, create, patch], namespaces: [$here], names: [made]}
  - {apiVersion: v1, kind: Service, verbs: [list, watch], namespaces: [$here, $there]}
  - {apiVersion: v1, kind: Service, subresource: status, verbs: [patch], namespaces: [$here]}";
    for (account, flags) in [("", ""), ("serviceAccount: $there/robot", ""), ("", "--dry-run")] {
        let (cluster, mut stage) = (Cluster::shared(), Stage::real(&format!("{settings}\n{account}")));
        let printed = stage.workspace.run("rbac plugins --user limited").expect(0, &[]).stdout;
        assert!(!printed.contains("ClusterRole"), "{printed}");
        cluster.kubectl("apply -f -", printed);
        let user =
            if account.is_empty() { "limited".to_owned() } else { stage.fill("system:serviceaccount:$there:robot") };
        let review = json!({"spec": {"user": user, "resourceAttributes": {"namespace": stage.there, "verb": "list", "resource": "services"}}});
        eventually("the last binding is in force", || {
            cluster.api().send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"].as_bool().filter(|allowed| *allowed)
        });
        stage.put_map("name: rules, namespace: $there", "1");
        stage.put_secret("name: token, namespace: $there", "swordfish");
        stage.put_map("name: a, labels: {app: web}", "1");
        stage.put("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}");

        stage.start_as("limited", flags);
        stage.expect(&[
            ("apply, {apiVersion: v1, kind: Secret, metadata: {namespace: $here, name: made}}", "ok"),
            ("live, v1 Secret $here/made", "ok"),
            ("merge, v1 ConfigMap $here/a, {data: {value: '2'}}", "ok"),
            ("cached, maps, $here/a", "ok"),
            ("merge, v1 Service $here/a, {status: {}}, {subresource: status}", "ok"),
            ("live-list, v1, Service", "= [a]"),
            ("subscribe, {apiVersion: v1, kind: Service}", "ok"),
            ("record, Seen, hello", "ok"),
            ("record, Seen, hello", "ok"),
            ("delete, v1 ConfigMap $here/a", "ok"),
        ]);
        stage.called("subscription: services, call: add");
        if flags.is_empty() {
            stage.called("subscription: maps, call: delete");
        }
        let log = stage.stop().log;
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    }
}

/// Whether the user `limited` may do this with the Secrets of a namespace. An empty name stands for all of them.
fn may_use_secret(namespace: &str, verb: &str, name: &str) -> bool {
    let attributes = json!({"namespace": namespace, "verb": verb, "resource": "secrets", "name": name});
    let review = json!({"spec": {"user": "limited", "resourceAttributes": attributes}});
    let answer = Cluster::shared().api().send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
    answer["status"]["allowed"] == true
}

#[test]
fn with_a_lease_it_prints_checkpoint_secrets_that_keep_their_data_and_their_roles_when_shards_shrink() {
    let cluster = Cluster::shared();
    let workspace = Workspace::with("event-log", "");
    for mode in ["--server-side=false", "--server-side=true"] {
        let home = namespace("checkpoint-rules");
        let apply = |shards: u32| {
            let command = format!("rbac plugins -n {home} --user limited --lease {home}/ours --shards {shards}");
            cluster.kubectl(&format!("apply {mode} -f -"), workspace.run(&command).expect(0, &[]).stdout);
        };
        let secrets = home.path("v1", "Secret");
        let names = ["ours-checkpoint", "ours-checkpoint-48", "ours-checkpoint-shard-1-48"];
        apply(2);
        let created = cluster.api().get(&format!("{secrets}?fieldSelector=type%3Dkubehook.io/checkpoint"));
        assert_eq!(created["items"].as_array().unwrap().len(), 2 * 49);
        let saved = json!({"data": {"saved": "AQ=="}});
        for name in names {
            cluster.api().send("PATCH", &format!("{secrets}/{name}"), &saved);
        }

        apply(1);
        for name in names {
            assert_eq!(cluster.api().get(&format!("{secrets}/{name}"))["data"], saved["data"], "{mode} {name}");
            eventually("the binding is in force", || may_use_secret(&home.name, "get", name).then_some(()));
            assert!(may_use_secret(&home.name, "patch", name), "{name}");
        }
        for verb in ["list", "watch", "create", "update", "delete"] {
            assert!(!may_use_secret(&home.name, verb, ""), "{verb}");
            assert!(!may_use_secret(&home.name, verb, "ours-checkpoint"), "{verb}");
        }
        assert!(!may_use_secret(&home.name, "get", "ours-checkpoint-shard-2"));
    }
}

#[test]
fn the_checkpoint_flag_chooses_the_secrets_or_leaves_them_out() {
    let workspace = Workspace::with("event-log", "");
    let first_secret = |flags: &str| {
        let printed = workspace.run(&format!("rbac plugins {flags}")).expect(0, &[]).stdout;
        let last = kubehook_cluster::yaml::documents::<Value>(&printed).unwrap().pop().unwrap();
        let metadata = &last["items"][0]["metadata"];
        let secret = metadata["namespace"].as_str().zip(metadata["name"].as_str());
        assert_eq!(printed.contains("secrets"), secret.is_some(), "{printed}");
        secret.map(|(namespace, name)| format!("{namespace}/{name}"))
    };
    for (flags, expected) in [
        ("", None),
        ("--lease ops/ours", Some("ops/ours-checkpoint")),
        ("--lease ops/ours --checkpoint none", None),
        ("--lease ops/ours --checkpoint /var/lib/kubehook", None),
        ("--lease ops/ours --checkpoint secret:vault/saved", Some("vault/saved")),
        ("--lease ops/ours -n shop --checkpoint secret:saved", Some("ops/saved")),
        ("-n shop --checkpoint secret:saved", Some("shop/saved")),
    ] {
        assert_eq!(first_secret(flags).as_deref(), expected, "{flags}");
    }
    workspace.run("rbac plugins --checkpoint secret:saved").expect(2, &["as in secret:ops/saved"]);
    workspace.run("rbac plugins --checkpoint secrets:saved").expect(2, &["secret:[NAMESPACE/]NAME or none"]);
    let long_lease = format!("rbac plugins --lease ops/{}", "a".repeat(240));
    workspace.run(&long_lease).expect(2, &["more than 253 characters; pass a shorter --checkpoint"]);
}

#[test]
fn a_custom_kinds_plural_and_scope_come_from_the_cluster_or_from_its_definition() {
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "geese.farm.example.com"},
        "spec": {
            "group": "farm.example.com", "scope": "Cluster", "names": {"kind": "Goose", "plural": "geese"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    let workspace = Workspace::with("event-log", "subscriptions: [{apiVersion: farm.example.com/v1, kind: Goose}]");
    workspace.save("crd.json", definition.to_string());
    let from_file = workspace.run("rbac plugins -n farm --from crd.json").expect(0, &[]);
    assert!(
        from_file.stdout.contains("- geese") && from_file.stdout.contains("kind: ClusterRole"),
        "{}",
        from_file.stdout
    );
    assert!(!from_file.log.contains("guess"), "{}", from_file.log);
    workspace.run("rbac plugins --kubeconfig gone").expect(2, &["cannot use kubeconfig gone"]);

    Cluster::shared().kubectl("apply -f -", definition.to_string());
    eventually("the cluster names the kind", || {
        let ended = workspace.start_on(&Cluster::shared().kubeconfig("admin"), "rbac plugins -n farm").wait();
        (ended.expect(0, &[]).stdout == from_file.stdout).then_some(())
    });
}
