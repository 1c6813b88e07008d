//! The `webhooks` that a configuration should have, and whether it has them.

use kubehook_capabilities::Phase;
use kubehook_runtime::AdmissionEndpoints;
use serde_json::Value;

use super::address::{WebhookAddress, WebhookPath};
use super::keys::Keys;

/// The webhooks of every plugin. One that has not loaded keeps those that it has in `registered`, so that a restart
/// with a broken plugin does not end its enforcement.
pub fn wanted(
    endpoints: &AdmissionEndpoints,
    phase: Phase,
    registered: &[Value],
    address: &WebhookAddress,
    keys: &Keys,
) -> Vec<Value> {
    let ca_bundle = keys.ca_bundle();
    let mut wanted = Vec::new();
    for (id, endpoint) in endpoints.all() {
        let is_own = |webhook: &&Value| WebhookPath::of(webhook).is_some_and(|path| path.plugin == id);
        let webhooks = endpoint.webhooks(phase).unwrap_or_else(|| registered.iter().filter(is_own).cloned().collect());
        let path = WebhookPath { token: &keys.current.token, phase, plugin: &id };
        for (index, mut webhook) in webhooks.into_iter().enumerate() {
            let suffix = if index == 0 { String::new() } else { format!(".{}", index + 1) };
            webhook["name"] = format!("{id}{suffix}.kubehook.io").into();
            webhook["clientConfig"] = address.client_config(&path, &ca_bundle);
            wanted.push(webhook);
        }
    }
    wanted
}

/// Whether `registered` has all of `wanted`. The API server adds defaults, and a cloud provider may add selector terms.
pub fn satisfies(registered: &[Value], wanted: &[Value]) -> bool {
    registered.len() == wanted.len() && registered.iter().zip(wanted).all(|(actual, wanted)| contains(actual, wanted))
}

fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, wanted)| match (&actual[key], wanted) {
            (Value::Array(actual), Value::Array(terms)) if key == "matchExpressions" => {
                terms.iter().all(|term| actual.contains(term))
            }
            (actual, wanted) => contains(actual, wanted),
        }),
        (Value::Array(actual), Value::Array(wanted)) => satisfies(actual, wanted),
        _ => actual == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::satisfies;

    #[test]
    fn defaults_and_added_selector_terms_are_no_difference_and_any_other_change_is_one() {
        let own = json!({"key": "a", "operator": "Exists"});
        let added = json!({"key": "control-plane", "operator": "DoesNotExist"});
        let webhook = |terms, resources| json!({"namespaceSelector": {"matchExpressions": terms}, "objectSelector": {}, "rules": [{"resources": resources}]});
        let wanted = [webhook(json!([own]), json!(["pods"]))];
        let mut tolerated = webhook(json!([added, own]), json!(["pods"]));
        tolerated["rules"][0]["scope"] = "*".into();
        assert!(satisfies(&[tolerated], &wanted));
        assert!(!satisfies(&[webhook(json!([added]), json!(["pods"]))], &wanted));
        assert!(!satisfies(&[webhook(json!([own]), json!(["pods", "nodes"]))], &wanted));
        assert!(!satisfies(&[], &wanted) && !satisfies(&wanted, &[]));
    }
}
