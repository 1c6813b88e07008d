use serde_json::{Value, json};

use super::*;
use crate::testing::{key, kind, parse};

/// A rule that allows `get` on Pods, with `overrides` merged into it.
fn rule(overrides: Value) -> Value {
    let mut rule = json!({"apiVersion": "v1", "kind": "Pod", "verbs": ["get"]});
    rule.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    rule
}

fn grants(rules: impl IntoIterator<Item = Value>) -> Grants {
    parse(json!({"kubernetes": rules.into_iter().map(rule).collect::<Vec<_>>()}))
}

fn may_get(grants: &Grants, key_text: &str) -> bool {
    grants.allow(Verb::Get, &kind("v1", "Pod"), None, &key(key_text))
}

fn meets(grant: Value, need: Value) -> bool {
    grants([grant]).unmet(&grants([need])).is_empty()
}

#[test]
fn a_rule_covers_its_kind_in_every_version_and_no_wildcard_covers_secrets() {
    let kinds = [
        ("apps/v1", "Deployment"),
        ("apps/v2", "Deployment"),
        ("apps/v1", "DaemonSet"),
        ("v1", "Pod"),
        ("v1", "Secret"),
    ];
    let covered = |api_version: &str, name: &str| {
        let grants = grants([json!({"apiVersion": api_version, "kind": name})]);
        kinds.map(|(api_version, name)| grants.allow(Verb::Get, &kind(api_version, name), None, &key("a/b")))
    };
    assert_eq!(covered("apps/v1", "Deployment"), [true, true, false, false, false]);
    assert_eq!(covered("apps/v1", "*"), [true, true, true, false, false]);
    assert_eq!(covered("v1", "*"), [false, false, false, true, false]);
    assert_eq!(covered("*", "*"), [true, true, true, true, false]);
    assert_eq!(covered("v1", "Secret"), [false, false, false, false, true]);
}

#[test]
fn a_rule_covers_either_the_object_or_its_status() {
    let covered = |overrides| {
        let grants = grants([overrides]);
        [None, Some("status")].map(|part| grants.allow(Verb::Get, &kind("v1", "Pod"), part, &key("a/b")))
    };
    assert_eq!(covered(json!({})), [true, false]);
    assert_eq!(covered(json!({"subresource": "status"})), [false, true]);
}

#[test]
fn namespaces_names_and_exclusions_all_narrow_a_rule() {
    let grants = grants([json!({"namespaces": ["team-*"], "excludeNamespaces": ["team-x"], "names": ["tls-*", "ca"]})]);
    assert!(may_get(&grants, "team-a/tls-1") && may_get(&grants, "team-b/ca"));
    for outside in ["shop/ca", "team-x/ca", "team-a/ca-2"] {
        assert!(!may_get(&grants, outside), "{outside}");
    }
}

#[test]
fn a_rule_with_namespaces_covers_no_cluster_scoped_object() {
    assert!(!may_get(&grants([json!({"namespaces": ["*"]})]), "node-1"));
    assert!(may_get(&grants([json!({"excludeNamespaces": ["*"]})]), "node-1"));
}

#[test]
fn an_emptied_list_grants_nothing() {
    for emptied in [json!([]), Value::Null] {
        assert!(!may_get(&grants([json!({"namespaces": emptied})]), "a/b"));
        assert!(!may_get(&grants([json!({"names": emptied})]), "a/b"));
        assert!(parse::<Grants>(json!({"kubernetes": emptied, "http": emptied, "files": emptied})).is_empty());
    }
}

#[test]
fn rules_add_up_but_do_not_combine() {
    let grants = grants([
        json!({"namespaces": ["a"], "names": ["x"]}),
        json!({"namespaces": ["b"], "names": ["y"]}),
        json!({"verbs": ["list"]}),
    ]);
    assert_eq!(["a/x", "b/y", "a/y"].map(|key| may_get(&grants, key)), [true, true, false]);
}

#[test]
fn a_malformed_rule_is_an_error_that_names_the_mistake() {
    for (overrides, mistake) in [
        (json!({"apiVersion": "*"}), "name the group of Pod"),
        (json!({"namespace": ["a"]}), "unknown field `namespace`"),
        (json!({"verbs": ["*"]}), "unknown variant `*`"),
        (json!({"namespaces": ["Shop"]}), "is not a namespace"),
        (json!({"excludeNamespaces": ["a,b"]}), "is not a namespace"),
        (json!({"names": ["a?"]}), "is not a name"),
    ] {
        let error = serde_json::from_value::<Rule>(rule(overrides)).unwrap_err().to_string();
        assert!(error.contains(mistake), "{error}");
    }
}

#[test]
fn namespaces_can_be_named_only_if_every_rule_lists_them_literally() {
    let pod = kind("v1", "Pod");
    let literal = [json!({"namespaces": ["a", "x"], "excludeNamespaces": ["x"]}), json!({"namespaces": ["b"]})];
    assert_eq!(grants(literal.clone()).named_namespaces(Verb::Get, &pod), Some(["a", "b"].into()));
    for open in [json!({"namespaces": ["c-*"]}), json!({})] {
        assert_eq!(grants(literal.iter().cloned().chain([open])).named_namespaces(Verb::Get, &pod), None);
    }
}

#[test]
fn a_need_that_names_no_namespace_name_or_kind_is_met_by_a_grant_for_any() {
    assert!(meets(json!({"namespaces": ["a"], "names": ["x"]}), json!({})));
    assert!(meets(json!({}), json!({"apiVersion": "*", "kind": "*"})));
    assert!(!meets(json!({"namespaces": []}), json!({})));
    assert!(!meets(json!({"kind": "Secret"}), json!({"apiVersion": "*", "kind": "*"})));
}

#[test]
fn a_need_is_unmet_unless_each_verb_namespace_and_name_in_it_is_granted() {
    assert!(meets(json!({"namespaces": ["team-*"]}), json!({"namespaces": ["team-a", "team-b"]})));
    assert!(!meets(json!({"namespaces": ["team-a"]}), json!({"namespaces": ["team-a", "team-b"]})));
    assert!(!meets(json!({"names": ["x"]}), json!({"names": ["x", "y"]})));
    assert!(!meets(json!({}), json!({"subresource": "status"})));
    let need = json!({"verbs": ["get", "list"]});
    assert!(!meets(json!({}), need.clone()));
    assert!(grants([json!({}), json!({"verbs": ["list"]})]).unmet(&grants([need])).is_empty());
}

#[test]
fn unmet_needs_print_as_the_yaml_that_would_meet_them() {
    let granted: Grants = parse(json!({
        "http": ["https://a.example"],
        "files": [{"path": "rules", "as": "/in"}, {"path": "reports", "as": "/out"}],
    }));
    let needs: Grants = parse(json!({
        "kubernetes": [rule(json!({"subresource": "status", "namespaces": ["a-*"], "excludeNamespaces": ["a-x"]}))],
        "http": ["https://a.example", "https://b.example"],
        "files": [{"path": "/in"}, {"path": "/out", "writable": true}],
    }));
    let unmet = granted.unmet(&needs);
    assert_eq!((unmet.kubernetes.len(), unmet.http.len(), unmet.files.len()), (1, 1, 1));
    let printed: Vec<Value> = kubehook_cluster::yaml::documents(&unmet.to_yaml()).unwrap();
    let mut fixed = granted;
    fixed.extend(parse(printed[0]["allow"].clone()));
    assert_eq!(fixed.kubernetes, needs.kubernetes);
    assert!(fixed.unmet(&needs).is_empty());
}

#[test]
fn only_a_subscription_to_secrets_needs_a_grant() {
    assert!(Grants::to_subscribe(&kind("v1", "Pod"), &[]).is_empty());
    let expected = grants([json!({"kind": "Secret", "verbs": ["list", "watch"]})]);
    assert_eq!(Grants::to_subscribe(&kind("v1", "Secret"), &[]), expected);
}

#[test]
fn a_wildcard_reads_rbac_and_admission_kinds_and_only_their_name_writes_them() {
    let granting = |api_version: &str, kind: &str| -> Grants {
        let verbs = Verb::ALL.map(|verb| verb.to_string());
        crate::testing::parse(json!({"kubernetes": [{"apiVersion": api_version, "kind": kind, "verbs": verbs}]}))
    };
    for (api_version, name) in [
        ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ] {
        let kind = Kind::new(api_version, name).unwrap();
        let named = granting(api_version, name);
        for verb in Verb::ALL {
            let need = Grants { kubernetes: vec![Rule::new(&kind, [verb], &[])], ..Grants::default() };
            let allows = |grants: &Grants| grants.allow(verb, &kind, None, &ObjectKey::new(None, "a"));
            assert!(allows(&named) && named.unmet(&need).is_empty());
            for wildcard in [granting("*", "*"), granting(api_version, "*")] {
                assert_eq!(allows(&wildcard), !verb.writes(), "{verb} {name}");
                assert_eq!(wildcard.unmet(&need).is_empty(), !verb.writes(), "{verb} {name}");
            }
        }
    }
}
