//! The API server's own PodSecurity admission, as the judge to compare with.

use std::collections::BTreeSet;

use kubehook_tests::{Api, eventually};
use serde_json::{Value, json};

/// How the server's reason for a refusal starts, and the plugin's rule for that control.
const REASONS: [(&str, &str); 17] = [
    ("hostProcess", "host-process"),
    ("host namespaces", "host-namespaces"),
    ("privileged", "privileged"),
    ("non-default capabilities", "capabilities"),
    ("hostPath volumes", "host-path-volumes"),
    ("hostPort", "host-ports"),
    ("probe or lifecycle host", "host-probes"),
    ("forbidden AppArmor profile", "apparmor"),
    ("seLinuxOptions", "selinux"),
    ("procMount", "proc-mount"),
    ("seccompProfile", "seccomp"),
    ("forbidden sysctls", "sysctls"),
    ("unrestricted capabilities", "capabilities"),
    ("restricted volume types", "volume-types"),
    ("allowPrivilegeEscalation != false", "privilege-escalation"),
    ("runAsNonRoot != true", "run-as-non-root"),
    ("runAsUser=0", "run-as-user"),
];

/// The rules that the server finds each Pod to break at this level and version.
pub fn verdicts(api: &Api, level: &str, version: &str, pods: &[Value]) -> Vec<BTreeSet<String>> {
    let namespace = api.namespace(level);
    let path = namespace.path("v1", "Pod");
    let create = |pod: &Value| api.try_send("POST", &format!("{path}?dryRun=All"), pod);
    // Ephemeral containers can only join a Pod that exists, so those Pods get in before the label.
    for pod in pods.iter().filter(|pod| has_ephemeral_containers(pod)) {
        api.send("POST", &path, &without_ephemeral_containers(pod));
    }
    let labels = json!({
        "pod-security.kubernetes.io/enforce": level,
        "pod-security.kubernetes.io/enforce-version": version,
    });
    api.send("PATCH", &format!("/api/v1/namespaces/{namespace}"), &json!({"metadata": {"labels": labels}}));
    let canary = json!({"metadata": {"name": "canary"}, "spec": {"hostPID": true, "containers": [{"name": "app", "image": "app"}]}});
    eventually("the level is enforced", || create(&canary).err());

    let verdict = |pod: &Value| {
        let answer = match has_ephemeral_containers(pod) {
            true => api.try_send("PATCH", &format!("{}?dryRun=All", ephemeral_path(&path, pod)), &ephemeral_patch(pod)),
            false => create(pod),
        };
        let refusal = match answer {
            Ok(_) => return BTreeSet::new(),
            Err(kube::Error::Api(status)) => status.message,
            Err(error) => panic!("{error}"),
        };
        let (_, reasons) = refusal
            .split_once(&format!("violates PodSecurity \"{level}:{version}\": "))
            .unwrap_or_else(|| panic!("refused for another cause: {refusal}\n{pod}"));
        // Each is `reason (detail)`.
        reasons.split("), ").map(rule_for).collect()
    };
    pods.iter().map(verdict).collect()
}

/// Creates the Pod under `path`, with its ephemeral containers.
pub fn store(api: &Api, path: &str, pod: &Value) {
    api.send("POST", path, &without_ephemeral_containers(pod));
    if has_ephemeral_containers(pod) {
        api.send("PATCH", &ephemeral_path(path, pod), &ephemeral_patch(pod));
    }
}

fn rule_for(reason: &str) -> String {
    let known = REASONS.iter().find(|(start, _)| reason.starts_with(start));
    known.unwrap_or_else(|| panic!("the server has a control that the plugin lacks: {reason}")).1.to_owned()
}

fn has_ephemeral_containers(pod: &Value) -> bool {
    pod["spec"]["ephemeralContainers"].is_array()
}

fn without_ephemeral_containers(pod: &Value) -> Value {
    let mut pod = pod.clone();
    pod["spec"]["ephemeralContainers"].take();
    pod
}

fn ephemeral_path(path: &str, pod: &Value) -> String {
    format!("{path}/{}/ephemeralcontainers", pod["metadata"]["name"].as_str().unwrap())
}

fn ephemeral_patch(pod: &Value) -> Value {
    json!({"spec": {"ephemeralContainers": pod["spec"]["ephemeralContainers"]}})
}
