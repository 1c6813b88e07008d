//! The defaults of the kinds that have no Pod template.

use serde_json::{Value, json};

use super::fields::{at, ensure_map, fill, map, set_default};
use crate::schema::types::Fields;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub fn service(spec: &mut Fields) {
    if at(spec, &["sessionAffinity"]) == "None" {
        spec.remove("sessionAffinityConfig");
    } else {
        fill(spec, &["sessionAffinityConfig", "clientIP"], json!({"timeoutSeconds": 10800}));
    }
    let is = |service_type: &str| at(spec, &["type"]) == service_type;
    let is_load_balancer = is("LoadBalancer");
    let is_external = is_load_balancer || is("NodePort") || is("ClusterIP") && spec.contains_key("externalIPs");
    if !is("ExternalName") {
        set_default(spec, "internalTrafficPolicy", "Cluster");
    }
    if is_external {
        set_default(spec, "externalTrafficPolicy", "Cluster");
    }
    if is_load_balancer {
        set_default(spec, "allocateLoadBalancerNodePorts", true);
    }
}

pub fn service_port(port: &mut Fields) {
    let is_unset = port.get("targetPort").is_none_or(|target| target == 0 || target == "");
    if let Some(number) = at(port, &["port"]).as_i64().filter(|_| is_unset) {
        port.insert("targetPort".to_owned(), number.into());
    }
}

pub fn network_policy(spec: &mut Fields) {
    let types = if spec.contains_key("egress") { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) };
    set_default(spec, "policyTypes", types);
}

pub fn namespace(namespace: &mut Fields) {
    fill(namespace, &["status"], json!({"phase": "Active"}));
}

pub fn new_namespace(namespace: &mut Fields) {
    if let Some(spec) = ensure_map(namespace, &["spec"])
        && let Value::Array(finalizers) = spec.entry("finalizers").or_insert(json!([]))
        && !finalizers.iter().any(|finalizer| finalizer == "kubernetes")
    {
        finalizers.push("kubernetes".into());
    }
}

pub fn pending(object: &mut Fields) {
    fill(object, &["status"], json!({"phase": "Pending"}));
}

/// A StatefulSet's claim templates are claims too, and get their `apiVersion` and `kind` here.
pub fn claim(claim: &mut Fields) {
    set_default(claim, "apiVersion", "v1");
    set_default(claim, "kind", "PersistentVolumeClaim");
    pending(claim);
}

/// `dataSource` and `dataSourceRef` mirror each other, unless the source is in another namespace.
pub fn new_claim(claim: &mut Fields) {
    let Some(spec) = map(claim, &["spec"]) else { return };
    let source = spec.get("dataSource").or(spec.get("dataSourceRef"));
    if let Some(source) = source.filter(|source| source.is_object() && source["namespace"].is_null()).cloned() {
        set_default(spec, "dataSource", source.clone());
        set_default(spec, "dataSourceRef", source);
    }
}

pub fn limit_range_item(item: &mut Fields) {
    if at(item, &["type"]) == "Container" {
        for (to, from) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
            fill(item, &[to], at(item, &[from]).clone());
        }
    }
}

/// The metric of autoscaling/v2 for a target of CPU utilisation.
pub fn cpu_metric(percent: Value) -> Value {
    let mut metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}});
    metric["resource"]["target"]["averageUtilization"] = percent;
    metric
}

pub fn autoscaler(spec: &mut Fields) {
    set_default(spec, "minReplicas", 1);
    set_default(spec, "metrics", [cpu_metric(80.into())]);
    let Some(behavior) = map(spec, &["behavior"]) else { return };
    let pods = json!({"type": "Pods", "value": 4, "periodSeconds": 15});
    let percent = json!({"type": "Percent", "value": 100, "periodSeconds": 15});
    let up = json!({"selectPolicy": "Max", "stabilizationWindowSeconds": 0, "policies": [pods, percent]});
    fill(behavior, &["scaleUp"], up);
    fill(behavior, &["scaleDown"], json!({"selectPolicy": "Max", "policies": [percent]}));
}

pub fn role_reference(reference: &mut Fields) {
    if reference.get("apiGroup").is_none_or(|group| group == "") {
        reference.insert("apiGroup".to_owned(), RBAC_GROUP.into());
    }
}

pub fn subject(subject: &mut Fields) {
    if matches!(at(subject, &["kind"]).as_str(), Some("User" | "Group")) {
        set_default(subject, "apiGroup", RBAC_GROUP);
    }
}

pub fn device_request(request: &mut Fields) {
    set_default(request, "allocationMode", "ExactCount");
    if at(request, &["allocationMode"]) == "ExactCount" {
        set_default(request, "count", 1);
    }
}

pub fn definition_names(names: &mut Fields) {
    let Some(kind) = at(names, &["kind"]).as_str().map(str::to_owned) else { return };
    set_default(names, "singular", kind.to_lowercase());
    set_default(names, "listKind", format!("{kind}List"));
}
