//! The defaults of Pods and Pod templates.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fields::{at, elements, fill, map, set_default};
use crate::schema::quantity::Quantity;
use crate::schema::types::Fields;

const MAX_REPOSITORY_BYTES: usize = 255;

pub fn container(container: &mut Fields) {
    set_default(container, "imagePullPolicy", pull_policy(at(container, &["image"])));
}

pub fn image_volume(volume: &mut Fields) {
    set_default(volume, "pullPolicy", pull_policy(at(volume, &["reference"])));
}

/// `Always` for a valid reference that has the tag `latest`, or neither a tag nor a digest.
fn pull_policy(image: &Value) -> &'static str {
    let image = image.as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (name, is_latest) = match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((name, tag)) => (name, tag == "latest"),
        None => (name, digest.is_none()),
    };
    if is_latest && is_image_name(name) { "Always" } else { "IfNotPresent" }
}

/// Whether a name has the characters of a repository, after a registry if there is one.
fn is_image_name(name: &str) -> bool {
    let is_registry = |first: &str| first.contains(['.', ':']) || first.contains(|c: char| c.is_ascii_uppercase());
    let (registry, repository) = name.split_once('/').filter(|(first, _)| is_registry(first)).unwrap_or(("", name));
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_component = |part: &str| {
        part.starts_with(is_alphanumeric)
            && part.ends_with(is_alphanumeric)
            && part.chars().all(|c| is_alphanumeric(c) || "._-".contains(c))
    };
    registry.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        && repository.len() <= MAX_REPOSITORY_BYTES
        && repository.split('/').all(is_component)
}

pub fn volume(volume: &mut Fields) {
    if volume.keys().all(|key| key == "name") {
        set_default(volume, "emptyDir", Fields::new());
    }
}

/// `serviceAccount` is an old name of `serviceAccountName`. The server stores both, and the new one counts.
pub fn pod_spec(spec: &mut Fields) {
    let account = spec.get("serviceAccountName").or(spec.get("serviceAccount"));
    if let Some(account) = account.filter(|account| account.is_string()).cloned() {
        spec.insert("serviceAccount".to_owned(), account.clone());
        spec.insert("serviceAccountName".to_owned(), account);
    }
}

/// A Pod template gets none of these.
pub fn pod(pod: &mut Fields) {
    let Some(spec) = map(pod, &["spec"]) else { return };
    set_default(spec, "enableServiceLinks", true);
    if at(spec, &["terminationGracePeriodSeconds"]).as_i64().is_some_and(i64::is_negative) {
        spec.insert("terminationGracePeriodSeconds".to_owned(), 1.into());
    }
    let has_host_network = at(spec, &["hostNetwork"]) == true;
    for list in ["containers", "initContainers"] {
        for container in elements(spec, list) {
            fill(container, &["resources", "requests"], at(container, &["resources", "limits"]).clone());
            for port in elements(container, "ports").filter(|_| has_host_network) {
                if let Some(number) = port.get("containerPort").and_then(Value::as_i64) {
                    set_default(port, "hostPort", number);
                }
            }
        }
    }
    pod_level_resources(spec);
}

fn pod_level_resources(spec: &mut Fields) {
    let has = |spec: &Fields, list| at(spec, &["resources", list]).is_object();
    let is_huge_pages = |name: &str| name.starts_with("hugepages-");
    if has(spec, "limits") || has(spec, "requests") {
        let requests = at(spec, &["resources", "requests"]);
        let limits = total(spec, "limits", |name| is_huge_pages(name) && requests.get(name).is_none());
        fill(spec, &["resources", "limits"], limits);
    }
    if has(spec, "limits") {
        fill(spec, &["resources", "requests"], total(spec, "requests", |name| matches!(name, "cpu" | "memory")));
        fill(spec, &["resources", "requests"], at(spec, &["resources", "limits"]).clone());
    }
}

/// The most that a Pod's containers have of each wanted resource at one time, in their `requests` or `limits`.
fn total(spec: &Fields, list: &str, is_wanted: impl Fn(&str) -> bool) -> Value {
    #[derive(Default)]
    struct Usage<'a> {
        /// Of the containers and the sidecars.
        running: Quantity<'a>,
        sidecars: Quantity<'a>,
        /// The peak while init containers run.
        starting: Quantity<'a>,
    }

    let mut usages = BTreeMap::<&str, Usage<'_>>::new();
    for group in ["containers", "initContainers"] {
        for container in at(spec, &[group]).as_array().into_iter().flatten() {
            let amounts = container["resources"][list].as_object().into_iter().flatten();
            for (name, amount) in amounts.filter(|(name, _)| is_wanted(name)) {
                let amount = Quantity::parse(amount).unwrap_or_default();
                let usage = usages.entry(name).or_default();
                if group == "containers" {
                    usage.running = usage.running.plus(amount);
                } else if container["restartPolicy"] == "Always" {
                    usage.running = usage.running.plus(amount);
                    usage.sidecars = usage.sidecars.plus(amount);
                } else {
                    usage.starting = usage.starting.max(amount.plus(usage.sidecars));
                }
            }
        }
    }
    usages.into_iter().filter_map(|(name, usage)| Some((name, usage.running.max(usage.starting).text()?))).collect()
}
