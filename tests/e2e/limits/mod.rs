//! The limits on what the host reads. Those on what a plugin does are in `sandbox` and `misbehaviour`.

mod api_server;
mod capped;
mod manifests;
mod registry;

use std::{fs, io};

use kubehook_tests::scripted_registry::{reply, serve};
use kubehook_tests::{Workspace, config_map};
use serde_json::json;

use self::capped::SMALL;

/// A compiled plugin that prints only the ConfigMap `last`.
fn last_object_only() -> Workspace {
    let workspace =
        Workspace::with("event-log", "subscriptions: [{name: configmaps, fieldSelector: metadata.name=last}]");
    workspace.compile();
    workspace
}

/// The address of a server that has nothing.
fn empty_server() -> String {
    serve(|_, client| reply(client, "404 Not Found", ""))
}

/// Saves a file that is one byte longer than `mebibytes`, and takes no room on the disk.
fn save_zeros(workspace: &Workspace, path: &str, mebibytes: u64) {
    fs::File::create(workspace.path(".zeros")).unwrap().set_len((mebibytes << 20) + 1).unwrap();
    fs::create_dir_all(workspace.path(path).parent().unwrap()).unwrap();
    fs::rename(workspace.path(".zeros"), workspace.path(path)).unwrap();
}

#[test]
fn a_module_or_settings_file_past_its_limit_is_refused_unread() {
    let workspace = Workspace::with("event-log", "");
    for (file, mebibytes) in [("plugins/huge.wasm", 256), ("plugins/event-log.yaml", 1)] {
        save_zeros(&workspace, file, mebibytes);
        workspace
            .run("inspect plugins")
            .expect(2, &[&format!("cannot read {file}: it is larger than the limit of {mebibytes} MiB")]);
    }
}

#[test]
fn an_object_of_8_mib_passes_through_a_plugin_whole_and_one_past_the_limit_is_refused() {
    let workspace = Workspace::with("event-log", "config: {object: true}");
    let value = "x".repeat(8 << 20);
    workspace.save("cluster.json", config_map("large", &value).to_string());
    let ended = workspace.run("run plugins --once --from cluster.json").expect(0, &[]);
    assert!(ended.lines[0]["object"]["data"]["value"] == value);

    workspace.save("cluster.json", config_map("huge", value.repeat(2)).to_string());
    let message = "cluster.json:1: the ConfigMap default/huge is larger than the limit of 16 MiB";
    workspace.run("run plugins --once --from cluster.json").expect(2, &[message]);
}

#[test]
fn any_other_file_past_its_limit_is_refused_unread() {
    let naming = |cluster, user| {
        json!({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": user}],
        })
    };
    let address = empty_server();
    let server = format!("https://{address}");
    for (file, mebibytes, arguments) in [
        ("plugins/event-log.test.yaml", 4, "test plugins"),
        ("project/kubehook.toml", 1, "build project"),
        ("kubeconfig", 16, "run plugins --once --kubeconfig kubeconfig"),
        ("ca.pem", 16, "run plugins --once --kubeconfig with-ca"),
        ("token", 16, "run plugins --once --kubeconfig with-token"),
        ("ca.pem", 16, &format!("pull {address}/a --registry-ca ca.pem")),
        (".docker/config.json", 16, &format!("pull {address}/a")),
    ] {
        let workspace = Workspace::with("event-log", "");
        workspace.save(
            "with-ca",
            naming(json!({"server": server, "certificate-authority": "ca.pem"}), json!({})).to_string(),
        );
        workspace.save("with-token", naming(json!({"server": server}), json!({"tokenFile": "token"})).to_string());
        save_zeros(&workspace, file, 4096);
        let limit = format!("is larger than the limit of {mebibytes} MiB");
        capped::run(&workspace, arguments, SMALL).expect(2, &[file, &limit]);
    }
}

#[test]
fn a_pipe_that_never_ends_is_refused_in_place_of_a_file() {
    let workspace = Workspace::with("event-log", "");
    for arguments in
        ["run plugins --once --kubeconfig /dev/stdin", &format!("pull {}/a --registry-ca /dev/stdin", empty_server())]
    {
        let ended = capped::run_command(&mut workspace.command(arguments), io::repeat(b'#'), SMALL);
        ended.expect(2, &["larger than the limit of 16 MiB"]);
    }
}

#[test]
fn aliases_that_multiply_are_refused_in_settings_and_test_files() {
    let config = format!("{{a: &a {}, b: [{}]}}", "x".repeat(200_000), ["*a"; 99].join(","));
    let problem = "with its aliases expanded, the file is past the limit on text";
    let workspace = Workspace::with("event-log", &format!("config: {config}"));
    capped::run(&workspace, "inspect plugins", SMALL).expect(2, &["event-log.yaml:1", problem]);

    let workspace = Workspace::with("event-log", "");
    workspace.save("plugins/event-log.test.yaml", format!("settings: {{config: {config}}}"));
    capped::run(&workspace, "test plugins", SMALL).expect(2, &["event-log.test.yaml:1", problem]);
}

#[test]
fn settings_have_at_most_1000_subscriptions() {
    let inspect = |count| {
        let entries: String =
            (0..count).map(|name| format!("- {{name: s{name}, apiVersion: v1, kind: Pod}}\n")).collect();
        capped::run(&Workspace::with("event-log", &format!("subscriptions:\n{entries}")), "inspect plugins", SMALL)
    };
    inspect(1000).expect(0, &[]);
    inspect(1001).expect(2, &["event-log.yaml:1002", "it has 1001 subscriptions, and the limit is 1000"]);
}
