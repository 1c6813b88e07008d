//! Each option of the chart, as the API server takes it.

use std::collections::BTreeSet;
use std::fs;

use kubehook_cluster::yaml;
use kubehook_tests::{Cluster, Workspace, in_repository};
use serde_json::{Value, json};

use super::{helm, merged, objects, template, the};
use crate::namespace;

/// Installs the Prometheus Operator's two kinds, with only the fields that the chart should write.
fn install_monitoring_crds(cluster: &Cluster) {
    let text = json!({"type": "string"});
    let map = json!({"type": "object", "additionalProperties": text});
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let list = |properties: Value| json!({"type": "array", "items": object(properties)});
    let relabelings = list(json!({"action": text, "regex": text}));
    let monitor = json!({
        "selector": object(json!({"matchLabels": map, "matchExpressions": list(json!({"key": text, "operator": text}))})),
        "endpoints": list(json!({
            "port": text, "path": text, "interval": text, "scrapeTimeout": text,
            "relabelings": relabelings, "metricRelabelings": relabelings,
        })),
    });
    let rules = list(json!({"alert": text, "expr": text, "for": text, "labels": map, "annotations": map}));
    let groups = json!({"groups": list(json!({"name": text, "rules": rules}))});
    for (kind, spec) in [("ServiceMonitor", monitor), ("PrometheusRule", groups)] {
        cluster.api().install_crd(
            "monitoring.coreos.com/v1",
            kind,
            "Namespaced",
            &object(json!({"spec": object(spec)})),
        );
    }
}

/// Sets of values that together change every value of the chart. `other` is a namespace that exists.
fn variants(other: &str) -> Vec<Value> {
    let peers = json!([{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]);
    let on = json!({"enabled": true});
    let role = json!({"kind": "ClusterRole", "metadata": {"name": "kubehook"},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]});
    let small = [
        json!({"networkPolicy": on, "serviceMonitor": on, "prometheusRule": on, "dashboard": on, "admission": on}),
        json!({
            "nameOverride": "hooks", "replicas": 1, "namespace": other, "reports": true, "port": 9090,
            "image": {"repository": "registry.example.com/kubehook", "tag": "1", "pullPolicy": "Always"},
            "imagePullSecrets": [{"name": "pull"}], "log": {"level": "debug", "format": "text"},
            "plugins": {
                "enable": ["pod-security", "ttl"], "shipped": ["event-log"], "settings": {"event-log": {"dryRun": true}},
                "configMaps": ["own"], "pullSecret": "pull",
            },
            "rbac": {"roles": role.to_string()}, "serviceAccount": {"name": "robot", "annotations": {"a": "b"}},
            "admission": {"enabled": true, "port": 10250, "clientCA": {"secret": "clients", "key": "ca.pem"}},
            "extraArgs": ["--watch-silence=2m"], "env": [{"name": "A", "value": "b"}],
            "volumes": [{"name": "data", "emptyDir": {}}], "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "resources": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
            "podSecurityContext": {"runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000},
            "podAnnotations": {"a": "b"}, "podLabels": {"a": "b"}, "priorityClassName": "system-cluster-critical",
            "nodeSelector": {"a": "b"}, "tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": {}},
            "topologySpreadConstraints": [
                {"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"},
                {"topologyKey": "row", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}},
            ],
            "networkPolicy": {
                "enabled": true, "metricsFrom": peers, "admissionFrom": peers,
                "extraIngress": [{"ports": [{"port": 8443}]}], "egress": [{"ports": [{"port": 443}]}],
            },
            "serviceMonitor": {
                "enabled": true, "labels": {"release": "a"}, "interval": "30s", "scrapeTimeout": "10s",
                "relabelings": [{"action": "labeldrop", "regex": "a"}],
                "metricRelabelings": [{"action": "labeldrop", "regex": "b"}],
            },
            "dashboard": {"enabled": true, "namespace": other, "labels": {"a": "b"}, "annotations": {"c": "d"}},
        }),
        json!({
            "fullnameOverride": "a".repeat(53), "shards": 2, "reports": true, "plugins": {"enable": ["reloader", "cel"]},
            "image": {"digest": format!("sha256:{}", "0".repeat(64))}, "topologySpreadConstraints": [],
            "prometheusRule": {
                "enabled": true, "labels": {"release": "a"}, "selector": "job=\"a\"",
                "alertLabels": {"team": "a"}, "disabled": ["KubehookAbsent"],
            },
        }),
        json!({
            "fullnameOverride": "a".repeat(53), "rbac": {"create": false}, "serviceAccount": {"create": false},
            "admission": {"enabled": true, "clientCA": {"configMap": "clients"}},
        }),
    ];
    let mut all = Vec::from(small.map(|values| merged(values, &json!({"checkpoint": {"enabled": false}}))));
    all.push(json!({"checkpoint": {"keepShards": 1}}));
    all
}

/// The JSON pointers to the values below `prefix`. A list or an empty map counts as one value.
fn pointers(values: &Value, prefix: &str) -> Vec<String> {
    match values.as_object().filter(|map| !map.is_empty()) {
        Some(map) => map.iter().flat_map(|(key, value)| pointers(value, &format!("{prefix}/{key}"))).collect(),
        None => vec![prefix.to_owned()],
    }
}

#[test]
fn the_api_server_accepts_the_rendering_of_every_option() {
    let cluster = Cluster::shared();
    let home = namespace("options");
    let workspace = Workspace::default();
    install_monitoring_crds(cluster);
    cluster.kubectl(&format!("label namespace {home} pod-security.kubernetes.io/enforce=restricted"), "");
    let variants = variants(&namespace("options").name);
    for values in &variants {
        let rendered = template(&workspace, &home.name, values).expect(0, &[]).stdout;
        cluster.kubectl("create --dry-run=server --validate=strict --warnings-as-errors -f -", &rendered);
        for deployment in objects(&rendered).iter().filter(|object| object["kind"] == "Deployment") {
            let pod = merged(deployment["spec"]["template"].clone(), &json!({"metadata": {"name": "a"}}));
            cluster.api().send("POST", &format!("{}?dryRun=All", home.path("v1", "Pod")), &pod);
        }
    }

    let defaults = fs::read_to_string(in_repository("deploy/chart/values.yaml")).unwrap();
    let mut untested = pointers(&yaml::documents::<Value>(&defaults).unwrap()[0], "");
    untested.retain(|pointer| variants.iter().all(|values| values.pointer(pointer).is_none()));
    assert_eq!(untested, ["/podSecurityContext/seccompProfile/type"], "add each new value to a variant");
}

#[test]
fn it_renders_with_the_values_of_a_release_that_had_fewer() {
    let added = "nameOverride fullnameOverride plugins.enable topologySpreadConstraints networkPolicy serviceMonitor \
                 prometheusRule dashboard";
    let flags = String::from_iter(added.split(' ').map(|value| format!(" --set {value}=null")));
    let rendered = helm(&Workspace::default(), &format!("template ours CHART {flags}")).expect(0, &[]).stdout;
    assert_eq!(the(&objects(&rendered), "Deployment")["metadata"]["name"], "ours-kubehook");
}

#[test]
fn it_refuses_an_old_kubernetes_and_options_that_are_wrong() {
    let workspace = Workspace::default();
    helm(&workspace, "template CHART --kube-version 1.27.0-eks.1").expect(0, &[]);
    for (flags, message) in [
        ("--kube-version 1.26.9", "requires kubeVersion"),
        ("--set fullnameOverride=Hooks", "fullnameOverride"),
        ("--set networkPolicy.enable=true", "'enable'"),
        ("--set serviceMonitor.interval=often", "serviceMonitor/interval"),
        ("--set prometheusRule.enabled=true", "set serviceMonitor.enabled=true"),
        ("--set prometheusRule.enabled=true,serviceMonitor.enabled=true,prometheusRule.disabled={Nope}", "has Nope"),
    ] {
        helm(&workspace, &format!("template CHART {flags}")).expect(1, &[message]);
    }
}

#[test]
fn an_upgrade_refuses_a_new_name_and_keeps_the_checkpoint() {
    let home = namespace("renamed");
    let workspace = Workspace::default();
    let upgrade = |values: &str| helm(&workspace, &format!("upgrade --install ours CHART -n {home} --set {values}"));
    upgrade("fullnameOverride=hooks").expect(0, &[]);
    upgrade("fullnameOverride=hoks").expect(1, &["renaming hooks to hoks would delete its checkpoints"]);
    upgrade("replicas=3").expect(1, &["renaming hooks to ours-kubehook"]);
    Cluster::shared().kubectl(&format!("get secret hooks-checkpoint -n {home}"), "");
}

#[test]
fn the_overrides_rename_every_object_and_the_lease() {
    let workspace = Workspace::default();
    for (release, overrides, name, label) in [
        ("kubehook", "nameOverride=", "kubehook", "kubehook"),
        ("ours", "nameOverride=", "ours-kubehook", "kubehook"),
        ("ours", "nameOverride=hooks", "ours-hooks", "hooks"),
        ("ours", "fullnameOverride=hooks", "hooks", "kubehook"),
    ] {
        let values =
            "admission.enabled=true,networkPolicy.enabled=true,serviceMonitor.enabled=true,plugins.enable={ttl}";
        let command = format!("template {release} CHART -n ops --set {overrides},{values}");
        let rendered = helm(&workspace, &command).expect(0, &[]).stdout;
        assert!(rendered.contains(&format!("--lease=ops/{name}\n")));
        assert!(rendered.contains(&format!("name: {name}-checkpoint\n")));
        for object in objects(&rendered) {
            assert!(object["metadata"]["name"].as_str().unwrap().starts_with(name), "{object}");
            assert_eq!(object["metadata"]["labels"]["app.kubernetes.io/name"], label);
        }
    }
}

#[test]
fn each_shard_spreads_its_own_pods() {
    let rendered = template(&Workspace::default(), "ops", &json!({"shards": 2})).expect(0, &[]).stdout;
    let mut selectors = BTreeSet::new();
    for deployment in objects(&rendered).iter().filter(|object| object["kind"] == "Deployment") {
        let constraint = &deployment["spec"]["template"]["spec"]["topologySpreadConstraints"][0];
        assert_eq!(constraint["labelSelector"], deployment["spec"]["selector"]);
        assert_eq!(constraint["whenUnsatisfiable"], "ScheduleAnyway");
        selectors.insert(constraint["labelSelector"].to_string());
    }
    assert_eq!(selectors.len(), 2);
}

#[test]
fn the_network_policy_admits_any_peer_to_each_port_and_restricts_egress_only_on_request() {
    let workspace = Workspace::default();
    let render = |policy: Value| {
        let values = json!({"port": 9090, "admission": {"enabled": true, "port": 10250}, "networkPolicy": policy});
        objects(&template(&workspace, "ops", &values).expect(0, &[]).stdout)
    };
    let open = render(json!({"enabled": true}));
    let pod = &the(&open, "Deployment")["spec"]["template"];
    let policy = &the(&open, "NetworkPolicy")["spec"];
    let ports = pod["spec"]["containers"][0]["ports"].as_array().unwrap();
    let rules = ports.iter().map(|port| json!({"ports": [{"protocol": "TCP", "port": port["containerPort"]}]}));
    assert_eq!(policy["ingress"], Value::from_iter(rules));
    assert_eq!(policy["policyTypes"], json!(["Ingress"]));
    let selector = policy["podSelector"]["matchLabels"].as_object().unwrap();
    assert!(selector.iter().all(|(label, value)| pod["metadata"]["labels"][label] == *value));

    let peers = json!([{"podSelector": {}}]);
    let narrow = render(json!({"enabled": true, "metricsFrom": peers, "egress": [{"to": peers}]}));
    let policy = &the(&narrow, "NetworkPolicy")["spec"];
    assert_eq!(policy["ingress"][0]["from"], peers);
    assert_eq!(policy["ingress"][1]["from"], Value::Null);
    assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));
    assert_eq!(policy["egress"][0]["ports"][0]["port"], 53);
    assert_eq!(policy["egress"][1]["to"], peers);
}
