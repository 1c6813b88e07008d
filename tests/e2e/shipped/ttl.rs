use serde_json::json;

use super::installation::{Installation, example};

const PAST: &str = "ttl.kubehook.io/at=2020-01-01T00:00:00Z";

#[test]
fn what_is_granted_and_due_is_deleted_and_nothing_else() {
    let site = Installation::new(&["shop", "preview-1"], &[("ttl", example("ttl"))]);
    let annotated = |namespace: &str, name: &str, annotation: &str| {
        site.kubectl(&format!("-n {namespace} create configmap {name}"));
        site.kubectl(&format!("-n {namespace} annotate configmap {name} {annotation}"));
        format!("/api/v1/namespaces/{namespace}/configmaps/{name}")
    };
    let kept = [
        annotated("kube-public", "excluded", PAST),
        annotated("shop", "later", "ttl.kubehook.io/after=7d"),
        annotated("shop", "misspelt", "ttl.kubehook.io/after=soon"),
        "/api/v1/namespaces/shop".to_owned(),
    ];
    site.kubectl(&format!("annotate namespace shop preview-1 {PAST}"));
    let overdue = annotated("shop", "overdue", PAST);
    let host = site.run("");
    site.until_gone(&overdue);
    site.until("/api/v1/namespaces/preview-1", "/status/phase", "Terminating");
    site.until_described("-n shop configmap misspelt", "ttl.kubehook.io/after must be a duration");

    let brief = json!({"metadata": {"name": "brief", "annotations": {"ttl.kubehook.io/after": "2s"}}});
    site.api.send("POST", "/api/v1/namespaces/shop/configmaps", &brief);
    site.until_gone("/api/v1/namespaces/shop/configmaps/brief");
    host.stop();
    for path in kept {
        assert!(site.api.get(&path)["metadata"]["deletionTimestamp"].is_null(), "{path}");
    }
}

#[test]
fn a_grant_for_every_kind_reaches_custom_resources_and_not_secrets() {
    let everything =
        "allow: {kubernetes: [{apiVersion: '*', kind: '*', verbs: [list, watch, delete], namespaces: [sandbox]}]}";
    let site = Installation::new(&["sandbox"], &[("ttl", everything.to_owned())]);
    site.api.install_widgets("example.com");
    site.apply("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: sandbox, name: old}}");
    site.kubectl("-n sandbox create secret generic old");
    site.kubectl(&format!("-n sandbox annotate widget/old secret/old {PAST}"));

    site.run("--once").wait().expect(0, &[]);
    assert_eq!(site.kubectl("-n sandbox get widgets,secrets -o name"), "secret/old\n");
}
