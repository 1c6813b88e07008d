//! The host as a webhook of a real API server. `tests/timelines/admission.test.yaml` has the decisions in detail.
//!
//! On the shared cluster each host has `-n`, so its webhooks cover only its own namespace.

mod balancer;
mod enforcing;
mod misbehaviour;
mod offline;
mod registration;
mod replay;
mod replicas;

use kubehook_tests::{Cluster, Host, Namespace, Probe, Workspace, eventually, free_ports};
use serde_json::{Value, json};

const ENFORCE: &str = "admission: {mode: enforce}\n";
const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1";

/// A host that answers reviews.
struct Webhook {
    host: Host,
    probe: Probe,
    port: u16,
}

impl Webhook {
    /// The API server reaches it directly, unless `flags` have an `--admission-url`.
    #[track_caller]
    fn start_on(workspace: &Workspace, kubeconfig: &std::path::Path, flags: &str) -> Self {
        let [port] = free_ports();
        let url = if flags.contains("--admission-url") {
            String::new()
        } else {
            format!("--admission-url https://127.0.0.1:{port}")
        };
        let arguments = format!("run plugins {} --admission-listen 127.0.0.1:{port} {url} {flags}", Probe::FLAG);
        let host = workspace.start_on(kubeconfig, &arguments);
        Self { probe: Probe::of(&host), host, port }
    }

    /// The host's webhook configurations have the namespace's name.
    #[track_caller]
    fn start_in(workspace: &Workspace, namespace: &Namespace, flags: &str) -> Self {
        let flags = format!("-n {namespace} --admission-name {namespace} {flags}");
        Self::start_on(workspace, &Cluster::shared().kubeconfig("admin"), &flags)
    }
}

/// Creates an object in a dry run, and returns it as it would be stored, or the error's text.
fn try_on(cluster: &Cluster, namespace: &str, object: &Value) -> Result<Value, String> {
    let root = if object["apiVersion"] == "v1" { "api" } else { "apis" };
    let (version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap().to_lowercase());
    let path = format!("/{root}/{version}/namespaces/{namespace}/{kind}s?dryRun=All");
    cluster.api().try_send("POST", &path, object).map_err(|error| match error {
        kube::Error::Api(status) => format!("{}: {}", status.code, status.message),
        other => other.to_string(),
    })
}

fn try_in(namespace: &Namespace, object: &Value) -> Result<Value, String> {
    try_on(Cluster::shared(), &namespace.name, object)
}

/// Waits until a create is refused with `part` in the message, and returns all of that.
#[track_caller]
fn refusal(namespace: &Namespace, object: &Value, part: &str) -> String {
    eventually(&format!("a create is refused with {part:?}"), || {
        try_in(namespace, object).err().filter(|error| error.contains(part))
    })
}

/// A ConfigMap that tells `judge` what to do.
fn judged(key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-"}, "data": {key: value}})
}

fn bad() -> Value {
    judged("say", "fail owner")
}

fn good() -> Value {
    judged("say", "pass owner")
}

fn validating_path(name: &str) -> String {
    format!("{CONFIGURATIONS}/validatingwebhookconfigurations/{name}")
}

/// The entries of a ValidatingWebhookConfiguration of the shared cluster.
fn webhooks(name: &str) -> Vec<Value> {
    let configuration =
        Cluster::shared().api().try_send("GET", &validating_path(name), &Value::Null).unwrap_or_default();
    configuration["webhooks"].as_array().cloned().unwrap_or_default()
}
