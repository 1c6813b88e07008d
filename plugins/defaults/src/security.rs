//! The security contexts of containers and Pods. A default is left out where it would contradict what is written.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::fill;
use crate::pod::CONTAINER_LISTS;

const KEY: &str = "securityContext";

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ContainerContext {
    allow_privilege_escalation: Option<bool>,
    read_only_root_filesystem: Option<bool>,
    run_as_non_root: Option<bool>,
    run_as_user: Option<u32>,
    run_as_group: Option<u32>,
    seccomp_profile: Option<SeccompProfile>,
    #[serde(skip_serializing)]
    capabilities: Option<Capabilities>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PodContext {
    run_as_non_root: Option<bool>,
    run_as_user: Option<u32>,
    run_as_group: Option<u32>,
    fs_group: Option<u32>,
    seccomp_profile: Option<SeccompProfile>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(tag = "type", deny_unknown_fields, rename_all_fields = "camelCase")]
enum SeccompProfile {
    RuntimeDefault {},
    Localhost { localhost_profile: String },
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Capabilities {
    drop: Vec<String>,
}

pub fn fill_container(defaults: &ContainerContext, container: &mut Value, pod: &Value) {
    if is_windows(pod) {
        return;
    }
    let own = &container[KEY];
    let added = own["capabilities"]["add"].as_array().into_iter().flatten();
    let escalates =
        own["privileged"] == true || added.filter_map(Value::as_str).any(|name| name.ends_with("SYS_ADMIN"));
    let user = if own["runAsUser"].is_null() { &pod[KEY]["runAsUser"] } else { &own["runAsUser"] };
    let mut fields = fields(defaults);
    fields.retain(|name, _| match name.as_str() {
        "allowPrivilegeEscalation" => !escalates,
        "runAsNonRoot" if *user == 0 => false,
        // A container's value would override the Pod's.
        _ => pod[KEY][name].is_null(),
    });
    fill(container, KEY, fields);
    if let Some(Capabilities { drop }) = defaults.capabilities.as_ref().filter(|defaults| !defaults.drop.is_empty()) {
        fill(&mut container[KEY], "capabilities", [("drop".to_owned(), json!(drop))]);
    }
}

pub fn fill_pod(defaults: &PodContext, pod: &mut Value) {
    if is_windows(pod) {
        return;
    }
    let containers = CONTAINER_LISTS.iter().filter_map(|list| pod[list].as_array()).flatten();
    let has_root = containers.chain([&*pod]).any(|part| part[KEY]["runAsUser"] == 0);
    let mut fields = fields(defaults);
    fields.retain(|name, _| name != "runAsNonRoot" || !has_root);
    fill(pod, KEY, fields);
}

/// The API server refuses most of these fields in a Pod for Windows.
fn is_windows(pod: &Value) -> bool {
    pod["os"]["name"] == "windows"
}

fn fields(defaults: &impl Serialize) -> Map<String, Value> {
    let mut fields = json!(defaults).as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null());
    fields
}
