//! `kubehook watch`.

use std::io::{BufRead, BufReader};

use kubehook_tests::{Cluster, Host};
use serde_json::json;

use super::{PASSWORD, command, patch, secret, start};
use crate::{brief, namespace};

/// Starts a watch in each format. The diff is collected as a log, so that a test can wait for its text.
fn in_both_formats(selection: &str) -> (Host, Host) {
    let mut child =
        Host::piped(&mut command(&Cluster::shared().kubeconfig("admin"), &format!("watch {selection} --log warn")));
    let stdout = child.stdout.take().unwrap();
    let mut diff = Host::collect(child);
    diff.read_stderr(stdout);
    let lines = start(&format!("watch {selection} -o json"));
    diff.logged("(initial)");
    lines.line(json!({"initial": true}));
    (diff, lines)
}

/// The lines, with the time taken off each heading.
fn untimed(diff: &str) -> Vec<&str> {
    diff.lines().map(|line| if line.starts_with(' ') { line } else { line.split_once(' ').unwrap().1 }).collect()
}

#[test]
fn each_change_is_a_diff_of_its_fields_or_a_line_of_json() {
    let namespace = namespace("watch");
    let hostile = "\u{1b}[2J\u{9b}\u{202e}";
    namespace.put("a", "one\ntwo\nthree\n");
    let (diff, lines) = in_both_formats(&format!("cm -n {namespace}"));
    namespace.put_with("a", "one\n2\u{1b}\nthree\n", "labels", json!({"example.com/tier": "web"}));
    namespace.put("b", 1);
    patch(&namespace, "b", hostile);
    namespace.delete("b");

    diff.logged(" delete ");
    let expected = [
        &format!("add ConfigMap/{namespace}/a (initial)"),
        &format!("update ConfigMap/{namespace}/a"),
        "    .data.value:",
        "  -   two",
        r"  +   2\u{1b}",
        r#"  + .metadata.labels.example\.com/tier: "web""#,
        &format!("add ConfigMap/{namespace}/b"),
        r#"  + .data.value: "1""#,
        &format!("update ConfigMap/{namespace}/b"),
        r#"  - .data.value: "1""#,
        r#"  + .data.value: "\u001b[2J\u{9b}\u{202e}""#,
        &format!("delete ConfigMap/{namespace}/b"),
    ];
    assert_eq!(untimed(&diff.stop().log), expected);

    lines.line(json!({"event": "delete"}));
    let ended = lines.stop();
    let expected = ["add a true", "update a false", "add b false", "update b false", "delete b false false"];
    assert_eq!(brief(&ended.lines, "event name initial finalStateUnknown"), expected);
    assert_eq!(ended.lines[3]["oldResourceVersion"], ended.lines[2]["resourceVersion"]);
    assert_eq!(ended.lines[3]["object"]["data"]["value"], hostile);
    assert!(ended.stdout.is_ascii() && !ended.stdout.contains('\u{1b}'), "{:?}", ended.stdout);
}

#[test]
fn a_secret_shows_which_key_changed_and_no_value() {
    let (namespace, changed) = (namespace("watch-secret"), "Y2hhbmdlZA==");
    // kubectl keeps a copy of the values in an annotation.
    let apply =
        |value| Cluster::shared().kubectl(&format!("apply -n {namespace} -f -"), secret("login", value).to_string());
    apply(PASSWORD);
    let (diff, lines) = in_both_formats(&format!("secret/login -n {namespace}"));
    apply(changed);
    diff.logged("  + ");
    assert_eq!(untimed(&diff.stop().log)[2..], ["  - .data.password: ***", "  + .data.password: ***"]);
    assert_eq!(lines.line(json!({"event": "update"}))["object"]["data"], json!({"password": "***"}));
    let printed = lines.stop().stdout;
    assert!(!printed.contains(PASSWORD) && !printed.contains(changed), "{printed}");
}

#[test]
fn a_closed_stdout_ends_it_quietly_without_another_event() {
    let mut child = Host::piped(&mut command(&Cluster::shared().kubeconfig("admin"), "watch ns/default --log warn"));
    let stdout = child.stdout.take().unwrap();
    let watch = Host::collect(child);
    let first = BufReader::new(stdout).lines().next().unwrap().unwrap();
    assert!(first.ends_with("add Namespace/default (initial)"), "{first}");
    assert_eq!(watch.wait().expect(0, &[]).log, "");
}
