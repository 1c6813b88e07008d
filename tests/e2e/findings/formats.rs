//! The four shapes of a check's findings.

use kubehook_tests::{Workspace, config_map};
use serde_json::{Value, json};

use super::{manifests, saying};

fn printed(format: &str) -> String {
    let workspace = Workspace::with("judge", "waivers: [{rules: [old], reason: it goes soon, expires: 2999-01-01}]");
    let said = "fail sour high <b>\u{1b}[2J & [x](y)\nfail old low\npass sweet";
    workspace.save("my app/all.json", manifests(&[config_map("clean", 1), saying("web", said)]));
    let mut command = workspace.command(&format!("check plugins -o {format} -f"));
    kubehook_tests::Host::spawn(command.arg("my app")).wait().expect(1, &[]).stdout
}

#[test]
fn the_table_has_each_finding_under_its_object() {
    let table = r"ConfigMap/default/web  (my app/all.json:2)
  skip   low       judge/old   it says so (waived until 2999-01-01T00:00:00Z: it goes soon)
  fail   high      judge/sour  <b>\u{1b}[2J & [x](y)

2 objects evaluated: 1 fail, 1 skip, 1 pass";
    assert_eq!(printed("table"), table);
}

#[test]
fn json_is_one_array() {
    let found: Vec<Value> = serde_json::from_str(&printed("json")).unwrap();
    let waived = json!({
        "policy": "judge", "rule": "old", "result": "skip", "severity": "low", "message": "it says so",
        "resource": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "web"},
        "category": "Said", "waiver": {"reason": "it goes soon", "expires": "2999-01-01T00:00:00Z"},
        "file": "my app/all.json", "line": 2,
    });
    assert_eq!((found.len(), &found[0], &found[1]["result"]), (3, &waived, &json!("fail")));
}

#[test]
fn sarif_has_file_and_line_and_shows_a_waiver_as_a_suppression() {
    let log: Value = printed("sarif").parse().unwrap();
    let (run, place) =
        (&log["runs"][0], json!({"artifactLocation": {"uri": "my%20app/all.json"}, "region": {"startLine": 2}}));
    let [waived, failed] = &run["results"].as_array().unwrap()[..] else { panic!("{log:#}") };
    assert_eq!((&log["version"], &run["invocations"][0]["executionSuccessful"]), (&json!("2.1.0"), &json!(true)));
    assert_eq!(run["tool"]["driver"]["rules"][1]["id"], failed["ruleId"]);
    assert_eq!((&failed["level"], &failed["locations"][0]["physicalLocation"]), (&json!("error"), &place));
    assert_eq!(failed["message"]["text"], "ConfigMap/default/web: <b>\u{1b}[2J & [x] (y)");
    assert_eq!((&waived["suppressions"][0]["kind"], &failed["suppressions"]), (&json!("external"), &Value::Null));
}

#[test]
fn junit_has_a_case_for_each_finding_and_each_clean_object() {
    let xml = printed("junit");
    for part in [
        r#"<testsuite name="judge" tests="4""#,
        r#"<testcase name="ConfigMap/default/clean" classname="judge" file="my app/all.json" line="1""#,
        r#"<skipped message="it says so (waived until"#,
        r#"<failure message="&lt;b&gt; &amp; [x](y)" type="high""#,
    ] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
}
