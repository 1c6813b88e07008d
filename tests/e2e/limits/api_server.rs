//! What an API server sends.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kubehook_cluster::{
    Action, ApiServer, ConnectOptions, Kind, ObjectKey, Projection, Resource, Source, Write, Writer,
};
use kubehook_tests::stand_in::{Reply, Request, item, serve, serve_everything};
use kubehook_tests::{Ended, Workspace};
use serde_json::json;

use super::capped::{self, SMALL};

const LIST_START: &str = r#"{"metadata":{"resourceVersion":"1"},"items":["#;

/// Sends `start`, and then `repeated` until the client hangs up.
fn endless(reply: &mut Reply, status: &str, start: &str, repeated: &str) -> io::Result<()> {
    reply.begin(status)?;
    reply.body(start)?;
    let piece = repeated.repeat(1000);
    loop {
        reply.body(&piece)?;
    }
}

#[track_caller]
fn run(workspace: &Workspace, arguments: &str, mebibytes: u64) -> Ended {
    capped::run(workspace, &format!("{arguments} --kubeconfig kubeconfig"), mebibytes)
}

#[test]
fn a_whole_list_of_100_000_large_objects_in_one_page_is_read_without_keeping_its_text() {
    let settings = "subscriptions: [{name: configmaps, keep: [/data/kept]}]";
    let workspace = Workspace::with("event-log", settings);
    serve(&workspace, |request, reply| {
        reply.begin("200 OK")?;
        if matches!(request, Request::Watch(_)) {
            return reply.hold();
        }
        reply.body(LIST_START)?;
        let data = json!({"kept": "a", "dropped": "x".repeat(12_000)}).to_string();
        (1..100_000).try_for_each(|number| reply.body(&(item(&format!("map-{number}"), 1, &data) + ",")))?;
        reply.body(&(item("last", 1, &data) + "]}"))
    });
    assert_eq!(run(&workspace, "run plugins --once", SMALL + 100).expect(0, &[]).lines.len(), 100_000);
}

#[test]
fn a_list_that_never_ends_is_refused() {
    type Script = fn(&mut Reply) -> io::Result<()>;
    let scripts: [(Script, &str); 3] = [
        (|reply| endless(reply, "200 OK", LIST_START, "{},"), "larger than the limit of 1000000 objects"),
        (|reply| endless(reply, "200 OK", LIST_START, "[[[["), "does not end within the limit of 64 MiB"),
        (
            |reply| reply.begin("200 OK").and(reply.body(r#"{"metadata":{"resourceVersion":"1","continue":"a"}}"#)),
            "names itself as the next",
        ),
    ];
    for (script, problem) in scripts {
        let workspace = Workspace::with("event-log", "");
        serve(&workspace, move |_, reply| script(reply));
        let log = run(&workspace, "run plugins --once", SMALL + 100).expect(2, &[problem]).log;
        assert!(log.lines().count() < 100);
    }
}

#[test]
fn a_page_that_is_refused_deletes_nothing() {
    let workspace = Workspace::with("event-log", "");
    let lists = AtomicUsize::new(0);
    let started = workspace.path("started");
    let kubeconfig = serve(&workspace, move |request, reply| match request {
        Request::List => match lists.fetch_add(1, SeqCst) {
            0 => reply.list(1, &[item("a", 1, "{}")]),
            1 => endless(reply, "200 OK", LIST_START, "{},"),
            _ => reply.list(2, &[item("a", 1, "{}"), item("b", 2, "{}")]),
        },
        Request::Watch(1) => {
            kubehook_tests::eventually("the plugin has started", || started.exists().then_some(()));
            reply.begin("410 Gone")
        }
        _ => reply.begin("200 OK").and_then(|()| reply.hold()),
    });
    let host = workspace.start_on(&kubeconfig, "run plugins");
    host.line(json!({"name": "a"}));
    workspace.save("started", "");
    host.line(json!({"name": "b"}));
    let ended = host.stop().expect(0, &["larger than the limit of 1000000 objects"]);
    assert_eq!(crate::brief(&ended.lines, "event name"), ["add a", "add b"]);
}

#[test]
fn discovery_and_errors_that_never_end_are_refused() {
    for (status, problem) in [("200 OK", "larger than the limit of 4 MiB"), ("403 Forbidden", "answered 403")] {
        let workspace = Workspace::with("event-log", "");
        serve_everything(&workspace, move |_, reply| endless(reply, status, r#"{"message":""#, "x"));
        run(&workspace, "run plugins --once", SMALL).expect(2, &[problem]);
    }
}

#[tokio::test]
async fn a_get_a_write_and_the_list_of_all_kinds_have_limits() {
    let workspace = Workspace::default();
    let connect = async |kubeconfig| {
        ApiServer::connect(&ConnectOptions { kubeconfig: Some(kubeconfig), context: None }).await.unwrap()
    };
    let server = connect(serve_everything(&workspace, |_, reply| endless(reply, "200 OK", "[", "1,"))).await;
    let resource = Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap().into();
    let key = ObjectKey::new(Some("default"), "a");
    let read = server.get(&resource, &key, &Projection::default()).await;
    let written = server.write(&Write::new(resource, key, Action::Merge(json!({})), "test")).await;
    for error in [read.unwrap_err(), written.unwrap_err()] {
        assert!(error.message.contains("larger than the limit of 16 MiB"), "{error}");
    }

    let versions = (0..10_000).map(|number| json!({"groupVersion": format!("a.io/v{number}"), "version": "v"}));
    let groups = json!({"groups": [{"name": "a.io", "versions": Vec::from_iter(versions)}]}).to_string();
    let server = connect(serve_everything(&workspace, move |_, reply| reply.begin("200 OK").and(reply.body(&groups))));
    assert!(server.await.kinds().await.unwrap_err().message.contains("the limit of 10000 API versions"));
}
