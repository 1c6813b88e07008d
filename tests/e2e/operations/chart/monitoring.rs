//! The alert rules and the dashboard, checked with Prometheus's own parser and engine.

use std::fs;
use std::process::Command;

use kubehook_tests::{Cluster, Ended, Host, Workspace, eventually, in_repository, tool};
use serde_json::{Value, json};

use super::{objects, run_pod, template, the};
use crate::namespace;

fn promcheck(workspace: &Workspace, arguments: &str) -> Ended {
    let mut command = Command::new(tool("promcheck"));
    Host::spawn(command.args(arguments.split(' ')).current_dir(workspace.path(""))).wait()
}

fn chart_file(name: &str) -> String {
    fs::read_to_string(in_repository("deploy/chart/files").join(name)).unwrap()
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    let workspace = Workspace::default();
    workspace.save("cases.yaml", include_str!("alert-cases.yaml"));
    let test = |rules: &str| {
        workspace.save("alerts.yaml", rules);
        promcheck(&workspace, "alerts alerts.yaml cases.yaml")
    };
    let alerts = chart_file("alerts.yaml");
    test(&alerts).expect(0, &[]);
    test(&alerts.replace("for: 10m", "for: 1m")).expect(1, &["at 9m"]);
    test(&alerts.replace("$labels.resource", "$labels.kind")).expect(1, &["prints the label kind"]);
    test(&alerts.replace("absent(", "absent((")).expect(1, &["could not parse expression"]);
}

#[test]
fn the_alerts_and_the_dashboard_name_only_metrics_and_labels_that_a_host_exposes() {
    let cluster = Cluster::shared();
    let home = namespace("monitored");
    let workspace = Workspace::default();
    let on = json!({"enabled": true});
    // No Service works here, so the webhook is confined to a namespace in which nothing changes.
    let values = json!({
        "namespace": namespace("monitored").name, "admission": on,
        "plugins": {"enable": ["pod-security"], "settings": {"pod-security": {"admission": {"mode": "warn"}}}},
    });
    let rendered = template(&workspace, &home.name, &values).expect(0, &[]).stdout;
    cluster.kubectl("create -f -", &rendered);
    let (running, _volumes) =
        run_pod(cluster, &home, &the(&objects(&rendered), "Deployment")["spec"]["template"]["spec"]);
    running.probe.shows("/plugins/0/state", "running");
    for metric in ["kubehook_admission_certificate", "kubehook_admission_reviews", "kubehook_checkpoint_bytes"] {
        eventually(metric, || running.probe.metric(metric));
    }
    workspace.save("metrics.txt", running.probe.metrics());
    running.host.stop();

    let check = |command: &str, text: &str| {
        workspace.save("checked", text);
        promcheck(&workspace, &format!("{command} checked metrics.txt"))
    };
    let alerts = chart_file("alerts.yaml");
    let dashboard = chart_file("dashboard.json");
    check("rules", &alerts).expect(0, &[]);
    check("dashboard", &dashboard).expect(0, &[]);
    check("rules", &alerts.replace("kubehook_ready", "kubehook_up")).expect(1, &["the metric kubehook_up"]);
    check("rules", &alerts.replace("\"error\"", "\"failed\"")).expect(1, &["decision=\"failed\""]);
    check("rules", &alerts.replace("job, name)", "job, lease)")).expect(1, &["has no label lease"]);
    check("dashboard", &dashboard.replace("{{name}}", "{{plugin}}")).expect(1, &["has no label plugin"]);
    check("dashboard", &dashboard.replace("_plugin_loaded", "_loaded")).expect(1, &["the metric kubehook_loaded"]);

    let values = json!({"serviceMonitor": on, "prometheusRule": on});
    let rendered = objects(&template(&workspace, "ops", &values).expect(0, &[]).stdout);
    check("rules", &the(&rendered, "PrometheusRule")["spec"].to_string()).expect(0, &[]);
}

#[test]
fn the_prometheus_rule_selects_the_series_of_the_service_that_the_service_monitor_scrapes() {
    let on = json!({"enabled": true});
    let values = json!({
        "fullnameOverride": "hooks", "admission": on, "serviceMonitor": on, "dashboard": on,
        "prometheusRule": {"enabled": true, "disabled": ["KubehookAbsent"], "alertLabels": {"team": "platform"}},
    });
    let rendered = objects(&template(&Workspace::default(), "ops", &values).expect(0, &[]).stdout);

    let monitor = &the(&rendered, "ServiceMonitor")["spec"];
    let is_scraped = |service: &&Value| {
        let labels = &service["metadata"]["labels"];
        service["kind"] == "Service"
            && monitor["selector"]["matchLabels"].as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
            && labels[monitor["selector"]["matchExpressions"][0]["key"].as_str().unwrap()].is_null()
    };
    let scraped = Vec::from_iter(rendered.iter().filter(is_scraped).cloned());
    assert_eq!(the(&scraped, "Service")["metadata"]["name"], "hooks");
    assert_eq!(the(&scraped, "Service")["spec"]["ports"][0]["name"], monitor["endpoints"][0]["port"]);

    let groups = the(&rendered, "PrometheusRule")["spec"]["groups"].as_array().unwrap();
    let rules = Vec::from_iter(groups.iter().flat_map(|group| group["rules"].as_array().unwrap()));
    assert_eq!(rules.len(), chart_file("alerts.yaml").matches("- alert:").count() - 1);
    for rule in rules {
        let query = rule["expr"].as_str().unwrap();
        assert!(query.contains(r#"{namespace="ops", job="hooks""#) && !query.contains("=~"), "{query}");
        assert_eq!(rule["labels"]["team"], "platform");
        assert!(rule["labels"]["severity"].is_string());
    }

    let map = rendered.iter().find(|object| object["metadata"]["labels"]["grafana_dashboard"] == "1").unwrap();
    assert_eq!(map["data"]["kubehook.json"], chart_file("dashboard.json"));
}
