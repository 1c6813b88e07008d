//! The frozen components, settings and test files, on today's host.

use std::fs;
use std::path::Path;

use kubehook_project::{Project, Sdks};
use kubehook_tests::{Host, Workspace, component, in_repository, with_revision};
use serde_json::{Value, json};

use super::frozen;
use crate::namespace;

/// Runs a frozen test file against a module, and returns the last line of the report.
fn run_tests(test_file: &str, module: &Path) -> String {
    let workspace = Workspace::default();
    let mut command = workspace.command("test --module");
    let ended = Host::spawn(command.arg(module).arg(frozen(test_file))).wait_patiently();
    assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.log);
    ended.stdout.lines().last().unwrap().to_owned()
}

#[test]
fn the_frozen_components_pass_their_frozen_tests() {
    for (module, test_file, count) in [
        ("tour-rust", "tour", 25),
        ("tour-c", "tour", 25),
        ("event-log", "event-log", 6),
        ("cloudevents", "cloudevents", 28),
    ] {
        let summary = run_tests(&format!("plugins/{test_file}.test.yaml"), &frozen(&format!("plugins/{module}.wasm")));
        assert_eq!(summary, format!("{count} passed, 0 failed"), "{module}");
    }
}

#[test]
fn the_frozen_source_passes_the_frozen_tests_when_built_with_todays_sdk() {
    let module = in_repository("target/wasm32-wasip2/plugin/examples/frozen_tour.wasm");
    assert_eq!(run_tests("plugins/tour.test.yaml", &module), "25 passed, 0 failed");
}

#[test]
fn the_frozen_settings_load_with_todays_plugins_or_are_refused_as_unsafe_with_the_fix() {
    let workspace = Workspace::default();
    let settings = fs::read_dir(frozen("settings")).unwrap().map(|entry| entry.unwrap().path());
    for path in settings.chain(["plugins/cloudevents.yaml", "plugins/event-log.yaml"].map(frozen)) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        workspace.save(&format!("plugins/{name}.yaml"), fs::read(&path).unwrap());
        if name != "every-key" {
            workspace.save(&format!("plugins/{name}.wasm"), component(name));
        }
    }
    let fix = "config: {from: [platform]}";
    let refused = workspace.start("inspect plugins").wait_patiently().expect(2, &[fix]);
    assert_eq!(refused.stdout.matches("loads       yes").count(), 10);

    workspace.save("plugins/mirror.yaml", fs::read_to_string(frozen("settings/mirror.yaml")).unwrap() + fix);
    let ended = workspace.start("inspect plugins").wait_patiently().expect(0, &[]);
    assert_eq!(ended.stdout.matches("loads       yes").count(), 11);
}

#[test]
fn the_frozen_project_file_opens() {
    let project = Project::open(&frozen(""), Sdks::default()).unwrap();
    assert_eq!(project.name().to_string(), "tour");
}

#[test]
fn a_frozen_plugin_is_reloaded_under_load_on_a_real_server_and_loses_no_event() {
    let module = fs::read(frozen("plugins/event-log.wasm")).unwrap();
    let namespace = namespace("frozen");
    let workspace = Workspace::default();
    workspace.save("plugins/event-log.wasm", &module);
    let host = workspace.start_in(&namespace);
    host.logged("started");

    let mut written = Vec::new();
    for revision in 1..=3 {
        workspace.save("plugins/event-log.wasm", with_revision(&module, revision));
        // The writes go on until the new version has been swapped in, and a while longer.
        let mut writes_left = 50;
        while writes_left > 0 {
            let index = written.len();
            written.push(namespace.put(&format!("map-{}", index % 10), index)["metadata"]["resourceVersion"].take());
            writes_left -= usize::from(host.log().matches("reloaded").count() == revision as usize);
            assert!(written.len() < 50_000, "revision {revision} was never loaded");
        }
    }
    namespace.put("last", 1);
    host.line(json!({"name": "last"}));

    let lines = host.stop().lines;
    let changes = lines.iter().filter(|line| line["event"] != "resync" && line["name"] != "last");
    assert_eq!(changes.map(|line| line["resourceVersion"].clone()).collect::<Vec<Value>>(), written);
}
