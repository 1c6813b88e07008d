//! From an empty folder outside the checkout to a plugin that runs.

use std::fs;

use kubehook_tests::{Workspace, in_repository};

use super::{USE_OF_WORKLOADS, assert_types_are_found, build, for_each, output_of, passing, toolchain};

for_each!(a_new_project_builds_passes_its_tests_and_runs: rust, python, js, go, c);
fn a_new_project_builds_passes_its_tests_and_runs(language: &str) {
    let workspace = Workspace::default();
    let made = workspace.run(&format!("new require-owner --lang {language}")).expect(0, &[]).stdout;
    let source = made.strip_prefix("made ").unwrap().split(',').next().unwrap();
    let guide = fs::read_to_string(in_repository(&format!("docs/languages/{language}.md"))).unwrap();
    let listing = format!("```{language}\n{}```", fs::read_to_string(workspace.path(source)).unwrap());
    assert!(guide.contains(&listing), "the guide does not have:\n{listing}");

    let mut editor = toolchain(&workspace, "require-owner", editor_check(language));
    assert_types_are_found(&mut editor, &workspace.path(source));

    let built = build(&workspace, "require-owner").expect(0, &[]).stdout;
    assert!(built.starts_with("built require-owner/dist/require-owner.wasm in "), "{built}");
    assert_eq!(passing(&mut workspace.command("test require-owner")), 2);
    let shown = workspace.run("inspect require-owner").expect(0, &[]).stdout;
    assert!(shown.contains("Deployment") && shown.contains("loads       yes"), "{shown}");
    let audit = workspace.run("check require-owner --from require-owner/manifests").expect(1, &[]).stdout;
    assert!(audit.contains("no `owner` label"), "{audit}");

    assert_a_finalizer_needs_a_handler(&workspace);

    let renames = [("on_change", "on_add"), ("OnChange", "OnAdd"), ("onChange", "onAdd"), ("on.change", "on.create")];
    let mut text = fs::read_to_string(workspace.path(source)).unwrap();
    if language == "rust" {
        text += USE_OF_WORKLOADS;
    }
    workspace.save(source, renames.iter().fold(text, |text, (old, new)| text.replace(old, new)));
    workspace.run("test require-owner").expect(2, &["is older than its source", "run: kubehook build require-owner"]);
    build(&workspace, "require-owner").expect(0, &[]);
    assert_an_add_handler_keeps_findings_current(&workspace);
    output_of(&mut editor);
}

/// The command that checks a project as the language's editors do, with only the project's own configuration.
fn editor_check(language: &str) -> &'static str {
    match language {
        // With `--release`, the build reuses the compiled macros.
        "rust" => "cargo check --release",
        "python" => "mypy .",
        "js" => "tsc",
        "go" => "go vet ./...",
        _ => "cc -fsyntax-only -Werror @compile_flags.txt plugin.c",
    }
}

/// The project's plugin is a policy that has an add handler alone.
fn assert_an_add_handler_keeps_findings_current(workspace: &Workspace) {
    let test = "
plugin: require-owner/require-owner
settings:
  subscriptions: [{name: deployments, events: [add, update, resync]}]
tests:
  - name: an update and a resync are evaluated
    objects: &web {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {owner: shop}}}
    steps:
      - patch: {<<: *web, metadata: {name: web, labels: {owner: null}}}
      - expect: {findings: [{result: fail}]}
      - reload
      - expect: {findings: [{result: fail}]}";
    workspace.save("add-only.test.yaml", test);
    assert_eq!(passing(&mut workspace.command("test add-only.test.yaml")), 1);
}

/// The project's plugin has no finalize handler.
fn assert_a_finalizer_needs_a_handler(workspace: &Workspace) {
    let test = "
plugin: require-owner/require-owner
settings:
  subscriptions: [{name: deployments, finalizer: true}]
  allow: {kubernetes: [{apiVersion: apps/v1, kind: Deployment, verbs: [patch]}]}
tests:
  - name: it does not load
    steps:
      - expect:
          failures:
            - handler: load
              message: '`deployments` has a finalizer, but the plugin has no finalize handler'
              permanent: true";
    workspace.save("finalizer.test.yaml", test);
    assert_eq!(passing(&mut workspace.command("test finalizer.test.yaml")), 1);
}

for_each!(a_missing_toolchain_is_named_with_the_way_to_get_it: rust, python, js, go, c);
fn a_missing_toolchain_is_named_with_the_way_to_get_it(language: &str) {
    let advice = match language {
        "rust" => ["`rustc` cannot be run", "https://rustup.rs"],
        "python" => ["`python3` cannot be run", "https://www.python.org"],
        "js" => ["`npm` cannot be run", "https://nodejs.org"],
        "go" => ["`go` cannot be run", "https://go.dev"],
        _ => ["`python3` cannot be run", "set WASI_CC"],
    };
    let workspace = Workspace::default();
    workspace.run(&format!("new hello --lang {language}")).expect(0, &[]);
    let mut command = workspace.command("build hello");
    kubehook_tests::Host::spawn(command.env("PATH", workspace.path("plugins"))).wait().expect(2, &advice);
}

#[test]
fn new_overwrites_nothing_and_takes_only_names_that_every_toolchain_does() {
    let workspace = Workspace::default();
    workspace.save("mine/README.md", "mine");
    workspace.run("new mine --lang go").expect(2, &["mine exists already"]);
    assert_eq!(fs::read_to_string(workspace.path("mine/README.md")).unwrap(), "mine");
    workspace.run("new plugins --lang go").expect(0, &[]);
    for name in ["../up", "Hello", "1st", "a--b", "thé", &"a".repeat(64)] {
        workspace.run(&format!("new {name} --lang go")).expect(2, &["a name is like `require-owner`"]);
    }
    workspace.run("new kubehook --lang go").expect(2, &["the name of the SDK"]);
    workspace.run("new kubehook-workloads --lang rust").expect(2, &["a crate of the SDK"]);
    workspace.run("new hello --lang java").expect(2, &["rust, python, js, go, c"]);
}

#[test]
fn a_folder_that_is_no_project_says_what_it_lacks() {
    let workspace = Workspace::default();
    workspace.run("build").expect(2, &["there is no ./kubehook.toml", "kubehook new"]);
    workspace.run("build nowhere").expect(2, &["nowhere: No such file"]);
    workspace.save("kubehook.toml", "name = 'a'\nlanguage = 'cobol'");
    workspace.run("build").expect(2, &["line 2", "the languages are rust, python, js, go, c"]);
    workspace.save("kubehook.toml", "name = 'a'\nlang = 'c'");
    workspace.run("build").expect(2, &["line 2", "unknown field `lang`"]);
}
