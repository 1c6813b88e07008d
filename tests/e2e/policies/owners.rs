//! Owner references that only a manifest can have. A test file's are always completed with a real owner's UID.

use kubehook_tests::Workspace;
use serde_json::{Value, json};

fn job_spec(is_privileged: bool) -> Value {
    let container = json!({"name": "app", "image": "app", "securityContext": {"privileged": is_privileged}});
    json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}})
}

fn cron_job(is_privileged: bool) -> Value {
    json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup", "uid": "own"},
        "spec": {"schedule": "@daily", "jobTemplate": {"spec": job_spec(is_privileged)}},
    })
}

#[test]
fn a_job_is_left_only_to_the_owner_of_that_uid_with_the_same_faults() {
    let workspace = Workspace::with("pod-security", "");
    let failing_kinds = |is_owner_privileged, uid| {
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "uid": uid, "controller": true});
        let metadata = json!({"name": "manual", "ownerReferences": [owner]});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job_spec(true)});
        workspace.save("jobs.json", format!("{}\n{job}", cron_job(is_owner_privileged)));
        let check = workspace.run("check plugins -o json -f jobs.json").expect(1, &[]);
        let findings: Vec<Value> = serde_json::from_str(&check.stdout).unwrap();
        let mut kinds = Vec::from_iter(findings.iter().map(|finding| finding["resource"]["kind"].to_string()));
        kinds.sort();
        kinds.join(" ").replace('"', "")
    };
    assert_eq!(failing_kinds(true, "own"), "CronJob");
    assert_eq!(failing_kinds(true, "another"), "CronJob Job");
    assert_eq!(failing_kinds(false, "own"), "Job");
}
