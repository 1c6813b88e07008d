//! Mistakes in test files are errors, found before anything runs.

use kubehook_tests::Workspace;

use super::{errands, one_test};

const NOTHING_PRINTED: &str = "expect: {output: []}";

#[track_caller]
fn is_refused(text: &str, message: &str) {
    assert_eq!(errands(text).run("test").expect(2, &[&format!("plugins/errands.test.yaml{message}")]).stdout, "");
}

#[test]
fn an_unknown_key_is_named_with_its_line_at_every_depth() {
    is_refused("test: []", ":1: unknown key `test`; did you mean `tests`?");
    is_refused("settings:\n  alow: {}\ntests: []", ":2: unknown key `alow`; did you mean `allow`?");
    for (step, message) in [
        ("aply: x.yaml", "unknown value `aply`; did you mean `apply`?"),
        ("configure: {dryrun: true}", "unknown key `dryrun`; did you mean `dryRun`?"),
        ("reply: {code: 500}", "unknown key `code`"),
        ("expect: {outputs: []}", "unknown key `outputs`; did you mean `output`?"),
        ("expect: {logs: [{mesage: x}]}", "unknown key `mesage`; did you mean `message`?"),
        ("expect: {writes: [{verb: replace}]}", "unknown value `replace`"),
    ] {
        is_refused(&one_test(&[NOTHING_PRINTED, step]), &format!(":5: {message}"));
    }
}

#[test]
fn a_value_that_makes_no_sense_is_named_with_its_line() {
    for (step, message) in [
        ("advance: soon", "\"soon\" is not a duration"),
        ("delete: just-a-name", "\"just-a-name\" does not name an object as Kind/namespace/name"),
        ("apply: {apiVersion: v1, kind: Pod}", "the object needs a string at `metadata.name`"),
        ("apply: nowhere.yaml", "cannot read plugins/nowhere.yaml"),
        ("reply: {status: 1000}", "1000 is not an HTTP status"),
        ("expect: {writes: [everything]}", "\"everything\" should be two words"),
        ("apply", "`apply` needs a colon and a value"),
        ("resync: true", "`resync` takes no value; write `- resync`"),
        ("{advance: 1s, delete: Pod/a}", "a step has one key; indent `delete`"),
        ("expect: {absent: Pod/a}", "this should be a list"),
        ("expect: {output: , logs: []}", "this should be a list"),
        ("expect: everything", "this should be a map"),
        ("delete: {kind: Pod}", "this should be a string"),
        ("start", "this `start` needs a `stop` or a `crash` before it"),
        ("crash", "this `crash` needs a `start` or a `failover` after it"),
        ("failover: now", "`failover` takes no value; write `- failover`"),
        ("restoreWatch", "this `restoreWatch` needs a `dropWatch` before it"),
    ] {
        is_refused(&one_test(&[NOTHING_PRINTED, step]), &format!(":5: {message}"));
    }
}

#[test]
fn a_step_that_needs_a_host_names_the_step_that_took_it_down() {
    for (cause, step) in [("stop", "crash"), ("crash", "restart"), ("crash", "resync")] {
        let advice = format!("put a `start` or a `failover` after the `{cause}` on line 4");
        let message = format!(":6: this `{step}` needs a host that runs; {advice}");
        is_refused(&one_test(&[cause, NOTHING_PRINTED, step]), &message);
    }
}

#[test]
fn a_test_that_expects_nothing_is_an_error() {
    is_refused(&one_test(&["resync"]), ":2: this test expects nothing");
    for empty in ["{}", "{objects: []}", "{anyOrder: true}", "{output: [...]}"] {
        is_refused(&one_test(&[&format!("expect: {empty}")]), ":4: this `expect` expects nothing");
    }
}

#[test]
fn a_run_that_finds_no_tests_is_an_error() {
    is_refused("", ": it is empty");
    is_refused("tests: []", ": it has no tests");
    Workspace::with("event-log", "")
        .run("test plugins")
        .expect(2, &["there is no *.test.yaml file at or below plugins"]);
    Workspace::default().run("test nowhere").expect(2, &["cannot read nowhere"]);
    errands(&one_test(&[NOTHING_PRINTED])).run("test -k other").expect(2, &["no test has \"other\" in its name"]);
}

#[test]
fn a_missing_module_and_broken_settings_are_errors() {
    let workspace = errands(&one_test(&[NOTHING_PRINTED]));
    workspace.remove("plugins/errands.wasm");
    workspace.run("test").expect(2, &["there is no errands.wasm beside plugins/errands.yaml", "build the plugin"]);
    workspace.save("plugins/errands.yaml", "module: dist/errands.wasm");
    workspace.run("test").expect(2, &["there is no plugins/dist/errands.wasm", "`kubehook build`"]);
    workspace.save("plugins/errands.yaml", "\nconfg: {}");
    workspace.run("test").expect(2, &["plugins/errands.yaml:2: unknown key `confg`"]);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    is_refused(&"#".repeat((4 << 20) + 1), " is larger than the limit of 4 MiB");
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = one_test(&[NOTHING_PRINTED]);
    let utf_16: Vec<u8> = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let (windows, marked) = (format!("\u{feff}{}", clean.replace('\n', "\r\n")), format!("---\n{clean}---\n"));
    let workspace = errands(&clean);
    let expected = workspace.run("test").expect(0, &[]).stdout;
    for saved in [windows.as_bytes(), marked.as_bytes(), clean.trim_end().as_bytes(), &utf_16] {
        workspace.save("plugins/errands.test.yaml", saved);
        assert_eq!(workspace.run("test").expect(0, &[]).stdout, expected);
    }
}
