//! Several languages in one host, on a real API server.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use kubehook_tests::{Cluster, Host, LANGUAGES, Workspace, tour};
use serde_json::json;

use crate::capabilities::web::Web;
use crate::{brief, namespace, only};

const GRANT: &str = "kubernetes: [{apiVersion: v1, kind: Secret, verbs: [patch]}, \
                     {apiVersion: apps/v1, kind: Deployment, subresource: scale, verbs: [patch]}]";

fn settings(module: &str) -> String {
    format!("module: {module}\nconfig: {{hook: 'https://hooks.example.com'}}\nallow: {{{GRANT}}}")
}

#[test]
fn all_five_run_side_by_side_and_each_calls_out() {
    let (workspace, here, web) = (Workspace::default(), namespace("languages"), Web::start());
    let origin = format!("http://{}", web.address);
    for language in LANGUAGES {
        workspace.save(&format!("plugins/{language}.wasm"), tour(language));
        let settings = format!("config: {{hook: '{origin}/{language}'}}\nallow: {{{GRANT}, http: ['{origin}']}}");
        workspace.save(&format!("plugins/{language}.yaml"), settings);
    }
    workspace.compile();
    let host = workspace.start_in(&here);
    host.logged_times("started", 5);

    here.put_with("news", 1, "annotations", json!({"note": "thé"}));
    here.put_with("news", 2, "annotations", json!({"note": "茶🍵", "do": "post"}));
    here.delete("news");
    host.lines_like(json!({"event": "add", "note": "thé", "calls": 1}), 5);
    host.lines_like(json!({"event": "update", "oldNote": "thé", "note": "茶🍵", "calls": 2}), 5);
    host.lines_like(json!({"status": 200, "body": {"note": "茶🍵"}}), 5);
    host.lines_like(json!({"event": "delete", "stillExists": false, "calls": 3}), 5);
    assert_eq!(host.stop().lines.len(), 4 * 5);
    for language in LANGUAGES {
        let from_it = |request: &&String| request.starts_with(&format!("POST /{language} "));
        assert_eq!(web.requests().iter().filter(from_it).count(), 1, "{language}");
    }
}

#[test]
fn a_rust_plugin_is_replaced_by_its_python_twin_with_no_event_lost_and_its_state_kept() {
    let (workspace, here) = (Workspace::default(), namespace("twins"));
    workspace.save("plugins/tour.yaml", settings("tour.wasm"));
    workspace.save("plugins/tour.wasm", tour("python"));
    workspace.compile();
    workspace.save("plugins/tour.wasm", tour("rust"));
    let note = |count: usize| here.put_with("busy", count, "annotations", json!({"note": count.to_string()}));
    note(0);
    let host = workspace.start_in(&here);
    host.line(json!({"event": "add"}));

    let is_done = AtomicBool::new(false);
    let writes = thread::scope(|scope| {
        let writer = scope.spawn(|| (1..100_000).take_while(|_| !is_done.load(SeqCst)).map(note).count());
        host.lines_like(json!({"event": "update"}), 10);
        workspace.save("plugins/tour.wasm", tour("python"));
        let swapped_at = host.line(json!({"cause": "reload"}))["calls"].as_u64().unwrap();
        host.line(json!({"calls": swapped_at + 10}));
        is_done.store(true, SeqCst);
        writer.join().unwrap()
    });
    host.line(json!({"event": "update", "note": writes.to_string()}));
    here.put_with("last", 0, "annotations", json!({"do": "crash"}));
    host.logged("Traceback");

    let lines = only(&host.stop().lines, "name", "busy");
    let each_write = Vec::from_iter((1..=writes).map(|count| format!("{} {count}", count - 1)));
    assert_eq!(brief(&only(&lines, "event", "update"), "oldNote note"), each_write);
    assert_eq!(brief(&lines, "calls"), Vec::from_iter((1..=writes + 2).map(|call| call.to_string())));
}

#[test]
fn many_instances_of_one_module_share_its_compiled_code() {
    let (workspace, here) = (Workspace::default(), namespace("instances"));
    workspace.save("plugins/tour.wasm", tour("python"));
    for index in 0..10 {
        workspace.save(&format!("plugins/tour-{index}.yaml"), settings("tour.wasm"));
    }
    workspace.compile();
    here.put("shared", 1);
    let mut command = workspace.command(&format!("run plugins -n {here} --log debug"));
    let host = Host::spawn(command.env("KUBECONFIG", Cluster::shared().kubeconfig("admin")));
    host.lines_like(json!({"event": "add", "calls": 1}), 10);
    assert_eq!(host.stop().log.matches("KiB of WASM").count(), 1);
}
