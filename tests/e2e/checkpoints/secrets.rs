//! The checkpoint of hosts with a Lease.

use kubehook_tests::{Cluster, Probe};
use serde_json::{Value, json};

use super::{ELECTED, Site};
use crate::brief;

const SECRETS: &str = "subscriptions: [{apiVersion: v1, kind: Secret, name: secrets}]\n\
                       allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [get, list, watch, patch, delete]}]}";

fn secret(name: &str, annotations: Value) -> Value {
    let metadata = json!({"name": name, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": "private-value"}})
}

#[test]
fn without_its_rules_a_host_exits_2_and_with_those_of_rbac_it_saves_and_may_not_list_secrets() {
    let (cluster, site) = (Cluster::shared(), Site::with("event-log", ""));
    let here = &site.here;
    let grant = |flags: &str| {
        let arguments = format!("rbac plugins -n {here} --user limited --lease {here}/kubehook {flags}");
        cluster.kubectl("apply -f -", site.workspace.run(&arguments).expect(0, &[]).stdout);
    };
    grant("--checkpoint none");
    let arguments = format!("run plugins {ELECTED} {}", Probe::FLAG);
    let rule = "needs `get` and `patch` on the Secrets kubehook-checkpoint and";
    site.spawn_as("limited", &arguments).wait().expect(2, &[rule, "kubehook rbac", "--checkpoint none"]);

    grant("");
    here.put("a", 1);
    let host = site.spawn_as("limited", &arguments);
    host.line(json!({"name": "a"}));
    host.stop();
    // Applying the same manifests again keeps the data.
    grant("");
    here.delete("a");
    site.spawn_as("limited", &arguments).line(json!({"event": "delete", "name": "a"}));
    let list = cluster.kubectl_command(&format!("auth can-i list secrets -n {here} --as limited")).output().unwrap();
    assert_eq!(list.stdout, b"no\n");
}

#[test]
fn no_grant_lets_a_plugin_see_read_or_write_them() {
    let site = Site::with("puppet", SECRETS);
    let host = site.start(ELECTED);
    host.line(json!({"call": "synced"}));
    Probe::of(&host).shows("/checkpoint/state", "saved");
    let head = format!("v1 Secret {}/kubehook-checkpoint", site.here);
    let steps = json!([
        ["live", head],
        ["merge", head, {"data": null}],
        ["delete", head],
        ["live-list", "v1", "Secret", {"namespace": site.here.name}],
    ]);
    site.here.apply(&secret("ours", json!({"on-add": steps.to_string()})));
    let answers = host.line(json!({"name": "ours"}))["answers"].take();
    assert_eq!(brief(&answers.as_array().unwrap()[..3], "error"), ["forbidden"; 3]);
    assert_eq!(answers[3]["ok"], json!(["ours"]));
    assert_eq!(brief(&host.stop().lines, "call name"), ["init", "synced", "add ours"]);
}

#[test]
fn a_secret_is_remembered_without_its_data() {
    let site = Site::with("event-log", SECRETS);
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "private-value", "kapp.k14s.io/original": "private-value"});
    site.here.apply(&secret("ours", copy));
    site.once("");
    let files = std::fs::read_dir(&site.folders()[0]).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = files.map(|bytes| expanded(&bytes)).collect::<String>();
    assert!(stored.contains("Opaque"), "{stored}");
    assert!(!stored.contains("private-value") && !stored.contains("cHJpdmF0ZS12YWx1ZQ"), "{stored}");
}

/// The text of every zstd frame in `bytes`.
fn expanded(bytes: &[u8]) -> String {
    let frames = (0..bytes.len()).filter_map(|start| {
        let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[start..]).ok()?;
        zstd::decode_all(&bytes[start..start + length]).ok()
    });
    String::from_utf8_lossy(&frames.flatten().collect::<Vec<_>>()).into_owned()
}

#[test]
fn a_secret_of_another_type_is_never_overwritten() {
    let site = Site::with("event-log", "");
    let before = site.here.apply(&secret("ours", json!({})));
    site.run("run plugins --checkpoint secret:ours")
        .expect(2, &["ours is not a checkpoint", "--checkpoint secret:NAME"]);
    site.run("checkpoint reset --checkpoint secret:ours").expect(2, &["ours is not a checkpoint"]);
    assert_eq!(Cluster::shared().api().get(&format!("{}/ours", site.here.path("v1", "Secret"))), before);
}

#[test]
fn secrets_that_were_restored_into_another_cluster_are_refused() {
    let site = Site::after_one_run(ELECTED);
    let other = Cluster::start();
    other.api().send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": site.here.name}}));
    let path = site.here.path("v1", "Secret");
    for secret in Cluster::shared().api().get(&path)["items"].as_array().unwrap() {
        let copy =
            json!({"metadata": {"name": secret["metadata"]["name"]}, "type": secret["type"], "data": secret["data"]});
        other.api().send("POST", &path, &copy);
    }
    let arguments = format!("run plugins {ELECTED} -n {}", site.here);
    site.workspace
        .start_on(&other.kubeconfig("admin"), &arguments)
        .wait()
        .expect(2, &["was saved for another cluster"]);
}

#[test]
fn a_plugins_progress_follows_it_to_another_shard_and_to_another_number_of_shards() {
    let site = Site::after_one_run(ELECTED);
    for (gone, shard, settings) in [("a", "2/3", "shard: 2"), ("b", "1/2", "shard: 1")] {
        site.here.delete(gone);
        site.workspace.save("plugins/event-log.yaml", settings);
        let others = site.start(&format!("{ELECTED} --shard 0/{}", &shard[2..]));
        let host = site.start(&format!("{ELECTED} --shard {shard}"));
        assert_eq!(brief(&[host.line(json!({}))], "event name"), [format!("delete {gone}")]);
        Probe::of(&others).shows("/checkpoint/state", "saved");
        host.stop();
        others.stop();
    }
}
