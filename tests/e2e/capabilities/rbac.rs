//! `kubehook rbac`.

use kubehook_tests::{Cluster, Workspace, eventually};
use serde_json::{Value, json};

use super::Stage;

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
