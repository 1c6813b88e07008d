//! The SDK as the sender.

use kubehook_tests::{Cluster, Host, Namespace};
use serde_json::{Value, json};

use super::MODES;
use super::bridge::Bridge;
use crate::{brief, namespace};

const UPDATE: &str = "apps.v1.deployments.status.update_request";

/// A hub with two managed clusters, each with a Deployment `web`. The plugin may write the status in the first.
struct Hub {
    bridge: Bridge,
    receiver: Host,
    granted: Namespace,
    other: Namespace,
}

impl Hub {
    fn start(mode: &str) -> Self {
        let (granted, other) = (namespace("edge"), namespace("edge"));
        let bridge = Bridge::start(json!({
            "subscriptions": [
                {"apiVersion": "apps/v1", "kind": "Deployment", "namespaces": [granted.name, other.name]},
            ],
            "config": {"profile": "ocm", "mode": mode},
            "allow": {"kubernetes": [{
                "apiVersion": "apps/v1", "kind": "Deployment", "subresource": "status", "verbs": ["patch"],
                "namespaces": [granted.name],
            }]},
        }));
        let hub = Self { receiver: bridge.receiver(0), bridge, granted, other };
        hub.deploy(&hub.granted, "web");
        hub.deploy(&hub.other, "web");
        hub
    }

    /// Creates a Deployment, and waits for its event.
    fn deploy(&self, namespace: &Namespace, name: &str) {
        let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        let made = namespace.apply(&json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": pod},
        }));
        self.receiver.line(json!({"resourceid": made["metadata"]["uid"]}));
    }

    /// The attributes of a status update that answers the first event from this cluster, as an agent would send them.
    fn reply_from(&self, cluster: &Namespace) -> Value {
        let event = self.receiver.line(json!({"clustername": cluster.name}));
        json!({
            "type": UPDATE,
            "clustername": event["clustername"],
            "resourceid": event["resourceid"],
            "resourceversion": event["resourceversion"].as_str().unwrap().parse::<u64>().unwrap(),
            "originalsource": event["source"],
        })
    }
}

fn web(namespace: &Namespace) -> Value {
    Cluster::shared().api().get(&format!("{}/web", namespace.path("apps/v1", "Deployment")))
}

#[test]
fn a_status_update_changes_the_status_alone_and_a_stale_one_is_a_conflict() {
    for mode in MODES {
        let hub = Hub::start(mode);
        let (before, attributes) = (web(&hub.granted), hub.reply_from(&hub.granted));
        let data = json!({
            "metadata": {"annotations": {"smuggled": "yes"}},
            "spec": {"replicas": 9},
            "status": {"replicas": 2, "readyReplicas": 1},
        });
        let (status, body) = hub.bridge.post(mode, attributes.clone(), data);
        assert_eq!(status, 200, "{body}");
        let after = web(&hub.granted);
        assert_eq!(after["status"], json!({"replicas": 2, "readyReplicas": 1}));
        assert_eq!(after["spec"], before["spec"]);
        assert_eq!(after["metadata"]["annotations"], before["metadata"]["annotations"]);
        let version = &after["metadata"]["resourceVersion"];
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["resourceVersion"], *version);
        hub.receiver.line(json!({"type": "apps.v1.deployments.spec.update_request", "resourceversion": version}));

        let (status, body) = hub.bridge.post(mode, attributes, json!({"status": {"replicas": 3}}));
        assert_eq!(status, 409, "{body}");
        assert_eq!(web(&hub.granted), after);
    }
}

/// The versions of OCM's codecs differ in which fields of the metadata they copy to the extensions.
#[test]
fn a_whole_object_is_taken_with_its_name_or_uid_and_its_version_or_generation() {
    let variants = [("name", "resourceVersion"), ("name", "generation"), ("uid", "resourceVersion")];
    for mode in MODES {
        let hub = Hub::start(mode);
        for (index, (id, version)) in variants.into_iter().enumerate() {
            let mut object = web(&hub.granted);
            object["status"] = json!({"replicas": index + 1});
            let attributes = json!({
                "type": UPDATE,
                "clustername": hub.granted.name,
                "resourceid": object["metadata"][id],
                "resourceversion": object["metadata"][version],
            });
            let (status, body) = hub.bridge.post(mode, attributes.clone(), object.clone());
            assert_eq!(status, 200, "{mode}, {id}, {version}: {body}");
            assert_eq!(web(&hub.granted)["status"], object["status"]);

            let (status, body) = hub.bridge.post(mode, attributes, object);
            assert_eq!(status, 409, "{mode}, {id}, {version}: {body}");
        }
    }
}

#[test]
fn what_is_outside_the_grant_invalid_or_another_action_changes_nothing() {
    for mode in MODES {
        let hub = Hub::start(mode);
        let before = [web(&hub.granted), web(&hub.other)];
        let report = json!({"status": {"replicas": 2}});
        let mut deletion = hub.reply_from(&hub.granted);
        deletion["type"] = "apps.v1.deployments.spec.delete_request".into();
        for (attributes, data, expected, reason) in [
            (hub.reply_from(&hub.other), report.clone(), 403, "may not write"),
            (hub.reply_from(&hub.granted), json!({"status": {"replicas": -1}}), 422, "invalid"),
            (hub.reply_from(&hub.granted), json!("ready"), 400, "its data is not"),
            (deletion, report, 400, "delete_request"),
        ] {
            let (status, body) = hub.bridge.post(mode, attributes, data);
            assert!(status == expected && body.contains(reason), "{mode}: {status} {body}");
        }
        assert_eq!([web(&hub.granted), web(&hub.other)], before);
    }
}

#[test]
fn a_resync_request_gets_the_objects_of_that_clusters_namespace() {
    for mode in MODES {
        let hub = Hub::start(mode);
        hub.deploy(&hub.granted, "worker");
        let request = json!({"type": "apps.v1.deployments.spec.resync_request", "clustername": hub.granted.name});
        let held = [web(&hub.granted)["metadata"]["uid"].clone(), "long-gone".into()];
        let versions = held.map(|uid| json!({"resourceID": uid, "resourceVersion": 1}));
        let (status, body) = hub.bridge.post(mode, request, json!({"resourceVersions": versions}));
        assert_eq!(status, 202, "{body}");
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), json!({"objects": 2, "unknown": ["long-gone"]}));

        let answer = json!({"type": "apps.v1.deployments.spec.resync_response"});
        hub.receiver.lines_like(answer, 2);
        hub.deploy(&hub.other, "last");
        let mut events = hub.receiver.lines().split_off(3);
        // Events of different objects come in any order.
        events[..2].sort_by_key(|event| event["data"]["metadata"]["name"].to_string());
        let sent = |action: &str, cluster: &Namespace| format!("apps.v1.deployments.spec.{action} {cluster}");
        let resent = sent("resync_response", &hub.granted);
        assert_eq!(brief(&events, "type clustername"), [resent.clone(), resent, sent("create_request", &hub.other)]);
        assert_eq!([0, 1].map(|index| &events[index]["data"]["metadata"]["name"]), ["web", "worker"]);
    }
}
