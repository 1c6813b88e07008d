//! A second version that repeats the live one's calls.

use std::collections::BTreeMap;

use kubehook_tests::{Probe, Workspace, component, revised};
use serde_json::{Value, json};

use super::Puppet;
use crate::shipped::webhook::Webhook;

const SHADOW: &str = "/plugins/0/shadow";

fn service(namespace: &str, ports: &[u16]) -> Value {
    let ports: Vec<_> = ports.iter().map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": namespace, "name": "web"}, "spec": {"clusterIP": "None", "ports": ports}})
}

#[test]
fn a_shadow_that_drops_one_field_is_caught_and_sends_nothing() {
    let webhook = Webhook::start(&[]);
    let namespace = crate::namespace("shadow");
    let config = |ports: &[u16]| json!({"inputs/add": [["apply", service(&namespace.name, ports)], ["post", webhook.origin, "{}"]]});
    let settings =
        json!({"allow": {"http": [webhook.origin]}, "config": config(&[80, 443]), "shadow": {"config": config(&[80])}});
    let puppet = Puppet::start_in(namespace, &settings);
    puppet.namespace.put_with("in", 1, "labels", json!({"role": "input"}));
    puppet.probe.measures("kubehook_shadow_differences_total{plugin=\"puppet\"}", 1);

    let target = format!("apply Service/{}/web", puppet.namespace);
    let subject = puppet.subject("ConfigMap", "in");
    let call = puppet.explain().call_with(&subject, "/shadow/exact", true);
    assert_eq!(crate::brief(call["shadow"]["differences"].as_array().unwrap(), "about"), [target.as_str()]);
    assert!(call["shadow"]["differences"][0]["diff"].as_str().unwrap().contains("-     port: 443"), "{call:#}");
    assert!(puppet.explain().run(&subject).stdout.contains(&format!("  shadow   differs in {target}")));
    let status = puppet.workspace.run(&format!("status --addr {}", puppet.probe.address)).expect(0, &[]).stdout;
    assert!(status.contains("differences: 1, inexact: 0, skipped: 0") && status.contains(&target), "{status}");

    let stored =
        kubehook_tests::Cluster::shared().api().get(&format!("{}/web", puppet.namespace.path("v1", "Service")));
    assert_eq!(stored["spec"]["ports"].as_array().unwrap().len(), 2);
    assert_eq!(webhook.received(1).len(), 1);
    assert_eq!(crate::only(&puppet.host.lines(), "call", "add").len(), 1);
}

#[test]
fn an_identical_shadow_shows_no_difference_in_10000_events() {
    // Each call counts in `state`, reads the clock, looks an object up, writes, and prints all of that.
    let steps = json!([
        ["cached", "maps", "default/map-0"],
        ["apply", {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "default", "name": "out"}, "stringData": {"call": "$n"}}],
    ]);
    let settings = json!({
        "subscriptions": [{"name": "maps", "apiVersion": "v1", "kind": "ConfigMap"}],
        "config": {"maps/add": steps}, "limits": {"writes": 1_000_000}, "shadow": {"module": "next.wasm"},
    });
    let workspace = Workspace::with("puppet", &Puppet::settings(&settings));
    workspace.save("plugins/next.wasm", revised("puppet", 1));
    workspace.save("cluster/none.json", kubehook_tests::config_map("first", 1).to_string());
    let host = workspace.start(&format!("run plugins --from cluster --log info,kubehook::write=off {}", Probe::FLAG));
    let probe = Probe::of(&host);
    probe.shows(&format!("{SHADOW}/compared"), 2);
    // A part at a time, so that the shadow's queue has room even on a busy machine.
    for part in 0..4 {
        let names: Vec<_> = (0..2500).map(|number| format!("map-{}", part * 2500 + number)).collect();
        workspace.save(
            &format!("cluster/{part}.json"),
            crate::config_maps(&Vec::from_iter(names.iter().map(String::as_str))),
        );
        probe.shows(&format!("{SHADOW}/compared"), 2 + (part + 1) * 2500);
    }
    let status = probe.status();
    assert_eq!(status["plugins"].as_array().unwrap().len(), 1, "the shadow's module runs as a plugin");
    let shadow = status.pointer(SHADOW).unwrap();
    assert_eq!([&shadow["differences"], &shadow["inexact"], &shadow["skipped"]], [0, 0, 0], "{shadow}");
}

#[test]
fn a_shadow_has_its_own_state_and_a_read_of_its_own_makes_the_comparison_inexact() {
    let namespace = crate::namespace("shadow");
    let lookup = json!(["cached", "inputs", format!("{namespace}/in")]);
    let config =
        json!({"inputs/add": [["swap", "key", null, "own"]], "inputs/update": [["swap", "key", "own", null], lookup]});
    let live = json!({"inputs/update": [["swap", "key", "own", null]]});
    let puppet = Puppet::start_in(namespace, &json!({"config": live, "shadow": {"config": config}}));
    for value in [1, 2] {
        puppet.namespace.put_with("in", value, "labels", json!({"role": "input"}));
    }
    let call = puppet.explain().call_with(&puppet.subject("ConfigMap", "in"), "/shadow/exact", false);
    let diff = call["shadow"]["differences"][0]["diff"].as_str().unwrap();
    assert!(diff.contains("-   - ok: false") && diff.contains("+   - ok: true"), "{diff}");
    puppet.probe.shows(&format!("{SHADOW}/inexact"), 1);
}

#[test]
fn a_broken_shadow_is_reported_and_no_change_to_it_touches_the_live_version() {
    let puppet = Puppet::start(&json!({}));
    let modules =
        [("garbage", b"no module".to_vec()), ("demanding", component("demanding")), ("next", revised("puppet", 1))];
    let cases = BTreeMap::from([
        ("missing.wasm does not exist", json!({"module": "missing.wasm"})),
        ("garbage.wasm: ", json!({"module": "other/garbage.wasm"})),
        ("needs more than it is granted", json!({"module": "other/demanding.wasm"})),
        ("unknown field `modul`", json!({"modul": "other/next.wasm"})),
        ("`shadow` is a map", json!("other/next.wasm")),
    ]);
    modules.iter().for_each(|(name, bytes)| puppet.workspace.save(&format!("plugins/other/{name}.wasm"), bytes));
    for (index, (reason, shadow)) in cases.into_iter().enumerate() {
        puppet.workspace.save("plugins/puppet.yaml", Puppet::settings(&json!({"shadow": shadow})));
        puppet.host.logged(reason);
        let status = puppet.probe.shows(&format!("{SHADOW}/state"), "failed");
        assert!(status["plugins"][0]["shadow"]["reason"].as_str().unwrap().contains(reason), "{status}");
        assert_eq!([&status["healthy"], &status["plugins"][0]["state"]], [&json!(true), &json!("running")]);
        puppet.workspace.run("inspect plugins").expect(2, &["the shadow of plugin `puppet` would not load", reason]);
        puppet.tell(&format!("in-{index}"), &json!([]));
        puppet.host.line(json!({"name": format!("in-{index}")}));
    }
    puppet.workspace.save("plugins/puppet.yaml", Puppet::settings(&json!({"shadow": {"module": "other/next.wasm"}})));
    puppet.probe.shows(&format!("{SHADOW}/state"), "running");
    puppet.workspace.save("plugins/puppet.yaml", Puppet::settings(&json!({})));
    puppet.probe.shows(SHADOW, Value::Null);
    assert_eq!(puppet.probe.metric("kubehook_plugin_reloads_total"), Some(0.0));
}

#[test]
fn a_shadow_that_hangs_delays_no_call_and_counts_what_it_skips() {
    let shadow = json!({"config": {"inputs/add": [["sleep", 100_000]]}});
    let puppet = Puppet::start(&json!({"limits": {"timeout": "2m"}, "shadow": shadow}));
    puppet.probe.shows(&format!("{SHADOW}/state"), "running");
    for number in 0..25 {
        puppet.namespace.put_with(
            "large",
            format!("{number}{}", "x".repeat(900_000)),
            "labels",
            json!({"role": "input"}),
        );
    }
    puppet.host.lines_like(json!({"call": "update"}), 24);
    let shadow = &puppet.probe.status()["plugins"][0]["shadow"];
    assert!(shadow["skipped"].as_u64() > Some(0) && shadow["compared"].as_u64() <= Some(1), "{shadow}");
}
