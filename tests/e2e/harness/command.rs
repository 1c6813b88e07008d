//! The flags of `kubehook test`, and how it finds things.

use std::fs;

use kubehook_tests::{Workspace, component};

use super::{assert_reads, errands, one_test};

const TWO_TESTS: &str = "tests:
  - {name: Quiet <one> & only, steps: [{expect: {output: []}}]}
  - {name: loud, steps: [{expect: {output: [noise]}}]}";

#[test]
fn a_filter_picks_tests_by_name() {
    let stdout = errands(TWO_TESTS).run("test --filter quiet").expect(0, &[]).stdout;
    assert_eq!(
        stdout,
        "plugins/errands.test.yaml (plugins/errands.wasm)\n  ok    Quiet <one> & only\n\n1 passed, 0 failed"
    );
}

#[test]
fn junit_has_a_case_for_each_test() {
    let workspace = errands(TWO_TESTS);
    workspace.run("test --junit out.xml").expect(1, &[]);
    let parts = [
        r#"<testsuite name="plugins/errands.test.yaml" tests="2""#,
        r#"failures="1""#,
        r#"<testcase name="Quiet &lt;one&gt; &amp; only""#,
        r#"<testcase name="loud""#,
        r#"line="3""#,
        r#"<failure message="the output is not as expected">plugins/errands.test.yaml:3"#,
    ];
    assert_reads(&fs::read_to_string(workspace.path("out.xml")).unwrap(), &parts);
}

#[test]
fn watch_runs_again_after_each_sort_of_change_and_outlives_a_mistake() {
    let quiet = one_test(&["expect: {output: []}"]);
    let workspace = errands(&quiet);
    let watch = workspace.start("test --watch");
    let changes = [
        ("plugins/errands.test.yaml", b"tests: [".to_vec()),
        ("plugins/errands.test.yaml", quiet.clone().into()),
        ("plugins/errands.wasm", b"junk".to_vec()),
        ("plugins/errands.wasm", component("errands")),
        ("plugins/errands.yaml", b"config: {huh: 1}".to_vec()),
        ("plugins/more/new.test.yaml", format!("plugin: ../errands\nsettings: {{config: {{}}}}\n{quiet}").into()),
    ];
    watch.logged("waiting for a change");
    for (index, (path, content)) in changes.into_iter().enumerate() {
        workspace.save(path, content);
        watch.logged_times("waiting for a change", index + 2);
    }
    let ended = watch.stop().expect(0, &["error: plugins/errands.test.yaml:1"]);
    let summaries: Vec<_> = ended.stdout.lines().filter(|line| line.contains(" passed, ")).collect();
    let (good, bad) = ("1 passed, 0 failed", "0 passed, 1 failed");
    assert_eq!(summaries, [good, good, bad, good, bad, "1 passed, 1 failed"]);
}

#[test]
fn the_module_is_found_where_it_was_built_or_is_named() {
    let workspace = Workspace::default();
    workspace.save("my-log/my-log.test.yaml", one_test(&["expect: {output: []}"]));
    workspace.save("target/stray.test.yaml", "not read");
    for place in ["target/wasm32-wasip2/release/my_log.wasm", "my-log/dist/my-log.wasm"] {
        workspace.save(place, component("event-log"));
        assert_reads(&workspace.run("test").expect(0, &[]).stdout, &[&format!("({place})")]);
    }
    workspace.save("twin.wasm", component("scripted"));
    assert_reads(&workspace.run("test --module twin.wasm").expect(1, &[]).stdout, &["(twin.wasm)", "synced"]);
}

#[test]
fn configure_can_swap_the_module() {
    let steps = ["configure: {module: scripted.wasm, config: {}}", "expect: {output: [{event: synced}]}"];
    let workspace = errands(&one_test(&steps));
    workspace.add("scripted", "");
    assert_reads(&workspace.run("test").expect(0, &[]).stdout, &["1 passed"]);
}

#[test]
fn a_module_that_cargo_built_before_its_source_changed_is_refused() {
    let places = [
        ("wasm32-wasip2/release", "release", "run: cargo build --target wasm32-wasip2 --release"),
        ("plugins", "plugin", "run: make build"),
    ];
    for (folder, profile, advice) in places {
        let workspace = Workspace::default();
        let source = workspace.path("my src/lib.rs");
        let rule = format!("errands.wasm: /gone.rs {}\n", source.display().to_string().replace(' ', "\\ "));
        workspace.save("my src/lib.rs", "");
        workspace.save(&format!("target/{folder}/errands.wasm"), component("errands"));
        workspace.save(&format!("target/wasm32-wasip2/{profile}/errands.d"), rule);
        workspace.save("errands.test.yaml", one_test(&["expect: {output: []}"]));
        workspace.run("test").expect(0, &[]);

        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
        fs::File::open(&source).unwrap().set_modified(later).unwrap();
        workspace.run("test").expect(2, &["is older than its source", "my src/lib.rs has changed", advice]);
    }
}
