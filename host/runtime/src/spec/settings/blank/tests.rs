use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::MAY_BE_BLANK;
use crate::spec::settings::document::Settings;
use crate::spec::settings::shadow::Shadow;

/// One document for each key and list of the schema, in which only that has no value. Each comes with its path.
fn blank_documents(root: &Value, schema: &Value, path: &str) -> Vec<(String, Value)> {
    if let Some(reference) = schema["$ref"].as_str() {
        return blank_documents(root, root.pointer(&reference[1..]).unwrap(), path);
    }
    let alternatives = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let mut documents: Vec<_> = alternatives.flat_map(|other| blank_documents(root, other, path)).collect();
    let mut add = |path: String, schema: &Value, wrap: &dyn Fn(Value) -> Value| {
        let below = if path.matches(".owns[]").count() > 1 { Vec::new() } else { blank_documents(root, schema, &path) };
        documents.push((path, wrap(Value::Null)));
        documents.extend(below.into_iter().map(|(path, value)| (path, wrap(value))));
    };
    let any_key = Some(&schema["additionalProperties"]).filter(|schema| schema.is_object()).map(|schema| ("a", schema));
    let keys = schema["properties"].as_object().into_iter().flatten().map(|(key, schema)| (key.as_str(), schema));
    for (key, schema) in keys.chain(any_key) {
        add(format!("{path}.{key}").trim_start_matches('.').to_owned(), schema, &|value| json!({key: value}));
    }
    if schema["items"].is_object() {
        add(format!("{path}[]"), &schema["items"], &|value| json!([value]));
    }
    documents
}

fn problem_of(text: &str) -> String {
    Settings::parse(text).err().map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn every_key_of_the_schema_needs_a_value_unless_it_is_listed() {
    let schema = schemars::schema_for!(Settings).to_value();
    let documents = blank_documents(&schema, &schema, "");
    assert!(documents.len() > 150, "{}", documents.len());
    let mut accepted = BTreeSet::new();
    for (path, document) in documents {
        let problem = problem_of(&document.to_string());
        if path.starts_with("shadow") {
            // A mistake in a shadow is the shadow's own, and must not stop the live version.
            assert!(problem.is_empty() && Shadow::parse(&document["shadow"]).is_err(), "{path}: {problem}");
        } else if problem.contains("no value; give it one, or remove") {
            assert!(problem.contains(&format!("`{}`", path.strip_suffix("[]").unwrap_or(&path))), "{path}: {problem}");
        } else {
            accepted.insert(path.replace(".owns[]", ""));
        }
    }
    assert_eq!(accepted, MAY_BE_BLANK.map(str::to_owned).into());
}

#[test]
fn a_listed_key_with_no_value_allows_and_waives_nothing() {
    let keys = MAY_BE_BLANK.iter().filter(|key| !key.contains('.'));
    let settings = Settings::parse(&keys.map(|key| format!("{key}:\n  # a\n")).collect::<String>()).unwrap();
    assert!(settings.allow.is_empty() && settings.inbound.is_none());
    assert!(settings.waivers.is_empty() && settings.overrides.is_empty());
    assert!(settings.config_from.is_empty() && settings.config_maps.is_empty());

    let rule = "{apiVersion: v1, kind: Pod, verbs: [get], namespaces: , names: , excludeNamespaces: }";
    let settings = Settings::parse(&format!("allow: {{kubernetes: [{rule}], http: , files: }}")).unwrap();
    assert_eq!(settings.allow.kubernetes[0].namespaces, Some(Vec::new()));
    assert_eq!(settings.allow.kubernetes[0].names, Some(Vec::new()));
    assert_eq!(problem_of("subscriptions: [{name: a, excludeNamespaces: , resync: , indexes: }]"), "");
    assert_eq!(problem_of("config: {labels: {team: null}, list: [null], 1: {value: 2}}"), "");
}

#[test]
fn a_refusal_has_the_line_and_the_fix() {
    assert_eq!(
        problem_of("waivers:\n  - rules: [privileged]\n    names:\n    #  - agent\n    reason: it must\n"),
        "line 3: `waivers[].names` has no value; give it one, or remove the waiver, since without this key it would \
         cover more"
    );
    assert_eq!(
        problem_of("dryRun: true\nserviceAccount: # ops/audit\n"),
        "line 2: `serviceAccount` has no value; give it one, or remove the key to get its default"
    );
    assert_eq!(problem_of("wavers:\n"), "line 1: unknown key `wavers`; did you mean `waivers`?");
}

#[test]
fn in_merged_settings_only_a_top_level_null_removes_a_key() {
    let merged = |value: Value| Settings::from_merged(value.as_object().unwrap().clone());
    assert!(merged(json!({"serviceAccount": null, "config": {"a": null, "b": {"value": 1}}})).is_ok());
    let problem = merged(json!({"subscriptions": [{"name": "a", "namespaces": null}]})).err().unwrap();
    assert!(problem.starts_with("`subscriptions[].namespaces` has no value"), "{problem}");
}
