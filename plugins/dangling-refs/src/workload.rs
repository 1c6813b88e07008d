//! What a Pod, or a workload, needs in order to start.
//!
//! A Pod names ConfigMaps and Secrets in volumes, projected volumes, `env` and `envFrom`, and Secrets also in
//! `imagePullSecrets`. A `StatefulSet` names a Service in `serviceName`.

use kubehook_sdk::prelude::*;
use kubehook_workloads::spec::ConfigMapReference;
use kubehook_workloads::{Location, Locator, PodSpec, Template};

use crate::references::{References, Referent};
use crate::secrets;

/// The cluster puts this ConfigMap in every namespace, so no manifest has it.
const ROOT_CA: &str = "kube-root-ca.crt";
const SERVICE_NAME: &str = "/spec/serviceName";

/// Whether this is a Pod or a Job that will not run again, and so needs nothing and serves nothing.
pub fn has_ended(template: Template<'_>) -> Result<bool> {
    let workload = template.workload;
    let is_true = |name| workload.condition(name).map(|found| found.is_some_and(|condition| condition.is_true()));
    Ok(match template.kind.map(|kind| kind.name) {
        Some("Pod") => matches!(workload.field::<String>("/status/phase")?.as_deref(), Some("Succeeded" | "Failed")),
        Some("Job") => is_true("Complete")? || is_true("Failed")?,
        _ => false,
    })
}

pub fn add_references(template: Template<'_>, references: &mut References<'_>) -> Result<()> {
    let spec = template.spec()?;
    add_config_maps(template, &spec, references)?;
    if references.checks_secrets() {
        secrets::add_references(template, &spec, references)?;
    }
    // Some custom kinds of this name have the field too.
    if !template.is("Pod")
        && template.workload.kind() == "StatefulSet"
        && let Some(name) = template.workload.field::<String>(SERVICE_NAME)?.filter(|name| !name.is_empty())
    {
        references.add(Referent::Service, &name, "serviceName", || Location::field(SERVICE_NAME))?;
    }
    Ok(())
}

fn add_config_maps(template: Template<'_>, spec: &PodSpec, references: &mut References<'_>) -> Result<()> {
    let locator = Locator::new(template, spec);
    let mut add = |place, reference: Option<&ConfigMapReference>, field: std::fmt::Arguments<'_>| {
        let required = reference.filter(|reference| reference.optional != Some(true));
        match required.map(|reference| reference.name.as_deref().unwrap_or_default()) {
            None | Some(ROOT_CA) => Ok(()),
            Some(name) => {
                references.add(Referent::ConfigMap, name, place, || locator.locate(place, &format!("{field}/name")))
            }
        }
    };
    for (place, volume) in spec.all_volumes() {
        add(place, volume.config_map.as_ref(), format_args!("/configMap"))?;
        for (index, source) in volume.projected.iter().flat_map(|projected| projected.sources.iter()).enumerate() {
            add(place, source.config_map.as_ref(), format_args!("/projected/sources/{index}/configMap"))?;
        }
    }
    for (place, container) in spec.all_containers() {
        for (index, variable) in container.env.iter().enumerate() {
            let reference = variable.value_from.as_ref().and_then(|source| source.config_map_key_ref.as_ref());
            add(place, reference, format_args!("/env/{index}/valueFrom/configMapKeyRef"))?;
        }
        for (index, source) in container.env_from.iter().enumerate() {
            add(place, source.config_map_ref.as_ref(), format_args!("/envFrom/{index}/configMapRef"))?;
        }
    }
    Ok(())
}
