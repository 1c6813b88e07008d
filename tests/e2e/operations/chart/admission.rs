//! The chart with `admission.enabled`.
//!
//! No Service works here, so a host is confined to a namespace of its own, in which the test changes nothing.

use std::collections::BTreeSet;

use kubehook_tests::{Cluster, Workspace, eventually};
use serde_json::{Value, json};

use super::{helm, items, objects, rights, run_pod};
use crate::namespace;

const SETTINGS: &str = "{admission: {mode: enforce}, config: {registries: [registry.example.com]}}";
const CONFIGURATIONS: [&str; 2] = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];

/// The kind and the name of each webhook configuration and admission Secret in some YAML.
fn admission_objects(text: &str) -> Vec<String> {
    let is_wanted = |object: &&Value| {
        object["type"] == "kubehook.io/admission" || object["metadata"]["labels"]["kubehook.io/admission"] == "true"
    };
    let describe = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
    let mut found = Vec::from_iter(objects(text).iter().filter(is_wanted).map(describe));
    found.sort();
    found
}

#[test]
fn it_refuses_values_with_which_a_plugin_would_review_nothing() {
    let workspace = Workspace::default();
    let refuses =
        |flags: &str, message: &str| helm(&workspace, &format!("template CHART {flags}")).expect(1, &[message]);
    refuses("--set admission.enabled=true,shards=2", "admission.enabled needs shards=1");
    refuses("--set admission.enabled=true,admission.port=8080", "are both 8080");
    refuses("--set admission.enabled=true,admission.clientCA.configMap=a,admission.clientCA.secret=b", "set one");
    refuses("--set plugins.settings.a.admission.mode=warn", "plugins.settings.a has `admission`");
    workspace.save("a.yaml", SETTINGS);
    refuses("--set-file plugins.settings.a=a.yaml", "set admission.enabled=true");

    let home = namespace("chart-off");
    home.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"}, "data": {"a.yaml": SETTINGS}}),
    );
    let flags = format!("-n {home} --dry-run=server --set checkpoint.enabled=false,plugins.configMaps={{own}}");
    refuses(&flags, "a.yaml in the ConfigMap own has `admission`");
}

#[test]
fn it_adds_exactly_the_rights_and_objects_that_rbac_prints() {
    let workspace = Workspace::with("allowed-registries", SETTINGS);
    let print = |file: &str, flags: &str| {
        let printed = workspace.run(&format!("rbac plugins --lease ops/kubehook {flags}")).expect(0, &[]).stdout;
        workspace.save(file, &printed);
        printed
    };
    let render =
        |flags: &str| helm(&workspace, &format!("template kubehook CHART -n ops {flags}")).expect(0, &[]).stdout;
    let without = print("without.yaml", "");
    let with = print("with.yaml", "--admission");
    assert_eq!((&rights(&with) - &rights(&without)).len(), 6);
    assert_eq!(admission_objects(&with).len(), 3);

    for file in ["without.yaml", "with.yaml"] {
        let rendered = render(&format!("--set admission.enabled=true --set-file rbac.roles={file}"));
        assert_eq!(rights(&rendered), rights(&with), "{file}");
        assert_eq!(admission_objects(&rendered), admission_objects(&with), "{file}");
    }

    // An upgrade with --reuse-values has no `admission` values if the release before it had none.
    let turned_off = render("--set admission=null --set-file rbac.roles=without.yaml");
    assert_eq!(rights(&turned_off), rights(&without));
    assert_eq!(admission_objects(&turned_off), [""; 0]);

    let unbound = render("--set admission.enabled=true,admission.port=null,admission.clientCA=null,rbac.create=false");
    assert_eq!(rights(&unbound), BTreeSet::new());
    assert_eq!(admission_objects(&unbound), admission_objects(&with));
}

#[test]
fn a_host_fills_the_empty_objects_and_an_upgrade_keeps_them_and_an_uninstall_removes_them() {
    let cluster = Cluster::shared();
    let api = cluster.api();
    let home = namespace("chart-webhook");
    let watched = namespace("chart-reviewed");
    let authority = rcgen::generate_simple_self_signed(["clients".to_owned()]).unwrap().cert.pem();
    home.put("clients", authority);
    let workspace = Workspace::with("allowed-registries", SETTINGS);
    workspace.save("roles.yaml", workspace.run(&format!("rbac plugins -n {watched}")).expect(0, &[]).stdout);
    let values = json!({
        "admission": {"enabled": true, "port": 10250, "clientCA": {"configMap": "clients", "key": "value"}},
        "checkpoint": {"enabled": false},
        "namespace": watched.name,
        "plugins": {"shipped": ["allowed-registries"], "settings": {"allowed-registries": SETTINGS, "broken": "module: absent.wasm"}},
    });
    workspace.save("values.json", values.to_string());
    let upgrade = |flags: &str| {
        let command =
            format!("upgrade --install kubehook CHART -n {home} -f values.json --set-file rbac.roles=roles.yaml");
        helm(&workspace, &format!("{command} {flags}")).expect(0, &[]).stdout
    };
    assert!(upgrade("").contains(&format!("kubehook admission remove kubehook.{home}")));

    let template = items(&home, "apps/v1", "Deployment")[0]["spec"]["template"].take();
    let container = &template["spec"]["containers"][0];
    let (running, _volumes) = run_pod(cluster, &home, &template["spec"]);
    let readiness = container["readinessProbe"]["httpGet"]["path"].as_str().unwrap();
    eventually("the Pod is ready", || (running.probe.ask("GET", readiness).0 == 200).then_some(()));
    running.probe.not_ready("broken");
    running.probe.shows("/admission/webhooks", 1);
    assert_eq!(running.probe.status()["admission"]["error"], Value::Null);
    drop(running);

    let [mutating, validating] =
        CONFIGURATIONS.map(|resource| format!("/apis/admissionregistration.k8s.io/v1/{resource}/kubehook.{home}"));
    let secret = format!("{}/kubehook-admission", home.path("v1", "Secret"));
    let written = || (api.get(&validating)["webhooks"].take(), api.get(&secret)["data"].take());
    let (webhooks, keys) = written();
    assert!(keys["keys.json"].is_string());
    assert_eq!(webhooks[0]["namespaceSelector"]["matchExpressions"][0]["values"], json!([watched.name]));

    // The webhook leads through the Service to the port at which the container listens.
    let address = &webhooks[0]["clientConfig"]["service"];
    assert_eq!(address["namespace"], home.name);
    let service = api.get(&format!("{}/{}", home.path("v1", "Service"), address["name"].as_str().unwrap()));
    let selector = service["spec"]["selector"].as_object().unwrap();
    assert!(selector.iter().all(|(label, value)| template["metadata"]["labels"][label] == *value));
    let port = &service["spec"]["ports"][0];
    assert_eq!(port["port"], address["port"]);
    let target = container["ports"].as_array().unwrap().iter().find(|own| own["name"] == port["targetPort"]).unwrap();
    assert_eq!(target["containerPort"], 10250);
    let arguments = container["args"].as_array().unwrap();
    assert!(arguments.contains(&json!("--admission-listen=:10250")));
    assert!(arguments.contains(&json!("--admission-client-ca=/etc/kubehook/client-ca/ca.crt")));

    for flags in ["--server-side=true", "--server-side=false"] {
        upgrade(flags);
        assert_eq!(written(), (webhooks.clone(), keys.clone()), "{flags}");
    }

    api.get(&mutating);
    helm(&workspace, &format!("uninstall kubehook -n {home}")).expect(0, &[]);
    for path in [&mutating, &validating, &secret] {
        let error = api.try_send("GET", path, &Value::Null).unwrap_err();
        assert!(error.to_string().contains("not found"), "{path}: {error}");
    }
}

#[test]
fn it_takes_over_the_objects_that_rbac_printed_and_deletes_them_when_admission_is_turned_off() {
    let cluster = Cluster::shared();
    let home = namespace("chart-adopted");
    let workspace = Workspace::with("allowed-registries", SETTINGS);
    let command = format!("rbac plugins -n {home} --name {home} --lease {home}/kubehook --checkpoint none --admission");
    cluster.kubectl("apply -f -", workspace.run(&command).expect(0, &[]).stdout);
    let upgrade = |flags: &str| {
        let values = "rbac.create=false,checkpoint.enabled=false";
        helm(&workspace, &format!("upgrade --install kubehook CHART -n {home} --set {values} {flags}")).expect(0, &[]);
    };
    let names = CONFIGURATIONS.map(|resource| format!("{resource}/kubehook.{home}")).join(" ");
    let get = format!("get {names} secret/kubehook-admission -n {home} --ignore-not-found -o name");

    upgrade("--set admission.enabled=true --take-ownership");
    assert_eq!(cluster.kubectl(&get, "").lines().count(), 3);
    upgrade("--set admission.enabled=false");
    assert_eq!(cluster.kubectl(&get, ""), "");
}
