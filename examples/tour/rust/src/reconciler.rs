//! The handler for Deployments, which counts the Pods that each one owns.

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

pub fn reconcile(event: &Event, deployment: &Object) -> Result<()> {
    let mut pods = Vec::new();
    let mut replicas = 0;
    for pod in cache::list("pods", Selection::all().namespace(&deployment.namespace().unwrap_or_default())) {
        let pod = pod?;
        let is_owned = pod.is_owned_by(deployment)?;
        replicas += u32::from(is_owned);
        let controller = pod.controller()?.map(|owner| owner.name);
        pods.push(json!({ "name": pod.name(), "owned": is_owned, "controller": controller }));
    }
    let selector: Option<Value> = deployment.field("/spec/selector")?;
    let mut line = json!({
        "reconciled": deployment.name(),
        "cause": event.cause(),
        "generation": deployment.generation(),
        "condition": deployment.condition("Counted")?,
        "podSpec": deployment.pod_spec::<Value>()?,
        "selector": notations::selector_text(&selector)?,
        "pods": pods,
    });
    let counted = Condition::new("Counted", true, "PodsListed").message("thé");
    line["changed"] = cluster::set_condition(deployment, &counted)?.into();
    if replicas > 0 {
        cluster::merge_status(deployment, &json!({ "replicas": replicas }))?;
    }
    println!("{line}");
    Ok(())
}
