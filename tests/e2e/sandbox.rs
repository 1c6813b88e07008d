//! Promise 8, and the limits on time and memory.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::SystemTime;

use kubehook_tests::{Ended, Host, Workspace};
use serde_json::json;

use crate::{brief, config_maps};

/// Runs a plugin once on `a`, `bad` and `c`, and checks that only `bad` fails, with these messages.
#[track_caller]
pub fn fails_alone(plugin: &str, settings: &str, messages: &[&str]) -> Ended {
    let workspace = Workspace::with(plugin, settings);
    workspace.save("cluster.json", config_maps(&["a", "bad", "c"]));
    let ended = workspace.run("run plugins --once --from cluster.json").expect(1, messages);
    assert!(ended.log.contains("object=ConfigMap/default/bad attempt=3: add failed permanently"), "{}", ended.log);
    assert_eq!(brief(&ended.lines, "handled"), ["a", "c"]);
    ended
}

/// Each module in the workspace's own compile cache, and when it was written.
pub fn cache_entries(workspace: &Workspace) -> BTreeMap<PathBuf, SystemTime> {
    let files = fs::read_dir(workspace.path(".cache/kubehook/compiled")).unwrap().map(|file| file.unwrap().path());
    files.map(|file| (file.clone(), file.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn a_plugin_has_no_files_sockets_environment_or_input() {
    let workspace = Workspace::with("snoops", "");
    workspace.save("cluster.json", config_maps(&["bad"]));
    let mut command = workspace.command("run plugins --once --from cluster.json");
    command
        .stdin(fs::File::open(workspace.path("cluster.json")).unwrap())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let ended = Host::collect(command.spawn().unwrap()).wait().expect(0, &[]);
    assert_eq!(
        ended.lines[0],
        json!({"folders": 0, "variables": 0, "arguments": 0, "input": 0, "tcp": false, "udp": false})
    );
}

#[test]
fn a_panic_is_logged_with_its_message_and_its_half_line_is_not_printed() {
    fails_alone("panics", "", &["the sky is falling", "panics.rs"]);
}

#[test]
fn a_handler_that_spins_or_sleeps_is_stopped_at_its_timeout() {
    for plugin in ["spins", "sleeps"] {
        fails_alone(plugin, "limits: {timeout: 500ms}", &["it took longer than its limit of 500ms (limits.timeout)"]);
    }
}

#[test]
fn a_plugin_cannot_grow_past_its_memory_limit() {
    fails_alone("grows-memory", "limits: {memory: 16Mi}", &["more memory than its limit of 16.0 MiB (limits.memory)"]);
}

#[test]
fn compiled_code_is_cached_in_a_folder_that_only_its_user_can_write() {
    let workspace = Workspace::with("event-log", "");
    let inspect = || Host::spawn(workspace.command("inspect plugins").env_remove("KUBEHOOK_CACHE_DIR")).wait();
    let cache = workspace.path(".cache/kubehook");

    inspect().expect(0, &[]);
    let written = cache_entries(&workspace);
    assert_eq!((written.len(), cache.metadata().unwrap().permissions().mode() & 0o777), (1, 0o700));
    inspect().expect(0, &[]);
    assert_eq!(cache_entries(&workspace), written, "a second compilation would have replaced the entry");

    fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
    inspect().expect(0, &["compiling without a cache", "another user could write to it"]);
}

#[test]
fn a_damaged_entry_of_the_compile_cache_is_compiled_again_and_replaced() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster.json", config_maps(&["a"]));
    let run = || {
        let mut command = workspace.command("run plugins --once --from cluster.json");
        Host::spawn(command.env_remove("KUBEHOOK_CACHE_DIR")).wait()
    };
    let printed = run().expect(0, &[]).lines.len();
    let (path, _) = cache_entries(&workspace).pop_first().unwrap();
    let intact = fs::read(&path).unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let flipped = std::iter::repeat_with(|| {
        let mut entry = intact.clone();
        entry[random.usize(..intact.len())] ^= 1 << random.u8(..8);
        entry
    });
    let truncated = [0, 3, intact.len() / 2, intact.len() - 1].map(|length| intact[..length].to_vec());
    for damaged in flipped.take(8).chain(truncated) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(run().expect(0, &["compiling a module again", "its checksum is wrong"]).lines.len(), printed);
        assert!(fs::read(&path).unwrap() == intact, "the entry was not replaced");
    }
}
