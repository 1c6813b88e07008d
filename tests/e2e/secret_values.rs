//! No command prints the value of a Secret, a token, or the path of a webhook.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Cluster, Ended, Host, Probe, Workspace, component, free_ports};
use serde_json::json;

use crate::capabilities::web::Web;
use crate::namespace;

/// Each planted value starts with this. Its length is a multiple of three, so its base64 starts each value's too.
const MARKER: &str = "pl4nted-m4rk";

#[test]
fn a_marker_in_a_secret_a_token_and_a_webhooks_path_is_in_no_output_of_any_command() {
    let cluster = Cluster::shared();
    let here = namespace("marked");
    let web = Web::start();
    let workspace = Workspace::default();
    let [closed] = free_ports();
    let secret = |name: &str, value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}});
    // kubectl repeats the value in an annotation.
    let apply =
        |name: &str, value: &str| cluster.kubectl(&format!("apply -n {here} -f -"), secret(name, value).to_string());
    let value = format!("{MARKER}-value");
    apply("data", &value);
    apply("token", &format!("{MARKER}-token"));
    here.put("trigger", 1);

    let reads_secrets = "{apiVersion: v1, kind: Secret, verbs: [get, list, watch, patch]}";
    let steps = json!([
        ["blab"],
        ["post", format!("http://{}/{MARKER}-path", web.address), ""],
        ["post", format!("http://127.0.0.1:{closed}/{MARKER}-path"), value],
        ["post", format!("https://127.0.0.1:{closed}/{MARKER}-ungranted"), ""],
        ["create", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": here.name, "name": "copy"}, "data": {"copied": value}}],
        ["give-up"],
    ]);
    let token = format!("{{secret: {{namespace: {here}, name: token, key: value}}}}");
    let origins = format!("['http://{}', 'http://127.0.0.1:{closed}']", web.address);
    let puppet = format!(
        "subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps, fieldSelector: metadata.name=trigger}}]\n\
         config: {{maps/add: {steps}}}\nconfigFrom: {{word: {token}}}\ninbound: {{token: {token}}}\n\
         allow: {{http: {origins}, kubernetes: [{reads_secrets}, {{apiVersion: v1, kind: ConfigMap, verbs: [create]}}]}}"
    );
    workspace.add("puppet", &puppet);
    let secrets = "subscriptions: [{apiVersion: v1, kind: Secret}]";
    workspace
        .add("event-log", &format!("{secrets}\nconfig: {{object: true}}\nallow: {{kubernetes: [{reads_secrets}]}}"));
    workspace.add("judge", "{}");
    workspace.save("broken/event-log.wasm", component("event-log"));
    workspace.save("broken/event-log.yaml", format!("allow: {{http: ['http://{}/{MARKER}-path']}}", web.address));
    workspace.save("broken/quoted.yaml", format!("module: event-log.wasm\nconfig: {{url: '{MARKER}-unclosed}}"));
    workspace.save("manifests.json", format!("{}\n{}", secret("data", &value), secret("token", &value)));
    let mut invalid = secret("invalid", "");
    invalid["data"] = json!({"value": format!("{MARKER}!")});
    workspace.save("invalid.json", invalid.to_string());
    let kubeconfig = cluster.kubeconfig("admin");
    let refused = fs::read_to_string(&kubeconfig).unwrap().replace("\"token\":\"", &format!("\"token\":\"{MARKER}"));
    assert!(refused.contains(MARKER));
    workspace.save("refused.json", refused);

    let start = |arguments: &str| workspace.start_on(&kubeconfig, &format!("{arguments} --log debug"));
    let mut outputs = Vec::new();
    let mut keep = |command: &str, Ended { stdout, log, .. }: Ended| outputs.push((command.to_owned(), stdout + &log));
    for command in [
        format!("run plugins -n {here} --once --dry-run"),
        format!("run plugins -n {here} --once --dry-run --log-format json"),
        format!("run plugins -n {here} --once --timeout 1s --checkpoint none --kubeconfig refused.json"),
        format!("run plugins -n {here} --once -f manifests.json"),
        format!("run plugins -n {here} --once -f invalid.json"),
        format!("run broken -n {here} --once --dry-run"),
        format!("check plugins -n {here}"),
        format!("check plugins -n {here} -f manifests.json -o json"),
        format!("check plugins -n {here} -f manifests.json -o sarif --over-cluster"),
        format!("check plugins -n {here} -f manifests.json -o junit"),
        "inspect plugins".to_owned(),
        "inspect broken".to_owned(),
        "rbac plugins".to_owned(),
        "rbac broken".to_owned(),
        format!("wait secret/data -n {here} --for jsonpath={{.data.value}}={MARKER} --timeout 1s"),
        format!("release puppet -n {here}"),
    ] {
        keep(&command, start(&command).wait());
    }

    let flags = format!("-n {here} {} --inbound-listen 127.0.0.1:0 --checkpoint saved", Probe::FLAG);
    let host = start(&format!("run plugins {flags}"));
    let watches = ["", "-o json"].map(|format| start(&format!("watch secret -n {here} {format}")));
    let probe = Probe::of(&host);
    probe.shows("/plugins/2/givenUp", 1);
    host.line(json!({"event": "add", "name": "data"}));
    watches[1].line(json!({}));
    let version = {
        apply("data", &format!("{MARKER}-changed"));
        host.line(json!({"event": "update", "name": "data"}))["resourceVersion"].take()
    };
    watches[1].line(json!({"resourceVersion": version}));
    for format in ["table", "json"] {
        keep("status", workspace.run(&format!("status --addr {} -o {format}", probe.address)));
    }
    let routes = ["/status", "/metrics", "/readyz"].map(|path| (path.to_owned(), probe.ask("GET", path).1));
    keep("run", host.stop());
    watches.map(Host::stop).into_iter().for_each(|ended| keep("watch", ended));
    keep("checkpoint show", start("checkpoint show --checkpoint saved -o json").wait().expect(0, &[]));

    assert!(web.requests().iter().any(|request| request.contains(MARKER)), "the webhook gets its path");
    assert!(outputs[0].1.contains("would create ConfigMap") && outputs[0].1.contains("would POST"), "{}", outputs[0].1);
    let forms = [MARKER.to_owned(), BASE64_STANDARD.encode(MARKER)];
    let leaks = outputs.iter().chain(&routes).flat_map(|(command, output)| {
        let lines = output.lines().filter(|line| forms.iter().any(|form| line.contains(form)));
        lines.map(move |line| format!("{command}: {line}"))
    });
    assert_eq!(Vec::from_iter(leaks), [""; 0]);
    assert!(outputs.iter().all(|(_, output)| !output.is_empty() && !output.contains("Usage:")), "{outputs:#?}");
}
