//! Shipped and released plugins, enforced by a real API server.

use std::fs;

use kubehook_tests::{Cluster, Workspace, eventually, in_repository};
use serde_json::{Value, json};

use super::{ENFORCE, Webhook, bad, good, refusal, try_in};
use crate::namespace;

fn pod(name: &str, container: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}})
}

fn offender(name: &str) -> Value {
    json!({"name": name, "image": "nginx", "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}})
}

#[test]
fn a_policy_built_with_the_first_release_enforces_with_lookups_and_then_warns() {
    let (cluster, shop, workspace) = (Cluster::shared(), namespace("released"), Workspace::default());
    let settings = fs::read_to_string(in_repository("tests/frozen/plugins/tour.yaml")).unwrap();
    let settings = settings.split_once('\n').unwrap().1;
    workspace.save("plugins/tour.wasm", fs::read(in_repository("tests/frozen/plugins/tour-rust.wasm")).unwrap());
    workspace.save("plugins/tour.yaml", format!("{settings}{ENFORCE}"));
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let needing = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "annotations": {"needs": name}}});

    let message = refusal(&shop, &needing("plain"), "403: admission webhook \"tour.kubehook.io\" denied the request");
    assert!(
        message.contains(&format!("policy `tour` refuses ConfigMap/{shop}/a\n  needs: plain is missing\n")),
        "{message}"
    );
    shop.put("plain", 1);
    eventually("the lookup finds it", || try_in(&shop, &needing("plain")).ok());

    workspace.save("plugins/tour.yaml", format!("{settings}admission: {{mode: warn}}"));
    eventually("it only warns", || try_in(&shop, &needing("other")).ok());
    workspace.save("map.json", needing("other").to_string());
    let created =
        cluster.kubectl_command(&format!("create -n {shop} -f")).arg(workspace.path("map.json")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&created.stderr), "Warning: tour/needs: other is missing\n");

    let status = webhook.probe.shows("/plugins/0/admission/reviews/validate/decisions/warned", 2);
    assert_eq!((&status["admission"]["webhooks"], &status["healthy"]), (&json!(1), &json!(true)));
    webhook.probe.measures(r#"kubehook_admission_reviews_total{plugin="tour",phase="validate",decision="warned"}"#, 2);
    assert!(webhook.probe.metric("kubehook_admission_review_duration_seconds_count") >= Some(4.0));
    let table = workspace.run(&format!("status --addr {}", webhook.probe.address)).expect(0, &[]).stdout;
    assert!(table.contains(&format!("ready, webhooks in {shop}: 1")) && table.contains("2 warned, mean"), "{table}");
}

#[test]
fn an_old_offender_can_be_edited_finalized_and_deleted_but_cannot_get_worse() {
    let (api, shop) = (Cluster::shared().api(), namespace("offender"));
    let mut old = pod("old", offender("app"));
    old["metadata"]["finalizers"] = json!(["example.com/hold"]);
    shop.apply(&old);
    let workspace = Workspace::with("pod-security", ENFORCE);
    let _webhook = Webhook::start_in(&workspace, &shop, "");
    let message = refusal(&shop, &pod("new", offender("app")), "capabilities: ");

    let path = format!("{}/old", shop.path("v1", "Pod"));
    api.send("PATCH", &path, &json!({"metadata": {"labels": {"a": "b"}}}));
    let debugging = json!({"spec": {"ephemeralContainers": [offender("debug")]}});
    let error = api.try_send("PATCH", &format!("{path}/ephemeralcontainers"), &debugging).unwrap_err().to_string();
    assert!(error.contains("pod-security") && error.contains("debug"), "{error}");
    api.send("DELETE", &path, &Value::Null);
    api.send("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
    assert!(api.try_send("GET", &path, &Value::Null).is_err());

    workspace.save("plugins/pod-security.yaml", format!("{ENFORCE}waivers:\n{}", message.lines().last().unwrap()));
    eventually("the waiver from the refusal applies", || try_in(&shop, &pod("new", offender("app"))).ok());
    assert!(try_in(&shop, &pod("other", offender("app"))).is_err());

    // The waiver for a workload also covers its Pods, and that for a generated name the next such name.
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [offender("app")]}}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "web"}, "spec": spec});
    let of_job = try_in(&shop, &job).unwrap_err();
    assert!(of_job.ends_with(r#"names: ["web","web-*"], reason: WHY}"#) && !of_job.contains("kinds"), "{of_job}");
    let mut generated = pod("", offender("app"));
    generated["metadata"] = json!({"generateName": "web-"});
    assert!(try_in(&shop, &generated).unwrap_err().contains(r#"names: ["web-*"]"#));
}

#[test]
fn defaults_come_before_the_policies_in_the_cluster_and_in_a_check() {
    let shop = namespace("defaulted");
    let workspace =
        Workspace::with("allowed-registries", &format!("{ENFORCE}config: {{registries: [registry.example.com]}}"));
    let defaults = "allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [mutate]}]}
config: {requests: {cpu: 50m}, registries: {docker.io: registry.example.com/hub}}\n";
    workspace.add("defaults", &format!("{defaults}{ENFORCE}"));
    let webhook = Webhook::start_in(&workspace, &shop, "");
    let with_image = |image| {
        let mut pod = pod("", json!({"name": "app", "image": image}));
        pod["metadata"] = json!({"generateName": "web-"});
        pod
    };
    refusal(&shop, &with_image("images.example.org/a"), "image-registry");
    let stored = eventually("the image is rewritten", || try_in(&shop, &with_image("nginx")).ok());
    let container = &stored["spec"]["containers"][0];
    assert_eq!(container["image"], "registry.example.com/hub/library/nginx");
    assert_eq!(container["resources"], json!({"requests": {"cpu": "50m"}}));
    assert_eq!(webhook.probe.status()["plugins"][1]["calls"], 1, "it watches nothing, and has had only `on-synced`");

    workspace.save("good.json", with_image("nginx").to_string());
    workspace.save("bad.json", with_image("images.example.org/a").to_string());
    let report = workspace.run("check plugins good.json").expect(0, &[]);
    assert!(format!("{}{}", report.stdout, report.log).contains("`defaults` changed 1 object"), "{report:?}");
    workspace.run("check plugins bad.json").expect(1, &[]);
    workspace.save("plugins/defaults.yaml", format!("{defaults}admission: {{mode: warn}}"));
    workspace.run("check plugins good.json").expect(1, &[]);
}

#[test]
fn a_plugin_whose_secret_is_gone_follows_its_failure_policy_until_that_is_back() {
    let shop = namespace("revoked");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "rules"}, "stringData": {"a": "b"}});
    shop.apply(&secret);
    let config = format!("configFrom: {{banned: {{secret: {{namespace: {shop}, name: rules, key: a}}}}}}");
    let workspace = Workspace::with("judge", &format!("{ENFORCE}{config}"));
    let _webhook = Webhook::start_in(&workspace, &shop, "");
    refusal(&shop, &bad(), "owner");
    Cluster::shared().api().send("DELETE", &format!("{}/rules", shop.path("v1", "Secret")), &Value::Null);
    refusal(&shop, &good(), "it is paused, since the Secret");
    shop.apply(&secret);
    eventually("it answers again", || try_in(&shop, &good()).ok());
}
