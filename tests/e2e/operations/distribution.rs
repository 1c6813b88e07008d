//! The release archive, the crates' archives, and completions.

use std::fs;
use std::process::Command;

use kubehook_tests::{Host, Workspace, in_repository};

use crate::{brief, config_maps, output_of};

/// Packs the quick build as `make dist` packs the optimised one, and unpacks it into a folder of the workspace.
pub fn unpack_archive(workspace: &Workspace, folder: &str) {
    let arguments = [in_repository("target/release/kubehook"), workspace.path("dist")];
    let archive = output_of(Command::new(in_repository("scripts/dist")).args(arguments));
    let folder = workspace.path(folder);
    fs::create_dir_all(&folder).unwrap();
    output_of(Command::new("tar").args(["--strip-components=1", "-xzf", &archive]).current_dir(folder));
}

#[test]
fn the_archive_runs_plugins_and_starts_a_project_outside_the_checkout() {
    let workspace = Workspace::default();
    unpack_archive(&workspace, "");
    let here = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(workspace.path("")).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("KUBEHOOK_CACHE_DIR", in_repository("target/test-servers/cache"));
        command
    };
    workspace.save("cluster.json", config_maps(&["a"]));
    let kubehook = workspace.path("kubehook").display().to_string();
    let ran = Host::spawn(&mut here(&kubehook, "run plugins/event-log.wasm -f cluster.json --once")).wait();
    assert_eq!(brief(&ran.expect(0, &[]).lines, "event name"), ["add a"]);
    output_of(&mut here(&kubehook, "new mine --lang python"));

    for plugin in fs::read_dir(in_repository("plugins")).unwrap() {
        let name = plugin.unwrap().file_name().into_string().unwrap();
        assert!(
            workspace.path(&format!("plugins/{name}.wasm")).is_file()
                && workspace.path(&format!("plugins/{name}/{name}.yaml")).is_file()
        );
    }
    for file in [
        "LICENSE",
        "deploy/chart/Chart.yaml",
        "completions/_kubehook",
        "completions/kubehook.fish",
        "sdks/go/README.md",
    ] {
        assert!(workspace.path(file).metadata().unwrap().len() > 0, "{file}");
    }
    let complete = "source completions/kubehook.bash; COMP_WORDS=(kubehook run --lead); COMP_CWORD=2; \
                    _kubehook kubehook --lead run; echo ${COMPREPLY[@]}";
    assert_eq!(output_of(here("bash", "-c").arg(complete)), "--leader-elect");
}

/// Building each from its archive takes minutes, and is left to `make package`.
#[test]
fn the_crates_archives_hold_the_files_that_they_link_to() {
    for (package, files) in [
        ("kubehook-sdk", &["wit/plugin.wit"][..]),
        ("kubehook-capabilities", &["wit/plugin.wit"]),
        (
            "kubehook-project",
            &[
                "wit/plugin.wit",
                "sdk/rust/Cargo.toml.in",
                "sdk/rust/src/lib.rs",
                "sdk/go/plugin.go",
                "template/.gitignore.in",
            ],
        ),
    ] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["package", "--list", "--allow-dirty", "--offline", "-p", package]).current_dir(in_repository(""));
        let listed = output_of(&mut cargo);
        assert!(files.iter().all(|file| listed.lines().any(|line| line == *file)), "{package}:\n{listed}");
    }
}
