//! A baseline lets a check fail only for new findings.

use kubehook_tests::Workspace;

use super::{findings, manifests, saying};
use crate::brief;

const CHECK: &str = "check plugins app --baseline known.json";

fn with_baseline(said: &str) -> Workspace {
    let workspace = Workspace::with("judge", "");
    workspace.save("app/a.json", manifests(&[saying("a", said)]));
    workspace.save("app/broken.yaml", "a: [");
    workspace.run("check plugins app --write-baseline known.json").expect(0, &[]);
    workspace
}

#[test]
fn known_findings_pass_wherever_their_lines_move() {
    let workspace = with_baseline("fail old");
    workspace.save("app/a.json", manifests(&[saying("b", "pass p"), saying("a", "fail old")]));
    assert!(workspace.run(CHECK).expect(0, &[]).stdout.ends_with("1 pass, 2 in the baseline"));
    let found = findings(&workspace.run("check plugins ./app/a.json --baseline known.json -o json").expect(0, &[]));
    assert_eq!(brief(&found, "rule result baselined"), ["p pass", "old skip true"]);
    assert!(workspace.run(&format!("{CHECK} -o sarif")).stdout.contains(r#""baselineState":"unchanged""#));

    workspace.save("app/a.json", manifests(&[saying("a", "pass old")]));
    assert!(workspace.run(CHECK).expect(0, &[]).stdout.contains("1 finding of the baseline no longer occurred"));
}

#[test]
fn any_new_finding_fails() {
    let old = saying("a", "fail old");
    for (file, content) in [
        ("app/a.json", manifests(&[saying("a", "fail old\nfail new")])),
        ("app/a.json", manifests(&[saying("a", "fail old medium for another reason")])),
        ("app/a.json", manifests(&[saying("renamed", "fail old")])),
        ("app/a.json", manifests(&[old.clone(), old.clone()])),
        ("app/prod/a.json", manifests(std::slice::from_ref(&old))),
        ("app/broken.yaml", "b: [".to_owned()),
    ] {
        let workspace = with_baseline("fail old");
        workspace.save(file, content);
        workspace.run(CHECK).expect(1, &[]);
    }
}

#[test]
fn a_policys_error_is_never_accepted_and_no_other_file_is_taken_for_a_baseline() {
    let workspace = with_baseline("fail old");
    workspace.save("app/a.json", manifests(&[saying("a", "error unsure")]));
    workspace.run("check plugins app --write-baseline known.json").expect(1, &[]);
    workspace.run(CHECK).expect(1, &[]);

    workspace.save("notes.txt", "mine");
    workspace.run("check plugins app --write-baseline notes.txt").expect(2, &["notes.txt is not a baseline"]);
    for file in ["notes.txt", "missing.json"] {
        workspace.run(&format!("check plugins app --baseline {file}")).expect(2, &["cannot read the baseline"]);
    }
    assert_eq!(std::fs::read_to_string(workspace.path("notes.txt")).unwrap(), "mine");
}
