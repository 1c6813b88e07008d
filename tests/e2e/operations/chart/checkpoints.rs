//! The chart's checkpoint Secrets, and their roles.

use std::collections::BTreeMap;

use kubehook_runtime::checkpoint::SECRET_TYPE;
use kubehook_tests::{Cluster, Host, Workspace};
use serde_json::{Value, json};

use super::{helm, items, objects};
use crate::namespace;

/// The type of each Secret and the rules of each role for checkpoints, by kind and name.
fn checkpoint_objects(text: &str) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for mut object in objects(text) {
        let name = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        if let Some(names) = object.pointer_mut("/rules/0/resourceNames").and_then(Value::as_array_mut) {
            names.sort_by_key(Value::to_string);
        }
        if name.contains("checkpoint") {
            found.insert(name, json!({"type": object["type"], "data": object["data"], "rules": object["rules"]}));
        }
    }
    found
}

#[test]
fn it_renders_the_checkpoint_secrets_and_roles_that_rbac_prints_unless_they_are_turned_off() {
    let workspace = Workspace::with("event-log", "");
    let render = |values: &str| {
        let command = format!("template kubehook CHART -n ops --set-file rbac.roles=roles.yaml --set {values}");
        helm(&workspace, &command).expect(0, &[]).stdout
    };
    let printed = workspace.run("rbac plugins --user me --lease ops/kubehook --shards 2").expect(0, &[]).stdout;
    workspace.save("roles.yaml", &printed);
    let mut expected = checkpoint_objects(&printed);
    assert_eq!(expected.len(), 2 * (49 + 2));
    assert_eq!(checkpoint_objects(&render("shards=2")), expected);
    assert_eq!(checkpoint_objects(&render("shards=1,checkpoint.keepShards=2")), expected);

    // An upgrade with --reuse-values has no `checkpoint` values if the release before it had none.
    assert_eq!(checkpoint_objects(&render("shards=2,checkpoint=null")), expected);

    expected.retain(|name, _| name.starts_with("Secret/"));
    assert_eq!(checkpoint_objects(&render("shards=2,rbac.create=false")), expected);

    let turned_off = render("shards=2,checkpoint.enabled=false");
    assert_eq!(checkpoint_objects(&turned_off).len(), 0);
    assert_eq!(turned_off.matches("- --checkpoint=none").count(), 2);
}

#[test]
fn an_upgrade_keeps_the_checkpoints_also_of_former_shards_until_those_are_deleted() {
    let cluster = Cluster::shared();
    let workspace = Workspace::default();
    for mode in ["--server-side=true", "--server-side=false"] {
        let home = namespace("checkpoints");
        let upgrade = |shards: u32| {
            let command = format!("upgrade --install kubehook CHART -n {home} {mode} --set replicas=0,shards={shards}");
            helm(&workspace, &command).expect(0, &[]).stdout
        };
        let roles = || cluster.kubectl(&format!("get roles,rolebindings -n {home} -o name"), "");
        let secrets = home.path("v1", "Secret");
        let names = ["kubehook-checkpoint", "kubehook-checkpoint-shard-1", "kubehook-checkpoint-shard-1-48"];
        let saved = json!({"data": {"saved": "AQ=="}});
        assert!(!upgrade(2).contains("former shards"));
        for name in names {
            cluster.api().send("PATCH", &format!("{secrets}/{name}"), &saved);
        }

        upgrade(1);
        let notes = upgrade(1);
        for name in names {
            assert_eq!(cluster.api().get(&format!("{secrets}/{name}"))["data"], saved["data"], "{mode} {name}");
        }
        assert_eq!(roles().matches("kubehook-checkpoint-shard-1").count(), 2);

        let command = notes.split_once("kubectl delete").unwrap().1;
        let [arguments, selector, ..] = command.split('\'').collect::<Vec<_>>()[..] else { panic!("{notes}") };
        let mut delete = cluster.kubectl_command(&format!("delete --wait=false {arguments}"));
        Host::spawn(delete.arg(selector)).wait().expect(0, &[]);
        assert!(!upgrade(1).contains("former shards"));
        assert!(!roles().contains("shard-1"));
        let left = items(&home, "v1", "Secret").into_iter().filter(|secret| secret["type"] == SECRET_TYPE);
        assert_eq!(left.count(), 49);
        assert_eq!(cluster.api().get(&format!("{secrets}/kubehook-checkpoint"))["data"], saved["data"]);
    }
}

#[test]
fn it_adds_only_the_checkpoint_secrets_that_are_missing_and_leaves_the_others_there() {
    let cluster = Cluster::shared();
    let home = namespace("own-rbac");
    let workspace = Workspace::with("event-log", "");
    let command = format!("rbac plugins -n {home} --service-account {home}/kubehook --lease {home}/kubehook");
    cluster.kubectl("apply -f -", workspace.run(&command).expect(0, &[]).stdout);
    cluster.kubectl(&format!("delete secret kubehook-checkpoint-7 -n {home}"), "");
    let count = || items(&home, "v1", "Secret").iter().filter(|secret| secret["type"] == SECRET_TYPE).count();
    for _ in 0..2 {
        helm(&workspace, &format!("upgrade --install kubehook CHART -n {home} --set rbac.create=false")).expect(0, &[]);
        assert_eq!(count(), 49);
    }
    helm(&workspace, &format!("uninstall kubehook -n {home}")).expect(0, &[]);
    assert_eq!(count(), 48);
}
