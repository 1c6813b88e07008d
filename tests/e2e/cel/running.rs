//! The cel plugin on a real API server: its audit of live objects, its rules at admission, and its refusals to load.

use kubehook_tests::{Cluster, Workspace, in_repository};
use serde_json::json;

use super::differential::EVERY_KIND;

const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: colours}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    objectSelector: {matchExpressions: [{key: colour, operator: Exists}]}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}]
  validations:
    - expression: object.metadata.labels.colour == params.data.colour
      messageExpression: \"'it must be ' + params.data.colour\"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: colours}
spec: {policyName: colours, validationActions: [Deny], paramRef: {name: wanted, parameterNotFoundAction: Deny}}
";

fn account(name: &str) -> String {
    let metadata = json!({"namespace": "default", "name": name, "labels": {"colour": "red"}});
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string()
}

#[test]
fn a_cluster_is_audited_by_its_own_policies_as_they_change() {
    let (cluster, workspace) = (Cluster::start(), Workspace::with("cel", EVERY_KIND));
    let run = |arguments: &str| workspace.start_on(&cluster.kubeconfig("admin"), arguments);
    cluster.kubectl("apply -f -", account("old"));
    cluster.kubectl("create configmap wanted --from-literal colour=blue", "");
    let host = run("run plugins");
    host.logged("there is no ValidatingAdmissionPolicy");
    cluster.kubectl("apply -f -", POLICY);
    host.logged("it must be blue");
    cluster.kubectl(r#"patch configmap wanted -p {"data":{"colour":"green"}}"#, "");
    host.logged("it must be green");

    let audit = run("check plugins").wait().expect(1, &[]).stdout;
    assert!(audit.contains("default/old") && audit.contains("it must be green"), "{audit}");
    workspace.save("new.json", account("new"));
    let over = run("check plugins new.json --over-cluster").wait().expect(1, &[]).stdout;
    assert!(over.contains("it must be green") && !over.contains("/old"), "{over}");

    // The policy is not among the manifests, so it can have no finding of its own.
    let policies_only = "[{apiVersion: admissionregistration.k8s.io/v1, kind: '*', verbs: [list, watch]}]";
    workspace.save("plugins/cel.yaml", format!("allow: {{kubernetes: {policies_only}}}"));
    let narrow = run("check plugins new.json --over-cluster").wait().expect(1, &[]);
    assert!((narrow.stdout + &narrow.log).contains("serviceaccounts of v1, which is not granted"));
}

#[test]
fn the_rule_of_the_readme_fails_a_latest_tag() {
    for file in ["README.md", "plugins/cel/README.md"] {
        let text = std::fs::read_to_string(in_repository(file)).unwrap();
        let mut blocks = text.split("```yaml\n").filter_map(|rest| Some(rest.split_once("```")?.0));
        let rule = blocks.find(|block| block.contains("name: no-latest")).unwrap();
        assert!(rule.lines().count() < 10);
        let workspace = Workspace::with("cel", rule);
        for (image, code) in [("app:latest", 1), ("app:1.2", 0)] {
            let manifest = Cluster::shared()
                .kubectl(&format!("create deployment web --image {image} --dry-run=client -o yaml"), "");
            workspace.save("web.yaml", manifest);
            workspace.run("check plugins web.yaml").expect(code, &[]);
        }
    }
}

#[test]
fn settings_that_would_evaluate_nothing_do_not_load() {
    let rule = |fields: &str| format!("config: {{rules: [{{name: a, expression: 'true', {fields}}}]}}");
    for (settings, expected) in [
        (String::new(), "may not read ValidatingAdmissionPolicies"),
        ("config: {rules: []}".to_owned(), "`config.rules` is empty"),
        (rule("kinds: []"), "`a` has no kinds"),
        (rule("kinds: [Pod], mesage: b"), "unknown key `mesage`"),
        (rule("kinds: [Ingress]"), "add {apiVersion: networking.k8s.io/v1, kind: Ingress} under `subscriptions`"),
        (format!("{EVERY_KIND}\n{}", rule("kinds: [Deploymnet]")), "names Deploymnet, which is neither"),
        (format!("{EVERY_KIND}\nconfig: {{rules: }}"), "rules"),
    ] {
        let workspace = Workspace::with("cel", &settings);
        workspace.save("account.json", account("any"));
        workspace.run("check plugins account.json").expect(2, &[expected]);
    }
}

#[test]
fn an_enforced_rule_needs_its_kinds_under_subscriptions() {
    let rules = "config: {rules: [{name: red, kinds: [ServiceAccount], expression: 'false'}]}";
    for (config, expected) in
        [(rules, "apiVersion: v1, kind: ServiceAccount}"), ("", "`admission` needs `config.rules`")]
    {
        let workspace = Workspace::with("cel", &format!("{EVERY_KIND}\nadmission: {{mode: enforce}}\n{config}"));
        workspace.save("account.json", account("any"));
        workspace.run("check plugins account.json").expect(2, &[expected]);
    }
}
