//! What a real API server makes of a write, and how its answer is classed.

use std::sync::Arc;

use kubehook_cluster::{Action, ApiServer, Kind, ObjectKey, Projection, Reason, Source, SourceError, Write, Writer};
use kubehook_tests::{Cluster, Namespace, Workspace, eventually};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::admission::{deny_with_webhook, validate};
use super::connect;
use crate::namespace;

/// The host's own client, as `admin`, in a namespace of the shared cluster.
struct Client {
    runtime: Runtime,
    server: ApiServer,
    here: Namespace,
}

impl Client {
    fn new() -> Self {
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(connect(Cluster::shared().kubeconfig("admin")));
        Self { runtime, server, here: namespace("answers") }
    }

    fn apply(&self, kind: &str, body: Value) -> Result<Value, SourceError> {
        self.apply_as(&self.server, kind, body)
    }

    /// Applies the object `a`, and reads it back.
    fn apply_as(&self, writer: &dyn Writer, kind: &str, body: Value) -> Result<Value, SourceError> {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let key = ObjectKey::new(Some(&self.here.name), "a");
        self.runtime.block_on(async {
            let resource = self.server.resolve(&Kind::new(api_version, kind).unwrap()).await?;
            writer
                .write(&Write::new(Arc::clone(&resource), key.clone(), Action::Apply { body, force: true }, "test"))
                .await?;
            Ok(self.server.get(&resource, &key, &Projection::default()).await?.unwrap().json().parse().unwrap())
        })
    }

    fn refusal(&self, kind: &str, body: &Value) -> SourceError {
        eventually("the write is refused", || self.apply(kind, body.clone()).err())
    }
}

#[test]
fn a_policys_denial_is_forbidden_whatever_its_reason_and_never_quotes_a_secret() {
    let client = Client::new();
    let reasons = ["Invalid", "Forbidden", "RequestEntityTooLarge"];
    let validation = |reason| json!({"expression": format!("!('{reason}' in object.data)"), "reason": reason, "messageExpression": format!("'it is ' + object.data.{reason}")});
    validate(&client.here, "Deny", reasons.map(validation).into());
    for reason in reasons {
        let refusal = client.refusal("v1 ConfigMap", &json!({"data": {reason: "quoted"}}));
        assert!(refusal.reason == Reason::Denied && refusal.message.ends_with("quoted"), "{refusal:?}");
        let refusal = client.refusal("v1 Secret", &json!({"data": {reason: "aHVudGVy"}}));
        assert!(
            refusal.reason == Reason::Denied && refusal.message.contains("ValidatingAdmissionPolicy"),
            "{refusal:?}"
        );
        assert!(!refusal.message.contains("aHVudGVy"), "{refusal:?}");
    }
}

#[test]
fn a_webhooks_denial_is_forbidden_whatever_its_code() {
    let client = Client::new();
    deny_with_webhook(&Cluster::shared().api(), &client.here);
    for code in ["0", "401", "404", "409", "422", "500"] {
        let refusal = client.refusal("v1 ConfigMap", &json!({"data": {"code": code}}));
        assert_eq!(refusal.reason, Reason::Denied, "{code}: {refusal}");
        assert_eq!(client.server.authentication_error(), None);
    }
}

#[test]
fn an_unknown_field_or_a_wrong_type_in_an_apply_is_invalid() {
    let client = Client::new();
    for body in [json!({"date": {"a": "1"}}), json!({"data": {"a": 1}})] {
        let refusal = client.apply("v1 ConfigMap", body).unwrap_err();
        assert_eq!(refusal.reason, Reason::Invalid, "{refusal}");
    }
}

#[test]
fn any_text_survives_an_apply_as_a_key_and_as_a_value() {
    let client = Client::new();
    Cluster::shared().api().install_widgets("text.example.com");
    let kind = "text.example.com/v1 Widget";
    eventually("discovery has the kind", || client.apply(kind, json!({})).ok());
    let mut chance = fastrand::Rng::with_seed(1);
    let ranges = ['\0'..='\u{a0}', '\u{2020}'..='\u{2030}', '\u{fef0}'..='\u{10010}', '\0'..=char::MAX];
    let mut text = |longest: usize| -> String {
        (0..chance.usize(..longest))
            .map(|_| chance.choice(&ranges).map(|range| chance.char(range.clone())).unwrap())
            .collect()
    };
    let whole_plane: String = ('\0'..='\u{ffff}').collect();
    let mut specs = vec![json!({"all": whole_plane, "<<": {"yes": "~", "1e3": "010"}, "k".repeat(1100): 1})];
    for _ in 0..20 {
        specs.push([900; 2].into_iter().chain([30; 50]).map(|longest| (text(longest), text(longest))).collect());
    }
    for spec in specs {
        let stored = client.apply(kind, json!({"spec": spec})).unwrap();
        assert!(stored["spec"] == spec, "{:.2000}\n{:.2000}", stored["spec"].to_string(), spec.to_string());
    }
}

#[test]
fn a_plugins_service_account_gets_none_of_the_kubeconfigs_impersonation() {
    let client = Client::new();
    let workspace = Workspace::default();
    let mut kubeconfig: Value =
        std::fs::read_to_string(Cluster::shared().kubeconfig("admin")).unwrap().parse().unwrap();
    kubeconfig["users"][0]["user"]["as"] = json!("bob");
    kubeconfig["users"][0]["user"]["as-groups"] = json!(["system:masters"]);
    workspace.save("kubeconfig", kubeconfig.to_string());
    let as_bob = client.runtime.block_on(connect(workspace.path("kubeconfig")));
    client.apply_as(&as_bob, "v1 ConfigMap", json!({})).unwrap();
    let as_account = as_bob.impersonating("system:serviceaccount:default:plugin");
    let refusal = client.apply_as(&*as_account, "v1 ConfigMap", json!({})).unwrap_err();
    assert!(refusal.message.contains(r#"User "system:serviceaccount:default:plugin" cannot"#), "{refusal}");
}

#[test]
fn a_warning_is_logged_once_and_without_a_value_from_config_from() {
    let client = Client::new();
    let here = &client.here;
    here.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "word"}, "stringData": {"word": "hunter2"}}),
    );
    validate(
        &client.here,
        "Warn",
        json!([{"expression": "false", "messageExpression": r#"'it "says" ' + object.data.a"#}]),
    );
    let create = json!(["create", {
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": here.name, "generateName": "a-"}, "data": {"a": "hunter2"},
    }]);
    let settings = json!({
        "subscriptions": [],
        "config": {"synced": [create, create]},
        "configFrom": {"word": {"secret": {"namespace": here.name, "name": "word", "key": "word"}}},
        "allow": {"kubernetes": [{"apiVersion": "v1", "kind": "ConfigMap", "verbs": ["create"]}]},
    });
    let workspace = Workspace::with("puppet", &settings.to_string());
    let run =
        || workspace.start_on(&Cluster::shared().kubeconfig("admin"), "run plugins --once").wait().expect(0, &[]).log;
    let log =
        eventually("the policy takes effect", || Some(run()).filter(|log| log.contains("the API server warns: ")));
    assert_eq!(log.matches(r#"it "says" ***"#).count(), 1, "{log}");
}
