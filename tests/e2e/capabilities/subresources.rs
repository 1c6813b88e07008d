//! Subresources, reviews and the options of a delete.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_tests::{Cluster, eventually};
use serde_json::{Value, json};

use super::Stage;

const ALLOW: &str = "
allow:
  kubernetes:
  - {apiVersion: apps/v1, kind: Deployment, subresource: scale, verbs: [get, patch, update], namespaces: [$here]}
  - {apiVersion: v1, kind: Pod, subresource: eviction, verbs: [create], namespaces: [$here]}
  - {apiVersion: v1, kind: Pod, subresource: log, verbs: [get], namespaces: [$here]}
  - {apiVersion: v1, kind: Pod, verbs: [get], namespaces: [$here]}
  - {apiVersion: v1, kind: ServiceAccount, subresource: token, verbs: [create], namespaces: [$here], names: [robot]}
  - {apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, verbs: [create]}";
const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {a: b}}, \
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}";
const SCALE: &str = "merge, apps/v1 Deployment $here/web, {spec: {replicas: 3}}, {subresource: scale}";
const READ_SCALE: &str = "get-part, apps/v1 Deployment $here/web, scale";
const TOKEN: &str = "create-part, v1 ServiceAccount $here/robot, token";
const REVIEW: &str = "review, {apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, \
    spec: {user: nobody, resourceAttributes: {verb: delete, resource: nodes}}}";

fn pod(name: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, labels: {{app: web}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
    )
}

fn evict(name: &str) -> String {
    format!("create-part, v1 Pod $here/{name}, eviction")
}

fn fill(stage: &Stage) {
    stage.put(DEPLOYMENT);
    stage.put(&pod("a"));
    stage.put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}");
}

#[test]
fn a_plugin_scales_a_workload_with_a_grant_for_scale_alone() {
    for mut stage in Stage::both(ALLOW) {
        fill(&stage);
        stage.start();
        let answers = stage.expect(&[
            (SCALE, "ok"),
            (READ_SCALE, "ok"),
            ("update-part, apps/v1 Deployment $here/web, scale, {spec: {replicas: 5}}", "ok"),
            (READ_SCALE, "ok"),
            ("merge, apps/v1 Deployment $here/web, {spec: {replicas: 9}}", "forbidden"),
            ("get-part, apps/v1 Deployment $here/web, status", "forbidden"),
            ("get-part, apps/v1 Deployment $there/web, scale", "forbidden"),
            ("get-part, apps/v1 Deployment $here/absent, scale", "not-found"),
        ]);
        assert_eq!(answers[1]["ok"]["spec"]["replicas"], 3);
        assert_eq!(answers[3]["ok"]["spec"]["replicas"], 5);
    }
}

#[test]
fn an_eviction_respects_a_disruption_budget() {
    for mut stage in Stage::both(ALLOW) {
        stage.put(&pod("a"));
        stage.put(&pod("b"));
        stage.put("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}");
        if stage.is_real {
            // No kubelet and no controller runs, so the test writes what they would.
            let set_status = |path: String, status: Value| {
                Cluster::shared().api().send("PATCH", &format!("{path}/status"), &json!({"status": status}))
            };
            for name in ["a", "b"] {
                let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
                set_status(format!("/api/v1/namespaces/{}/pods/{name}", stage.here), status);
            }
            let status = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2});
            set_status(format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets/web", stage.here), status);
        }
        stage.start();
        let answers = stage.expect(&[
            (&format!("{}, {{}}, {{uid: another}}", evict("absent")), "not-found"),
            (&format!("{}, {{}}, {{gracePeriodSeconds: 0}}", evict("a")), "ok"),
            (&evict("b"), "conflict"),
            ("live, v1 Pod $here/a", "= null"),
            ("live, v1 Pod $here/b", "ok"),
            ("delete, v1 Pod $here/b", "forbidden"),
        ]);
        assert!(answers[2]["message"].as_str().unwrap().contains("disruption budget"), "{answers:?}");
        assert_eq!(answers[4]["ok"]["metadata"]["name"], "b");
    }
}

#[test]
fn a_user_who_holds_only_what_rbac_prints_can_use_each_subresource_and_no_token_is_shown() {
    let mut stage = Stage::real(ALLOW);
    fill(&stage);
    let cluster = Cluster::shared();
    let name = &stage.here;
    cluster.kubectl(
        "apply -f -",
        stage.workspace.run(&format!("rbac plugins --user limited --name {name}")).expect(0, &[]).stdout,
    );
    let attributes = json!({"namespace": name, "verb": "get", "resource": "pods", "subresource": "log"});
    let review = json!({"spec": {"user": "limited", "resourceAttributes": attributes}});
    eventually("the last binding is in force", || {
        (cluster.api().send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"]
            == true)
            .then_some(())
    });
    stage.start_as("limited", "");
    let answers = stage.expect(&[
        (SCALE, "ok"),
        (TOKEN, "ok"),
        (REVIEW, "= {allowed: false}"),
        ("log, $here/a", "= ['', false]"),
        (&format!("{}, {{}}, {{uid: another}}", evict("a")), "not-found"),
        (&evict("a"), "ok"),
        ("create-part, v1 ServiceAccount $here/other, token", "forbidden"),
        ("review, {apiVersion: authentication.k8s.io/v1, kind: TokenReview}", "forbidden"),
        ("review, {apiVersion: v1, kind: Pod}", "invalid"),
        ("log, $here/a, {limitBytes: 9999999}", "invalid"),
    ]);
    assert_eq!(answers[1]["ok"]["status"]["token"], "***");
}

#[test]
fn a_dry_run_shows_each_request_changes_nothing_and_issues_no_token() {
    for mut stage in Stage::both(&format!("{ALLOW}\ndryRun: true")) {
        fill(&stage);
        stage.start();
        let answers = stage.expect(&[
            (SCALE, "ok"),
            (&evict("a"), "ok"),
            (TOKEN, "ok"),
            (REVIEW, "= {allowed: false}"),
            (READ_SCALE, "ok"),
            ("live, v1 Pod $here/a", "ok"),
        ]);
        assert_eq!(answers[2]["ok"]["status"]["token"], "dry-run-token");
        assert_eq!(answers[4]["ok"]["spec"]["replicas"], 1);
        assert_eq!(answers[5]["ok"]["metadata"]["name"], "a");
        let stdout = stage.stop().stdout;
        for shown in [
            "would patch the scale of Deployment",
            ">   replicas: 3",
            "would create the eviction of Pod",
            "would create the token of",
        ] {
            assert!(stdout.contains(shown), "{shown} is not in:\n{stdout}");
        }
    }
}

#[test]
fn a_plugin_approves_a_certificate_request_with_the_roles_that_rbac_prints() {
    let allow = "allow: {kubernetes: [{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, subresource: approval, verbs: [patch], names: [$here]}]}";
    let mut stage = Stage::real(allow);
    let cluster = Cluster::shared();
    let name = stage.here.clone();
    let request = rcgen::CertificateParams::default().serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap();
    let spec = json!({"signerName": "example.com/test", "usages": ["client auth"], "request": BASE64_STANDARD.encode(request.pem().unwrap())});
    let requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
    cluster.api().send("POST", requests, &json!({"metadata": {"name": name}, "spec": spec}));
    let roles = stage.workspace.run(&format!("rbac plugins --user limited --name {name}")).expect(0, &["every signer"]);
    cluster.kubectl("apply -f -", roles.stdout);
    stage.start_as("limited", "");
    let approved = "{status: {conditions: [{type: Approved, status: 'True'}]}}";
    let approve =
        format!("merge, certificates.k8s.io/v1 CertificateSigningRequest $here, {approved}, {{subresource: approval}}");
    stage.until(&approve, |answer| answer["error"].is_null());
    assert_eq!(cluster.api().get(&format!("{requests}/{name}"))["status"]["conditions"][0]["type"], "Approved");
}

#[test]
fn a_delete_takes_a_grace_period_and_can_wait_for_what_the_object_owns() {
    let mut stage = Stage::real("allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [get, delete]}]}");
    stage.put(&pod("a").replace("spec: {", "spec: {nodeName: node, "));
    stage.put_map("name: owner", "1");
    stage.start();
    let answers = stage.expect(&[
        ("delete, v1 Pod $here/a, {gracePeriodSeconds: 7}", "ok"),
        ("live, v1 Pod $here/a", "ok"),
        ("delete, v1 ConfigMap $here/owner, {foreground: true, orphan: true}", "invalid"),
        ("delete, v1 ConfigMap $here/owner, {foreground: true}", "ok"),
    ]);
    assert_eq!(answers[1]["ok"]["metadata"]["deletionGracePeriodSeconds"], 7);
    assert_eq!(stage.stored("owner")["metadata"]["finalizers"], json!(["foregroundDeletion"]));
}

#[test]
fn no_grant_names_a_subresource_that_opens_a_connection_or_that_is_misspelt() {
    let refused = ["exec", "attach", "portforward", "proxy"].map(|name| (name, "no plugin can use"));
    let malformed =
        [("'*'", "is not the name of one"), ("log/../exec", "is not the name of one"), ("logs", "did you mean `log`?")];
    for (name, problem) in refused.into_iter().chain(malformed) {
        let allow =
            format!("allow: {{kubernetes: [{{apiVersion: v1, kind: Pod, subresource: {name}, verbs: [get]}}]}}");
        Stage::in_memory(&allow).workspace.run("inspect plugins").expect(2, &[problem]);
    }
}
