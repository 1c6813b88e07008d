//! Plugins that do their worst, and files that only look like plugins.

use kubehook_tests::{Host, Probe, Workspace, component, config_map, revised};
use rustix::process::Signal;
use serde_json::json;

use crate::sandbox::fails_alone;
use crate::{brief, config_maps};

/// A component that exports every handler's name with the wrong type, around this core module.
fn impostor(version: &str, imports: &str, core: &str) -> Vec<u8> {
    let names = ["manifest", "init", "on-add", "on-update", "on-delete", "on-resync", "on-synced"];
    let exports: String = names.iter().map(|name| format!(r#"(export "{name}" (func $nothing))"#)).collect();
    let text = format!(
        r#"(component {imports}
            (core module $module (func (export "nothing")) {core})
            (core instance $instance (instantiate $module))
            (func $nothing (canon lift (core func $instance "nothing")))
            (instance $handlers {exports})
            (export "kubehook:plugin/handlers@{version}" (instance $handlers)))"#
    );
    wat::parse_str(text).unwrap()
}

#[track_caller]
fn is_refused(module: Vec<u8>, messages: &[&str]) {
    let workspace = Workspace::default();
    workspace.save("plugins/odd.wasm", module);
    workspace.run("inspect plugins").expect(2, messages);
}

#[test]
fn a_file_of_the_wrong_sort_is_told_what_it_is_and_how_to_build_it() {
    is_refused(wat::parse_str("(module)").unwrap(), &["it is a core WASM module, not a component", "wasm32-wasip2"]);
    is_refused(wat::parse_str("(component)").unwrap(), &["not a plugin", "build it as a library with a kubehook SDK"]);
    is_refused(impostor("0.2.0", "", ""), &["built for kubehook:plugin@0.2.0, and this host runs 0.1.x", "rebuild it"]);
    let unknown = r#"(import "acme:mail/send@1.0.0" (instance (export "now" (func))))"#;
    is_refused(
        impostor("0.1.0", unknown, ""),
        &["acme:mail/send@1.0.0", "a plugin may import WASI 0.2 and kubehook:plugin"],
    );
    is_refused(impostor("0.1.0", "", ""), &["it does not fit this host", "type mismatch", "rebuild it"]);
}

#[test]
fn tables_and_further_memories_count_against_the_memory_limit() {
    let grows_table = "(table 0 funcref) (start $grow) (func $grow (loop (drop (table.grow (ref.null func) (i32.const 1000000))) (br 0)))";
    for core in [grows_table, "(memory 1500) (memory 1500)"] {
        is_refused(impostor("0.1.0", "", core), &["it needs more memory than its limit of 128.0 MiB (limits.memory)"]);
    }
}

#[test]
fn manifest_and_init_are_stopped_at_the_timeout_too() {
    let workspace = Workspace::default();
    let mut messages = Vec::new();
    for (misdeed, phase) in [("spins", "init"), ("sleeps", "init"), ("spins", "manifest"), ("sleeps", "manifest")] {
        let name = format!("{misdeed}-in-{phase}");
        workspace.add(&name, "limits: {timeout: 500ms}");
        let cause = if phase == "init" {
            "its init failed".to_owned()
        } else {
            format!("plugins/{name}.wasm: its manifest cannot be read")
        };
        messages.push(format!("plugin `{name}` would not load: {cause}: it took longer than its limit of 500ms"));
    }
    workspace.run("inspect plugins").expect(2, &Vec::from_iter(messages.iter().map(String::as_str)));
}

#[test]
fn a_plugin_that_recurses_hoards_or_exits_fails_alone_and_is_told_the_limit() {
    fails_alone("recurses", "", &["it needs more stack than the limit of 1024 KiB"]);
    fails_alone("hoards-handles", "", &["it holds more than the limit of 10000 handles"]);
    fails_alone("hoards-timers", "", &["it holds more than the limit of 10000 handles"]);
    fails_alone("hoards-state", "", &["the plugin's state would grow past its limit of 16 MiB"]);
    fails_alone("exits", "", &["it called exit"]);
}

#[test]
fn with_more_spinning_plugins_than_cores_timers_reloads_and_signals_keep_going() {
    let workspace = Workspace::with("event-log", "subscriptions: [{name: configmaps, resync: 100ms}]");
    let spinners = 2 * std::thread::available_parallelism().unwrap().get() + 2;
    workspace.save("spins.wasm", component("spins"));
    (0..spinners).for_each(|index| {
        workspace.save(&format!("plugins/spins-{index}.yaml"), "module: ../spins.wasm\nlimits: {timeout: 1h}");
    });
    workspace.save("cluster.json", config_maps(&["bad"]));
    let host = workspace.start(&format!("run plugins --from cluster.json {}", Probe::FLAG));
    host.logged_times("started", spinners + 1);
    Probe::of(&host).ready();

    host.take_lines();
    host.lines_like(json!({"cause": "periodic"}), 3);
    workspace.save("plugins/event-log.wasm", revised("event-log", 3));
    host.line(json!({"cause": "reload"}));
    workspace.save("cluster.json", config_maps(&["bad", "new"]));
    host.line(json!({"event": "add", "name": "new"}));
    host.signal(Signal::TERM);
    host.logged("stopping once");
    host.stop();
}

#[test]
fn a_call_that_floods_stdout_is_stopped_at_the_limit() {
    let workspace = Workspace::with("floods-stdout", "");
    workspace.save("cluster.json", config_maps(&["bad", "c"]));
    let ended = workspace
        .run("run plugins --once --from cluster.json")
        .expect(1, &["more to stdout than the limit of 32 MiB per call"]);
    assert_eq!(ended.stdout.lines().filter(|line| line.len() != 1 << 20).collect::<Vec<_>>(), [r#"{"handled":"c"}"#]);
    assert_eq!(ended.lines.len(), 3 * 31 + 1);
}

#[test]
fn while_nobody_reads_stdout_calls_pause_and_changes_merge_and_no_line_is_lost() {
    let workspace = Workspace::with("event-log", "config: {object: true}\nlimits: {queue: 1}");
    workspace.add("scripted", "subscriptions: [{name: maps, keep: []}]");
    let save = |round: usize| {
        let mut large = config_map("a", format!("{round}{}", " ".repeat(2 << 20)));
        large["metadata"]["annotations"] = json!({"do": format!("log round-{round}")});
        workspace.save("cluster.json", large.to_string());
    };
    save(0);
    let mut child = Host::piped(&mut workspace.command("run plugins --from cluster.json"));
    let stdout = child.stdout.take().unwrap();
    let mut host = Host::collect(child);
    host.logged_times("started", 2);
    // The other plugin prints little, so it goes on, and says when each change has arrived.
    for round in 1..=4 {
        save(round);
        host.logged(&format!("round-{round}"));
    }

    host.read_stdout(stdout);
    host.line(json!({"kind": "ConfigMap", "resourceVersion": "5"}));
    assert_eq!(
        brief(&crate::only(&host.stop().lines, "kind", "ConfigMap"), "event resourceVersion merged"),
        ["add 1 false", "update 5 true"]
    );
}

#[test]
fn a_flood_of_log_lines_is_clipped_dropped_and_counted_and_nothing_waits_for_stderr() {
    let workspace = Workspace::with("floods-log", "limits: {timeout: 1m}");
    workspace.save("cluster.json", config_maps(&["bad", "c"]));
    let mut child = Host::piped(&mut workspace.command("run plugins --from cluster.json"));
    let stderr = child.stderr.take().unwrap();
    let mut host = Host::collect(child);
    host.line(json!({"handled": "c"}));

    host.read_stderr(stderr);
    host.logged("log records: stderr was read too slowly");
    let log = host.stop().expect(0, &["x… (3616 more bytes)", "dropped 104000 log lines: one call may log 1000"]).log;
    assert!(log.len() < 5 << 20);
}

#[test]
fn a_host_whose_output_nobody_reads_still_stops() {
    let workspace = Workspace::with("floods-log", "limits: {timeout: 1m}");
    workspace.add("floods-stdout", "");
    workspace.save("cluster.json", config_maps(&["bad"]));
    let (mut reader, writer) = std::io::pipe().unwrap();
    let host = Host::collect(
        workspace
            .command("run plugins --from cluster.json")
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap(),
    );
    std::io::Read::read_exact(&mut reader, &mut vec![0; 1 << 20]).unwrap();
    host.stop();
}

/// `event-log` with a core module beside it that is never run, and takes seconds to compile.
fn slow_to_compile() -> Vec<u8> {
    let body = "(local.set 0 (i32.rotl (i32.mul (local.get 0) (i32.load (local.get 0))) (i32.const 7))) (br_if 0 (local.get 0) (local.get 0)) drop ".repeat(100);
    let ballast = format!(
        "(component (core module (memory 1) {}))",
        format!("(func (param i32) (result i32) {body} (local.get 0))").repeat(2500)
    );
    // After the eight bytes of its header, a component is a list of sections.
    [component("event-log"), wat::parse_str(ballast).unwrap().split_off(8)].concat()
}

#[test]
fn a_long_compilation_holds_up_no_other_plugin_and_is_not_repeated() {
    let workspace = Workspace::default();
    workspace.save("plugins/heavy.wasm", slow_to_compile());
    workspace.save("cluster.json", config_maps(&["a"]));
    let start = || {
        let mut command = workspace.command("run plugins --from cluster.json --log debug");
        // On many cores the long compilation would not be long.
        Host::spawn(command.env_remove("KUBEHOOK_CACHE_DIR").env("RAYON_NUM_THREADS", "2"))
    };
    let host = start();
    host.logged("compiling");
    // A module with no settings would wait for them.
    workspace.save("plugins/light.yaml", "{}");
    workspace.save("plugins/light.wasm", component("event-log"));
    host.logged("plugin `light` started");
    assert!(!host.log().contains("plugin `heavy` started"));
    host.logged("plugin `heavy` started");
    host.stop();

    let compiled = crate::sandbox::cache_entries(&workspace);
    start().logged_times("started", 2);
    assert_eq!((crate::sandbox::cache_entries(&workspace), compiled.len()), (compiled, 2));
}
