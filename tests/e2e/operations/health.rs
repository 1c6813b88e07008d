//! `/healthz`, `/readyz`, `/status` and `kubehook status`.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;

use kubehook_tests::{Cluster, Host, Workspace, component, config_map, eventually, free_ports};
use serde_json::{Value, json};

use super::Watched;
use crate::capabilities::web::Web;
use crate::{config_maps, namespace};

#[test]
fn ready_means_that_every_plugin_has_loaded_and_synced_and_a_stale_one_counts() {
    let (here, workspace) = (namespace("ready"), Workspace::with("event-log", ""));
    workspace
        .save("plugins/late.yaml", "{module: late.wasm, subscriptions: [{apiVersion: ready.test/v1, kind: Widget}]}");
    workspace.save("plugins/late.wasm", component("event-log"));
    workspace.save("plugins/broken.wasm", "not a module");
    let Watched { host, probe } = Watched::start_in(&workspace, &here, "");
    probe.not_ready("plugin `late`: subscription `widgets` cannot sync");
    probe.not_ready("plugin `broken`: plugins/broken.wasm: it is not a WASM file");
    let status = probe.shows("/plugins/1/state", "running");
    assert_eq!([0, 2].map(|index| status["plugins"][index]["state"].clone()), ["failed", "waiting"]);
    assert_eq!((&status["ready"], probe.ask("GET", "/healthz")), (&json!(false), (200, "ok\n".to_owned())));

    workspace.remove("plugins/broken.wasm");
    Cluster::shared().api().install_widgets("ready.test");
    probe.ready();
    workspace.save("plugins/late.wasm", "not a module");
    let status = probe.shows("/plugins/1/state", "stale");
    assert_eq!((&status["ready"], &status["plugins"][1]["digest"]), (&json!(true), &status["plugins"][0]["digest"]));
    assert_eq!(
        [probe.ask("GET", "/other").0, probe.ask("POST", "/readyz").0, probe.ask("HEAD", "/readyz?a").0],
        [404, 405, 200]
    );
    host.stop();
}

#[test]
fn status_shows_each_plugin_with_its_queue_its_failing_objects_and_its_last_error() {
    let (web, workspace) = (Web::start(), Workspace::with("event-log", ""));
    let subscriptions = "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps}]";
    workspace.add("puppet", &format!("{subscriptions}\nconfig: {{maps/add: [[fail]]}}"));
    let stuck = format!(
        "module: puppet.wasm\n{subscriptions}\nconfig: {{maps/add: [[post, 'http://{0}/silent']]}}\n\
         allow: {{http: ['http://{0}']}}\nhttp: {{timeout: 1h}}\nlimits: {{timeout: 1h}}",
        web.address
    );
    workspace.save("plugins/stuck\u{1b}[2J.yaml", stuck);
    workspace.save(
        "cluster.json",
        String::from_iter((10..22).map(|index| format!("{}\n", config_map(&format!("m{index}"), 1)))),
    );
    let Watched { host: _host, probe } = Watched::on_files(&workspace, "");
    probe.shows("/plugins/0/calls", 13);
    probe.shows("/plugins/1/failing", 12);
    // Eleven objects, and `on-synced`.
    probe.shows("/plugins/2/queue", 12);
    workspace.save("plugins/event-log.yaml", "subscription: []");
    probe.shows("/plugins/0/state", "stale");

    let table = workspace.run(&format!("status --addr {}", probe.address)).expect(1, &[]).stdout;
    let rows: Vec<String> = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let digest = &kubehook_sandbox::Module::new(component("event-log")).digest()[7..19].to_owned();
    for start in [
        "kubehook 0.1.0, ready but unhealthy",
        "PLUGIN STATE VERSION DIGEST QUEUE CALLS FAILURES FAILING MEMORY",
        &format!("event-log stale 0.1.0 {digest} 0 13 0 0 "),
        "plugins/event-log.yaml:1: unknown key `subscription`",
        "failing: default/m10 (",
        "last error, at 20",
        "stuck\\u{1b}[2J running ",
        "configmaps watching 12 ",
    ] {
        assert!(rows.iter().any(|row| row.starts_with(start)), "{start:?} is not in:\n{table}");
    }
    assert!(table.contains(", and 2 more") && table.contains(": add failed for ConfigMap/default/m"), "{table}");

    workspace.save("cluster.json", config_maps(&[]));
    workspace.save("plugins/puppet.yaml", subscriptions);
    probe.shows("/plugins/1/failing", 0);
    let printed = workspace.run(&format!("status -o json --addr http://{}/", probe.address)).expect(1, &[]).stdout;
    let puppet = serde_json::from_str::<Value>(&printed).unwrap()["plugins"][1].take();
    assert_eq!(puppet["failingObjects"], json!([]));
    assert!(puppet["lastError"]["message"].as_str().unwrap().ends_with("not yet"), "{puppet}");
}

#[test]
fn status_lists_an_object_that_was_given_up_on_until_it_is_handled_or_deleted() {
    let settings = "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps}]\nconfig: {maps/add: [[give-up]]}";
    let workspace = Workspace::with("puppet", settings);
    let maps =
        |first: u32| String::from_iter((first..22).map(|index| format!("{}\n", config_map(&format!("m{index}"), 1))));
    let gauge = r#"kubehook_plugin_given_up_objects{plugin="puppet"}"#;
    workspace.save("cluster.json", maps(10));
    let Watched { host, probe } = Watched::on_files(&workspace, "");
    let table = || workspace.run(&format!("status --addr {}", probe.address)).stdout;

    let puppet = probe.shows("/plugins/0/givenUp", 12)["plugins"][0].take();
    let first_ten: Vec<_> = (10..20).map(|index| format!("default/m{index}")).collect();
    assert_eq!(puppet["givenUpObjects"], Value::from_iter(first_ten.iter().map(|key| json!({"key": key}))));
    assert_eq!(puppet["failing"], 0);
    probe.measures(gauge, 12);
    let listed = table();
    assert!(listed.contains(&format!("\n  given up: {}, and 2 more\n", first_ten.join(", "))), "{listed}");

    workspace.save("cluster.json", maps(21));
    probe.shows("/plugins/0/givenUpObjects", json!([{"key": "default/m21"}]));
    workspace.save("cluster.json", config_map("m21", 2).to_string());
    probe.shows("/plugins/0/givenUpObjects", json!([]));
    probe.measures(gauge, 0);
    assert!(!table().contains("given up"));
    host.stop();
}

#[test]
fn an_address_that_cannot_be_had_or_has_no_host_is_named() {
    let (web, workspace, [free]) = (Web::start(), Workspace::with("event-log", ""), free_ports());
    workspace.save("cluster.json", config_maps(&["a"]));
    workspace.run(&format!("run plugins -f cluster.json --listen {}", web.address)).expect(2, &["cannot listen at"]);
    let refused = format!("cannot get the status at http://127.0.0.1:{free}/status: Connection refused");
    workspace.run(&format!("status --addr :{free}")).expect(2, &[&refused]);
    workspace.run(&format!("status --addr {}", web.address)).expect(2, &["the answer is not kubehook's"]);
    eventually("it was asked", || (web.requests() == ["GET /status  "]).then_some(()));
}

/// Waits until the only plugin is in `state`, and returns the exit code of `kubehook status`.
#[track_caller]
fn exit_code_in(state: &str, watched: &Watched, workspace: &Workspace) -> Option<i32> {
    watched.probe.shows("/plugins/0/state", state);
    workspace.run(&format!("status --addr {}", watched.probe.address)).code
}

#[test]
fn a_version_that_fails_on_every_object_is_failing_and_one_bad_object_is_not() {
    let settings = |config: &str| format!("subscriptions: [{{apiVersion: v1, kind: ConfigMap, name: maps}}]\n{config}");
    let workspace = Workspace::with("puppet", &settings(""));
    let mut bad = config_map("bad", 1);
    bad["metadata"]["annotations"] = json!({"on-add": "[[\"fail\"]]"});
    workspace.save("cluster.json", config_maps(&["a", "b"]) + &bad.to_string());
    let watched = Watched::on_files(&workspace, "");
    watched.probe.shows("/plugins/0/failing", 1);
    assert_eq!(exit_code_in("running", &watched, &workspace), Some(0));

    workspace.save("plugins/puppet.yaml", settings("config: {maps/resync: [[fail]]}"));
    watched.probe.shows("/plugins/0/failing", 3);
    assert_eq!(exit_code_in("failing", &watched, &workspace), Some(1));
    watched.probe.measures("kubehook_plugin_healthy", 0);

    workspace.save("plugins/puppet.yaml", settings(""));
    watched.probe.shows("/plugins/0/failing", 1);
    assert_eq!(exit_code_in("running", &watched, &workspace), Some(0));
    workspace.save("plugins/puppet.wasm", "not a module");
    assert_eq!(exit_code_in("stale", &watched, &workspace), Some(1));
}

#[test]
fn a_plugin_whose_output_nobody_reads_is_blocked() {
    let workspace = Workspace::with("event-log", "config: {object: true}");
    workspace.save("cluster.json", config_map("large", " ".repeat(2 << 20)).to_string());
    let mut child = Host::piped(&mut workspace.command("run plugins -f cluster.json --listen 127.0.0.1:0"));
    let stdout = child.stdout.take().unwrap();
    let mut watched = Watched::of(Host::collect(child));
    assert_eq!(exit_code_in("blocked", &watched, &workspace), Some(1));
    watched.host.read_stdout(stdout);
    assert_eq!(exit_code_in("running", &watched, &workspace), Some(0));
}

#[test]
fn idle_connections_make_room_for_a_health_check() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster.json", config_maps(&["a"]));
    let watched = Watched::on_files(&workspace, "");
    let idle: Vec<_> = (0..520).map(|_| TcpStream::connect(&watched.probe.address).unwrap()).collect();
    assert_eq!(watched.probe.ask("GET", "/healthz").0, 200);
    // Had the check waited for the idle timeout, the hundredth would be closed too.
    let read = |mut stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.read(&mut [0]).map_err(|error| error.kind())
    };
    assert_eq!([read(&idle[0]), read(&idle[100])], [Ok(0), Err(ErrorKind::WouldBlock)]);
}

#[test]
fn the_inbound_listener_needs_tls_or_a_proxy_beyond_loopback() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster.json", config_maps(&["a"]));
    // No machine has this address, so nothing listens even with the flag.
    let run = |flag: &str| workspace.run(&format!("run plugins -f cluster.json --inbound-listen 192.0.2.1:1 {flag}"));
    run("").expect(2, &["bearer tokens would reach 192.0.2.1:1 in clear text", "--inbound-behind-tls-proxy"]);
    run("--inbound-behind-tls-proxy").expect(2, &["cannot listen at 192.0.2.1:1"]);
    workspace.run("run plugins -f cluster.json --inbound-listen :0").expect(2, &["in clear text"]);
}
