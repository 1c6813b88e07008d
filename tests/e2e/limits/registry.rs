//! What a registry sends, and the size of the pull cache.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use kubehook_tests::scripted_registry::{reply, serve};
use kubehook_tests::{Registry, Workspace};
use serde_json::json;

use super::capped::{self, SMALL};
use crate::operations::registry::push;

fn endless(client: &mut TcpStream, status: &str) -> io::Result<()> {
    reply(client, status, "")?;
    io::copy(&mut io::repeat(b' '), client).and(client.flush())
}

#[test]
fn a_reply_that_never_ends_is_refused_and_the_old_file_stays() {
    let address = serve(|request, client| {
        let layer = json!({"mediaType": "application/wasm", "digest": format!("sha256:{:064}", 0), "size": 1000});
        let challenge = |path| format!("401 No\r\nWWW-Authenticate: Bearer realm=\"http://{}/{path}\"", request.host);
        match request.path.split(['/', '?']).collect::<Vec<_>>()[1..] {
            ["v2", "token", ..] => reply(client, &challenge("granted"), ""),
            ["v2", "token-error", ..] => endless(client, &challenge("failed")),
            ["v2", "layer" | "layer-error", "manifests", _] => {
                reply(client, "200 OK", json!({"layers": [layer]}).to_string())
            }
            ["v2", "manifest" | "layer", ..] | ["granted", ..] => endless(client, "200 OK"),
            _ => endless(client, "500 Failed"),
        }
    });
    let workspace = Workspace::with("event-log", "");
    workspace.compile();
    workspace.save("old.wasm", "old");
    for (repository, problem) in [
        ("manifest", "manifest is larger than the limit of 4 MiB"),
        ("token", "token is larger than the limit of 1 MiB"),
        ("layer", "longer than the 1000 bytes that its manifest gives"),
        ("error", "the registry answered 500"),
        ("layer-error", "the registry answered 500"),
        ("token-error", "token service answered 500"),
    ] {
        capped::run(&workspace, &format!("pull {address}/{repository}:1 -o old.wasm"), SMALL).expect(2, &[problem]);
    }
    assert_eq!(fs::read(workspace.path("old.wasm")).unwrap(), b"old");
    capped::run(&workspace, &format!("push plugins/event-log.wasm {address}/error"), SMALL)
        .expect(2, &["answered 500"]);
}

/// Adds a file to the pull cache that takes no room on the disk, and was last used `days` from now.
fn add_to_cache(workspace: &Workspace, name: &str, mebibytes: u64, days: i32) {
    fs::create_dir_all(workspace.path("cache/pulled")).unwrap();
    let file = File::create(workspace.path(&format!("cache/pulled/{name}"))).unwrap();
    file.set_len(mebibytes << 20).unwrap();
    let offset = Duration::from_hours(24) * days.unsigned_abs();
    file.set_modified(if days < 0 { SystemTime::now() - offset } else { SystemTime::now() + offset }).unwrap();
}

#[test]
fn the_pull_cache_loses_what_was_used_least_recently() {
    let mut registry = Registry::start();
    let workspace = Workspace::default();
    let [used, new] = [1, 2].map(|revision| push(&workspace, &registry, revision));
    let pull = |reference: &str| workspace.run(&format!("pull {reference} --cache-dir cache")).expect(0, &[]);
    pull(&used);
    for entry in fs::read_dir(workspace.path("cache/pulled")).unwrap() {
        File::open(entry.unwrap().path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    pull(&used);
    let others = [("notes", -9), ("sha256-older", -2), ("sha256-newer", -1)];
    others.iter().for_each(|(name, days)| add_to_cache(&workspace, name, 600, *days));
    pull(&new);

    assert_eq!(others.map(|(name, _)| workspace.path("cache/pulled").join(name).exists()), [true, false, true]);
    registry.stop();
    pull(&used);
    pull(&new);
}

#[test]
fn the_pull_cache_keeps_the_modules_of_a_running_host() {
    let mut registry = Registry::start();
    let workspace = Workspace::default();
    let [running, other] = [1, 2].map(|revision| push(&workspace, &registry, revision));
    workspace.save("cluster.json", crate::config_maps(&["a"]));
    workspace.save("plugins/log.yaml", format!("module: {running}"));
    let host = workspace.start("run plugins -f cluster.json --cache-dir cache");
    host.line(json!({"name": "a"}));

    // Another process fetches the running module by its tag, and then has to remove everything that it can.
    workspace.run(&format!("pull {}/team/log:1 --cache-dir cache", registry.address)).expect(0, &[]);
    add_to_cache(&workspace, "sha256-newest", 2000, 1);
    workspace.run(&format!("pull {other} --cache-dir cache")).expect(0, &[]);
    assert!(!workspace.path("cache/pulled/sha256-newest").exists());

    registry.stop();
    workspace.save("plugins/log.yaml", format!("module: {running}\nconfig: {{object: true}}"));
    host.line(json!({"name": "a", "cause": "reload"}));
}
