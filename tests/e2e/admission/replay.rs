//! Calls at admission are explained, replayed and repeated by a shadow, as those for events are.

use kubehook_tests::{Workspace, eventually, in_repository};
use serde_json::json;

use super::{ENFORCE, Webhook, refusal, try_in};
use crate::explain::Explainer;

#[test]
fn a_mutation_and_a_refusal_replay_and_a_shadow_shows_where_it_would_decide_otherwise() {
    let namespace = crate::namespace("replay");
    let workspace =
        Workspace::with("defaults", &std::fs::read_to_string(in_repository("plugins/defaults/defaults.yaml")).unwrap());
    let registries =
        "config: {registries: [registry.example.com]}\nshadow: {config: {registries: [images.example.org]}}";
    workspace.add("allowed-registries", &format!("{ENFORCE}{registries}"));
    let webhook = Webhook::start_in(&workspace, &namespace, "");
    let pod = |name: &str, registry: &str| {
        let spec = json!({"containers": [{"name": "app", "image": format!("{registry}/app:1")}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    refusal(&namespace, &pod("refused", "images.example.org"), "images.example.org");
    eventually("the Pod is mutated", || {
        try_in(&namespace, &pod("web", "registry.example.com"))
            .ok()
            .filter(|pod| pod["metadata"]["labels"]["team"] == "unassigned")
    });

    let explain = Explainer { workspace: &workspace, probe: &webhook.probe };
    let text = explain.replay(&format!("defaults Pod/{namespace}/web --last 1"));
    assert!(text.contains("handler: mutate") && text.contains("unassigned}"), "{text}");
    let subject = format!("allowed-registries Pod/{namespace}/refused");
    explain.call_with(&subject, "/shadow/differences/0/about", "findings");
    let text = explain.replay(&subject);
    assert!(text.contains("handler: validate") && text.contains("result: fail"), "{text}");
}
