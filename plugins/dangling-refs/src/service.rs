//! Whether a Service selects a Pod: one that exists, or one that a workload would make.
//!
//! A Service with no selector, or of type `ExternalName`, passes. A Pod or a Job that has ended does not count. A
//! workload's template counts even at zero replicas, with the labels that a StatefulSet or a Job adds to name its Pods.
//! A `PodTemplate` object does not count, and neither does a Deployment's old `ReplicaSet`.
//!
//! A Service with Pods costs one read of an index. A Service without Pods is compared with the templates that have the
//! rarest of its selector's labels. A custom kind in `extraKinds` has such an index. One under `subscriptions` has
//! none, so all its objects in the namespace are read.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::SubscriptionInfo;
use kubehook_workloads::{ExtraKind, Location, Template, Violation, WorkloadCaches, WorkloadKind};

use crate::references::violation;
use crate::role::Role;
use crate::workload::has_ended;

pub const FIELDS: &[&str] = &["/spec/selector", "/spec/type"];

/// The host indexes an object's own labels by itself, and those of a template on request.
const INDEX: &str = "template-labels";
/// With more templates than this under one label, it is worth trying another.
const FEW: u16 = 8;
/// Only a controller sets these, so no template has them.
const POD_NAMING_LABELS: [&str; 4] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "job-name", "batch.kubernetes.io/job-name"];

type Selector = BTreeMap<String, String>;

/// The subscription to a workload kind, with the index that [`evaluate`] needs.
pub fn indexed_subscription(kind: &WorkloadKind) -> Subscription {
    match kind.name {
        "Pod" | "PodTemplate" => kind.subscription(),
        _ => with_index(kind.subscription(), kind.template),
    }
}

pub fn indexed_extra_subscription(kind: &ExtraKind) -> Subscription {
    with_index(kind.subscription(), kind.template())
}

fn with_index(subscription: Subscription, template: &str) -> Subscription {
    subscription.index(INDEX, Index::fields([format!("{template}/metadata/labels")]))
}

/// The plugin's subscriptions to Pods and workloads. They are remembered once the cluster serves all their kinds.
#[derive(Default)]
pub struct WorkloadSubscriptions(OnceCell<Vec<SubscriptionInfo>>);

impl WorkloadSubscriptions {
    fn get(&self) -> Cow<'_, [SubscriptionInfo]> {
        if let Some(known) = self.0.get() {
            return Cow::Borrowed(known);
        }
        let mut current = subscriptions::current();
        current.retain(|own| Role::of(&own.api_version, &own.kind) == Role::Workload);
        match current.iter().all(|own| own.plural.is_some()) {
            true => Cow::Borrowed(self.0.get_or_init(|| current)),
            false => Cow::Owned(current),
        }
    }
}

pub fn evaluate(
    service: &Object,
    workloads: &WorkloadSubscriptions,
    caches: &WorkloadCaches,
) -> Result<Option<Violation>> {
    let selector = selector(service)?;
    if selector.is_empty() || service.field::<String>("/spec/type")?.as_deref() == Some("ExternalName") {
        return Ok(None);
    }
    let namespace = service.namespace().unwrap_or_default();
    let text = notations::selector_text(&selector)?;
    let in_namespace = Selection::all().namespace(&namespace);

    for own in workloads.get().iter() {
        let kind = WorkloadKind::find(&own.api_version, &own.kind);
        // A subscription that only the settings declare has no index.
        let is_indexed = own.dynamic || kind.is_some_and(|kind| kind.plural == own.name);
        let is_selected = match kind.map(|kind| kind.name) {
            Some("PodTemplate") => false,
            Some("Pod") => {
                let pods = in_namespace.clone().label_selector(&text).page_size(1);
                any(own, pods, |pod| Ok(!has_ended(caches.template(pod))?))?
            }
            _ => {
                let selection = if is_indexed { candidates(own, &selector, &namespace)? } else { in_namespace.clone() };
                any(own, selection, |workload| makes_selected_pods(caches.template(workload), &selector, caches))?
            }
        };
        if is_selected {
            return Ok(None);
        }
    }
    let message =
        format!("no Pod or Pod template has the labels `{text}`; correct the selector, or remove the Service");
    Ok(Some(violation("selects-no-pod", message, Location::field("/spec/selector"))))
}

/// Whether any selected object of a subscription passes `test`.
fn any(own: &SubscriptionInfo, selection: Selection, mut test: impl FnMut(&Object) -> Result<bool>) -> Result<bool> {
    for object in cache::list(&own.name, selection) {
        match object {
            // An optional kind has no objects until it is installed and has synced, which repeats this lookup.
            Err(Problem::Unavailable(_)) if own.plural.is_none() || own.dynamic => break,
            object => {
                if test(&object?)? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// The workloads whose template has one of the selector's labels: a rare one, if there is any.
fn candidates(own: &SubscriptionInfo, selector: &Selector, namespace: &str) -> Result<Selection> {
    let in_templates = selector.iter().filter(|(key, _)| !POD_NAMING_LABELS.contains(&key.as_str()));
    let mut selections =
        in_templates.map(|(key, value)| Selection::indexed(INDEX, &format!("{key}={value}")).namespace(namespace));
    let last = selections.next_back().unwrap_or_else(|| Selection::all().namespace(namespace));
    for selection in selections {
        let mut seen = 0;
        let is_common = any(own, selection.clone().page_size(FEW + 1), |_| {
            seen += 1;
            Ok(seen > FEW)
        })?;
        if !is_common {
            return Ok(selection);
        }
    }
    Ok(last)
}

fn selector(service: &Object) -> Result<Selector> {
    let entries: Option<BTreeMap<String, Option<String>>> = service.field("/spec/selector")?;
    Ok(entries.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

fn makes_selected_pods(template: Template<'_>, selector: &Selector, caches: &WorkloadCaches) -> Result<bool> {
    // A template that cannot be read makes no Pod.
    let Ok(labels) = template.labels() else { return Ok(false) };
    let has_label = |(key, value): (&String, &String)| {
        labels.get(key) == Some(value) || controller_adds(template.workload, key, value)
    };
    // An owner's template says which Pods there will be, and that of an old revision does not.
    Ok(selector.iter().all(has_label) && !has_ended(template)? && caches.owner(template)?.is_none())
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
