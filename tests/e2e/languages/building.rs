//! `build --watch` beside a running host. C is the quickest to compile.

use std::fs;

use kubehook_tests::{Host, Workspace};

use super::{build, with_toolchains};

#[test]
fn each_save_reaches_a_running_host_and_a_broken_one_changes_nothing() {
    let workspace = Workspace::default();
    workspace.run("new hello --lang c").expect(0, &[]);
    build(&workspace, "hello").expect(0, &[]);
    let source = fs::read_to_string(workspace.path("hello/plugin.c")).unwrap();
    let module = || fs::read(workspace.path("hello/dist/hello.wasm")).unwrap();

    let builder = Host::spawn(&mut with_toolchains(&workspace, "build hello --watch"));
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
