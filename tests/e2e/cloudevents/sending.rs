//! The SDK as the receiver.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kubehook_tests::{Cluster, Namespace};
use serde_json::{Value, json};

use super::MODES;
use super::bridge::Bridge;
use crate::{brief, namespace};

fn start(namespace: &Namespace, api_version: &str, kind: &str, config: Value) -> Bridge {
    let subscription = json!({"apiVersion": api_version, "kind": kind, "namespaces": [namespace.name]});
    Bridge::start(json!({"subscriptions": [subscription], "config": config}))
}

#[test]
fn the_sdk_reads_knatives_events_in_both_modes() {
    const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
    // A Role's name may hold what a header cannot.
    const NAME: &str = "team: \"café\"";
    for mode in MODES {
        let namespace = namespace("knative");
        let bridge = start(&namespace, API_VERSION, "Role", json!({"profile": "knative", "mode": mode}));
        let receiver = bridge.receiver(0);
        let (api, roles) = (Cluster::shared().api(), namespace.path(API_VERSION, "Role"));
        api.send("POST", &roles, &json!({"metadata": {"name": NAME}}));
        let path = format!("{roles}/team:%20%22caf%C3%A9%22");
        let updated = api.send("PATCH", &path, &json!({"metadata": {"labels": {"tier": "gold"}}}));
        api.send("DELETE", &path, &Value::Null);

        let common = json!({
            "mode": mode,
            "source": format!("https://127.0.0.1:{}", Cluster::shared().port()),
            "subject": format!("/apis/{API_VERSION}/namespaces/{namespace}/roles/{NAME}"),
            "datacontenttype": "application/json",
            "apiversion": API_VERSION,
            "kind": "Role",
            "namespace": namespace.name,
            "name": NAME,
        });
        let events = receiver.lines_like(common, 3);
        let types = ["add", "update", "delete"].map(|verb| format!("dev.knative.apiserver.resource.{verb}"));
        assert_eq!(brief(&events, "type"), types);
        assert_eq!(events[1]["data"]["metadata"]["resourceVersion"], updated["metadata"]["resourceVersion"]);
        assert_eq!(events[1]["data"]["metadata"]["labels"], json!({"tier": "gold"}));
        assert!(events[2]["deletiontimestamp"].is_string(), "{}", events[2]);
        assert_eq!(events[2]["data"]["metadata"]["deletionTimestamp"], events[2]["deletiontimestamp"]);
    }
}

#[test]
fn the_sdk_reads_ocms_events_in_both_modes_and_a_retry_is_the_same_event() {
    for mode in MODES {
        let namespace = namespace("ocm");
        let bridge = start(&namespace, "v1", "ConfigMap", json!({"profile": "ocm", "mode": mode}));
        let receiver = bridge.receiver(2);
        let added = namespace.put("prices", 1);
        receiver.line(json!({"answer": 204}));
        let updated = namespace.put("prices", 2);
        namespace.delete("prices");

        let common = json!({"mode": mode, "clustername": namespace.name, "resourceid": added["metadata"]["uid"]});
        let mut events = receiver.lines_like(common, 5);
        let expected = ["create_request 503", "create_request 503", "create_request 204"]
            .into_iter()
            .chain(["update_request 204", "delete_request 204"])
            .map(|rest| format!("core.v1.configmaps.spec.{rest}"));
        assert_eq!(brief(&events, "type answer"), Vec::from_iter(expected));
        assert_eq!(events[3]["resourceversion"], updated["metadata"]["resourceVersion"]);
        assert_eq!(events[3]["data"]["data"], updated["data"]);
        assert!(events[4]["deletiontimestamp"].is_string(), "{}", events[4]);

        events[2]["answer"] = 503.into();
        assert_eq!([&events[1], &events[2]], [&events[0]; 2]);
        assert_eq!(BTreeSet::from_iter(brief(&events, "id")).len(), 3);
    }
}

/// What a receiver holds that applies each event in turn, and drops one whose id it has seen.
fn replica(events: &[Value]) -> BTreeMap<String, Value> {
    let (mut objects, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for event in events.iter().filter(|event| seen.insert(event["id"].to_string())) {
        let name = event["name"].as_str().unwrap().to_owned();
        match event["type"].as_str().unwrap() {
            "dev.knative.apiserver.resource.delete" => objects.remove(&name),
            _ => objects.insert(name, essence(&event["data"])),
        };
    }
    objects
}

fn essence(object: &Value) -> Value {
    json!([object["metadata"]["uid"], object["metadata"]["resourceVersion"], object["data"]])
}

#[test]
fn a_receiver_that_is_down_for_a_minute_ends_with_the_final_state_of_every_object() {
    const OUTAGE: Duration = Duration::from_secs(60);
    const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
    let namespace = namespace("outage");
    let bridge = start(&namespace, "v1", "ConfigMap", json!({"profile": "knative"}));
    let receiver = bridge.receiver(0);
    for name in ["steady", "changed", "deleted", "recreated", "late"] {
        namespace.put(name, 0);
    }
    let mut events = receiver.lines_like(json!({"answer": 204}), 5);
    drop(receiver);

    let went_down = Instant::now();
    let wait_until = |share: f64| std::thread::sleep(OUTAGE.mul_f64(share).saturating_sub(went_down.elapsed()));
    for name in ["changed", "deleted", "born", "fleeting"] {
        namespace.put(name, 1);
    }
    namespace.delete("recreated");
    bridge.host.logged("a request to http://127.0.0.1");
    wait_until(0.5);
    for name in ["changed", "recreated", "born"] {
        namespace.put(name, 2);
    }
    namespace.delete("deleted");
    namespace.delete("fleeting");
    wait_until(1.0);
    namespace.put("late", 3);
    let receiver = bridge.receiver(0);

    let listed = Cluster::shared().api().get(&namespace.path("v1", "ConfigMap"));
    let named = |object: &Value| (object["metadata"]["name"].as_str().unwrap().to_owned(), essence(object));
    let truth = BTreeMap::from_iter(listed["items"].as_array().unwrap().iter().map(named));
    assert_eq!(Vec::from_iter(truth.keys()), ["born", "changed", "late", "recreated", "steady"]);
    // On a busy machine the receiver comes back late, after a retry whose next backoff is longer than the usual deadline.
    let deadline = Instant::now() + LONGEST_BACKOFF;
    while replica(&events) != truth && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(50));
        events.extend(receiver.take_lines());
    }
    assert_eq!(replica(&events), truth, "{}", bridge.host.log());
}

#[test]
fn an_id_is_the_same_on_every_retry_even_when_the_state_is_full() {
    const OBJECTS: usize = 25;
    let namespace = namespace("full");
    // Each event that waits is remembered under this name, so 20 of them fill the state.
    let name = "n".repeat(800 << 10);
    let subscription = json!({"name": name, "apiVersion": "v1", "kind": "ConfigMap", "namespaces": [namespace.name]});
    let bridge = Bridge::start(json!({"subscriptions": [subscription]}));
    let receiver = bridge.receiver(u32::MAX);
    for index in 0..OBJECTS {
        namespace.put(&format!("map-{index}"), 1);
    }
    for index in 0..OBJECTS {
        receiver.lines_like(json!({"name": format!("map-{index}")}), 3);
    }

    let ids = BTreeSet::from_iter(brief(&receiver.lines(), "id"));
    assert_eq!(ids.len(), OBJECTS, "{ids:#?}");
    let times = BTreeSet::from_iter(brief(&receiver.lines(), "id time"));
    assert!(times.len() > OBJECTS, "the state had room for the time of every event: {times:#?}");
}
