//! Shipped plugins that `plugins.enable` turns on, with their settings and their RBAC.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use kubehook_cluster::yaml;
use kubehook_tests::{Cluster, Namespace, Workspace, eventually, in_repository};
use serde_json::{Value, json};

use super::{Watched, helm, merged, objects, rights, run_pod, template, the};

/// A URL for settings that no host runs.
const UNUSED_URL: &str = "https://hooks.example.com/events";

/// The names in a folder of the repository, without their extensions.
fn names_in(folder: &str) -> BTreeSet<String> {
    let paths = fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

/// The values that turn a plugin on, with only the input that it requires.
fn enabling(plugin: &str, url: &str) -> Value {
    let config = match plugin {
        "allowed-registries" => json!({"registries": ["registry.example.com"]}),
        "cloudevents" => json!({"sink": url}),
        "defaults" => json!({"labels": {"team": "unassigned"}}),
        "mirror" => json!({"from": ["sources-*"]}),
        "notify" => json!({"url": url}),
        _ => return json!({"plugins": {"enable": [plugin]}}),
    };
    json!({
        "plugins": {"enable": [plugin], "settings": {plugin: {"config": config}}},
        "admission": {"enabled": plugin == "defaults"},
    })
}

/// Checks that the chart grants what `kubehook rbac` prints for the settings that the chart renders.
#[track_caller]
fn assert_exact_rights(values: Value) {
    let workspace = Workspace::default();
    let values = merged(values, &json!({"checkpoint": {"enabled": false}}));
    let rendered = template(&workspace, "ops", &values).expect(0, &[]).stdout;
    let shipped = in_repository("target/plugins").display().to_string();
    for (file, text) in the(&objects(&rendered), "ConfigMap")["data"].as_object().unwrap() {
        let settings = text.as_str().unwrap().replace("/usr/share/kubehook/plugins", &shipped);
        workspace.save(&format!("plugins/{file}"), settings);
    }
    let mut command = "rbac plugins --lease ops/kubehook --checkpoint none".to_owned();
    command.extend(values["namespace"].as_str().map(|namespace| format!(" -n {namespace}")));
    command.extend(values["shards"].as_u64().map(|shards| format!(" --shards {shards}")));
    command.extend((values["reports"] == true).then_some(" --reports"));
    command.extend((values["admission"]["enabled"] == true).then_some(" --admission"));
    let printed = workspace.run(&command).expect(0, &[]).stdout;
    assert_eq!(rights(&rendered), rights(&printed), "run scripts/chart-roles if the roles are stale: {values}");
}

#[test]
fn each_enabled_plugin_gets_exactly_the_rights_that_rbac_prints() {
    let shipped = names_in("plugins");
    assert_eq!(names_in("deploy/chart/files/settings"), shipped);
    assert_eq!(names_in("deploy/chart/files/roles"), shipped);
    for plugin in &shipped {
        let values = enabling(plugin, UNUSED_URL);
        assert_exact_rights(values.clone());
        if plugin != "mirror" {
            assert_exact_rights(merged(values, &json!({"namespace": "shop"})));
        }
    }
}

#[test]
fn the_rights_follow_reports_shards_admission_and_the_objects_that_settings_refer_to() {
    let plugins = json!({"plugins": {"enable": ["notify", "required-labels"], "settings": {
        "notify": {
            "configFrom": {"url": {"secret": {"namespace": "hooks", "name": "chat", "key": "url"}}},
            "allow": {"http": ["https://hooks.example.com"]},
        },
        "required-labels": "{waivers: [{rules: [missing-label], namespaceSelector: tier=test, reason: tests}],
            configMaps: [{namespace: hooks, name: rules}]}",
    }}});
    let enforced = json!({"plugins": {"settings": {"pod-security": {"admission": {"mode": "enforce"}}}}});
    assert_exact_rights(merged(plugins.clone(), &json!({"reports": true, "shards": 2})));
    assert_exact_rights(merged(plugins, &json!({"reports": true, "namespace": "shop"})));
    assert_exact_rights(merged(
        enforced,
        &json!({"plugins": {"enable": ["pod-security"]}, "admission": {"enabled": true}}),
    ));
}

#[test]
fn a_plugin_in_plugins_shipped_gets_no_settings_and_no_rights_from_the_chart() {
    let workspace = Workspace::default();
    let render = |values: Value| template(&workspace, "ops", &values).expect(0, &[]).stdout;
    let listed = render(json!({"reports": true, "plugins": {"shipped": names_in("plugins")}}));
    assert_eq!(rights(&listed), rights(&render(json!({}))));
    for (file, text) in the(&objects(&listed), "ConfigMap")["data"].as_object().unwrap() {
        let module = format!("/usr/share/kubehook/plugins/{}", file.replace(".yaml", ".wasm"));
        assert_eq!(yaml::documents::<Value>(text.as_str().unwrap()).unwrap(), [json!({"module": module})]);
    }
    let unbound = render(json!({"reports": true, "plugins": {"enable": ["ttl"]}, "rbac": {"create": false}}));
    assert_eq!(rights(&unbound), BTreeSet::new());
}

#[test]
fn an_enabled_plugin_that_could_not_work_fails_the_render_and_names_the_value() {
    let workspace = Workspace::default();
    // Each `@` stands for the plugin's settings.
    for (plugin, values, message) in [
        ("allowed-registries", "", "set @.config.registries"),
        ("cloudevents", "", "set @.config.sink"),
        ("cloudevents", "@.config.sink=broker", "@.config.sink must be an http or https URL"),
        ("defaults", "admission.enabled=true", "set @.config"),
        ("defaults", "@.config.labels.a=b", "set admission.enabled=true"),
        ("mirror", "", "set @.config.from"),
        ("mirror", "@.config.from={a},namespace=a", "unset `namespace`"),
        ("notify", "", "set @.config.url"),
        ("notify", "@.configFrom.url.env=URL", "set @.allow.http"),
        ("ttl", "@.configFrom.a.secret.name=b", "@.configFrom.a.secret needs both"),
        ("ttl", "@.allow.kubernetes[0].kind=Pod", "no RBAC rules for @.allow.kubernetes"),
        ("ttl", "@.subscriptions[0].kind=Pod", "no RBAC rules for @.subscriptions"),
        ("ttl", "plugins.shipped={ttl}", "keep one"),
        ("cel", "replicas=2 --kube-version 1.29.0", "set @.config.rules"),
        ("relaoder", "", "'reloader'"),
    ] {
        let expand = |text: &str| text.replace('@', &format!("plugins.settings.{plugin}"));
        let command = format!("template CHART --set plugins.enable={{{plugin}}},{}", expand(values));
        helm(&workspace, &command).expect(1, &[&expand(message)]);
    }
}

/// How many requests the API server has not authorized.
fn forbidden_requests(cluster: &Cluster) -> u64 {
    let metrics = cluster.api().get("/metrics");
    let attempts = metrics.as_str().unwrap().lines().filter(|line| line.starts_with("authorization_attempts_total"));
    let refused = attempts.filter(|line| !line.contains("allowed"));
    refused.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// Installs a release in a new namespace, and runs a host with its service account until its plugin is running.
fn start(cluster: &Cluster, values: &Value) -> (Watched, Workspace) {
    let home = cluster.api().namespace("release");
    let rendered = template(&Workspace::default(), &home.name, values).expect(0, &[]).stdout;
    cluster.kubectl("create -f -", &rendered);
    let running = run_pod(cluster, &home, &the(&objects(&rendered), "Deployment")["spec"]["template"]["spec"]);
    running.0.probe.shows("/plugins/0/state", "running");
    running.0.probe.ready();
    running
}

/// A Deployment that uses the ConfigMap `settings`, and has no labels.
fn deployment(name: &str) -> Value {
    let container = json!({"name": "app", "image": "app", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "annotations": {"reloader.kubehook.io/enabled": "true"}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    })
}

/// Answers one request, and returns its first line.
fn receive(sink: &TcpListener) -> String {
    sink.set_nonblocking(true).unwrap();
    let (mut stream, _) = eventually("the sink gets a request", || sink.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
    stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    line
}

/// Gives a plugin something to do, if that takes more than its first subscriptions, and waits for the result.
fn see_it_work(cluster: &Cluster, running: &Watched, plugin: &str, here: &Namespace, sink: &TcpListener) {
    let api = cluster.api();
    let read = |api_version: &str, kind: &str, name: &str| {
        api.try_send("GET", &format!("{}/{name}", here.path(api_version, kind)), &Value::Null).ok()
    };
    match plugin {
        "cel" => {
            let rule =
                json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]});
            let policy =
                json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
            let binding = json!({"policyName": "none", "validationActions": ["Audit"]});
            for (resource, spec) in [("policies", policy), ("policybindings", binding)] {
                let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{resource}");
                api.send("POST", &path, &json!({"metadata": {"name": "none"}, "spec": spec}));
            }
            let services = api.get("/api/v1/services")["items"].as_array().unwrap().len();
            assert!(services > 0);
            running.probe.measures(r#"kubehook_findings{plugin="cel",result="warn"}"#, services as f64);
            eventually("Services are cached", || {
                running.probe.metric(r#"kubehook_informer_objects{resource="services""#)
            });
        }
        "defaults" => drop(running.probe.shows("/admission/webhooks", 1)),
        "cloudevents" => {
            here.apply(&deployment("sent"));
            assert_eq!(receive(sink), "POST /events HTTP/1.1");
        }
        "mirror" => {
            let to = json!({"mirror.kubehook.io/to": format!("kubernetes.io/metadata.name={here}")});
            api.namespace("sources").put_with("shared", 1, "annotations", to);
            eventually("the copy exists", || read("v1", "ConfigMap", "shared"));
        }
        "reloader" => {
            here.put("settings", 1);
            here.apply(&deployment("web"));
            let has = |pointer: &str| read("apps/v1", "Deployment", "web")?.pointer(pointer).map(drop);
            eventually("the baseline is saved", || has("/metadata/annotations/reloader.kubehook.io~1baseline"));
            here.put("settings", 2);
            eventually("it rolls", || has("/spec/template/metadata/annotations/reloader.kubehook.io~1rolls"));
        }
        "ttl" => {
            here.put_with("expired", 1, "annotations", json!({"ttl.kubehook.io/at": "2020-01-01T00:00:00Z"}));
            eventually("it is deleted", || read("v1", "ConfigMap", "expired").is_none().then_some(()));
        }
        _ => {}
    }
}

/// Each plugin has a release of its own, so that the rights of one cannot stand in for those of another.
#[test]
fn each_enabled_plugin_runs_as_the_charts_account_and_nothing_is_forbidden() {
    let cluster = Cluster::start();
    let api = cluster.api();
    let sink = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/events", sink.local_addr().unwrap());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    api.install_crd("openreports.io/v1alpha1", "Report", "Namespaced", &anything);
    api.install_crd("openreports.io/v1alpha1", "ClusterReport", "Cluster", &anything);

    // One refused request shows that the count works.
    let before = forbidden_requests(&cluster);
    let mut limited = cluster.kubectl_command("get --raw /api/v1/secrets --as limited");
    assert!(!limited.output().unwrap().status.success());
    let expected = forbidden_requests(&cluster);
    assert!(expected > before);
    let finish = |running: Watched| {
        let log = running.host.stop().log;
        assert_eq!(forbidden_requests(&cluster), expected, "{log}");
        assert!(!log.contains("may not"), "{log}");
    };

    for plugin in names_in("plugins") {
        let here = api.namespace("work");
        let mut values = merged(enabling(&plugin, &url), &json!({"checkpoint": {"enabled": false}}));
        if plugin == "defaults" {
            // No Service works here, so its webhook is confined to a namespace in which nothing changes.
            values["namespace"] = json!(here.name);
        }
        let (running, _volumes) = start(&cluster, &values);
        see_it_work(&cluster, &running, &plugin, &here, &sink);
        finish(running);
    }

    let here = api.namespace("confined");
    let values =
        json!({"namespace": here.name, "reports": true, "plugins": {"enable": ["cel", "required-labels", "ttl"]}});
    let (running, _volumes) = start(&cluster, &values);
    see_it_work(&cluster, &running, "ttl", &here, &sink);
    here.apply(&deployment("unlabelled"));
    let reports = here.path("openreports.io/v1alpha1", "Report");
    eventually("a report is written", || api.get(&reports).pointer("/items/0").map(drop));
    finish(running);
}
