//! What a receiver gets from the cloudevents module of the first release, at default settings.

use std::collections::BTreeSet;
use std::fs;

use kubehook_tests::{Probe, Workspace, eventually, in_repository};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ELECTED, Site};
use crate::capabilities::web::Web;
use crate::namespace;

fn configure(site: &Site, web: &Web, path: &str) {
    let origin = format!("http://{}", web.address);
    let config = json!({"sink": format!("{origin}{path}"), "mode": "structured"});
    let settings = json!({"config": config, "allow": {"http": [origin]}, "http": {"timeout": "2s"}});
    site.workspace.save("plugins/cloudevents.yaml", settings.to_string());
}

fn first_release(web: &Web) -> Site {
    let site = Site { here: namespace("delivery"), workspace: Workspace::default() };
    let module = fs::read(in_repository("tests/frozen/plugins/cloudevents.wasm")).unwrap();
    site.workspace.save("plugins/cloudevents.wasm", module);
    configure(&site, web, "/events");
    site
}

/// Each event that the receiver has accepted, as `action name`.
fn received(web: &Web) -> Vec<String> {
    let describe = |request: &String| {
        let event: Value = serde_json::from_str(request.strip_prefix("POST /events ")?).unwrap();
        Some(format!("{} {}", event["type"].as_str()?.rsplit('.').next()?, event["name"].as_str()?))
    };
    web.requests().iter().filter_map(describe).collect()
}

#[track_caller]
fn wait_for(web: &Web, expected: &BTreeSet<String>) {
    eventually("the receiver has every event", || {
        expected.is_subset(&received(web).into_iter().collect()).then_some(())
    });
}

#[test]
fn sigterm_with_a_backlog_and_changes_while_the_host_is_down_lose_and_repeat_nothing() {
    for flags in ["", ELECTED] {
        let web = Web::start();
        let site = first_release(&web);
        let names = Vec::from_iter((0..50).map(|index| format!("queued-{index}")));
        for name in names.iter().map(String::as_str).chain(["changed", "gone", "recreated", "unchanged"]) {
            site.here.put(name, 1);
        }
        configure(&site, &web, "/silent");
        let host = site.start(flags);
        let probe = Probe::of(&host);
        probe.shows("/plugins/0/calls", 55);
        names.iter().for_each(|name| site.here.delete(name));
        probe.measures("kubehook_informer_objects", 4);
        host.stop();

        site.here.put("changed", 2);
        site.here.delete("gone");
        site.here.delete("recreated");
        for name in ["recreated", "new", "passing"] {
            site.here.put(name, 1);
        }
        site.here.delete("passing");
        configure(&site, &web, "/events");
        let host = site.start(flags);

        let missed = [
            "update changed",
            "delete gone",
            "delete recreated",
            "add recreated",
            "add new",
            "add passing",
            "delete passing",
        ];
        let expected = names.iter().map(|name| format!("delete {name}")).chain(missed.map(str::to_owned)).collect();
        wait_for(&web, &expected);
        host.stop();
        assert_eq!(received(&web).len(), expected.len(), "{flags}");
    }
}

#[test]
fn a_standby_sends_every_add_and_delete_that_a_killed_leader_missed() {
    let web = Web::start();
    let site = first_release(&web);
    let leader = site.start(ELECTED);
    let probe = Probe::of(&leader);
    probe.shows("/plugins/0/calls", 1);
    probe.shows("/checkpoint/state", "saved");
    let standby = site.start(ELECTED);
    Probe::of(&standby).shows("/plugins/0/state", "standby");

    let mut expected = BTreeSet::new();
    for index in 0..100 {
        if index == 50 {
            leader.signal(Signal::KILL);
        }
        site.here.put(&format!("map-{index}"), 1);
        expected.insert(format!("add map-{index}"));
        if index >= 10 {
            site.here.delete(&format!("map-{}", index - 10));
            expected.insert(format!("delete map-{}", index - 10));
        }
    }
    wait_for(&web, &expected);
    assert_eq!(Probe::of(&standby).metric("kubehook_plugin_checkpoint_history_gaps_total"), Some(0.0));
}
