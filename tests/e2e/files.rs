//! The ways in which a plugin's files really change.

use std::fs;
use std::os::unix::fs::symlink;

use kubehook_tests::{Host, Workspace, component, revised};
use serde_json::json;

use crate::{brief, config_maps};

const MODULE: &str = "plugins/event-log.wasm";

fn running(workspace: &Workspace) -> Host {
    workspace.save("cluster.json", config_maps(&["a"]));
    let host = workspace.start("run plugins --from cluster.json");
    host.line(json!({"event": "add"}));
    host
}

/// Waits until the host has looked at the folder again, by giving it something to remark on.
fn rescanned(workspace: &Workspace, host: &Host, marker: &str) {
    workspace.save(&format!("plugins/{marker}.yaml"), "config: {}");
    host.logged(&format!("{marker}.yaml is ignored"));
}

/// Every event, up to that of one last reload.
fn events(workspace: &Workspace, host: Host) -> Vec<String> {
    workspace.save("plugins/event-log.yaml", "config: {tag: last}");
    host.line(json!({"tag": "last"}));
    brief(&host.stop().lines, "event tag")
}

#[test]
fn a_mounted_config_map_that_is_swapped_is_one_reload() {
    let workspace = Workspace::default();
    let mount = |revision: u32| {
        workspace.save(&format!("plugins/..2026_{revision}/event-log.wasm"), revised("event-log", revision));
        workspace.save(&format!("plugins/..2026_{revision}/event-log.yaml"), format!("config: {{tag: v{revision}}}"));
        symlink(format!("..2026_{revision}"), workspace.path("plugins/..data_tmp")).unwrap();
        fs::rename(workspace.path("plugins/..data_tmp"), workspace.path("plugins/..data")).unwrap();
    };
    mount(1);
    for file in ["event-log.wasm", "event-log.yaml"] {
        symlink(format!("..data/{file}"), workspace.path(&format!("plugins/{file}"))).unwrap();
    }
    let host = running(&workspace);
    mount(2);
    fs::remove_dir_all(workspace.path("plugins/..2026_1")).unwrap();
    host.line(json!({"tag": "v2"}));
    assert_eq!(host.log().matches("started").count(), 1);
    assert_eq!(events(&workspace, host), ["add v1", "resync v2", "resync last"]);
}

#[test]
fn files_that_are_removed_and_copied_back_are_one_reload_with_no_event_lost() {
    let workspace = Workspace::with("event-log", "config: {tag: mine}");
    let host = running(&workspace);
    workspace.remove(MODULE);
    workspace.remove("plugins/event-log.yaml");
    workspace.save("cluster.json", config_maps(&["a", "b"]));
    rescanned(&workspace, &host, "meanwhile");
    host.line(json!({"event": "add", "name": "b"}));
    fs::write(workspace.path("plugins/event-log.yaml"), "config: {tag: mine}").unwrap();
    fs::write(workspace.path(MODULE), revised("event-log", 1)).unwrap();
    host.lines_like(json!({"event": "resync"}), 2);
    assert_eq!(host.log().matches("reloaded").count(), 1);
    assert_eq!(events(&workspace, host)[..4], ["add mine", "add mine", "resync mine", "resync mine"]);
}

#[test]
fn a_half_written_empty_or_foreign_file_is_one_error_and_the_finished_file_loads() {
    let workspace = Workspace::with("event-log", "");
    let host = running(&workspace);
    let whole = revised("event-log", 2);
    let cases = [
        (&whole[..whole.len() / 2], "it is damaged or only partly written"),
        (&[], "the file is empty"),
        (b"<html>", "it is not a WASM file"),
    ];
    for (index, (content, problem)) in cases.into_iter().enumerate() {
        workspace.save(MODULE, content);
        host.logged(&format!("is stale, since its new version did not load: {MODULE}: {problem}"));
        rescanned(&workspace, &host, &format!("marker-{index}"));
    }
    workspace.save("cluster.json", config_maps(&[]));
    host.line(json!({"event": "delete"}));
    fs::write(workspace.path(MODULE), whole).unwrap();
    host.logged("reloaded");
    assert_eq!(host.log().matches("ERROR").count(), 3);
}

#[test]
fn touching_reading_or_rewriting_the_same_bytes_is_no_reload() {
    let workspace = Workspace::with("event-log", "");
    let host = running(&workspace);
    fs::File::open(workspace.path(MODULE)).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    rescanned(&workspace, &host, "touched");
    workspace.save(MODULE, fs::read(workspace.path(MODULE)).unwrap());
    rescanned(&workspace, &host, "rewritten");
    assert_eq!(events(&workspace, host), ["add", "resync last"]);
}

#[test]
fn a_change_that_sends_no_event_is_found_by_the_rescan() {
    let workspace = Workspace::default();
    workspace.save("elsewhere/module", component("event-log"));
    fs::hard_link(workspace.path("elsewhere/module"), workspace.path(MODULE)).unwrap();
    let host = running(&workspace);
    rescanned(&workspace, &host, "quiet");
    // A watch on a folder hears only of writes through that folder.
    fs::write(workspace.path("elsewhere/module"), revised("event-log", 1)).unwrap();
    host.line(json!({"cause": "reload"}));
}

#[test]
fn the_whole_folder_can_be_replaced() {
    let workspace = Workspace::with("event-log", "");
    let host = running(&workspace);
    workspace.save("next/event-log.wasm", revised("event-log", 1));
    fs::rename(workspace.path("plugins"), workspace.path("previous")).unwrap();
    fs::rename(workspace.path("next"), workspace.path("plugins")).unwrap();
    host.line(json!({"cause": "reload"}));
    assert_eq!(events(&workspace, host), ["add", "resync", "resync last"]);
}

#[test]
fn settings_read_the_same_however_they_are_saved() {
    let clean = "module: event-log.wasm\nconfig:\n  tag: größe\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = json!({"module": "event-log.wasm", "config": {"tag": "größe"}});
    let variants = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        format!("---\n{clean}---\n# end").into(),
        format!("{json:#}").into(),
        utf16,
    ];
    let workspace = Workspace::with("event-log", "");
    variants.iter().enumerate().for_each(|(index, content)| {
        workspace.save(&format!("plugins/saved-{index}.{}", ["yaml", "yml", "YAML"][index % 3]), content);
    });
    workspace.save("cluster.json", config_maps(&["a"]));
    assert_eq!(
        brief(&workspace.run("run plugins --once --from cluster.json").expect(0, &[]).lines, "tag"),
        ["größe"; 5]
    );
}
