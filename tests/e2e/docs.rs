//! The docs against the code.

use std::fs;

use kubehook_tests::{Workspace, component, in_repository};

#[test]
fn every_test_that_the_guarantees_name_exists() {
    let guarantees = fs::read_to_string(in_repository("docs/guarantees.md")).unwrap();
    let named: Vec<_> = guarantees
        .split('`')
        .skip(1)
        .step_by(2)
        .filter_map(|code| code.split_once("::"))
        .filter(|name| *name != ("file", "test"))
        .collect();
    assert!(named.len() > 40);
    for (file, test) in named {
        let places = [
            format!("bench/tests/{file}.rs"),
            format!("tests/e2e/{file}.rs"),
            format!("tests/e2e/admission/{file}.rs"),
            format!("tests/e2e/capabilities/{file}.rs"),
            format!("tests/e2e/checkpoints/{file}.rs"),
            format!("tests/e2e/connecting/{file}.rs"),
            format!("tests/e2e/findings/{file}.rs"),
            format!("tests/e2e/languages/{file}.rs"),
            format!("tests/e2e/operations/{file}.rs"),
            format!("host/informer/tests/informer/{file}.rs"),
            format!("host/informer/tests/informer/{file}/mod.rs"),
            format!("host/runtime/src/dispatch/tests/{file}.rs"),
            format!("host/runtime/src/dispatch/tests/checkpoints/{file}.rs"),
            format!("host/runtime/src/findings/{file}.rs"),
        ];
        let source: String = places.iter().filter_map(|place| fs::read_to_string(in_repository(place)).ok()).collect();
        assert!(source.contains(&format!("fn {test}(")), "{file}::{test}");
    }
}

#[test]
fn the_settings_in_the_docs_and_beside_the_plugin_load() {
    let manual = fs::read_to_string(in_repository("docs/settings.md")).unwrap();
    let workspace = Workspace::default();
    workspace.save("plugins/event-log.wasm", component("event-log"));
    workspace.save("plugins/manual.yaml", manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    workspace.save("plugins/event-log.yaml", fs::read(in_repository("plugins/event-log/event-log.yaml")).unwrap());
    assert_eq!(workspace.run("inspect plugins").expect(0, &[]).stdout.matches("loads       yes").count(), 2);
}

#[test]
fn the_plugin_in_the_readme_is_the_one_that_new_writes() {
    let workspace = Workspace::default();
    workspace.run("new require-owner --lang python").expect(0, &[]);
    let source = fs::read_to_string(workspace.path("require-owner/plugin.py")).unwrap();
    assert!(fs::read_to_string(in_repository("README.md")).unwrap().contains(&format!("```python\n{source}```")));
}
