//! `push`, `pull` and `module: oci://…`, with a real registry.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_sandbox::Module;
use kubehook_tests::scripted_registry::{reply, serve};
use kubehook_tests::{Host, Registry, Workspace, component, get, revised};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Watched;
use crate::config_maps;

/// `robot`, with the password `open-sesame`.
const USERS: &str = "robot:$2y$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G";

fn digest(revision: u32) -> String {
    Module::new(revised("event-log", revision)).digest().to_owned()
}

/// Pushes a revision of `event-log` as `team/log:REVISION`, and returns its reference by digest.
#[track_caller]
pub fn push(workspace: &Workspace, registry: &Registry, revision: u32) -> String {
    workspace.save("built.wasm", revised("event-log", revision));
    workspace.run(&format!("push built.wasm {}/team/log:{revision}", registry.address)).expect(0, &[]).stdout
}

pub fn locked_registry(workspace: &Workspace) -> Registry {
    workspace.save("users", USERS);
    Registry::start_with(|config| {
        config["auth"] = json!({"htpasswd": {"realm": "test", "path": workspace.path("users")}})
    })
}

pub fn docker_config(registry: &Registry, password: &str) -> String {
    json!({"auths": {&registry.address: {"auth": BASE64_STANDARD.encode(format!("robot:{password}"))}}}).to_string()
}

fn with_objects() -> Workspace {
    let workspace = Workspace::default();
    workspace.save("cluster.json", config_maps(&["a"]));
    workspace
}

#[test]
fn a_push_and_a_pull_reload_a_running_plugin() {
    let (registry, workspace, here) = (Registry::start(), Workspace::default(), crate::namespace("pulled"));
    workspace.save("plugins/log.wasm", component("event-log"));
    here.put("a", 1);
    let Watched { host, probe } = Watched::start_in(&workspace, &here, "");
    host.line(json!({"name": "a"}));

    let pinned = push(&workspace, &registry, 1);
    assert!(pinned.starts_with(&format!("oci://{}/team/log@sha256:", registry.address)), "{pinned}");
    assert_eq!(
        workspace.run(&format!("pull oci://{}/team/log:1 -o plugins", registry.address)).expect(0, &[]).stdout,
        pinned
    );
    host.line(json!({"name": "a", "cause": "reload"}));
    probe.shows("/plugins/0/digest", digest(1));

    workspace.save("plugins/log.yaml", format!("module: {}", push(&workspace, &registry, 2)));
    host.lines_like(json!({"name": "a", "cause": "reload"}), 2);
    probe.shows("/plugins/0/digest", digest(2));
    assert_eq!(host.stop().lines.len(), 3);
}

#[test]
fn what_is_pushed_has_the_standard_layout_and_the_same_file_the_same_digest() {
    let (registry, workspace) = (Registry::start(), Workspace::default());
    let pinned = push(&workspace, &registry, 1);
    assert_eq!(workspace.run(&format!("push built.wasm oci://{}/team/log", registry.address)).stdout, pinned);
    let read = |path: String| {
        serde_json::from_str::<Value>(&get(&registry.address, &format!("/v2/team/log/{path}")).1).unwrap()
    };
    let manifest = read("manifests/latest\nAccept: application/vnd.oci.image.manifest.v1+json".to_owned());
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(
        crate::brief(manifest["layers"].as_array().unwrap(), "mediaType digest"),
        [format!("application/wasm {}", digest(1))]
    );
    let config = read(format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!(
        (&config["architecture"], &config["os"], &config["layerDigests"]),
        (&json!("wasm"), &json!("wasip2"), &json!([digest(1)]))
    );
    assert!(
        config["component"]["exports"].as_array().unwrap().contains(&json!("kubehook:plugin/handlers@0.1.1")),
        "{config}"
    );
    humantime::parse_rfc3339(config["created"].as_str().unwrap()).unwrap();
}

#[test]
fn a_registry_that_is_down_leaves_the_running_version_alone_and_the_cache_serves_a_restart() {
    let (mut registry, workspace) = (Registry::start(), with_objects());
    let [first, second] = [1, 2].map(|revision| push(&workspace, &registry, revision));
    workspace.save("plugins/log.yaml", format!("module: {first}"));
    workspace.run("run plugins -f cluster.json --once --cache-dir cache").expect(0, &[]);
    registry.stop();
    let Watched { host, probe } = Watched::on_files(&workspace, "--cache-dir cache");
    host.line(json!({"name": "a"}));

    workspace.save("plugins/log.yaml", format!("module: {second}"));
    let status = probe.shows("/plugins/0/state", "stale");
    assert!(status["plugins"][0]["reason"].as_str().unwrap().contains("cannot reach the registry"), "{status}");
    workspace.save("cluster.json", config_maps(&["a", "b"]));
    host.line(json!({"name": "b"}));
    workspace.run("inspect plugins --cache-dir cache").expect(2, &["cannot reach the registry"]);
    registry.resume();
    probe.shows("/plugins/0/digest", digest(2));

    // Settings that break keep the module that they named.
    workspace.save("plugins/log.yaml", "module: [");
    probe.shows("/plugins/0/state", "stale");
    assert_eq!(host.stop().log.matches("cannot reach").count(), 1);
}

#[test]
fn other_bytes_than_the_digest_names_never_run_whether_from_the_registry_or_the_cache() {
    let (registry, workspace) = (Registry::start(), with_objects());
    let [pinned, other] = [1, 2].map(|revision| push(&workspace, &registry, revision));
    workspace.save("plugins/log.yaml", format!("module: {pinned}"));
    let inspect = |cache: &str| workspace.run(&format!("inspect plugins --cache-dir {cache}"));
    inspect("cache").expect(0, &[]);
    workspace.save(&format!("cache/pulled/{}", digest(1).replace(':', "-")), revised("event-log", 2));
    assert!(inspect("cache").expect(0, &[]).stdout.contains(&digest(1)[..19]));

    fs::write(registry.file_of(&digest(1)), revised("event-log", 2)).unwrap();
    inspect("empty").expect(2, &["cannot pull", "digest"]);
    let [pinned, other] = [&pinned, &other].map(|reference| registry.file_of(reference.split_once('@').unwrap().1));
    fs::copy(other, pinned).unwrap();
    inspect("empty").expect(2, &["cannot pull", "digest"]);
}

#[test]
fn credentials_are_dockers_as_people_save_them_and_are_never_shown() {
    let workspace = with_objects();
    let registry = locked_registry(&workspace);
    workspace.save("built.wasm", component("event-log"));
    let try_push = || workspace.run(&format!("push built.wasm {}/team/log:1 --log debug", registry.address));
    try_push().expect(2, &["the registry wants credentials", "docker login"]);
    workspace.save(".docker/config.json", docker_config(&registry, "swordfish"));
    assert!(!try_push().expect(2, &["the registry refused the credentials"]).log.contains("swordfish"));
    workspace.save(".docker/config.json", "{\"auths\": swordfish");
    assert!(!try_push().expect(2, &[".docker/config.json: it is not the JSON"]).log.contains("swordfish"));
    workspace.save(".docker/config.json", format!("\u{feff}{}\r\n", docker_config(&registry, "open-sesame")));
    let pinned = try_push().expect(0, &[]).stdout;

    // A host picks up a Secret that is mended while it runs.
    workspace.save("plugins/log.yaml", format!("module: {pinned}"));
    let host =
        Host::spawn(workspace.command("run plugins -f cluster.json --cache-dir cache").env("DOCKER_CONFIG", "secret"));
    host.logged("the registry wants credentials");
    workspace.save(
        "secret/config.json",
        json!({"auths": {&registry.address: {"username": "robot", "password": "open-sesame"}}}).to_string(),
    );
    host.line(json!({"name": "a"}));
}

#[test]
fn a_credential_helper_is_asked_and_what_it_prints_is_never_shown() {
    let workspace = Workspace::default();
    let registry = locked_registry(&workspace);
    workspace.save("built.wasm", component("event-log"));
    workspace.save(".docker/config.json", json!({"credsStore": "test"}).to_string());
    let push = || {
        let mut command = workspace.command(&format!("push built.wasm {}/log", registry.address));
        Host::spawn(command.env("PATH", workspace.path("bin"))).wait()
    };
    let push_with = |script: &str| {
        workspace.save("bin/docker-credential-test", format!("#!/bin/sh\nread -r server\n{script}"));
        fs::set_permissions(workspace.path("bin/docker-credential-test"), Permissions::from_mode(0o755)).unwrap();
        push()
    };
    push().expect(2, &["is it on the PATH?"]);
    push_with("echo credentials not found in native keychain; exit 1").expect(2, &["the registry wants credentials"]);
    assert!(
        !push_with("echo swordfish; exit 1")
            .expect(2, &["the helper `docker-credential-test` failed"])
            .log
            .contains("swordfish")
    );
    for entry in [json!({"auth": ""}), json!({"username": "robot", "password": "stale"})] {
        workspace.save(
            ".docker/config.json",
            json!({"credsStore": "test", "auths": {&registry.address: entry}}).to_string(),
        );
        push_with(r#"echo '{"Username": "robot", "Secret": "open-sesame"}'"#).expect(0, &[]);
    }
}

/// A registry as hosted ones are: it takes only tokens, each for one request, and keeps its blobs on another host.
fn registry_with_tokens() -> String {
    let stored = Mutex::new(HashMap::new());
    let storage = serve(move |request, client| {
        let digest = request.path[request.path.len() - 64..].to_owned();
        match (request.authorization.as_str(), request.method.as_str()) {
            ("", "PUT") => {
                stored.lock().insert(digest, request.body);
                reply(client, "201 Created", "")
            }
            ("", _) => reply(client, "200 OK", &stored.lock()[&digest]),
            _ => reply(client, "400 Credentials Leaked", ""),
        }
    });
    let manifest = Mutex::new(Vec::new());
    let serial = AtomicUsize::new(0);
    serve(move |request, client| {
        if let Some(query) = request.path.strip_prefix("/token?scope=repository%3Ateam%2Flog%3A") {
            let is_known = request.authorization == format!("Basic {}", BASE64_STANDARD.encode("robot:open-sesame"));
            return match query {
                "pull&service=test" => reply(client, "200 OK", format!(r#"{{"token":"read-{serial:?}"}}"#)),
                "pull%2Cpush&service=test" if is_known => {
                    reply(client, "200 OK", format!(r#"{{"access_token":"write-{serial:?}"}}"#))
                }
                _ => reply(client, "401 Unauthorized", ""),
            };
        }
        let right = if request.method == "GET" { "read" } else { "write" };
        if request.authorization != format!("Bearer {right}-{serial:?}") {
            let challenge = format!(r#"Bearer realm="http://{}/token",service="test""#, request.host);
            return reply(client, &format!("401 Unauthorized\r\nWWW-Authenticate: {challenge}"), "");
        }
        serial.fetch_add(1, SeqCst);
        match (request.method.as_str(), request.path.as_str()) {
            ("POST", _) => reply(client, &format!("202 Accepted\r\nLocation: http://{storage}/upload?state=1"), ""),
            ("PUT", _) => {
                *manifest.lock() = request.body;
                reply(client, "201 Created", "")
            }
            (_, "/v2/team/log/manifests/1") => reply(client, "200 OK", &*manifest.lock()),
            (_, blob) => reply(client, &format!("307 Redirect\r\nLocation: http://{storage}{blob}"), ""),
        }
    })
}

#[test]
fn tokens_are_fetched_and_renewed_and_never_go_to_another_host() {
    let address = registry_with_tokens();
    let workspace = Workspace::default();
    workspace.save("built.wasm", revised("event-log", 3));
    let push = || workspace.run(&format!("push built.wasm {address}/team/log:1"));
    push().expect(2, &["the registry wants credentials"]);
    workspace.save(
        ".docker/config.json",
        json!({"auths": {&address: {"username": "robot", "password": "open-sesame"}}}).to_string(),
    );
    let pinned = push().expect(0, &[]).stdout;

    workspace.remove(".docker/config.json");
    let pulled = workspace.run(&format!("pull {address}/team/log:1 --log debug")).expect(0, &[]);
    assert_eq!(pulled.stdout, pinned);
    assert!(!pulled.log.contains("read-"), "{}", pulled.log);
    assert_eq!(fs::read(workspace.path("log.wasm")).unwrap(), revised("event-log", 3));
}

#[test]
fn a_registry_with_tls_is_trusted_only_by_its_authority() {
    let workspace = Workspace::default();
    for name in ["own", "other"] {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        workspace.save(&format!("{name}.crt"), issued.cert.pem());
        workspace.save(&format!("{name}.key"), issued.signing_key.serialize_pem());
    }
    let tls = json!({"certificate": workspace.path("own.crt"), "key": workspace.path("own.key")});
    let registry = Registry::start_with(|config| config["http"]["tls"] = tls);
    workspace.save("built.wasm", component("event-log"));
    let push = |ca: &str| workspace.run(&format!("push built.wasm {}/log --registry-ca {ca}", registry.address));
    push("other.crt").expect(2, &["invalid peer certificate"]);
    push("own.key").expect(2, &["holds no PEM certificate"]);
    push("own.crt").expect(0, &[]);
    workspace.run(&format!("pull {}/log --registry-ca own.crt", registry.address)).expect(0, &[]);
    assert_eq!(fs::read(workspace.path("log.wasm")).unwrap(), component("event-log"));
}

#[test]
fn bad_input_is_named_and_no_file_is_lost() {
    let (registry, workspace) = (Registry::start(), Workspace::with("event-log", ""));
    let (address, pinned) = (&registry.address, push(&workspace, &registry, 1));
    workspace.save("text.wasm", "hello");
    for (arguments, message) in [
        (format!("push text.wasm {address}/a"), "nothing was pushed: text.wasm: it is not a WASM file"),
        (format!("push missing.wasm {address}/a"), "cannot read missing.wasm"),
        (format!("push plugins {address}/a"), "plugins is not a file"),
        (format!("push built.wasm {pinned}"), "name a tag in its place"),
        ("push built.wasm team/log:1".to_owned(), "names no registry"),
        (format!("pull {address}/Team/log"), "in lower case"),
        (format!("pull {address}/team/log@sha256:abc"), "in lower case"),
        (format!("pull {address}/team/log:9 -o plugins/event-log.wasm"), "manifest unknown"),
        (format!("pull {pinned} -o text.wasm/below"), "cannot write text.wasm/below"),
    ] {
        workspace.run(&arguments).expect(2, &[message]);
    }
    assert_eq!(fs::read(workspace.path("plugins/event-log.wasm")).unwrap(), component("event-log"));
    workspace.save("plugins/event-log.yaml", format!("module: oci://{address}/team/log:1"));
    workspace.run("inspect plugins").expect(2, &["with no digest"]);
    let trusting_nobody =
        Host::spawn(workspace.command(&format!("pull {address}/team/log:1")).env("SSL_CERT_FILE", "text.wasm"));
    trusting_nobody.wait().expect(2, &["trusts no certificate authority"]);
}

#[test]
fn a_test_takes_the_build_at_hand_for_a_module_in_a_registry() {
    let workspace = Workspace::with("event-log", &format!("module: oci://127.0.0.1:1/log@{}", digest(1)));
    workspace.save(
        "plugins/event-log.test.yaml",
        fs::read(kubehook_tests::in_repository("plugins/event-log/event-log.test.yaml")).unwrap(),
    );
    assert!(workspace.run("test plugins").expect(0, &[]).stdout.contains("passed"));
}

/// Keeps what is uploaded. It takes chunks only if `max_body` is set, and then no larger request.
fn picky_registry(max_body: Option<usize>, blobs: Arc<Mutex<Vec<Vec<u8>>>>) -> String {
    let upload = Mutex::new(Vec::new());
    serve(move |request, client| {
        let accepted = "202 Accepted\r\nLocation: /upload?state=1";
        match request.method.as_str() {
            _ if max_body.is_some_and(|limit| request.body.len() > limit) => reply(client, "413 Too Large", "<html>"),
            "POST" => reply(client, accepted, ""),
            "PATCH" if max_body.is_none() => reply(client, "405 Not Allowed", ""),
            "PATCH" => {
                upload.lock().extend(request.body);
                reply(client, accepted, "")
            }
            _ if request.path.ends_with("/manifests/locked") => reply(
                client,
                "400 Bad Request",
                r#"{"errors":[{"code":"TAG_INVALID","detail":"the tag is immutable"}]}"#,
            ),
            _ => {
                blobs.lock().push([std::mem::take(&mut *upload.lock()), request.body].concat());
                reply(client, "201 Created", "")
            }
        }
    })
}

#[test]
fn a_push_suits_a_registry_that_takes_no_chunks_and_one_that_takes_no_large_request() {
    let workspace = Workspace::default();
    // A custom section of 9 MiB, whose name is empty.
    let module = [&component("event-log")[..], &[0, 0x80, 0x80, 0xc0, 0x04], &vec![0; 9 << 20]].concat();
    workspace.save("built.wasm", &module);
    for max_body in [None, Some(5 << 20)] {
        let blobs = Arc::default();
        let address = picky_registry(max_body, Arc::clone(&blobs));
        workspace.run(&format!("push built.wasm {address}/log:1")).expect(0, &[]);
        assert!(blobs.lock()[0] == module);
        workspace
            .run(&format!("push built.wasm {address}/log:locked"))
            .expect(2, &["TAG_INVALID: the tag is immutable"]);
    }
}

#[test]
fn each_key_of_a_pull_secret_that_covers_the_repository_is_tried() {
    let workspace = Workspace::default();
    let registry = locked_registry(&workspace);
    let address = &registry.address;
    workspace.save("built.wasm", component("event-log"));
    let login = |password| json!({"username": "robot", "password": password});
    let auths = json!({format!("{address}/team/log"): login("stale"), format!("{address}/team"): login("open-sesame")});
    workspace.save(".docker/config.json", json!({"auths": auths}).to_string());
    workspace.run(&format!("push built.wasm {address}/team/log:1")).expect(0, &[]);
    workspace.run(&format!("push built.wasm {address}/other/log:1")).expect(2, &["the registry wants credentials"]);
}
