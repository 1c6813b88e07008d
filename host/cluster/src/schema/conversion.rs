//! Converts between the versions of a built-in kind. Only HorizontalPodAutoscaler has two.

use serde_json::{Value, json};

use super::defaults::cpu_metric;
use super::types::Fields;
use crate::Kind;

/// The annotations in which autoscaling/v1 holds the fields that it lacks start with this.
const ANNOTATION_PREFIX: &str = "autoscaling.alpha.kubernetes.io/";
const TARGET: &str = "targetCPUUtilizationPercentage";
const CURRENT: &str = "currentCPUUtilizationPercentage";

/// Converts `object` from one version to another, or says why it cannot.
pub fn convert(object: &mut Value, from: &Kind, to: &Kind) -> Result<(), &'static str> {
    match (from.api_version(), to.api_version()) {
        ("autoscaling/v1", "autoscaling/v2") => autoscaler_to_v2(object),
        ("autoscaling/v2", "autoscaling/v1") => autoscaler_to_v1(object),
        _ => Err("no conversion between those versions is known"),
    }
}

fn autoscaler_to_v2(object: &mut Value) -> Result<(), &'static str> {
    if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        if ["metrics", "behavior"].iter().any(|name| annotations.contains_key(&format!("{ANNOTATION_PREFIX}{name}"))) {
            return Err("it has metrics or behavior in annotations");
        }
        annotations.retain(|name, _| !name.starts_with(ANNOTATION_PREFIX));
    }
    if let Some(spec) = part(object, "spec")
        && let Some(target) = spec.remove(TARGET)
    {
        spec.insert("metrics".to_owned(), json!([cpu_metric(target)]));
    }
    if let Some(status) = part(object, "status")
        && let Some(current) = status.remove(CURRENT)
    {
        let resource = json!({"name": "cpu", "current": {"averageUtilization": current}});
        status.insert("currentMetrics".to_owned(), json!([{"type": "Resource", "resource": resource}]));
    }
    Ok(())
}

/// An API server puts the rest of the status into annotations. Here it is dropped.
fn autoscaler_to_v1(object: &mut Value) -> Result<(), &'static str> {
    if let Some(spec) = part(object, "spec") {
        let metrics = spec.remove("metrics").unwrap_or_default();
        let target = &metrics[0]["resource"]["target"]["averageUtilization"];
        if spec.contains_key("behavior") || metrics != json!([cpu_metric(target.clone())]) {
            return Err("it has behavior or metrics that autoscaling/v1 has no fields for");
        }
        spec.insert(TARGET.to_owned(), target.clone());
    }
    if let Some(status) = part(object, "status") {
        status.remove("conditions");
        let metrics = status.remove("currentMetrics").unwrap_or_default();
        let cpu = metrics.as_array().into_iter().flatten().find(|metric| metric["resource"]["name"] == "cpu");
        let current = cpu.and_then(|cpu| cpu.pointer("/resource/current/averageUtilization"));
        status.extend(current.map(|current| (CURRENT.to_owned(), current.clone())));
    }
    Ok(())
}

fn part<'a>(object: &'a mut Value, name: &str) -> Option<&'a mut Fields> {
    object.get_mut(name)?.as_object_mut()
}
