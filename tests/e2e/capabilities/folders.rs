//! `allow.files`.

use std::fs;

use super::Stage;

const FOLDERS: &str = "allow: {files: [{path: ../in, as: /in}, {path: ../out, as: /out, writable: true}]}";

fn stage(settings: &str) -> Stage {
    let stage = Stage::in_memory(settings);
    ["in/a", "out/a", "private"].iter().for_each(|path| stage.workspace.save(path, "text"));
    stage
}

#[test]
fn a_plugin_reads_and_writes_its_folders_and_nothing_beside_them() {
    let mut stage = stage(FOLDERS);
    std::os::unix::fs::symlink("../private", stage.workspace.path("out/link")).unwrap();
    stage.start();
    stage.expect(&[
        ("read, /in/a", "= text"),
        ("write, /out/b, new", "ok"),
        ("write, /in/a, new", "io"),
        ("write, /in/b, new", "io"),
        ("read, /in/../private", "io"),
        ("read, /out/link", "io"),
        ("write, /out/link, new", "io"),
        (&format!("read, {}", stage.workspace.path("private").display()), "io"),
    ]);
    let read = |path| fs::read_to_string(stage.workspace.path(path)).ok();
    assert_eq!(
        ["out/b", "in/a", "in/b", "private"].map(read).each_ref().map(Option::as_deref),
        [Some("new"), Some("text"), None, Some("text")]
    );
    stage.stop();
}

#[test]
fn a_folder_closes_with_its_grant_even_if_the_new_settings_do_not_load() {
    let mut stage = stage(FOLDERS);
    stage.start();
    stage.set("allow: {files: [{path: ../out, as: /out}]}\ntypo: 1");
    stage.logged("is stale");
    stage.expect(&[("read, /in/a", "io"), ("read, /out/a", "= text"), ("write, /out/a, new", "io")]);
    stage.reload("");
    stage.expect(&[("read, /out/a", "io"), ("write, /out/a, new", "io")]);
    stage.stop();
}

#[test]
fn in_a_dry_run_no_folder_is_writable() {
    let mut stage = stage(FOLDERS);
    stage.start_as("admin", "--dry-run");
    stage.expect(&[("read, /out/a", "= text"), ("write, /out/a, new", "io")]);
}

#[test]
fn a_folder_that_is_missing_or_would_let_the_plugin_grant_itself_is_a_load_error() {
    stage("allow: {files: [{path: absent}]}").once("").expect(2, &["cannot open the folder plugins/absent"]);
    for path in [".", "../out/.."] {
        stage(&format!("allow: {{files: [{{path: '{path}', writable: true}}]}}"))
            .once("")
            .expect(2, &["it could grant itself"]);
    }
    stage("allow: {files: [{path: '.'}]}").once("").expect(0, &[]);
}

#[test]
fn a_folder_that_reaches_the_hosts_own_files_is_a_load_error() {
    for (grant, command, problem) in [
        ("../out, writable: true", "inspect plugins --cache-dir out/new/cache", "change the compile cache"),
        ("../out, writable: true", "inspect plugins --cache-dir .", "change the compile cache"),
        ("../in", "run plugins --once -f cluster --checkpoint in/state", "read the checkpoint"),
        ("../.local", "inspect plugins", "read the checkpoint"),
        ("../.kube", "rbac plugins", "read the kubeconfig"),
    ] {
        let stage = stage(&format!("allow: {{files: [{{path: {grant}}}]}}"));
        [".local/a", ".kube/config"].iter().for_each(|path| stage.workspace.save(path, ""));
        stage.workspace.run(command).expect(2, &[&format!("would let it {problem}"), "open another folder"]);
    }
}

#[test]
fn a_module_in_any_plugins_writable_folder_does_not_load() {
    let stage = stage(FOLDERS);
    stage.workspace.save("out/other.wasm", kubehook_tests::component("event-log"));
    stage.workspace.save("plugins/other.yaml", "module: ../out/other.wasm");
    stage.once("").expect(2, &["plugin `other` did not load", "which plugin `puppet` may write"]);
}

#[test]
fn a_quota_holds_across_reloads_and_the_log_names_the_key_to_raise() {
    let settings = |quota: &str| format!("allow: {{files: [{{path: ../out, as: /out, writable: true, {quota}}}]}}");
    let mut stage = stage(&settings("maxSize: 10, maxFiles: 2"));
    stage.start();
    stage.expect(&[("write, /out/b, seventh", "io"), ("write, /out/b, second", "ok"), ("write, /out/c, ''", "io")]);
    stage.logged("past its quota of 10 B");
    stage.logged("raise maxSize for that folder under allow.files in plugins/puppet.yaml");
    stage.logged("past its quota of 2 files");
    stage.logged("raise maxFiles for that folder");

    stage.reload(&settings("maxSize: 10, maxFiles: 3"));
    stage.expect(&[("write, /out/c, x", "io"), ("write, /out/a, two", "ok"), ("write, /out/c, x", "ok")]);
    stage.reload(&settings("maxSize: 1Ki"));
    stage.expect(&[("write, /out/d, more", "ok"), ("read, /out/d", "= more")]);
    stage.stop();
}

#[test]
fn a_writable_folder_has_a_quota_by_default() {
    let mut stage = stage(FOLDERS);
    let sparse = fs::File::create(stage.workspace.path("out/sparse")).unwrap();
    sparse.set_len((1 << 30) - 7).unwrap();
    stage.start();
    stage.expect(&[("write, /out/b, four", "io"), ("write, /out/b, two", "ok")]);
    stage.logged("past its quota of 1.0 GiB");
    stage.stop();
}
