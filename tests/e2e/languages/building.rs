//! What `kubehook build` does beyond a first build.

use std::fs;

use kubehook_tests::{Host, Workspace, in_repository};

use super::build;

/// C is the quickest to compile.
#[test]
fn each_save_reaches_a_running_host_and_a_broken_one_changes_nothing() {
    let workspace = Workspace::default();
    workspace.run("new hello --lang c").expect(0, &[]);
    build(&workspace, "hello").expect(0, &[]);
    let source = fs::read_to_string(workspace.path("hello/plugin.c")).unwrap();
    let module = || fs::read(workspace.path("hello/dist/hello.wasm")).unwrap();

    let builder = Host::spawn(&mut workspace.command_with_toolchains("build hello --watch"));
    builder.logged("waiting for a change");
    let host = workspace.start("run hello --from hello/manifests");
    host.logged("no `owner` label");

    let before = module();
    workspace.save("hello/plugin.c", source.replace("kh_report(", "kh_misspelt("));
    builder.logged_times("waiting for a change", 2);
    builder.logged("kh_misspelt");
    build(&workspace, "hello").expect(1, &["plugin.c:", "kh_misspelt"]);
    assert!(module() == before);

    workspace.save("hello/plugin.c", source.replace("no `%s` label", "still no `%s` label"));
    host.logged("still no `owner` label");
    builder.logged_times("waiting for a change", 3);
    assert_eq!(builder.log().matches("waiting for a change").count(), 3);
    assert!(!host.stop().log.contains("stale"));
}

#[test]
fn a_python_build_that_cannot_patch_its_leak_fails() {
    let workspace = Workspace::default();
    let sdk = workspace.path("sdk");
    fs::create_dir(&sdk).unwrap();
    let copied = std::process::Command::new("cp").arg("-R").arg(in_repository("sdk/python")).arg(&sdk).status();
    assert!(copied.unwrap().success());
    // This SDK looks for another allocator than its componentize-py has.
    let leaks = fs::read_to_string(workspace.path("sdk/python/leaks.py")).unwrap();
    workspace.save("sdk/python/leaks.py", leaks.replace("20 02 69", "20 02 68"));

    workspace.run("new hello --lang python").expect(0, &[]);
    build(&workspace, "hello --sdk sdk").expect(1, &["would leak memory", "delete the project's .kubehook folder"]);
    assert!(!workspace.path("hello/dist").exists());
}
