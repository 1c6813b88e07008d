//! The webhook configurations: how they follow the plugins, and how they end.

use kubehook_tests::{Cluster, Workspace, component, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ENFORCE, Webhook, bad, good, refusal, try_in, try_on, validating_path, webhooks};
use crate::namespace;

#[test]
fn the_webhooks_follow_reloads_and_new_kinds_keep_added_terms_and_go_at_a_clean_exit() {
    let (api, shop) = (Cluster::shared().api(), namespace("registered"));
    let workspace = Workspace::with("judge", ENFORCE);
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let first = eventually("it is registered", || webhooks(&shop.name).pop());
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"], "scope": "*"});
    assert_eq!(first["rules"], json!([rule]));
    assert_eq!((&first["failurePolicy"], &first["sideEffects"]), (&json!("Fail"), &json!("None")));

    let group = format!("{shop}.example.com");
    let subscriptions = format!(
        "subscriptions: [{{name: configmaps, labelSelector: a=b}}, {{apiVersion: {group}/v1, kind: Widget, optional: true}}]"
    );
    workspace.save("plugins/judge.yaml", format!("{ENFORCE}{subscriptions}"));
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]});
    eventually("the selector is registered", || (webhooks(&shop.name)[0]["objectSelector"] == selector).then_some(()));
    api.install_widgets(&group);
    let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "data": {"say": "fail new"}});
    refusal(&shop, &widget, "judge.2.kubehook.io");

    let path = validating_path(&shop.name);
    let mut changed = webhooks(&shop.name);
    let terms = changed[0]["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap();
    terms.push(json!({"key": "control-plane", "operator": "DoesNotExist"}));
    let version = api.send("PATCH", &path, &json!({"webhooks": changed}))["metadata"]["resourceVersion"].take();
    // Each change of the status below shows that the host has read both configurations again.
    let empty = json!({"metadata": {"name": shop.name, "annotations": {"kubehook.io/removed": "now"}}});
    api.send("POST", &format!("{}/mutatingwebhookconfigurations", super::CONFIGURATIONS), &empty);
    webhook.host.logged("the webhooks were removed");
    api.send("DELETE", &path.replace("validating", "mutating"), &Value::Null);
    webhook.probe.shows("/admission/error", Value::Null);
    assert_eq!(api.get(&path)["metadata"]["resourceVersion"], version);

    api.send("DELETE", &path, &Value::Null);
    eventually("a deleted configuration is back", || (webhooks(&shop.name).len() == 2).then_some(()));
    webhook.host.signal(Signal::TERM);
    webhook.host.logged("removed the admission webhooks");
    assert_eq!(webhook.probe.ask("GET", "/readyz/admission"), (503, "the host is stopping\n".to_owned()));
    assert!(api.try_send("GET", &path, &Value::Null).is_err());
    webhook.host.wait().expect(0, &[]);
}

#[test]
fn a_plugin_that_breaks_during_a_restart_keeps_its_webhook_and_takes_down_no_other() {
    let shop = namespace("broken");
    let workspace =
        Workspace::with("judge", &format!("{ENFORCE}subscriptions: [{{name: configmaps, labelSelector: '!other'}}]"));
    workspace.save("plugins/Other_One.wasm", component("judge"));
    workspace.save(
        "plugins/Other_One.yaml",
        format!("{ENFORCE}subscriptions: [{{name: configmaps, labelSelector: other}}]"),
    );
    let killed = Webhook::start_in(&workspace, &shop, "");
    refusal(&shop, &bad(), "owner");
    drop(killed);

    workspace.save("plugins/Other_One.yaml", "admision: {mode: enforce}");
    let webhook = Webhook::start_in(&workspace, &shop, "");
    refusal(&shop, &bad(), "owner");
    try_in(&shop, &good()).unwrap();
    let mut other = good();
    other["metadata"]["labels"] = json!({"other": ""});
    refusal(&shop, &other, "cannot review the request: it has not loaded");
    assert_eq!([webhook.probe.ask("GET", "/readyz/admission").0, webhook.probe.ask("GET", "/readyz").0], [200, 503]);

    workspace.remove("plugins/Other_One.wasm");
    workspace.remove("plugins/Other_One.yaml");
    eventually("a removed plugin has no webhook", || (webhooks(&shop.name).len() == 1).then_some(()));
}

#[test]
fn a_policy_that_subscribes_at_run_time_is_told_what_to_list() {
    let shop = namespace("extra");
    let settings = "config: {extraKinds: [{apiVersion: v1, kind: Service}]}
allow: {kubernetes: [{apiVersion: v1, kind: Service, verbs: [list, watch]}]}\n";
    let workspace = Workspace::with("required-labels", &format!("{ENFORCE}{settings}"));
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let reason = webhook.probe.shows("/plugins/0/state", "failed")["plugins"][0]["reason"].take();
    let list = &reason.as_str().unwrap()[reason.as_str().unwrap().find("\nsubscriptions:").unwrap()..];
    workspace.save("plugins/required-labels.yaml", format!("{ENFORCE}{settings}{list}"));
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"clusterIP": "None"}});
    refusal(&shop, &service, "app.kubernetes.io/name");
}

#[test]
fn with_every_host_killed_kube_system_works_and_one_command_restores_the_rest() {
    let cluster = Cluster::start();
    let api = cluster.api();
    let admin = cluster.kubeconfig("admin");
    let waiver = "waivers: [{namespaceSelector: waived=yes, reason: a test}]\n";
    let secrets = "subscriptions: [{name: configmaps}, {apiVersion: v1, kind: Secret, metadataOnly: true}]
allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}\n";
    let workspace = Workspace::with("judge", &format!("{ENFORCE}{waiver}{secrets}"));
    let flags = "--lease kube-public/hooks --leader-elect --checkpoint none";
    let unlisted = format!("run plugins {flags} --admission-listen 127.0.0.1:0 --admission-url https://127.0.0.1:1");
    workspace.start_on(&cluster.kubeconfig("limited"), &unlisted).wait().expect(2, &["kubehook rbac --admission"]);
    let roles = workspace.run("rbac plugins --user limited --admission --lease kube-public/hooks --checkpoint none");
    cluster.kubectl("apply -f -", roles.expect(0, &[]).stdout);
    let may = || {
        cluster
            .kubectl_command("auth can-i --as limited patch validatingwebhookconfiguration/hooks.kube-public")
            .output()
    };
    eventually("the roles apply", || may().unwrap().status.success().then_some(()));
    let webhook = Webhook::start_on(&workspace, &cluster.kubeconfig("limited"), flags);
    let is_refused = |part: &str| try_on(&cluster, "default", &bad()).is_err_and(|error| error.contains(part));
    eventually("it enforces", || is_refused("owner").then_some(()));

    // A Namespace's labels count for an object that follows it at once.
    for index in 0..10 {
        let name = format!("waived-{index}");
        api.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": {"waived": "yes"}}}));
        try_on(&cluster, &name, &bad()).unwrap();
    }
    api.send("POST", "/api/v1/namespaces/kube-public/secrets", &json!({"metadata": {"name": "visible"}}));
    eventually("the plugin sees another Secret", || webhook.host.stdout().contains("visible changed").then_some(()));
    assert!(!webhook.host.stdout().contains("hooks-admission"));

    let control = |command: &str| workspace.start_on(&admin, &format!("admission {command}")).wait();
    control("remove other").expect(2, &["there are [hooks.kube-public]"]);
    control("remove").expect(0, &[]);
    webhook.probe.shows("/healthy", false);
    eventually("a running host leaves them out", || try_on(&cluster, "default", &bad()).ok());
    control("restore").expect(0, &[]);
    eventually("it enforces again", || is_refused("owner").then_some(()));

    drop(webhook);
    assert!(is_refused("failed calling webhook"));
    try_on(&cluster, "kube-system", &bad()).unwrap();
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a"}});
    try_on(&cluster, "default", &lease).unwrap();
    api.send("POST", "/api/v1/nodes", &json!({"metadata": {"name": "a"}}));
    let removed = control("remove").expect(0, &[]).stdout;
    assert!(removed.contains("removed the webhooks of ValidatingWebhookConfiguration/hooks.kube-public"), "{removed}");
    eventually("the cluster works", || try_on(&cluster, "default", &bad()).ok());

    api.send("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-public/leases/hooks", &Value::Null);
    let _restarted = Webhook::start_on(&workspace, &cluster.kubeconfig("limited"), flags);
    eventually("a new host registers", || is_refused("owner").then_some(()));
}
