//! The subscription to Secrets, and where a Pod names them.

use kubehook_sdk::prelude::*;
use kubehook_workloads::{Locator, Place, PodSpec, Template};
use serde_json::Value;

use crate::references::{References, Referent};

/// The subscription that follows the grant.
const GRANTED: &str = "granted-secrets";

/// Subscribes to the metadata of the Secrets that are granted, if any are, and returns the subscription's name.
pub fn subscribe() -> Result<Option<String>> {
    let current = subscriptions::current();
    let declared = current.iter().find(|own| !own.dynamic && own.api_version == "v1" && own.kind == "Secret");
    if declared.is_none() && coverage::may_watch("v1", "Secret") {
        subscriptions::subscribe(&Subscription::new("v1", "Secret").name(GRANTED).metadata_only().events([]))?;
        return Ok(Some(GRANTED.to_owned()));
    }
    // A subscription outlives the grant that it was opened for.
    if current.iter().any(|own| own.dynamic && own.name == GRANTED) {
        subscriptions::unsubscribe(GRANTED)?;
    }
    Ok(declared.map(|own| own.name.clone()))
}

/// Adds each reference of a Pod to a Secret that is not optional.
pub fn add_references<'a>(template: Template<'a>, spec: &'a PodSpec, references: &mut References<'_>) -> Result<()> {
    let json: Value = template.workload.field(&format!("{}/spec", template.pointer))?.unwrap_or_default();
    let locator = Locator::new(template, spec);
    let mut add = |place: Place<'a>, parent: &Value, field: String, key: &str| {
        let Some(reference) = parent.pointer(&field).filter(|reference| reference["optional"] != true) else {
            return Ok(());
        };
        let Some(name) = reference[key].as_str().filter(|name| !name.is_empty()) else { return Ok(()) };
        let named_by = if place == Place::Pod { "imagePullSecrets".to_owned() } else { place.to_string() };
        references.add(Referent::Secret, name, named_by, || locator.locate(place, &format!("{field}/{key}")))
    };

    for index in 0..elements(&json["imagePullSecrets"]).len() {
        add(Place::Pod, &json, format!("/imagePullSecrets/{index}"), "name")?;
    }
    for ((place, typed), volume) in spec.all_volumes().zip(elements(&json["volumes"])) {
        for source in typed.types() {
            match source {
                "secret" | "azureFile" => add(place, volume, format!("/{source}"), "secretName")?,
                "csi" => add(place, volume, "/csi/nodePublishSecretRef".to_owned(), "name")?,
                "projected" => {
                    for index in 0..elements(&volume["projected"]["sources"]).len() {
                        add(place, volume, format!("/projected/sources/{index}/secret"), "name")?;
                    }
                }
                _ => add(place, volume, format!("/{source}/secretRef"), "name")?,
            }
        }
    }
    let lists = ["initContainers", "containers", "ephemeralContainers"];
    for ((place, _), container) in spec.all_containers().zip(lists.iter().flat_map(|list| elements(&json[list]))) {
        for (list, field) in [("env", "valueFrom/secretKeyRef"), ("envFrom", "secretRef")] {
            for index in 0..elements(&container[list]).len() {
                add(place, container, format!("/{list}/{index}/{field}"), "name")?;
            }
        }
    }
    Ok(())
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
