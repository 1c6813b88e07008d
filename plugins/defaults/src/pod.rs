//! Fills in a Pod's spec.

use serde_json::Value;

use crate::settings::Settings;
use crate::{fill, security};

const EPHEMERAL: &str = "ephemeralContainers";
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", EPHEMERAL];

pub fn fill_all(settings: &Settings, spec: &mut Value) {
    fill_changes(settings, spec, &Value::Null);
    security::fill_pod(&settings.pod_security_context, spec);
}

/// Fills in the containers that `old` lacks, and rewrites the images that differ from its own.
pub fn fill_changes(settings: &Settings, spec: &mut Value, old: &Value) {
    let pod = spec.clone();
    for list in CONTAINER_LISTS {
        for container in elements(spec, list) {
            let before = same_name(&old[list], container);
            if before.is_none() {
                security::fill_container(&settings.security_context, container, &pod);
            }
            if before.is_none() && list != EPHEMERAL {
                fill_requests(settings, container, &pod);
            }
            rewrite(settings, container, before, "/image");
        }
    }
    for volume in elements(spec, "volumes") {
        rewrite(settings, volume, same_name(&old["volumes"], volume), "/image/reference");
    }
}

/// A limit is also the default request, and a Pod's own resources bound the sum of its containers' requests.
fn fill_requests(settings: &Settings, container: &mut Value, pod: &Value) {
    let given = [&container["resources"]["limits"], &pod["resources"]["limits"], &pod["resources"]["requests"]];
    let mut requests = settings.requests.clone();
    requests.retain(|name, _| given.iter().all(|amounts| amounts[name].is_null()));
    if !requests.is_empty() {
        fill(&mut container["resources"], "requests", requests);
    }
}

fn rewrite(settings: &Settings, parent: &mut Value, before: Option<&Value>, pointer: &str) {
    let before = before.and_then(|before| before.pointer(pointer));
    if let Some(image) = parent.pointer_mut(pointer).filter(|image| Some(&**image) != before)
        && let Some(rewritten) = image.as_str().and_then(|image| settings.registries.rewrite(image))
    {
        *image = rewritten.into();
    }
}

fn elements<'a>(spec: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|element| element.is_object())
}

fn same_name<'a>(list: &'a Value, element: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|other| other["name"] == element["name"])
}
