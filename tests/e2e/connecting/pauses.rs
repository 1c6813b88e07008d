//! `Retry-After`, from a scripted server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kubehook_cluster::{Action, Kind, ObjectKey, Reason, Resource, Write, Writer};
use kubehook_tests::Workspace;
use kubehook_tests::scripted_registry::{reply, serve};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{block_on, connect};

const BUSY: &str = "429 Too Many Requests\r\nRetry-After: ";

/// A server with one ConfigMap. The first requests that start with `busy` get `refusals`.
struct Server {
    workspace: Workspace,
    /// When each request that starts with `busy` came.
    times: Arc<Mutex<Vec<Instant>>>,
}

impl Server {
    fn start(busy: &'static str, refusals: Vec<String>) -> Self {
        let times = Arc::<Mutex<Vec<Instant>>>::default();
        let seen = Arc::clone(&times);
        let address = serve(move |request, client| {
            assert_eq!(request.authorization, "", "a token was sent in clear text");
            if format!("{} {}?", request.method, request.path).starts_with(busy) {
                let mut seen = seen.lock();
                seen.push(Instant::now());
                if let Some(status) = refusals.get(seen.len() - 1) {
                    return reply(client, status, "");
                }
            }
            reply(client, "200 OK", answer(&request.path).to_string())
        });
        let workspace = Workspace::default();
        let kubeconfig = json!({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": address}}], "users": [{"name": "a", "user": {"token": "hunter2"}}],
        });
        workspace.save("kubeconfig", kubeconfig.to_string());
        Self { workspace, times }
    }

    fn gaps(&self) -> Vec<Duration> {
        self.times.lock().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// Creates an object of each kind in turn.
    fn create(&self, kinds: &[&str]) -> Vec<Result<(), (Reason, bool)>> {
        block_on(async {
            let server = connect(self.workspace.path("kubeconfig")).await;
            let mut results = Vec::new();
            for kind in kinds {
                let resource = Resource::built_in(&Kind::new("v1", kind).unwrap()).unwrap();
                let write = Write::new(
                    resource.into(),
                    ObjectKey::new(Some("default"), "a"),
                    Action::Create(json!({})),
                    "test",
                );
                results.push(
                    server.write(&write).await.map(drop).map_err(|error| (error.reason, error.retry_after.is_some())),
                );
            }
            results
        })
    }
}

fn answer(path: &str) -> Value {
    let object = json!({"metadata": {"namespace": "default", "name": "a", "uid": "a", "resourceVersion": "1"}});
    let kind =
        json!({"name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": ["watch"]});
    // OpenShift serves a kind twice in this way.
    let for_creating =
        json!({"name": "a", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": ["create"]});
    match path {
        "/api" | "/apis" => json!({"groups": []}),
        "/api/v1" => json!({"groupVersion": "v1", "resources": [for_creating, kind]}),
        _ if path.contains("watch=") => json!({}),
        _ if path.contains("limit=") => json!({"metadata": {"resourceVersion": "1"}, "items": [object]}),
        _ => object,
    }
}

const WRITES: &str = "POST /api/v1/namespaces/default/configmaps";

#[test]
fn during_a_long_pause_no_write_of_that_kind_is_sent_and_other_kinds_go_on() {
    let server = Server::start(WRITES, vec![format!("{BUSY}300")]);
    let paused = Err((Reason::Unavailable, true));
    assert_eq!(server.create(&["ConfigMap", "ConfigMap", "Secret", "ConfigMap"]), [paused, paused, Ok(()), paused]);
    assert_eq!(server.times.lock().len(), 1);
}

#[test]
fn after_a_short_pause_a_write_is_repeated_only_if_it_cannot_have_taken_effect() {
    let server = Server::start(WRITES, vec![format!("{BUSY}1"), "504 Timeout\r\nRetry-After: 1".to_owned()]);
    assert_eq!(server.create(&["ConfigMap", "ConfigMap"]), [Err((Reason::Unavailable, true)), Ok(())]);
    assert!(matches!(server.gaps()[..], [first, second] if first.min(second) >= Duration::from_secs(1)));
}

#[test]
fn a_plugins_retry_waits_for_the_pause() {
    let server = Server::start(WRITES, vec![format!("{BUSY}6")]);
    let create =
        json!(["create", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "b"}}]);
    let settings = json!({
        "subscriptions": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "maps"}],
        "config": {"maps/add": [create, ["fail", 1]]},
        "allow": {"kubernetes": [{"apiVersion": "v1", "kind": "ConfigMap", "verbs": ["create"]}]},
    });
    server.workspace.add("puppet", &settings.to_string());
    let host = server.workspace.start("run plugins --kubeconfig kubeconfig");
    assert_eq!(host.line(json!({"attempt": 1, "call": "add"}))["answers"][0]["error"], "unavailable");
    assert!(host.line(json!({"attempt": 2, "call": "add"}))["answers"][0]["ok"].is_object());
    assert!(server.gaps()[0] >= Duration::from_secs(6));
}

#[test]
fn a_pause_in_discovery_is_waited_out_and_is_no_missing_kind() {
    let server = Server::start("GET /api/v1?", vec![format!("{BUSY}1"); 2]);
    server.workspace.run("wait configmaps --for present --kubeconfig kubeconfig").expect(0, &[]);
    assert_eq!(server.gaps().len(), 2);

    let server = Server::start("GET /api/v1?", vec![format!("{BUSY}0"); 20]);
    let ended =
        server.workspace.run("wait configmaps --for present --kubeconfig kubeconfig").expect(2, &["answered 429"]);
    assert!(!ended.log.contains("no kind"), "{}", ended.log);
}
