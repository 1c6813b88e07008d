//! The help and the schemas, and the reference that `scripts/reference.py` makes of them.

use std::fs;
use std::process::Command;

use kubehook_tests::{Host, Workspace, in_repository};
use serde_json::{Map, Value, json};

fn schema(of: &str) -> Value {
    Workspace::default().run(&format!("schema {of}")).expect(0, &[]).stdout.parse().unwrap()
}

/// Each key at or below `schema`, with whether it has a description. An enum's variant describes its only key.
fn keys(schema: &Value, is_variant: bool, found: &mut Vec<(String, bool)>) {
    let is_described = |schema: &Value| schema["description"].as_str().is_some_and(|text| !text.is_empty());
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        found.push((name.clone(), is_described(key) || is_variant && is_described(schema)));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let parts: Vec<&Value> = match keyword.as_str() {
            "properties" | "definitions" => value.as_object().unwrap().values().collect(),
            "allOf" | "anyOf" | "oneOf" => value.as_array().unwrap().iter().collect(),
            "items" | "additionalProperties" => vec![value],
            _ => continue,
        };
        for part in parts {
            keys(part, keyword == "oneOf", found);
        }
    }
}

fn keys_of(of: &str) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    keys(&schema(of), false, &mut found);
    assert!(found.len() > 80, "{found:?}");
    found
}

#[test]
fn every_key_of_the_schemas_has_a_description() {
    for of in ["settings", "test"] {
        let undescribed: Vec<_> = keys_of(of).into_iter().filter(|(_, is_described)| !is_described).collect();
        assert_eq!(undescribed, [], "in `kubehook schema {of}`");
    }
}

#[test]
fn no_key_of_the_schemas_defaults_to_null() {
    for of in ["settings", "test"] {
        assert!(!schema(of).to_string().contains(r#""default":null"#), "in `kubehook schema {of}`");
    }
}

#[test]
fn the_defaults_in_the_schema_are_those_of_the_host() {
    let schema = schema("settings");
    let defaults = |name: &str| -> Map<String, Value> {
        let keys = schema["definitions"][name]["properties"].as_object().unwrap().iter();
        let defaults = keys.filter(|(_, key)| !key["default"].is_null());
        defaults.map(|(name, key)| (name.clone(), key["default"].clone())).collect()
    };
    let token = json!({"env": "TOKEN"});
    let mut written =
        json!({"limits": defaults("Limits"), "http": defaults("HttpSettings"), "inbound": defaults("Inbound")});
    written["inbound"]["token"] = token.clone();
    assert_eq!(written["limits"]["timeout"], "10s");

    let workspace = Workspace::with("event-log", &json!({"inbound": {"token": token}}).to_string());
    let inspect = || workspace.run("inspect plugins -o json").expect(0, &[]).stdout;
    let with_defaults_left_out = inspect();
    workspace.save("plugins/event-log.yaml", written.to_string());
    assert_eq!(inspect(), with_defaults_left_out);
}

/// The pages on commands, settings and test files.
fn reference() -> [String; 3] {
    let workspace = Workspace::default();
    let mut script = Command::new("python3");
    script.arg(in_repository("scripts/reference.py"));
    script.arg(workspace.command("--help").get_program()).arg(workspace.path("reference"));
    Host::spawn(&mut script).wait().expect(0, &[]);
    ["commands", "settings", "test-files"]
        .map(|name| fs::read_to_string(workspace.path(&format!("reference/{name}.md"))).unwrap())
}

#[test]
fn every_command_has_an_example_and_every_argument_a_description() {
    let [commands, ..] = reference();
    assert!(commands.contains("\n### kubehook checkpoint reset\n"), "{commands}");
    let mut arguments = 0;
    for help in commands.split("```text\n").skip(1) {
        let (arguments_part, _) = help.split_once("\nExample").unwrap_or_else(|| panic!("no example in: {help}"));
        let lines: Vec<&str> = arguments_part.lines().collect();
        for pair in lines.windows(2).filter(|pair| is_argument(pair[0])) {
            // With no description, a blank line or a note such as `[default: 1]` comes next.
            let description = pair[1].strip_prefix(&" ".repeat(10)).unwrap_or_default();
            assert!(!description.is_empty() && !description.starts_with('['), "{} in: {help}", pair[0]);
            arguments += 1;
        }
    }
    assert!(arguments > 150, "{arguments}");
}

/// Whether a line of `--help` names an argument, as `  -n, --namespace <NS>` and `  [PATH]...` do.
fn is_argument(line: &str) -> bool {
    let is_short_flag = line.starts_with("  -") && !line.starts_with("  - ");
    let is_long_flag = line.starts_with("      --") && line.split_whitespace().count() <= 2;
    is_short_flag || is_long_flag || line.starts_with("  <") || line.starts_with("  [")
}

#[test]
fn the_reference_has_every_key_and_each_link_leads_to_one_heading() {
    let [_, settings, test_files] = reference();
    for (key, _) in keys_of("settings") {
        assert!(settings.contains(&format!("**`{key}`**")), "{key}");
    }
    for (key, _) in keys_of("test") {
        assert!([&settings, &test_files].iter().any(|page| page.contains(&format!("**`{key}`**"))), "{key}");
    }
    assert!(settings.contains("- **`memory`** (string or integer; default `128Mi`)"), "{settings}");
    for page in [settings, test_files] {
        let headings = page.lines().filter_map(|line| line.strip_prefix("## "));
        let anchors: Vec<String> = headings.map(|heading| heading.replace('.', "").to_lowercase()).collect();
        for link in page.split("](#").skip(1) {
            let anchor = link.split_once(')').unwrap().0;
            assert_eq!(anchors.iter().filter(|known| *known == anchor).count(), 1, "{anchor}");
        }
    }
}
