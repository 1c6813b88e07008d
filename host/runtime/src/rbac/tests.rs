//! From settings and imports to rules.

use std::sync::Arc;

use kubehook_capabilities::grants::{Authorizer, Permissions};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::plan::{PluginUsage, Rbac};
use super::roles::Subject;
use crate::spec::{Manifest, Settings};

/// Adds a plugin whose module imports these functions, each written as `interface/function`.
fn add(rbac: &mut Rbac, settings: &str, imports: &[&str], confined_to: Option<&str>) {
    let settings = Settings::parse(settings).unwrap();
    let own = Arc::new(Permissions { grants: settings.allow.clone(), dry_run: false, is_paused: false });
    let authorizer = Authorizer {
        newest: watch::channel(Arc::clone(&own)).1,
        own,
        namespace: confined_to.map(str::to_owned),
        shard: None,
        settings_path: "test.yaml".into(),
        host_secrets: None,
        delivered: None,
    };
    rbac.add_usage(&PluginUsage {
        subscriptions: &settings.subscriptions(&Manifest::parse(r#"{"name": "test"}"#).unwrap()).unwrap(),
        settings: &settings,
        authorizer: &authorizer,
        imports: &|interface, function| imports.contains(&format!("{interface}/{function}").as_str()),
    });
}

fn rbac_for(settings: &str, imports: &[&str]) -> Rbac {
    let mut rbac = Rbac::default();
    add(&mut rbac, settings, imports, None);
    rbac
}

/// Each rule as `ROLE@NAMESPACE RESOURCE[NAMES] VERBS`.
fn rules(rbac: &Rbac) -> Vec<String> {
    let list = |values: &Value| {
        Vec::from_iter(values.as_array().into_iter().flatten().map(|value| value.as_str().unwrap())).join(",")
    };
    let mut lines = Vec::new();
    for role in rbac.manifests("host", None) {
        let name = role["metadata"]["name"].as_str().unwrap();
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in role["rules"].as_array().into_iter().flatten() {
            let [resource, names, verbs] = ["resources", "resourceNames", "verbs"].map(|field| list(&rule[field]));
            lines.push(format!("{name}@{namespace} {resource}[{names}] {verbs}"));
        }
    }
    lines
}

#[test]
fn a_subscription_is_watched_in_the_namespaces_that_it_names_and_otherwise_everywhere() {
    let of =
        |subscription: &str| rules(&rbac_for(&format!("subscriptions: [{{apiVersion: v1, {subscription}}}]"), &[]));
    assert_eq!(of("kind: Pod"), ["host@* pods[] list,watch"]);
    assert_eq!(of("kind: Pod, namespaces: [team-*]"), ["host@* pods[] list,watch"]);
    assert_eq!(
        of("kind: Pod, namespaces: [a, b, c], excludeNamespaces: [b]"),
        ["host@a pods[] list,watch", "host@c pods[] list,watch"]
    );
}

#[test]
fn secrets_are_watched_only_where_they_are_granted() {
    let settings = "subscriptions: [{apiVersion: v1, kind: Secret}]\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch], namespaces: [a]}]}";
    assert_eq!(rules(&rbac_for(settings, &[])), ["host@a secrets[] list,watch"]);
}

#[test]
fn a_granted_verb_is_left_out_unless_the_module_imports_a_function_for_it() {
    let settings =
        "allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [get, list, watch, create, update, patch, delete]}]}";
    for (import, verbs) in [
        ("reads/live", "get"),
        ("reads/live-page", "list"),
        ("subscriptions/subscribe", "list,watch"),
        ("writes/create", "create"),
        ("writes/delete", "delete"),
        ("writes/merge-patch", "delete,patch"),
        ("writes/apply", "create,delete,patch"),
    ] {
        assert_eq!(rules(&rbac_for(settings, &[import])), [format!("host@* pods[] {verbs}")], "{import}");
    }
    assert_eq!(rules(&rbac_for(settings, &[])), [""; 0]);
}

#[test]
fn names_limit_the_verbs_that_rbac_can_limit_and_a_pattern_limits_none() {
    let of = |names: &str| {
        let grant = format!("{{apiVersion: v1, kind: Pod, verbs: [create, patch], namespaces: [a], names: {names}}}");
        rules(&rbac_for(&format!("allow: {{kubernetes: [{grant}]}}"), &["writes/apply"]))
    };
    assert_eq!(of("[web]"), ["host@a pods[] create", "host@a pods[web] patch"]);
    assert_eq!(of("[web, db-*]"), ["host@a pods[] create,patch"]);
    assert_eq!(of("[]"), [""; 0]);
}

#[test]
fn the_host_writes_finalizers_only_where_the_subscription_and_the_grant_meet() {
    let settings = "subscriptions: [{apiVersion: v1, kind: Pod, namespaces: [a, b], finalizer: true}]\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [patch], namespaces: [b, c]}]}";
    assert_eq!(rules(&rbac_for(settings, &[])), ["host@a pods[] get,list,watch", "host@b pods[] get,list,patch,watch"]);
}

#[test]
fn the_host_may_get_what_a_plugin_reads_back_or_asks_about() {
    let settings = |verb: &str| {
        format!(
            "subscriptions: [{{apiVersion: v1, kind: Pod}}]\n\
             allow: {{kubernetes: [{{apiVersion: v1, kind: Pod, verbs: [{verb}]}}]}}"
        )
    };
    assert_eq!(rules(&rbac_for(&settings("list"), &["reads/cached"])), ["host@* pods[] list,watch"]);
    assert_eq!(rules(&rbac_for(&settings("patch"), &["reads/cached"])), ["host@* pods[] get,list,watch"]);
    assert_eq!(
        rules(&rbac_for(&settings("list"), &["events/[method]event.still-exists"])),
        ["host@* pods[] get,list,watch"]
    );
}

#[test]
fn a_service_account_gets_the_writes_and_the_host_may_only_watch_and_impersonate() {
    let settings = "subscriptions: [{apiVersion: v1, kind: Pod}]\nserviceAccount: ops/writer\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: Pod, subresource: status, verbs: [patch]}]}";
    let rbac = rbac_for(settings, &["writes/merge-patch"]);
    assert_eq!(
        rules(&rbac),
        [
            "host@* pods[] list,watch",
            "host@ops serviceaccounts[writer] impersonate",
            "host:ops:writer@* pods/status[] patch"
        ]
    );
    let subjects = |subject: Option<&Subject>| {
        Vec::from_iter(
            rbac.manifests("host", subject).iter().filter_map(|binding| binding.pointer("/subjects/0/name").cloned()),
        )
    };
    assert_eq!(subjects(None), [json!("writer")]);
    assert_eq!(subjects(Some(&Subject::User("me".to_owned()))), [json!("me"), json!("me"), json!("writer")]);
}

#[test]
fn live_configuration_is_watched_by_name() {
    let settings = "configMaps: [{namespace: a, name: rules}]\n\
                    configFrom: {key: {secret: {namespace: a, name: api, key: token}}, region: {env: REGION}}";
    assert_eq!(
        rules(&rbac_for(settings, &[])),
        ["host@a configmaps[rules] list,watch", "host@a secrets[api] list,watch"]
    );
}

#[test]
fn a_confined_host_needs_a_cluster_role_only_for_cluster_scoped_kinds() {
    let settings = "subscriptions: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Node}]\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: Service, verbs: [get], namespaces: [b]},\n\
                    \x20 {apiVersion: v1, kind: Node, verbs: [get], namespaces: [a]},\n\
                    \x20 {apiVersion: v1, kind: ConfigMap, verbs: [get]}]}";
    let mut rbac = Rbac::default();
    add(&mut rbac, settings, &["reads/live"], Some("a"));
    assert_eq!(rules(&rbac), ["host@* nodes[] list,watch", "host@a configmaps[] get", "host@a pods[] list,watch"]);
}

#[test]
fn a_rule_that_a_wider_one_includes_is_left_out() {
    let mut rbac = rbac_for("configMaps: [{namespace: a, name: rules}]", &[]);
    add(&mut rbac, "subscriptions: [{apiVersion: v1, kind: ConfigMap}]", &[], None);
    assert_eq!(rules(&rbac), ["host@* configmaps[] list,watch"]);
    assert_eq!(rbac.manifests("host", None).len(), 1);
}

#[test]
fn leases_are_named_except_to_create_one_and_a_confined_host_writes_no_cluster_report() {
    let mut rbac = Rbac::default();
    rbac.add_leases("a", ["kubehook"]);
    rbac.add_reports(Some("a"));
    assert_eq!(
        rules(&rbac),
        [
            "host@a leases[] create",
            "host@a leases[kubehook] get,list,patch,watch",
            "host@a reports[] create,delete,list,patch,watch",
            "host@a policyreports[] create,delete,list,patch,watch",
        ]
    );
}

#[test]
fn a_guessed_plural_and_a_wildcard_that_includes_secrets_get_a_warning() {
    let warnings = |settings: &str| Vec::from_iter(rbac_for(settings, &[]).warnings().iter().cloned()).join("\n");
    assert_eq!(warnings("subscriptions: [{apiVersion: v1, kind: Pod}]"), "");
    assert!(warnings("subscriptions: [{apiVersion: example.com/v1, kind: Mouse}]").contains(".example.com is a guess"));
    assert!(warnings("allow: {kubernetes: [{apiVersion: v1, kind: '*', verbs: [get]}]}").contains("includes Secrets"));
}

#[test]
fn a_namespace_selector_has_the_host_watch_namespaces_and_only_its_own_if_it_is_confined() {
    let subscription = "subscriptions: [{apiVersion: v1, kind: Pod, namespaceSelector: env=prod}]";
    assert_eq!(rules(&rbac_for(subscription, &[])), ["host@* namespaces[] list,watch", "host@* pods[] list,watch"]);
    let mut confined = Rbac::default();
    add(&mut confined, "waivers: [{namespaceSelector: env=test, reason: a test}]", &[], Some("shop"));
    assert_eq!(rules(&confined), ["host@* namespaces[shop] list,watch"]);
}
