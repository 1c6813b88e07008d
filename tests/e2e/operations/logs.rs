//! The log as JSON, and progress on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Command;
use std::ptr::null_mut;
use std::sync::Arc;
use std::thread;

use kubehook_tests::stand_in::{self, Request, item};
use kubehook_tests::{Host, Workspace, config_map, eventually, tour};
use parking_lot::Mutex;
use serde_json::{Value, json};

fn records(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[test]
fn with_json_every_line_is_one_record_whatever_a_plugin_says_and_the_last_error_too() {
    let word = "two\nlines \u{1b}[2J \u{9b} \u{202e}";
    let subscriptions = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "maps"}]);
    let settings =
        json!({"subscriptions": subscriptions, "config": {"word": "$word", "maps/add": [["blab"], ["give-up"]]}});
    let workspace =
        Workspace::with("puppet", &settings.to_string().replace("$word", r"two\nlines \u001b[2J \u009b \u202e"));
    workspace.save("cluster.json", config_map("a", 1).to_string());
    let log = workspace.run("run plugins -f cluster.json --once --log-format json").expect(1, &[]).log;
    assert!(!log.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{log}");
    let mut records = records(&log);
    for record in &mut records {
        humantime::parse_rfc3339(record.as_object_mut().unwrap().remove("time").unwrap().as_str().unwrap()).unwrap();
    }
    let said = json!({"level": "warn", "source": "plugin", "message": format!("the word is {word}"), "plugin": "puppet", "object": "ConfigMap/default/a"});
    assert!(records.contains(&said), "{log}");
    assert!(
        records.iter().any(|record| record["level"] == "error" && record["source"] == "host" && record["attempt"] == 1),
        "{log}"
    );

    let fatal = Host::spawn(workspace.command("run missing").env("KUBEHOOK_LOG_FORMAT", "json")).wait();
    assert_eq!(self::records(&fatal.expect(2, &["cannot read plugins"]).log)[0]["level"], "error");
}

/// A process whose stderr is a terminal, and what that has been sent.
fn on_terminal(command: &mut Command) -> (Host, Arc<Mutex<Vec<u8>>>) {
    let (mut near, mut far, mut size) = (0, 0, libc::winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 });
    #[expect(unsafe_code, reason = "the standard library opens no terminals")]
    // SAFETY: it writes two new descriptors to locals, and each gets one owner.
    let (mut near, far) = unsafe {
        assert_eq!(libc::openpty(&mut near, &mut far, null_mut(), null_mut(), &raw mut size), 0);
        (File::from_raw_fd(near), OwnedFd::from_raw_fd(far))
    };
    let screen = Arc::<Mutex<Vec<u8>>>::default();
    let (shared, mut chunk) = (Arc::clone(&screen), [0; 4096]);
    thread::spawn(move || {
        while let Ok(length @ 1..) = near.read(&mut chunk) {
            shared.lock().extend(&chunk[..length]);
        }
    });
    (Host::collect(command.env("TERM", "xterm").stderr(far).spawn().unwrap()), screen)
}

#[track_caller]
fn shows(screen: &Mutex<Vec<u8>>, text: &str) {
    eventually(text, || String::from_utf8_lossy(&screen.lock()).contains(text).then_some(()));
}

#[test]
fn a_long_list_shows_progress_on_a_terminal_and_nowhere_else() {
    let workspace = Workspace::with("event-log", "");
    let page = format!(
        r#"{{"metadata":{{"resourceVersion":"2","continue":"x"}},"items":[{},{}]}}"#,
        item("a", 1, "{}"),
        item("b", 2, "{}")
    );
    let pages = Mutex::new(vec![page]);
    let kubeconfig = stand_in::serve(&workspace, move |request, reply| {
        assert_eq!(request, Request::List);
        let page = pages.lock().pop();
        reply.begin("200 OK")?;
        match page {
            Some(page) => reply.body(&page),
            None => reply.hold(),
        }
    });
    let (_host, screen) = on_terminal(workspace.command("run plugins").env("KUBECONFIG", &kubeconfig));
    shows(&screen, "listing configmaps (2 so far, ");

    let piped = workspace.start_on(&kubeconfig, "run plugins --once --timeout 1s --checkpoint none").wait();
    assert!(!piped.expect(2, &["did not sync"]).log.contains("listing"));
}

#[test]
fn a_long_compilation_shows_progress_on_a_terminal() {
    let workspace = Workspace::default();
    workspace.save("plugins/large.wasm", tour("python"));
    let (_host, screen) = on_terminal(&mut workspace.command("inspect plugins --cache-dir empty"));
    shows(&screen, "compiling large (");
}
