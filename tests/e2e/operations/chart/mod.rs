//! The Helm chart, on a real API server. There is no kubelet, so a test does its part.

mod admission;
mod checkpoints;
mod monitoring;
mod options;
mod plugins;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_cluster::yaml;
use kubehook_tests::{
    Cluster, Ended, Host, Namespace, Workspace, component, config_map, eventually, in_repository, tool,
};
use serde_json::{Value, json};

use super::Watched;
use super::registry::{docker_config, locked_registry, push};
use crate::{brief, namespace};

fn helm(workspace: &Workspace, arguments: &str) -> Ended {
    let mut helm = Command::new(tool("helm"));
    helm.env_clear().env("HOME", workspace.path("")).env("KUBECONFIG", Cluster::shared().kubeconfig("admin"));
    let chart = in_repository("deploy/chart");
    helm.args(arguments.split_whitespace().map(|word| if word == "CHART" { chart.as_os_str() } else { word.as_ref() }));
    Host::spawn(helm.current_dir(workspace.path(""))).wait()
}

fn items(namespace: &Namespace, api_version: &str, kind: &str) -> Vec<Value> {
    Cluster::shared().api().get(&namespace.path(api_version, kind))["items"].as_array().unwrap().clone()
}

/// The objects in some YAML, with the items of a List in its place.
fn objects(text: &str) -> Vec<Value> {
    let flatten = |document: Value| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]);
    yaml::documents::<Value>(text).unwrap().into_iter().flat_map(flatten).collect()
}

/// The only object of a kind among some.
#[track_caller]
fn the<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = Vec::from_iter(objects.iter().filter(|object| object["kind"] == kind));
    assert_eq!(found.len(), 1, "{kind}");
    found[0]
}

/// Renders the release `kubehook` in a namespace.
fn template(workspace: &Workspace, namespace: &str, values: &Value) -> Ended {
    workspace.save("values.json", values.to_string());
    helm(workspace, &format!("template kubehook CHART -n {namespace} -f values.json"))
}

/// Some values with others merged over them.
fn merged(mut values: Value, others: &Value) -> Value {
    json_patch::merge(&mut values, others);
    values
}

/// What the roles in some YAML allow, as `NAMESPACE VERB GROUP/RESOURCE NAME`. A `*` stands for any.
fn rights(text: &str) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for role in objects(text) {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in role["rules"].as_array().into_iter().flatten() {
            let mut lines = vec![namespace.to_owned()];
            for (separator, key) in [(" ", "verbs"), (" ", "apiGroups"), ("/", "resources"), (" ", "resourceNames")] {
                let words: Vec<String> = serde_json::from_value(rule[key].clone()).unwrap_or_else(|_| vec!["*".into()]);
                let longer =
                    |line: &String| Vec::from_iter(words.iter().map(|word| format!("{line}{separator}{word}")));
                lines = lines.iter().flat_map(longer).collect();
            }
            rights.extend(lines);
        }
    }
    rights
}

/// Runs a Pod's one container as a process: its volumes are folders, and its ports are on loopback.
fn run_pod(cluster: &Cluster, home: &Namespace, pod: &Value) -> (Watched, Workspace) {
    let root = Workspace::default();
    let container = &pod["containers"][0];
    let api = cluster.api();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let decoded = |value: &Value| BASE64_STANDARD.decode(text(value)).unwrap();
    let read = |kind: &str, name: &Value| api.get(&format!("{}/{}", home.path("v1", kind), text(name)));
    let shipped = in_repository("target/plugins").display().to_string();
    for mount in container["volumeMounts"].as_array().unwrap() {
        let volume = pod["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        let save = |file: &str, content: &[u8]| root.save(&format!(".{}/{file}", text(&mount["mountPath"])), content);
        for source in volume["projected"]["sources"].as_array().into_iter().flatten() {
            let map = read("ConfigMap", &source["configMap"]["name"]);
            let entries = |field: &str| map[field].as_object().cloned().unwrap_or_default();
            entries("data").iter().for_each(|(file, yaml)| {
                save(file, text(yaml).replace("/usr/share/kubehook/plugins", &shipped).as_bytes())
            });
            entries("binaryData").iter().for_each(|(file, module)| save(file, &decoded(module)));
        }
        for item in volume["secret"]["items"].as_array().into_iter().flatten() {
            save(
                &text(&item["path"]),
                &decoded(&read("Secret", &volume["secret"]["secretName"])["data"][text(&item["key"])]),
            );
        }
        for item in volume["configMap"]["items"].as_array().into_iter().flatten() {
            let map = read("ConfigMap", &volume["configMap"]["name"]);
            save(&text(&item["path"]), text(&map["data"][text(&item["key"])]).as_bytes());
        }
    }
    let local = |value: &Value| match text(value).split_once("listen=:") {
        Some((flag, _)) => format!("{flag}listen=127.0.0.1:0"),
        None => text(value).replace("/etc/", "etc/").replace("/var/", "var/"),
    };
    let mut command = root.command("");
    command.args(container["args"].as_array().unwrap().iter().map(local));
    command.envs(
        container["env"]
            .as_array()
            .unwrap()
            .iter()
            .map(|variable| (text(&variable["name"]), local(&variable["value"]))),
    );
    let kubeconfig: PathBuf = cluster.kubeconfig_of(&home.name, &text(&pod["serviceAccountName"]));
    (Watched::of(Host::spawn(command.env("KUBECONFIG", kubeconfig))), root)
}

#[test]
fn it_lints_and_refuses_values_that_are_wrong() {
    let workspace = Workspace::default();
    helm(&workspace, "lint --strict CHART").expect(0, &[]);
    let everything = "shards=3,reports=true,namespace=a,plugins.shipped={ttl},plugins.pullSecret=b,image.digest=sha256:c,podLabels.d=e";
    helm(&workspace, &format!("lint --strict CHART --set {everything}")).expect(0, &[]);
    helm(&workspace, "template CHART --set replica=1").expect(1, &["replica"]);
    helm(&workspace, "template CHART --set shards=0").expect(1, &["shards"]);
    helm(&workspace, "template CHART --set rbac.roles=roles.yaml").expect(1, &["--set-file"]);
    workspace.save("other.yaml", "{apiVersion: v1, kind: List, items: [{kind: Secret, type: Opaque}]}");
    helm(&workspace, "template CHART --set-file rbac.roles=other.yaml").expect(1, &["--set-file"]);
    helm(&workspace, "template CHART --set checkpoint.enabled=never").expect(1, &["checkpoint/enabled"]);
    let chart = std::fs::read_to_string(in_repository("deploy/chart/Chart.yaml")).unwrap();
    assert!(chart.contains(&format!("appVersion: {}\n", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn what_it_renders_is_restricted_and_runs_plugins_from_the_image_a_config_map_and_a_registry_as_its_account() {
    let (cluster, home, watched, workspace) =
        (Cluster::shared(), namespace("chart"), namespace("charted"), Workspace::default());
    cluster.kubectl(&format!("label namespace {home} pod-security.kubernetes.io/enforce=restricted"), "");
    let registry = locked_registry(&workspace);
    workspace.save(".docker/config.json", docker_config(&registry, "open-sesame"));
    cluster.kubectl(&format!("create secret docker-registry pull -n {home} --docker-server {} --docker-username robot --docker-password open-sesame", registry.address), "");
    home.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"},
        "binaryData": {"puppet.wasm": BASE64_STANDARD.encode(component("puppet"))}}));
    let made = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": watched.name, "name": "made"}});
    let puppet = json!({
        "shard": 1, "serviceAccount": format!("{watched}/robot"), "config": {"maps/add": [["create", made]]},
        "subscriptions": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "maps"}],
        "allow": {"kubernetes": [{"apiVersion": "v1", "kind": "Secret", "verbs": ["create"]}]},
    });
    workspace.add("puppet", &puppet.to_string());
    workspace.add("event-log", "# A comment.\nshard: 0\nconfig: {tag: shipped}\nlimits: {queue: 1000000}");
    workspace.save(
        "plugins/pulled.yaml",
        format!("module: {}\nshard: 0\nconfig: {{tag: pulled}}", push(&workspace, &registry, 1)),
    );
    workspace.save("roles.yaml", workspace.run(&format!("rbac plugins -n {watched}")).expect(0, &[]).stdout);

    let files =
        ["puppet", "event-log", "pulled"].map(|name| format!("plugins.settings.{name}=plugins/{name}.yaml")).join(",");
    let values = format!(
        "shards=2,namespace={watched},plugins.shipped={{event-log}},plugins.configMaps={{own}},plugins.pullSecret=pull"
    );
    let rendered = helm(
        &workspace,
        &format!("template ours CHART -n {home} --set {values} --set-file rbac.roles=roles.yaml,{files}"),
    );
    let rendered = rendered.expect(0, &[]).stdout;
    cluster.kubectl("apply --warnings-as-errors -f -", &rendered);
    let pods = Vec::from_iter(
        items(&home, "apps/v1", "Deployment").iter().map(|deployment| deployment["spec"]["template"]["spec"].clone()),
    );
    for pod in &pods {
        cluster.api().send(
            "POST",
            &format!("{}?dryRun=All", home.path("v1", "Pod")),
            &json!({"metadata": {"name": "a"}, "spec": pod}),
        );
        assert_eq!(pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    }

    let [first, second] = [0, 1].map(|shard| run_pod(cluster, &home, &pods[shard]));
    for ((Watched { probe, .. }, _), pod) in [&first, &second].into_iter().zip(&pods) {
        probe.shows("/lease/leader", true);
        for kind in ["startupProbe", "livenessProbe", "readinessProbe"] {
            eventually(kind, || {
                (probe.ask("GET", pod["containers"][0][kind]["httpGet"]["path"].as_str().unwrap()).0 == 200)
                    .then_some(())
            });
        }
    }
    watched.apply(&config_map("a", 1));
    ["shipped", "pulled"].into_iter().for_each(|tag| drop(first.0.host.line(json!({"tag": tag, "name": "a"}))));
    assert!(second.0.host.line(json!({"name": "a"}))["answers"][0]["ok"].is_object());

    let standby = run_pod(cluster, &home, &pods[1]);
    standby.0.probe.ready();
    second.0.host.stop();
    standby.0.host.line(json!({"name": "a", "initial": true}));
    let log = first.0.host.stop().log;
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()) && !log.contains("cache"), "{log}");
}

#[test]
fn the_number_of_shards_changes_only_while_none_runs() {
    let (home, workspace) = (namespace("reshard"), Workspace::default());
    let upgrade =
        |values: &str| helm(&workspace, &format!("upgrade --install kubehook CHART -n {home} --set {values}"));
    let deployments = || {
        let summary = |deployment: &Value| json!({"name": deployment["metadata"]["name"], "replicas": deployment["spec"]["replicas"]});
        brief(&Vec::from_iter(items(&home, "apps/v1", "Deployment").iter().map(summary)), "name replicas")
    };
    upgrade("shards=1").expect(0, &[]);
    upgrade("shards=2").expect(1, &["kubehook still runs as one of 1 shards"]);
    assert_eq!(deployments(), ["kubehook 2"]);

    let mut pod = items(&home, "apps/v1", "Deployment")[0]["spec"]["template"].clone();
    pod["metadata"]["name"] = "lingering".into();
    Cluster::shared().api().send("POST", &home.path("v1", "Pod"), &pod);
    upgrade("shards=2,replicas=0").expect(0, &[]);
    upgrade("shards=2").expect(1, &["lingering still runs"]);
    Cluster::shared().api().send("DELETE", &format!("{}/lingering", home.path("v1", "Pod")), &Value::Null);
    upgrade("shards=2").expect(0, &[]);
    assert_eq!(deployments(), ["kubehook-0-of-2 2", "kubehook-1-of-2 2"]);
}
