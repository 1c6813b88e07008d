//! What a Pod, or a workload, needs in order to start.

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::ConfigMapReference;
use kubehook_workloads::{Place, PodSpec};

use crate::references::{CONFIG_MAP, References, SERVICE};

/// The cluster puts this ConfigMap in every namespace, so no manifest has it.
const ROOT_CA: &str = "kube-root-ca.crt";

/// Whether this is a Pod or a Job that will not run again, and so needs nothing any more.
pub fn has_ended(workload: &Object) -> Result<bool> {
    let is_true = |name| workload.condition(name).map(|found| found.is_some_and(|condition| condition.is_true()));
    Ok(match workload.kind().as_str() {
        "Pod" => matches!(workload.field::<String>("/status/phase")?.as_deref(), Some("Succeeded" | "Failed")),
        "Job" => is_true("Complete")? || is_true("Failed")?,
        _ => false,
    })
}

pub fn references(workload: &Object) -> Result<References> {
    let mut references = References::default();
    for (place, reference) in config_maps(&PodSpec::of(workload)?) {
        let name = reference.name.as_deref().unwrap_or_default();
        if reference.optional != Some(true) && name != ROOT_CA {
            references.add(CONFIG_MAP, name, place);
        }
    }
    if workload.kind() == "StatefulSet"
        && let Some(name) = workload.field::<String>("/spec/serviceName")?.filter(|name| !name.is_empty())
    {
        references.add(SERVICE, &name, "serviceName");
    }
    Ok(references)
}

fn config_maps(spec: &PodSpec) -> impl Iterator<Item = (Place<'_>, &ConfigMapReference)> {
    let in_volumes = spec.all_volumes().flat_map(|(place, volume)| {
        let sources = volume.projected.iter().flat_map(|projected| projected.sources.iter());
        let projected = sources.filter_map(|source| source.config_map.as_ref());
        volume.config_map.iter().chain(projected).map(move |reference| (place, reference))
    });
    let in_containers = spec.all_containers().flat_map(|(place, container)| {
        let keys =
            container.env.iter().filter_map(|variable| variable.value_from.as_ref()?.config_map_key_ref.as_ref());
        let whole = container.env_from.iter().filter_map(|source| source.config_map_ref.as_ref());
        keys.chain(whole).map(move |reference| (place, reference))
    });
    in_volumes.chain(in_containers)
}
