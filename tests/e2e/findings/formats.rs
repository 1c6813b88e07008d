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

policies: judge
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
fn sarif_has_all_that_github_requires_and_no_waived_finding() {
    let log: Value = printed("sarif").parse().unwrap();
    let run = &log["runs"][0];
    let region = json!({"startLine": 2, "startColumn": 1, "endLine": 2, "endColumn": 2});
    let place = json!({"artifactLocation": {"uri": "my%20app/all.json"}, "region": region});
    let [failed] = &run["results"].as_array().unwrap()[..] else { panic!("{log:#}") };
    assert_eq!((&log["version"], &run["invocations"][0]["executionSuccessful"]), (&json!("2.1.0"), &json!(true)));
    assert_eq!(run["invocations"][0]["properties"]["policies"], json!(["judge"]));
    let rule = &run["tool"]["driver"]["rules"][0];
    assert_eq!(rule["id"], failed["ruleId"]);
    assert!(["shortDescription", "fullDescription", "help"].iter().all(|key| rule[key]["text"].is_string()));
    assert_eq!((&failed["level"], &failed["locations"][0]["physicalLocation"]), (&json!("error"), &place));
    assert_eq!(failed["message"]["text"], "ConfigMap/default/web: <b>\u{1b}[2J & [x] (y)");
}

#[test]
fn sarif_points_at_the_field_and_its_fingerprint_survives_edits_and_other_spellings_of_the_path() {
    let workspace = Workspace::with("pod-security", "");
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: app\n    image: app\n    securityContext:\n      privileged: true\n";
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", pod.replace('\n', "\n  "));
    let absolute = workspace.path("pod.yaml").display().to_string();
    let mut fingerprints = Vec::new();
    for (content, path, line) in
        [(pod, "pod.yaml", 9), (&format!("# a\n{pod}"), "./pod.yaml", 10), (&list, &absolute, 12)]
    {
        workspace.save("pod.yaml", content);
        let log: Value =
            workspace.run(&format!("check plugins -o sarif {path}")).expect(1, &[]).stdout.parse().unwrap();
        let result = &log["runs"][0]["results"][0];
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(
            (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
            (&json!("pod.yaml"), &json!(line))
        );
        fingerprints.push(result["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().to_owned());
    }
    assert!(fingerprints.iter().all(|fingerprint| *fingerprint == fingerprints[0]), "{fingerprints:?}");
}

#[test]
fn one_run_writes_every_format_and_each_shows_what_was_not_evaluated() {
    let workspace = Workspace::with("judge", "");
    let good = manifests(&[saying("a", "warn w low \u{fffe}\u{ffff}")]);
    workspace.save("app/good.json", &good);
    workspace.save("app/broken.yaml", "a: [");
    let ended = workspace.run("check plugins app -o json=out.json -o sarif=out.sarif -o junit=out.xml").expect(1, &[]);
    let read = |file| std::fs::read_to_string(workspace.path(file)).unwrap();
    for output in [ended.stdout, read("out.json"), read("out.sarif"), read("out.xml")] {
        assert!(output.contains("app/broken.yaml") && output.contains("unreadable"), "{output}");
    }
    assert!(read("out.sarif").contains(r#""executionSuccessful": false"#));
    assert!(read("out.xml").contains("<error ") && !read("out.xml").contains(['\u{fffe}', '\u{ffff}']));

    for (flags, message) in [
        ("-o json -o sarif", "two formats cannot go to stdout"),
        ("-o json=a -o sarif=./a", "two formats cannot go to ./a"),
        ("-o yaml", "the formats are table, json, sarif and junit"),
        ("-o json=app/good.json", "app/good.json is an input of the check"),
        ("-o json=plugins/judge.wasm", "plugins/judge.wasm is an input of the check"),
    ] {
        workspace.run(&format!("check plugins app {flags}")).expect(2, &[message]);
    }
    assert_eq!(read("app/good.json"), good);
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
