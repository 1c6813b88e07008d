//! Answers that a real API server gives only on a bad day.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use kubehook_tests::stand_in::{Reply, Request, item, serve, serve_everything};
use kubehook_tests::{DEADLINE, Workspace, eventually};
use serde_json::json;

use crate::brief;

#[test]
fn a_410_as_the_status_or_in_the_stream_causes_one_relist() {
    for in_stream in [false, true] {
        let (workspace, lists) = (Workspace::with("event-log", ""), AtomicUsize::new(0));
        let started = workspace.path("started");
        let kubeconfig = serve(&workspace, move |request, reply| match request {
            Request::List if lists.fetch_add(1, SeqCst) == 0 => {
                reply.list(2, &[item("gone", 1, "{}"), item("same", 2, "{}")])
            }
            Request::Watch(2) => {
                // Until the plugin has started, a relist would only change what its initial adds are.
                eventually("the plugin has started", || started.exists().then_some(()));
                match in_stream {
                    true => {
                        reply.begin("200 OK").and_then(|()| reply.event("ERROR", r#"{"kind":"Status","code":410}"#))
                    }
                    false => reply.begin("410 Gone"),
                }
            }
            Request::Watch(_) => {
                reply.begin("200 OK")?;
                reply.event("ADDED", &item(&format!("after-{}-lists", lists.load(SeqCst)), 10, "{}"))?;
                reply.hold()
            }
            _ => reply.list(9, &[item("same", 2, "{}")]),
        });
        let host = workspace.start_on(&kubeconfig, "run plugins");
        host.logged("started");
        workspace.save("started", "");
        let lines = host.lines_like(json!({}), 4);
        assert_eq!(
            brief(&lines, "event name finalStateUnknown"),
            ["add gone", "add same", "delete gone true", "add after-2-lists"]
        );
    }
}

#[test]
fn after_a_429_nothing_is_asked_until_retry_after_has_passed() {
    for discovery_too in [false, true] {
        let (workspace, (asked, times)) = (Workspace::with("event-log", ""), mpsc::channel());
        let throttle = move |_, reply: &mut Reply| {
            asked.send(Instant::now()).ok();
            reply.begin("429 Too Many Requests\r\nRetry-After: 2")
        };
        let kubeconfig =
            if discovery_too { serve_everything(&workspace, throttle) } else { serve(&workspace, throttle) };
        let host = workspace.start_on(&kubeconfig, "run plugins");
        // The first request may be the greeting, which is not repeated.
        let [_, before, after] = [(); 3].map(|()| times.recv_timeout(DEADLINE).unwrap());
        assert!(after - before >= Duration::from_secs(2));
        host.logged("cannot sync: the API server answered 429");
    }
}

#[test]
fn a_list_that_goes_silent_half_way_is_given_up() {
    let (workspace, lists) = (Workspace::with("event-log", ""), AtomicUsize::new(0));
    let kubeconfig = serve(&workspace, move |request, reply| match request {
        Request::List if lists.fetch_add(1, SeqCst) > 0 => reply.list(1, &[item("a", 1, "{}")]),
        _ => reply.begin("200 OK").and_then(|()| reply.hold()),
    });
    let host = workspace.start_on(&kubeconfig, "run plugins --watch-silence 2s");
    host.logged("cannot sync: the API server sent nothing for 2s");
    host.line(json!({"name": "a"}));
}

#[test]
fn an_object_that_is_too_large_or_unreadable_is_skipped_and_never_quoted() {
    let workspace = Workspace::with("event-log", "");
    let kubeconfig = serve(&workspace, |request, reply| {
        let secret = |mebibytes: usize| format!("\"{}\"", "hunter2 ".repeat(mebibytes << 17));
        let nameless = r#"{"data":"hunter2"}"#;
        if request == Request::List {
            return reply
                .list(3, &[item("a-huge", 1, &secret(17)), nameless.to_owned(), item("b-large", 3, &secret(15))]);
        }
        reply.begin("200 OK")?;
        for object in [&item("c-huge", 4, &secret(17)), nameless, r#"{"data":"hunter2"#, &item("d", 5, "{}")] {
            reply.event("ADDED", object)?;
        }
        reply.hold()
    });
    let host = workspace.start_on(&kubeconfig, "run plugins --log debug");
    assert_eq!(brief(&host.lines_like(json!({}), 2), "name"), ["b-large", "d"]);
    let log = host
        .stop()
        .expect(0, &["default/a-huge is larger than the limit of 16 MiB", "it has no metadata.name", "malformed JSON"])
        .log;
    assert_eq!((log.matches("skipped").count(), log.contains("hunter2")), (5, false), "{log}");
}
