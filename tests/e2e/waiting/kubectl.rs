//! `kubehook wait` beside the real `kubectl wait`, with the same arguments.

use kubehook_tests::{Cluster, Ended, Host, Namespace, eventually};
use serde_json::{Value, json};

use super::{start, waiting};
use crate::namespace;

/// Whether the condition is met, and the arguments.
const STANDING: &[(bool, &str)] = &[
    (true, "deploy/web --for=create"),
    (true, "deployment web --for=create"),
    (true, "deployments/web --for=Create"),
    (true, "Deployment/web --for=create"),
    (true, "deployments.apps/web --for=create"),
    (true, "deploy.apps/web --for=create"),
    (true, "deployments.v1.apps/web --for=create"),
    (true, "Deployment.v1.apps/web --for=create"),
    (true, "gz/ready --for=create"),
    (true, "gizmos.waiting/ready --for=create"),
    (true, "gizmo.waiting.example.com/ready --for=create"),
    (true, "ns/default --for=jsonpath={.status.phase}=Active"),
    (false, "gz/missing --for=create"),
    (true, "gz/missing --for=delete"),
    (true, "gz -l tier=none --for=delete"),
    (false, "gz/ready --for=delete"),
    (true, "gz/ready --for=condition=Ready"),
    (true, "gz/ready --for=condition=rEADY=tRUE"),
    (false, "gz/ready --for=condition=Ready=False"),
    (true, "gz/ready --for=condition=Degraded=false"),
    (false, "gz/ready --for=condition=Degraded"),
    (false, "gz/ready --for=condition=Unheard=False"),
    (false, "gz/missing --for=condition=Ready"),
    (false, "gz/stale-status --for=condition=Ready"),
    (false, "gz/stale-condition --for=condition=Ready"),
    (true, "gz/fresh-condition --for=condition=Ready"),
    (false, "deploy/web --for=condition=Available"),
    (true, "gz -l tier=good --for=condition=Ready"),
    (true, "gz -A -l tier=good --for=condition=Ready"),
    (false, "gz -l tier=none --for=condition=Ready"),
    (false, "gz --all --for=condition=Ready"),
    (true, "gz/ready --for=jsonpath={.spec.phase}=Running"),
    (false, "gz/ready --for=jsonpath={.spec.phase}=running"),
    (true, "gz/ready --for=jsonpath={.spec.phase}='Running'"),
    (true, "gz/ready --for=jsonpath=.spec.phase=Running"),
    (true, "gz/ready --for=jsonpath=spec.phase=Running"),
    (true, "gz/ready --for=jsonpath={spec.phase}=Running"),
    (true, "gz/ready --for=jsonpath={.spec['phase']}=Running"),
    (true, "gz/ready --for=jsonpath={..phase}=Running"),
    (true, "gz/ready --for=jsonpath={.spec.padded}=text"),
    (true, "gz/ready --for=jsonpath={.spec.size}=3"),
    (false, "gz/ready --for=jsonpath={.spec.size}=3.0"),
    (true, "gz/ready --for=jsonpath={.spec.share}=0.5"),
    (true, "gz/ready --for=jsonpath={.spec.paused}=false"),
    (true, "gz/ready --for=jsonpath={.spec.paused}"),
    (true, "gz/ready --for=jsonpath={.spec.empty}"),
    (true, "gz/ready --for=jsonpath={.spec.ports}"),
    (false, "gz/ready --for=jsonpath={.spec.unheard.of}"),
    (false, "gz/ready --for=jsonpath={.spec.ports}=80"),
    (true, "gz/ready --for=jsonpath={.spec.ports[0].port}=80"),
    (true, "gz/ready --for=jsonpath={.spec.ports[-1].port}=443"),
    (true, "gz/ready --for=jsonpath={.spec.ports[1:].port}=443"),
    (false, "gz/ready --for=jsonpath={.spec.ports[*].port}=80"),
    (true, "gz/ready --for=jsonpath={.spec.ports[*].tls-name}=a.b"),
    (true, "gz/ready --for=jsonpath={.spec.ports[?(@.port>100)].port}=443"),
    (true, "gz/ready --for=jsonpath={.spec.ports[?(@.tls-name)].port}=443"),
    (true, "gz/ready --for=jsonpath={.spec.ports[?(@.tls-name=='a.b')].port}=443"),
    (true, r#"gz/ready --for=jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#),
    (true, r#"gz/ready --for=jsonpath=status.conditions[?(@.type=="Degraded")].status=False"#),
    (false, r#"gz/ready --for=jsonpath={.status.conditions[?(@.type=="ready")].status}"#),
    (true, r"gz/ready --for=jsonpath={.metadata.labels.app\.kubernetes\.io/part-of}=shop"),
    (true, r"gz/ready --for=jsonpath={.metadata.labels['app\.kubernetes\.io/part-of']}=shop"),
    (false, "gz/ready --for=jsonpath={.metadata.labels.app.kubernetes.io/part-of}=shop"),
    (true, "gz/ready --for=jsonpath={.metadata.managedFields[0].manager}=test"),
];

fn kubectl(arguments: &str) -> Host {
    Host::spawn(&mut Cluster::shared().kubectl_command(arguments))
}

fn install_gizmos() {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({"metadata": {"name": "gizmos.waiting.example.com"}, "spec": {
        "group": "waiting.example.com", "scope": "Namespaced",
        "names": {"kind": "Gizmo", "plural": "gizmos", "shortNames": ["gz"]},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    Cluster::shared().api().send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    // This also renews kubectl's cache of short names.
    eventually("kubectl knows the kind", || kubectl("api-resources").wait().stdout.contains("Gizmo").then_some(()));
    eventually("the kind is served", || (kubectl("get gz").wait().code == Some(0)).then_some(()));
}

fn fill(namespace: &Namespace) {
    let gizmo = |name: &str, tier: &str, status: Value| {
        namespace.apply(&json!({
            "apiVersion": "waiting.example.com/v1", "kind": "Gizmo",
            "metadata": {"name": name, "labels": {"tier": tier, "app.kubernetes.io/part-of": "shop"}},
            "spec": {
                "phase": "Running", "padded": " text\n", "empty": "", "size": 3, "share": 0.5, "paused": false,
                "ports": [{"port": 80}, {"port": 443, "tls-name": "a.b"}],
            },
            "status": status,
        }))
    };
    let ready = json!({"type": "Ready", "status": "True"});
    let as_of = |generation: u32| json!([{"type": "Ready", "status": "True", "observedGeneration": generation}]);
    gizmo("ready", "good", json!({"conditions": [{"type": "Degraded", "status": "False"}, ready]}));
    gizmo("fresh-condition", "good", json!({"observedGeneration": 0, "conditions": as_of(1)}));
    gizmo("stale-condition", "bad", json!({"observedGeneration": 1, "conditions": as_of(0)}));
    gizmo("stale-status", "bad", json!({"observedGeneration": 0, "conditions": [ready]}));

    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    namespace.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}));
}

#[test]
fn wait_agrees_with_kubectl_on_what_exists() {
    let namespace = namespace("agree");
    install_gizmos();
    fill(&namespace);
    let mut disagreements = Vec::new();
    for &(is_met, case) in STANDING {
        let scope = if case.contains(" -A ") { String::new() } else { format!("-n {namespace}") };
        let arguments = format!("wait {case} {scope} --timeout={}", if is_met { "1m" } else { "0" });
        let [ours, theirs] = [start(&arguments), kubectl(&arguments)].map(Host::wait);
        let code = Some(i32::from(!is_met));
        // kubectl names the objects that it got through before it failed.
        if ours.code != code || theirs.code != code || is_met && ours.stdout != theirs.stdout {
            disagreements.push(format!("{case}\n  kubehook: {ours:?}\n  kubectl: {theirs:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

/// Starts both, makes `change` once both wait, and checks that both succeed with `printed`.
#[track_caller]
fn both_end_on(namespace: &Namespace, case: &str, printed: &str, change: impl FnOnce()) {
    let theirs = kubectl(&format!("wait {case} -n {namespace} --timeout=-1s -v=6"));
    let ours = waiting(&Cluster::shared().kubeconfig("admin"), &format!("{case} -n {namespace}"));
    theirs.logged(if case.ends_with("create") { "404 Not Found" } else { "watch=true" });
    change();
    for Ended { code, stdout, log, .. } in [ours, theirs].map(Host::wait) {
        assert_eq!((code, stdout.as_str()), (Some(0), printed), "{case}: {log}");
    }
}

#[test]
fn wait_agrees_with_kubectl_on_what_happens_later() {
    let namespace = namespace("agree-later");
    let labelled = |name| drop(namespace.put_with(name, 1, "labels", json!({"app": "web"})));
    both_end_on(&namespace, "cm/a --for=create", "configmap/a condition met", || labelled("a"));
    both_end_on(&namespace, "cm/a --for=jsonpath={.data.value}=2", "configmap/a condition met", || {
        namespace.put("a", 2);
    });
    labelled("a");
    both_end_on(&namespace, "cm -l app=web --for=delete", "configmap/a condition met", || {
        labelled("successor");
        namespace.delete("a");
    });
}
