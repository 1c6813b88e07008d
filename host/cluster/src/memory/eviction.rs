//! Evicts a Pod from the in-memory cluster. No controller keeps a budget's status there, so its spec decides.

use serde::Deserialize;
use serde_json::Value;

use super::address::Address;
use super::lifecycle;
use super::store::{Store, body_of};
use super::write::invalid;
use crate::{Clock, Kind, LabelSelector, Object, ObjectKey, Propagation, Reason, SourceError};

pub fn evict(store: &mut Store, pod: &Object, is_dry_run: bool, clock: &Clock) -> Result<(), SourceError> {
    let body = body_of(pod).map_err(invalid)?;
    let is_running =
        !pod.is_terminating() && !matches!(body["status"]["phase"].as_str(), Some("Pending" | "Succeeded" | "Failed"));
    if is_running {
        let budgets = Kind::new("policy/v1", "PodDisruptionBudget").map_err(invalid)?;
        neighbours(store, &budgets, pod)?.iter().try_for_each(|budget| check_budget(store, budget, pod))?;
    }
    if is_dry_run {
        return Ok(());
    }
    lifecycle::delete(store, &Address::new(pod.kind(), pod.key()), Propagation::Background, clock).map_err(invalid)
}

fn check_budget(store: &Store, budget: &Object, pod: &Object) -> Result<(), SourceError> {
    let spec = body_of(budget).map_err(invalid)?["spec"].take();
    let selector = Option::<LabelSelector>::deserialize(&spec["selector"]).map_err(invalid)?;
    let Some(selector) = selector.filter(|selector| selector.matches(pod)) else { return Ok(()) };
    let mut pods = neighbours(store, pod.kind(), pod)?;
    pods.retain(|other| selector.matches(other));
    let expected = pods.len().max(wanted_replicas(store, pod));
    let needed = match count(&spec["maxUnavailable"], expected) {
        Some(unavailable) => expected.saturating_sub(unavailable),
        None => count(&spec["minAvailable"], expected).unwrap_or(0),
    };
    let left = pods.iter().filter(|other| other.key() != pod.key() && is_healthy(other)).count();
    if left >= needed || !is_healthy(pod) && spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow" {
        return Ok(());
    }
    let name = budget.key().name();
    Err(SourceError::new(
        Reason::Conflict,
        format!("the disruption budget {name} needs {needed} healthy pods, and would have {left}"),
    ))
}

/// The objects of a kind in the Pod's namespace.
fn neighbours(store: &Store, kind: &Kind, pod: &Object) -> Result<Vec<Object>, SourceError> {
    let namespace = pod.key().namespace();
    let start = ObjectKey::new(namespace, "");
    let objects = store.objects_at(store.version(), kind, &start)?;
    Ok(objects.take_while(|object| object.key().namespace() == namespace).cloned().collect())
}

/// `spec.replicas` of the Pod's owner, or zero.
fn wanted_replicas(store: &Store, pod: &Object) -> usize {
    let replicas = || {
        let reference = body_of(pod).ok()?["metadata"]["ownerReferences"].get(0)?.clone();
        let kind = Kind::new(reference["apiVersion"].as_str()?, reference["kind"].as_str()?).ok()?;
        let key = ObjectKey::new(pod.key().namespace(), reference["name"].as_str()?);
        body_of(store.get(&Address::new(&kind, &key))?).ok()?["spec"]["replicas"].as_u64()?.try_into().ok()
    };
    replicas().unwrap_or(0)
}

/// A Pod with no `Ready` condition counts as healthy, since no kubelet sets one here.
fn is_healthy(pod: &Object) -> bool {
    let is_unready = pod.condition("Ready").is_some_and(|ready| !ready.contains(r#""status":"True""#));
    !pod.is_terminating() && !is_unready
}

/// A number, or a percentage of `total` that is rounded up.
fn count(amount: &Value, total: usize) -> Option<usize> {
    match amount {
        Value::String(text) => Some(text.strip_suffix('%')?.parse::<usize>().ok()?.saturating_mul(total).div_ceil(100)),
        other => other.as_u64()?.try_into().ok(),
    }
}
