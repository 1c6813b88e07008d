//! `make help`, `make install`, and the installer behind `make tools`.

use std::fs::{self, File};
use std::io::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use kubehook_tests::{Ended, Host, Workspace, in_repository, tool};

/// `make` in the checkout, with the workspace as its home. It takes the binary as built.
fn make(workspace: &Workspace, arguments: &[&str]) -> Command {
    let mut make = Command::new("make");
    make.arg("--assume-old=binary").args(arguments).current_dir(in_repository(""));
    make.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", workspace.path(""));
    make
}

fn run(command: &mut Command) -> Ended {
    Host::spawn(command).wait()
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_runs(kubehook: &Path) {
    assert!(run(Command::new(kubehook).arg("--version")).expect(0, &[]).stdout.starts_with("kubehook "));
}

#[test]
fn help_describes_each_target_and_plain_make_builds() {
    let workspace = Workspace::default();
    let help = run(&mut make(&workspace, &["help"])).expect(0, &[]).stdout;
    let mut listed = Vec::new();
    for line in help.lines() {
        let (target, description) = line.strip_prefix("make ").unwrap().split_once(' ').unwrap();
        assert!(description.trim().starts_with(char::is_uppercase), "{line}");
        listed.push(target);
    }
    for target in
        ["build", "install", "help", "demo", "dist", "check", "test", "bench", "soak", "fuzz", "lint", "tools"]
    {
        assert!(listed.contains(&target), "{target} is not in:\n{help}");
    }

    let plain = run(&mut make(&workspace, &["--dry-run"])).expect(0, &[]).stdout;
    assert_eq!(plain, run(&mut make(&workspace, &["--dry-run", "build"])).expect(0, &[]).stdout);
}

#[test]
fn building_and_installing_need_no_test_tools() {
    let workspace = Workspace::default();
    let needs_tools = |target: &str| {
        run(&mut make(&workspace, &["--dry-run", target])).expect(0, &[]).stdout.contains("scripts/tools.py")
    };
    assert_eq!(["build", "demo", "install", "check"].map(needs_tools), [false; 4]);
    assert_eq!(["test", "lint", "bench", "soak"].map(needs_tools), [true; 4]);
}

#[test]
fn install_puts_the_binary_in_cargos_folder_and_says_if_the_path_misses_it() {
    let workspace = Workspace::default();
    let folder = workspace.path(".cargo/bin");
    let advice = format!("export PATH=\"{}:$PATH\"", folder.display());
    run(&mut make(&workspace, &["install"])).expect(0, &[&advice]);
    assert_runs(&folder.join("kubehook"));

    let path = format!("{}:/usr/bin:/bin", folder.display());
    assert_eq!(run(make(&workspace, &["install"]).env("PATH", &path)).expect(0, &[]).log, "");

    let hidden = run(make(&workspace, &["install", "PREFIX=~/my programs"]).env("PATH", &path));
    hidden.expect(0, &[&format!("The PATH finds {}/kubehook instead", folder.display())]);
    assert_runs(&workspace.path("my programs/bin/kubehook"));
}

#[test]
fn install_stages_under_destdir_and_replaces_the_file_without_writing_to_it() {
    let workspace = Workspace::default();
    let prefix = workspace.path("prefix");
    let stage = workspace.path("stage");
    let staged = format!("stage{}/bin/kubehook", prefix.display());
    workspace.save(&staged, "the old version");
    let installed = workspace.path(&staged);
    let old = File::open(&installed).unwrap();

    let variables = [format!("PREFIX={}", prefix.display()), format!("DESTDIR={}", stage.display())];
    assert_eq!(run(make(&workspace, &["install"]).args(variables)).expect(0, &[]).log, "");
    assert_runs(&installed);
    assert_eq!(installed.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(read_to_string(old).unwrap(), "the old version");
    assert_eq!(names_in(installed.parent().unwrap()), ["kubehook"]);
    assert!(!prefix.exists());
}

#[test]
fn install_names_a_destination_that_it_cannot_use() {
    let workspace = Workspace::default();
    workspace.save("file", "");
    run(&mut make(&workspace, &["install", "PREFIX=~/file"])).expect(2, &["cannot write to", "PREFIX="]);
    workspace.save(".cargo/bin/kubehook/notes", "");
    run(&mut make(&workspace, &["install"])).expect(2, &["kubehook is a folder"]);
    assert_eq!(names_in(&workspace.path(".cargo/bin/kubehook")), ["notes"]);
}

#[test]
fn a_failed_install_of_a_tool_names_the_cause_and_starts_again_next_time() {
    let workspace = Workspace::default();
    workspace.save("scripts/tools.py", fs::read(in_repository("scripts/tools.py")).unwrap());
    let install = |name: &str| {
        let mut python = Command::new(tool("python3"));
        python.arg(workspace.path("scripts/tools.py")).arg(name);
        // With no index, pip fails without using the network.
        python.env_clear().env("HOME", workspace.path("")).env("PIP_NO_INDEX", "1");
        Host::spawn(&mut python).wait_patiently()
    };
    install("cobol").expect(2, &["the names are", "helm"]);

    workspace.save(".tools/rattler/half-written", "");
    install("helm").expect(2, &["cannot install rattler", "No matching distribution", "PyPI can be reached"]);
    assert!(!workspace.path(".tools/rattler/half-written").exists());
    assert!(!workspace.path(".tools/rattler/.installed").exists());
}
