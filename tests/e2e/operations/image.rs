//! The container image that `deploy/image` builds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use kubehook_tests::{Ended, Host, Workspace, in_repository, tool};
use serde_json::{Value, json};

use crate::{brief, config_maps};

/// Runs a script in the workspace, with crane on the PATH and the checkout as `$REPOSITORY`.
fn shell(workspace: &Workspace, script: &str) -> Ended {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script]).current_dir(workspace.path("")).env_clear();
    bash.env("PATH", format!("{}:/usr/bin:/bin", tool("crane").parent().unwrap().display()));
    bash.env("HOME", workspace.path("")).env("REPOSITORY", in_repository(""));
    Host::spawn(&mut bash).wait_patiently()
}

#[test]
fn it_is_valid_has_no_shell_and_runs_a_plugin_with_its_own_files() {
    let workspace = Workspace::default();
    let script = r#"
        "$REPOSITORY/deploy/image" "my image.tar" "$REPOSITORY"/target/{release/kubehook,plugins} >&2
        crane validate --tarball "my image.tar" >&2
        mkdir root
        crane export - - < "my image.tar" | tar -xpf - -C root
        tar -xOf "my image.tar" --wildcards 'sha256:*'"#;
    let config: Value = serde_json::from_str(&shell(&workspace, script).expect(0, &[]).stdout).unwrap();
    assert_eq!(config["os"], "linux");
    assert_eq!(config["config"]["User"], "65532:65532");
    assert_eq!(config["config"]["Entrypoint"], json!(["kubehook"]));

    let root = workspace.path("root");
    assert!(!root.join("bin").exists() && !root.join("usr/bin").exists());
    assert!(fs::read_to_string(root.join("etc/ssl/certs/ca-certificates.crt")).unwrap().contains("BEGIN CERTIFICATE"));
    for folder in ["tmp", "var/lib/kubehook"] {
        assert_eq!(root.join(folder).metadata().unwrap().permissions().mode() & 0o7777, 0o1777, "{folder}");
    }
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    assert_eq!(count(&root.join("usr/share/kubehook/plugins")), count(&in_repository("plugins")));

    let find = |name: &str| shell(&workspace, &format!(r#"find "$PWD/root" -name '{name}'"#)).expect(0, &[]).stdout;
    let loader = find("ld-linux*");
    let libc = find("libc.so.6");
    let libraries = Path::new(&libc).parent().unwrap();
    let binary = root.join("usr/local/bin/kubehook");
    let run = |program: &Path, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&root).env_clear().env("LD_LIBRARY_PATH", libraries);
        for variable in config["config"]["Env"].as_array().unwrap() {
            let (name, path) = variable.as_str().unwrap().split_once("=/").unwrap();
            command.env(name, root.join(path));
        }
        Host::spawn(&mut command).wait().expect(0, &[])
    };

    let loaded = run(loader.as_ref(), "--list usr/local/bin/kubehook").stdout;
    let paths = Vec::from_iter(loaded.lines().filter_map(|line| line.split_once("=> ")).map(|(_, path)| path));
    assert!(!paths.is_empty() && paths.iter().all(|path| Path::new(path).starts_with(&root)), "{loaded}");

    // The host compiles by starting /proc/self/exe, which is not the host when the loader is the program.
    // So the binary fills the cache first.
    let plugin = "usr/share/kubehook/plugins/event-log.wasm";
    run(&binary, &format!("inspect {plugin}"));
    workspace.save("cluster.json", config_maps(&["a"]));
    let ran = run(loader.as_ref(), &format!("usr/local/bin/kubehook run {plugin} -f ../cluster.json --once"));
    assert_eq!(brief(&ran.lines, "event name"), ["add a"]);
}

#[test]
fn wrong_arguments_are_named_and_leave_an_earlier_image_alone() {
    let workspace = Workspace::default();
    workspace.save("image.tar", "earlier");
    let binary = r#""$REPOSITORY/target/release/kubehook""#;
    for (arguments, message) in [
        ("image.tar".to_owned(), "usage:"),
        ("image.tar missing".to_owned(), "missing is not a program"),
        ("image.tar /bin/true".to_owned(), "is not kubehook"),
        (format!("nowhere/image.tar {binary}"), "cannot write nowhere/image.tar"),
        (format!("image.tar {binary} plugins"), "plugins has no .wasm file"),
    ] {
        shell(&workspace, &format!(r#""$REPOSITORY/deploy/image" {arguments}"#)).expect(2, &[message]);
    }
    assert_eq!(fs::read_to_string(workspace.path("image.tar")).unwrap(), "earlier");
}
