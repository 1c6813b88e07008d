//! `kubehook test`, and the library behind it.

mod bad_input;
mod cluster;
mod command;
mod failing;
mod repeatable;
mod schemas;

use std::fs;

use kubehook_tests::{Workspace, component, in_repository};

/// A workspace with `plugins/errands.wasm`, its usual settings, and `plugins/errands.test.yaml`.
fn errands(tests: &str) -> Workspace {
    let settings = fs::read_to_string(in_repository("tests/timelines/errands.yaml")).unwrap();
    let workspace = Workspace::default();
    workspace.save("plugins/errands.wasm", component("errands"));
    workspace.save("plugins/errands.yaml", settings.split_once('\n').unwrap().1);
    workspace.save("plugins/errands.test.yaml", tests);
    workspace
}

/// A file with one test, whose steps start on line 4.
fn one_test(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("      - {step}\n")).collect();
    format!("tests:\n  - name: it\n    steps:\n{steps}")
}

/// The step that gives `errands` something to do.
fn errand(what: &str) -> String {
    format!(
        "apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, annotations: {{do: {what}}}}}, data: {{k: v}}}}"
    )
}

/// Each of `parts` is in `text`, after the one before. Indentation does not count.
#[track_caller]
fn assert_reads(text: &str, parts: &[&str]) {
    let squeezed = text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    let mut rest = squeezed.as_str();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing, or too early, in:\n{text}")).1;
    }
}

#[test]
fn the_shipped_tests_pass_in_memory_through_the_library() {
    kubehook_harness::assert_passes(in_repository("plugins"));
    kubehook_harness::assert_passes(in_repository("tests/timelines"));
}

#[test]
#[should_panic(expected = "errands.test.yaml:4: the output is not as expected")]
fn the_library_panics_with_the_report() {
    kubehook_harness::assert_passes(errands(&one_test(&["expect: {output: [hello]}"])).path("plugins"));
}

#[test]
fn the_tests_in_the_manual_pass() {
    let manual = fs::read_to_string(in_repository("docs/testing.md")).unwrap();
    let workspace = Workspace::with("event-log", "");
    let examples: Vec<&str> = manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        workspace.save("plugins/event-log.test.yaml", example);
        assert_reads(&workspace.run("test").expect(0, &[]).stdout, &["1 passed, 0 failed"]);
    }
}

#[test]
fn a_name_may_leave_out_the_default_namespace_and_any_text_may_be_a_pattern() {
    let expect = |failure: &str| {
        let steps = [
            errand("copy"),
            "expect: {writes: [apply Secret/a, create Event/a-*], logs: [{$contains: copied}]}".to_owned(),
            errand("give-up"),
            format!("expect: {{failures: [{failure}], failureEvents: [{{object: ConfigMap/a}}]}}"),
        ];
        errands(&one_test(&steps.each_ref().map(String::as_str))).run("test")
    };
    expect("{$contains: no use}").expect(0, &[]);
    expect("{object: ConfigMap/a, handler: {$contains: upd}, message: {$contains: no use}}").expect(0, &[]);
    expect("{object: ConfigMap/b}").expect(1, &[]);
    expect("{message: {$contains: other}}").expect(1, &[]);
}
