//! The limits on what the host reads. Those on what a plugin does are in `sandbox` and `misbehaviour`.

use kubehook_tests::{Workspace, config_map};

#[test]
fn a_module_or_settings_file_past_its_limit_is_refused_unread() {
    let workspace = Workspace::with("event-log", "");
    for (file, mebibytes) in [("plugins/huge.wasm", 256), ("plugins/event-log.yaml", 1)] {
        std::fs::File::create(workspace.path(file)).unwrap().set_len((mebibytes << 20) + 1).unwrap();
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
