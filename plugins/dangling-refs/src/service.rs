//! Whether a Service selects a Pod: one that exists, or one that a workload would make.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind, pod_labels};

pub const FIELDS: &[&str] = &["/spec/selector", "/spec/type"];

/// The host indexes an object's own labels by itself, and those of a template on request.
const INDEX: &str = "template-labels";
/// With more templates than this under one label, it is worth trying another.
const FEW: u16 = 8;
/// Only a controller sets these, so no template has them.
const POD_NAMING_LABELS: [&str; 4] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "job-name", "batch.kubernetes.io/job-name"];

type Selector = BTreeMap<String, String>;

/// The subscription to a workload kind, with the index that [`judge`] needs.
pub fn indexed_subscription(kind: &WorkloadKind) -> Subscription {
    if !makes_pods(kind) {
        return kind.subscription();
    }
    kind.subscription().index(INDEX, Index::fields([format!("{}/metadata/labels", kind.template)]))
}

pub fn judge(service: &Object, caches: &mut WorkloadCaches) -> Result<Option<Finding>> {
    let selector = selector(service)?;
    if selector.is_empty() || service.field::<String>("/spec/type")?.as_deref() == Some("ExternalName") {
        return Ok(None);
    }
    let namespace = service.namespace().unwrap_or_default();
    let text = notations::selector_text(&selector)?;
    let pods = Selection::all().namespace(&namespace).label_selector(&text).page_size(1);

    for kind in WorkloadKind::ALL {
        let is_selected = match kind.name {
            "Pod" => caches.any(kind, pods.clone(), |_, _| Ok(true))?,
            _ if makes_pods(kind) => {
                let workloads = candidates(kind, &selector, &namespace, caches)?;
                caches.any(kind, workloads, |caches, workload| {
                    Ok(would_select(&selector, workload) && !caches.is_revision(workload)?)
                })?
            }
            _ => false,
        };
        if is_selected {
            return Ok(None);
        }
    }
    let message =
        format!("no Pod or Pod template has the labels `{text}`; correct the selector, or remove the Service");
    Ok(Some(Finding::fail("selects-no-pod", message)))
}

/// The workloads whose template has one of the selector's labels: a rare one, if there is any.
fn candidates(
    kind: &WorkloadKind,
    selector: &Selector,
    namespace: &str,
    caches: &mut WorkloadCaches,
) -> Result<Selection> {
    let in_templates = selector.iter().filter(|(key, _)| !POD_NAMING_LABELS.contains(&key.as_str()));
    let mut selections =
        in_templates.map(|(key, value)| Selection::indexed(INDEX, &format!("{key}={value}")).namespace(namespace));
    let last = selections.next_back().unwrap_or_else(|| Selection::all().namespace(namespace));
    for selection in selections {
        let mut seen = 0;
        let is_common = caches.any(kind, selection.clone().page_size(FEW + 1), |_, _| {
            seen += 1;
            Ok(seen > FEW)
        })?;
        if !is_common {
            return Ok(selection);
        }
    }
    Ok(last)
}

fn makes_pods(kind: &WorkloadKind) -> bool {
    !matches!(kind.name, "Pod" | "PodTemplate")
}

fn selector(service: &Object) -> Result<Selector> {
    let entries: Option<BTreeMap<String, Option<String>>> = service.field("/spec/selector")?;
    Ok(entries.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

fn would_select(selector: &Selector, workload: &Object) -> bool {
    // A template that cannot be read makes no Pod.
    let Ok(labels) = pod_labels(workload) else { return false };
    selector.iter().all(|(key, value)| labels.get(key) == Some(value) || controller_adds(workload, key, value))
}

/// Whether the workload's controller gives one of its Pods this label, which the template does not show.
fn controller_adds(workload: &Object, key: &str, value: &str) -> bool {
    let is_ordinal = |text: &str| text.parse::<u32>().is_ok();
    match key {
        "statefulset.kubernetes.io/pod-name" => {
            let is_own = |(set, ordinal): (&str, &str)| set == workload.name() && is_ordinal(ordinal);
            workload.kind() == "StatefulSet" && value.rsplit_once('-').is_some_and(is_own)
        }
        "apps.kubernetes.io/pod-index" => workload.kind() == "StatefulSet" && is_ordinal(value),
        "job-name" | "batch.kubernetes.io/job-name" => workload.kind() == "Job" && value == workload.name(),
        _ => false,
    }
}
