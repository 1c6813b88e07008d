//! Whether a Service selects a Pod: one that exists, or one that a workload would make.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{WorkloadCaches, WorkloadKind, pod_labels};

pub const FIELDS: &[&str] = &["/spec/selector", "/spec/type"];

/// The host indexes every label of a Pod, but of a template only the fields that it is given.
const INDEX: &str = "template-labels";
/// What selectors usually go by, the most telling first.
const INDEXED_LABELS: [&str; 7] = [
    "app",
    "k8s-app",
    "name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/name",
    "app.kubernetes.io/component",
    "component",
];

type Selector = BTreeMap<String, String>;

/// The subscription to a workload kind, with the index that [`judge`] needs.
pub fn indexed_subscription(kind: &WorkloadKind) -> Subscription {
    if !makes_pods(kind) {
        return kind.subscription();
    }
    let pointers = INDEXED_LABELS.map(|key| format!("{}/metadata/labels/{}", kind.template, key.replace('/', "~1")));
    kind.subscription().index(INDEX, Index::fields(pointers))
}

pub fn judge(service: &Object, caches: &mut WorkloadCaches) -> Result<Option<Finding>> {
    let selector = selector(service)?;
    if selector.is_empty() || service.field::<String>("/spec/type")?.as_deref() == Some("ExternalName") {
        return Ok(None);
    }
    let namespace = service.namespace().unwrap_or_default();
    let text = selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
    let pods = Selection::all().namespace(&namespace).label_selector(&text).page_size(1);
    let indexed = INDEXED_LABELS.iter().find_map(|&key| selector.get(key));
    let workloads = indexed.map_or_else(Selection::all, |value| Selection::indexed(INDEX, value)).namespace(&namespace);

    for kind in WorkloadKind::ALL {
        let is_selected = match kind.name {
            "Pod" => caches.any(kind, pods.clone(), |_, _| Ok(true))?,
            _ if makes_pods(kind) => caches.any(kind, workloads.clone(), |caches, workload| {
                Ok(would_select(&selector, workload) && !caches.is_revision(workload)?)
            })?,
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

fn makes_pods(kind: &WorkloadKind) -> bool {
    !matches!(kind.name, "Pod" | "PodTemplate")
}

fn selector(service: &Object) -> Result<Selector> {
    let entries: Option<BTreeMap<String, Option<String>>> = service.field("/spec/selector")?;
    let selector: Selector =
        entries.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect();
    // A comma or a bracket would change the meaning of the selector's text.
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    match selector.iter().find(|(key, value)| !is_plain(key) || !is_plain(value)) {
        Some((key, value)) => Err(Error::permanent(format!("`{key}: {value}` in /spec/selector is not a label"))),
        None => Ok(selector),
    }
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
