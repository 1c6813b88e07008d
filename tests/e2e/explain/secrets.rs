//! No form of `explain` shows a Secret's data, a value of `configFrom` or a credential.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Puppet;
use crate::shipped::webhook::Webhook;

const SECRETS: [&str; 7] =
    ["word-in-config", "first-value", "second-value", "written-value", "in-a-path", "in-a-body", "in-a-field"];

#[test]
fn nothing_secret_is_shown_of_a_call_or_of_its_shadow() {
    let webhook = Webhook::start(&[]);
    let namespace = crate::namespace("explain");
    let put_secret = |namespace: &kubehook_tests::Namespace, name: &str, value: &str| {
        namespace.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}}),
        );
    };
    put_secret(&namespace, "config", "word-in-config");
    put_secret(&namespace, "watched", "first-value");
    let name = namespace.name.clone();
    let steps = |suffix: &str| {
        let metadata = |name_of_object: &str| json!({"namespace": name, "name": name_of_object});
        json!([
            ["live", format!("v1 Secret {name}/watched")],
            ["apply", {"apiVersion": "v1", "kind": "Secret", "metadata": metadata("copy"), "stringData": {"key": format!("written-value{suffix}")}}],
            ["apply", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("copy"), "data": {"dbPassword": format!("in-a-field{suffix}")}}],
            ["post", format!("{}/in-a-path{suffix}", webhook.origin), r#"{"token": "in-a-body", "word": "$word"}"#],
            ["blab"],
        ])
    };
    let settings = json!({
        "subscriptions": [{"name": "secrets", "apiVersion": "v1", "kind": "Secret", "fieldSelector": "metadata.name=watched"}],
        "allow": {"http": [webhook.origin]},
        "config": {"secrets/update": steps("")},
        "configFrom": {"word": {"secret": {"namespace": name, "name": "config", "key": "key"}}},
        "shadow": {"config": {"secrets/update": steps("-too")}},
    });
    let puppet = Puppet::start_in(namespace, &settings);
    put_secret(&puppet.namespace, "watched", "second-value");
    let subject = puppet.subject("Secret", "watched");
    let explain = puppet.explain();
    let call = explain.call_with(&subject, "/shadow/differences/0/about", format!("POST {}", webhook.origin));
    assert!(call["change"].as_str().unwrap().contains("+   key: \"*** (changed)\""), "{call:#}");

    let mut shown =
        ["", "-o json"].map(|flags| explain.run(&format!("{subject} {flags}")).expect(0, &[]).stdout).to_vec();
    shown.push(puppet.probe.status().to_string());
    // The puppet's steps are in its `config`, which a test has to hold.
    let test = explain.run(&format!("{subject} --test")).expect(0, &[]).stdout;
    assert!(!test.contains("word-in-config"), "{test}");
    shown.push(test.split_once("\ntests:").unwrap().1.to_owned());
    for (text, secret) in shown.iter().flat_map(|text| SECRETS.map(|secret| (text, secret))) {
        assert!(!text.contains(secret) && !text.contains(&BASE64_STANDARD.encode(secret)), "{secret} is in:\n{text}");
    }
}
