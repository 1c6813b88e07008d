//! The Helm chart, on a real API server. There is no kubelet, so a test does its part.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_cluster::yaml;
use kubehook_runtime::checkpoint::SECRET_TYPE;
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

/// The type of each Secret and the rules of each role for checkpoints, by kind and name.
fn checkpoint_objects(text: &str) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for mut object in objects(text) {
        let name = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        if let Some(names) = object.pointer_mut("/rules/0/resourceNames").and_then(Value::as_array_mut) {
            names.sort_by_key(Value::to_string);
        }
        if name.contains("checkpoint") {
            found.insert(name, json!({"type": object["type"], "data": object["data"], "rules": object["rules"]}));
        }
    }
    found
}

/// Runs a Pod's one container as a process: its volumes are folders, and its port is on loopback.
fn run_pod(home: &Namespace, pod: &Value) -> (Watched, Workspace) {
    let (root, container, api) = (Workspace::default(), &pod["containers"][0], Cluster::shared().api());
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
    }
    let local =
        |value: &Value| text(value).replace("/etc/", "etc/").replace("/var/", "var/").replace("=:8080", "=127.0.0.1:0");
    let mut command = root.command("");
    command.args(container["args"].as_array().unwrap().iter().map(local));
    command.envs(
        container["env"]
            .as_array()
            .unwrap()
            .iter()
            .map(|variable| (text(&variable["name"]), local(&variable["value"]))),
    );
    let kubeconfig: PathBuf = Cluster::shared().kubeconfig_of(&home.name, &text(&pod["serviceAccountName"]));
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

    let [first, second] = [0, 1].map(|shard| run_pod(&home, &pods[shard]));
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

    let standby = run_pod(&home, &pods[1]);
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

#[test]
fn it_renders_the_checkpoint_secrets_and_roles_that_rbac_prints_unless_they_are_turned_off() {
    let workspace = Workspace::with("event-log", "");
    let render = |values: &str| {
        let command = format!("template kubehook CHART -n ops --set-file rbac.roles=roles.yaml --set {values}");
        helm(&workspace, &command).expect(0, &[]).stdout
    };
    let printed = workspace.run("rbac plugins --user me --lease ops/kubehook --shards 2").expect(0, &[]).stdout;
    workspace.save("roles.yaml", &printed);
    let mut expected = checkpoint_objects(&printed);
    assert_eq!(expected.len(), 2 * (49 + 2));
    assert_eq!(checkpoint_objects(&render("shards=2")), expected);
    assert_eq!(checkpoint_objects(&render("shards=1,checkpoint.keepShards=2")), expected);

    // An upgrade with --reuse-values has no `checkpoint` values if the release before it had none.
    assert_eq!(checkpoint_objects(&render("shards=2,checkpoint=null")), expected);

    expected.retain(|name, _| name.starts_with("Secret/"));
    assert_eq!(checkpoint_objects(&render("shards=2,rbac.create=false")), expected);

    let turned_off = render("shards=2,checkpoint.enabled=false");
    assert_eq!(checkpoint_objects(&turned_off).len(), 0);
    assert_eq!(turned_off.matches("- --checkpoint=none").count(), 2);
}

#[test]
fn an_upgrade_keeps_the_checkpoints_also_of_former_shards_until_those_are_deleted() {
    let cluster = Cluster::shared();
    let workspace = Workspace::default();
    for mode in ["--server-side=true", "--server-side=false"] {
        let home = namespace("checkpoints");
        let upgrade = |shards: u32| {
            let command = format!("upgrade --install kubehook CHART -n {home} {mode} --set replicas=0,shards={shards}");
            helm(&workspace, &command).expect(0, &[]).stdout
        };
        let roles = || cluster.kubectl(&format!("get roles,rolebindings -n {home} -o name"), "");
        let secrets = home.path("v1", "Secret");
        let names = ["kubehook-checkpoint", "kubehook-checkpoint-shard-1", "kubehook-checkpoint-shard-1-48"];
        let saved = json!({"data": {"saved": "AQ=="}});
        assert!(!upgrade(2).contains("former shards"));
        for name in names {
            cluster.api().send("PATCH", &format!("{secrets}/{name}"), &saved);
        }

        upgrade(1);
        let notes = upgrade(1);
        for name in names {
            assert_eq!(cluster.api().get(&format!("{secrets}/{name}"))["data"], saved["data"], "{mode} {name}");
        }
        assert_eq!(roles().matches("kubehook-checkpoint-shard-1").count(), 2);

        let command = notes.split_once("kubectl delete").unwrap().1;
        let [arguments, selector, ..] = command.split('\'').collect::<Vec<_>>()[..] else { panic!("{notes}") };
        let mut delete = cluster.kubectl_command(&format!("delete --wait=false {arguments}"));
        Host::spawn(delete.arg(selector)).wait().expect(0, &[]);
        assert!(!upgrade(1).contains("former shards"));
        assert!(!roles().contains("shard-1"));
        let left = items(&home, "v1", "Secret").into_iter().filter(|secret| secret["type"] == SECRET_TYPE);
        assert_eq!(left.count(), 49);
        assert_eq!(cluster.api().get(&format!("{secrets}/kubehook-checkpoint"))["data"], saved["data"]);
    }
}

#[test]
fn it_adds_only_the_checkpoint_secrets_that_are_missing_and_leaves_the_others_there() {
    let cluster = Cluster::shared();
    let home = namespace("own-rbac");
    let workspace = Workspace::with("event-log", "");
    let command = format!("rbac plugins -n {home} --service-account {home}/kubehook --lease {home}/kubehook");
    cluster.kubectl("apply -f -", workspace.run(&command).expect(0, &[]).stdout);
    cluster.kubectl(&format!("delete secret kubehook-checkpoint-7 -n {home}"), "");
    let count = || items(&home, "v1", "Secret").iter().filter(|secret| secret["type"] == SECRET_TYPE).count();
    for _ in 0..2 {
        helm(&workspace, &format!("upgrade --install kubehook CHART -n {home} --set rbac.create=false")).expect(0, &[]);
        assert_eq!(count(), 49);
    }
    helm(&workspace, &format!("uninstall kubehook -n {home}")).expect(0, &[]);
    assert_eq!(count(), 48);
}
