use serde_json::{Value, json};

use super::*;
use crate::testing::{authorizer, key, kind, parse};

fn secret() -> Kind {
    kind("v1", "Secret")
}

/// An `allow` block with these verbs on the Secrets in these namespaces.
fn secrets(verbs: &[&str], namespaces: &[&str]) -> Value {
    json!({"kubernetes": [{"apiVersion": "v1", "kind": "Secret", "verbs": verbs, "namespaces": namespaces}]})
}

fn permissions(allow: Value, dry_run: bool) -> Arc<Permissions> {
    Arc::new(Permissions { grants: parse(allow), dry_run, is_paused: false })
}

/// Returns an authorizer, and the sender through which it learns of newer settings.
fn reloadable(allow: Value) -> (Authorizer, watch::Sender<Arc<Permissions>>) {
    let mut authorizer = authorizer(allow);
    let settings = watch::Sender::new(Arc::clone(&authorizer.own));
    authorizer.newest = settings.subscribe();
    (authorizer, settings)
}

fn may_get(authorizer: &Authorizer, key_text: &str) -> bool {
    authorizer.allows(Verb::Get, &secret(), None, &key(key_text))
}

#[test]
fn newer_settings_narrow_a_running_version_at_once_and_never_widen_it() {
    let (authorizer, settings) = reloadable(secrets(&["get"], &["a", "b"]));
    let allowed = || ["a/x", "b/x", "c/x"].map(|key| may_get(&authorizer, key));
    assert_eq!(allowed(), [true, true, false]);
    settings.send_replace(permissions(secrets(&["get"], &["b", "c"]), false));
    assert_eq!(allowed(), [false, true, false]);
    assert_eq!(authorizer.named_namespaces(Verb::Get, &secret()), Some(["b".to_owned()].into()));
}

#[test]
fn an_origin_must_be_in_both_the_own_and_the_newest_settings() {
    let (authorizer, settings) = reloadable(json!({"http": ["https://a.example", "https://b.example"]}));
    settings.send_replace(permissions(json!({"http": ["https://b.example", "https://c.example"]}), false));
    let origins = ["https://a.example", "https://b.example", "https://c.example", "http://b.example"];
    assert_eq!(
        origins.map(|origin| authorizer.check_origin(&parse(json!(origin))).is_ok()),
        [false, true, false, false]
    );
}

#[test]
fn a_host_that_is_confined_to_a_namespace_overrides_wider_grants() {
    let authorizer = Authorizer { namespace: Some("a".to_owned()), ..authorizer(secrets(&["get"], &["*"])) };
    assert!(may_get(&authorizer, "a/x"));
    assert_eq!(authorizer.named_namespaces(Verb::Get, &secret()), Some(["a".to_owned()].into()));
    assert!(!authorizer.allows_kind(Verb::Get, &secret(), Some("b")));
    let refusal = authorizer.check(Verb::Get, &secret(), None, &key("b/x")).unwrap_err();
    assert_eq!(refusal, "may not get Secret b/x\nthe host is confined to the namespace a");
}

#[test]
fn a_refusal_shows_the_grant_and_the_rule_to_add() {
    let refusal =
        authorizer(secrets(&["patch"], &["a"])).check(Verb::Patch, &secret(), None, &key("b/tls")).unwrap_err();
    assert_eq!(
        refusal.lines().collect::<Vec<_>>(),
        [
            "may not patch Secret b/tls",
            r#"its grant covers {apiVersion: v1, kind: Secret, verbs: [patch], namespaces: ["a"]}"#,
            "to allow it, add {apiVersion: v1, kind: Secret, verbs: [patch], namespaces: [\"b\"]} \
             under allow.kubernetes in plugins/mirror.yaml",
        ]
    );
}

#[test]
fn watching_needs_both_list_and_watch() {
    let may_watch = |verbs: &[&str]| authorizer(secrets(verbs, &["a"])).may_watch(&secret(), &key("a/x"));
    assert_eq!([may_watch(&["list", "watch"]), may_watch(&["list"]), may_watch(&["watch"])], [true, false, false]);
}

#[test]
fn a_grant_for_namespaces_does_not_cover_a_cluster_scoped_kind() {
    let may_list_nodes = |rule| {
        authorizer(json!({"kubernetes": [rule]})).check_outside_namespaces(Verb::List, &kind("v1", "Node")).is_ok()
    };
    assert!(may_list_nodes(json!({"apiVersion": "*", "kind": "*", "verbs": ["list"]})));
    assert!(!may_list_nodes(json!({"apiVersion": "*", "kind": "*", "verbs": ["list"], "namespaces": ["*"]})));
}

#[test]
fn only_the_shard_that_caches_a_namespace_can_read_it() {
    let owner = Shard::new(0, 2).unwrap().owner_of("shop");
    let on_shard = |shard| Authorizer { shard: Some(shard), ..authorizer(json!({})) };
    let other = on_shard(owner.with_index(owner.index() + 1));
    assert_eq!(on_shard(owner).check_cached(Some("shop")), Ok(()));
    assert!(other.check_cached(Some("shop")).unwrap_err().contains(&format!("shard {owner} caches")));
    assert_eq!(other.check_cached(None), Ok(()));
}

#[test]
fn a_folder_gets_the_least_access_that_the_own_and_the_newest_settings_give() {
    let folder = |path: &str, writable: bool| json!({"path": path, "as": format!("/{path}"), "writable": writable});
    let own = [folder("kept", true), folder("narrowed", true), folder("widened", false), folder("revoked", true)];
    let newest = [folder("kept", true), folder("narrowed", false), folder("widened", true), folder("added", true)];
    let (authorizer, settings) = reloadable(json!({"files": own}));
    settings.send_replace(permissions(json!({"files": newest}), false));
    let expected = [("kept", true), ("narrowed", false), ("widened", false)].map(|(name, writable)| Folder {
        path: Path::new("plugins").join(name),
        guest_path: format!("/{name}"),
        writable,
        quota: Quota { bytes: 1 << 30, files: 100_000 },
    });
    assert_eq!(authorizer.folders(), expected);
}

#[test]
fn a_folder_gets_the_lower_quota_of_the_own_and_the_newest_settings() {
    let allow = |size: u64, files: u64| json!({"files": [{"path": "out", "maxSize": size, "maxFiles": files}]});
    let (authorizer, settings) = reloadable(allow(10, 10));
    settings.send_replace(permissions(allow(5, 20), false));
    assert_eq!(authorizer.folders()[0].quota, Quota { bytes: 5, files: 10 });
}

#[test]
fn a_dry_run_in_either_settings_holds_and_makes_folders_read_only() {
    let allow = json!({"files": [{"path": "out", "writable": true}]});
    for (own, newest, is_dry_run) in [(false, false, false), (true, false, true), (false, true, true)] {
        let (mut authorizer, settings) = reloadable(allow.clone());
        authorizer.own = permissions(allow.clone(), own);
        settings.send_replace(permissions(allow.clone(), newest));
        assert_eq!(authorizer.is_dry_run(), is_dry_run);
        assert_eq!(authorizer.folders()[0].writable, !is_dry_run);
    }
}

#[test]
fn a_writable_folder_cannot_hold_the_settings_file() {
    // The check only resolves paths, so this crate's own folders serve.
    let settings_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/mirror.yaml");
    let is_accepted = |path: &str, writable: bool| {
        let authorizer = authorizer(json!({"files": [{"path": path, "writable": writable}]}));
        Authorizer { settings_path: settings_path.clone(), ..authorizer }.check_folders().is_ok()
    };
    assert_eq!([".", "..", "grants/..", "grants"].map(|path| is_accepted(path, true)), [false, false, false, true]);
    assert!(is_accepted("..", false));
}
